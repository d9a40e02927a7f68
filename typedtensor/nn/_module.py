"""The base of all layers and models."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from typedtensor._rules.errors import OpError
from typedtensor._rules.registry import LAYERS
from typedtensor.nn._parameter import Parameter

__all__ = ["Module"]

_Forward_co = TypeVar("_Forward_co", covariant=True)


class HasForward(Protocol[_Forward_co]):
    """Lends the signature of `forward` to `__call__`."""

    @property
    def forward(self) -> _Forward_co:
        """The bound method."""


class Module:
    """A layer or a model. Its parameters, buffers and children are its attributes."""

    training: bool = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the result. Subclasses define this; users call the module itself."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    if TYPE_CHECKING:

        @property
        def __call__(self: HasForward[_Forward_co]) -> _Forward_co: ...

    else:

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            try:
                return self.forward(*args, **kwargs)
            except OpError as error:
                cls = type(self)
                if cls.__name__ in LAYERS and cls.__module__.startswith("typedtensor."):
                    error.op = cls.__name__  # as the checker words it
                raise

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that are attributes of this one, with their names."""
        return ((name, each) for name, each in vars(self).items() if isinstance(each, Module))

    def parameters(self) -> Iterator[Parameter]:
        """Every parameter of this module and those beneath it."""
        yield from (each for each in vars(self).values() if isinstance(each, Parameter))
        for _, child in self.named_children():
            yield from child.parameters()

    def train(self, mode: bool = True) -> Self:
        """Put this module and those beneath it into training mode, or take them out."""
        self.training = mode
        for _, child in self.named_children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Put this module and those beneath it into evaluation mode."""
        return self.train(False)
