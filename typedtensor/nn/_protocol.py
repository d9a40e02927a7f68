"""The type of any module from one tensor type to another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias

from typing_extensions import TypeVar

from typedtensor.nn._parameter import Parameter
from typedtensor.nn._state import StateDict

_In_contra = TypeVar("_In_contra", contravariant=True, default=Any)
_Out_co = TypeVar("_Out_co", covariant=True, default=Any)

# Other checkers do not see that a module's `__call__` is its `forward`, so they check no argument.
MYPY = False
if MYPY or not TYPE_CHECKING:

    class Layer(Protocol[_In_contra, _Out_co]):
        """Any module from one tensor type to another: `Layer[Tensor[D, S], Tensor[D, S]]`."""

        def forward(self, input: _In_contra, /) -> _Out_co:
            """Compute the result."""

        def __call__(self, input: _In_contra, /) -> _Out_co: ...

        def parameters(self) -> Iterator[Parameter]:
            """The module's parameters."""

        def state_dict(self) -> StateDict:
            """The module's parameters and buffers by name."""

        def train(self, mode: bool = True) -> Self:
            """Put the module into training mode, or take it out."""

        def eval(self) -> Self:
            """Put the module into evaluation mode."""

else:

    class _Call(Protocol[_In_contra, _Out_co]):
        def __call__(self, input: _In_contra, /) -> _Out_co: ...

        def __getattr__(self, name: str) -> Any: ...

    Layer: TypeAlias = Any | _Call[_In_contra, _Out_co]
