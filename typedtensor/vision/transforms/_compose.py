"""Chains of transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVarTuple, overload

from typedtensor import nn
from typedtensor._typing import Options

_Steps = TypeVarTuple("_Steps")


class _Function(nn.Module):
    """A plain function as one step of a chain."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        if isinstance(function, type) and issubclass(function, nn.Module):
            name = function.__name__
            raise TypeError(f"Compose got the class {name}; make one, as in {name}()")
        if not callable(function):
            raise TypeError(f"Compose needs modules or functions, got {type(function).__name__}")
        self.function: Callable[[Any], Any] = function

    def forward(self, image: Any) -> Any:
        return self.function(image)


class Compose(nn.Sequential[Options]):
    """Transforms that run one after another: modules, or any functions of one image.

    mypy follows an image through modules that are given one by one. A list works too, as in
    torchvision, but leaves the result's dtype and shape unknown.
    """

    @overload
    def __init__(self: Compose[Any], transforms: Sequence[Callable[[Any], Any]], /) -> None: ...
    @overload
    def __init__(self: Compose[tuple[*_Steps]], *transforms: *_Steps) -> None: ...
    def __init__(self, *transforms: Any) -> None:  # type: ignore[misc]  # mypy unpacks no Any
        listed = len(transforms) == 1 and isinstance(transforms[0], Sequence)
        steps = transforms[0] if listed else transforms
        super().__init__(*(s if isinstance(s, nn.Module) else _Function(s) for s in steps))
