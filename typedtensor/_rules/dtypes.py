"""The twelve dtypes, each a final class with one value, and the groups above them."""

from typing import Any, ClassVar, Final, Self, final


class DType:
    """The element type of a tensor. Bound a TypeVar by it to accept every dtype."""

    itemsize: ClassVar[int]
    _value: ClassVar[Self]
    _python_type: type[Any]  # what `item` returns

    def __new__(cls) -> Self:
        if not hasattr(cls, "itemsize"):
            raise TypeError(f"{cls.__name__} is a group of dtypes, and has no value of its own")
        if "_value" not in vars(cls):
            cls._value = super().__new__(cls)
        return cls._value

    @property
    def name(self) -> str:
        """The name that numpy and PyTorch use, such as "float32"."""
        return type(self).__name__.lower()

    @property
    def is_floating_point(self) -> bool:
        """Whether this is a real floating dtype."""
        return isinstance(self, Floating)

    @property
    def is_complex(self) -> bool:
        """Whether this is a complex dtype."""
        return isinstance(self, Complex)

    def __repr__(self) -> str:
        return f"typedtensor.{self.name}"

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


class Integer(DType):
    """The group of the five integer dtypes. Bool is not one of them."""

    _python_type: type[int] = int


class Inexact(DType):
    """The group of the floating and complex dtypes: those that can have gradients."""


class Floating(Inexact):
    """The group of the four real floating dtypes."""

    _python_type: type[float] = float


class Complex(Inexact):
    """The group of the two complex dtypes."""

    _python_type: type[complex] = complex


@final
class Bool(DType):
    """True or False."""

    itemsize = 1
    _python_type: type[bool] = bool


@final
class UInt8(Integer):
    """An unsigned 8-bit integer."""

    itemsize = 1


@final
class Int8(Integer):
    """A signed 8-bit integer."""

    itemsize = 1


@final
class Int16(Integer):
    """A signed 16-bit integer."""

    itemsize = 2


@final
class Int32(Integer):
    """A signed 32-bit integer."""

    itemsize = 4


@final
class Int64(Integer):
    """A signed 64-bit integer: the dtype of indices and class labels."""

    itemsize = 8


@final
class Float16(Floating):
    """An IEEE half-precision float."""

    itemsize = 2


@final
class BFloat16(Floating):
    """A 16-bit float with the range of Float32 and 8 bits of precision."""

    itemsize = 2


@final
class Float32(Floating):
    """An IEEE single-precision float: the default."""

    itemsize = 4


@final
class Float64(Floating):
    """An IEEE double-precision float."""

    itemsize = 8


@final
class Complex64(Complex):
    """A complex number of two Float32 parts."""

    itemsize = 8


@final
class Complex128(Complex):
    """A complex number of two Float64 parts."""

    itemsize = 16


bool_: Final = Bool()
uint8: Final = UInt8()
int8: Final = Int8()
int16: Final = Int16()
int32: Final = Int32()
int64: Final = Int64()
float16: Final = Float16()
bfloat16: Final = BFloat16()
float32: Final = Float32()
float64: Final = Float64()
complex64: Final = Complex64()
complex128: Final = Complex128()

# No dtype stands before one that promotes to it.
DTYPES: Final[tuple[DType, ...]] = (
    bool_,
    *(uint8, int8, int16, int32, int64),
    *(float16, bfloat16, float32, float64),
    *(complex64, complex128),
)


def show_dtype(dtype: DType) -> str:
    """Spell a dtype as an annotation does."""
    return type(dtype).__name__
