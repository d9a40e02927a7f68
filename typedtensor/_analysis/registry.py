"""Where the model of an external function is found, by its name."""

from collections.abc import Callable
from typing import Final, NamedTuple, TypeVar

from typedtensor._analysis.inference.values import Value

_Function = TypeVar("_Function", bound=Callable[..., Value])


class Model(NamedTuple):
    """Given the interpreter and a call's values, it has the call's effects and gives its result."""

    function: Callable[..., Value]
    takes_any: bool  # it takes one `Arguments`, however little is known of those


MODELS: Final[dict[str, Model]] = {}
PROPERTIES: Final[dict[str, Callable[..., Value]]] = {}


def models(*names: str, takes_any: bool = False) -> Callable[[_Function], _Function]:
    """Make a function the model for these names. One that starts with "tt." is ours."""

    def enter(function: _Function) -> _Function:
        MODELS.update(dict.fromkeys(names, Model(function, takes_any)))
        return function

    return enter


def models_property(*names: str) -> Callable[[_Function], _Function]:
    """Make a function the model for reading these attributes."""

    def enter(function: _Function) -> _Function:
        PROPERTIES.update(dict.fromkeys(names, function))
        return function

    return enter


def under(owner: str, names: str) -> list[str]:
    """The full names of some members, which are given with spaces between them."""
    return [f"{owner}.{name}" for name in names.split()]
