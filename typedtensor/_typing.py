"""What shapes are written with, and the type variables that signatures share."""

from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVarTuple

from typing_extensions import TypeVar

from typedtensor import _shape
from typedtensor._rules.dtypes import DType, Float32

__all__ = ["Add", "Dim", "FloorDiv", "Mul", "Shape", "Sub"]

D = TypeVar("D", bound=DType, default=Any)
S = TypeVar("S", default=Any)
# The dtype that a `dtype=` argument asks for, where leaving it out means Float32.
Chosen = TypeVar("Chosen", bound=DType, default=Float32)

# The parameters of layers. `Options` is the plugin's record of the other arguments.
In = TypeVar("In", bound=int, default=Any)
Out = TypeVar("Out", bound=int, default=Any)
Options = TypeVar("Options", default=Any)

_Dims = TypeVarTuple("_Dims")
_Left = TypeVar("_Left")
_Right = TypeVar("_Right")


# Only the plugin can follow shapes. Without it a real class would draw false errors, so checkers
# see `Any`, and the plugin puts the class back. The other checkers want a generic alias, which
# mypy would expand before the plugin saw it.
MYPY = False
if not TYPE_CHECKING:
    Shape = _shape.Shape
elif MYPY:
    Shape: Any
else:
    Shape: TypeAlias = Any | _shape.Shape[*_Dims]


class Dim(int):
    """The base of named sizes: after `class Batch(Dim)`, write `Shape[Batch]`."""


class Add(int, Generic[_Left, _Right]):
    """The sum of two sizes."""


class Sub(int, Generic[_Left, _Right]):
    """The difference of two sizes."""


class Mul(int, Generic[_Left, _Right]):
    """The product of two sizes."""


class FloorDiv(int, Generic[_Left, _Right]):
    """The quotient of two sizes, rounded down."""
