"""Letting Python itself compute with values that are wholly known."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    MISSING,
    Class,
    Dict,
    External,
    Function,
    Instance,
    List,
)
from typedtensor._rules.dtypes import DType
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_DEEPEST: Final = 8


def lowered(value: Value, depth: int = 0) -> Any:
    """The Python object that a value is, or MISSING if any part of it is not a constant."""
    if type(value) in CONSTANTS:
        return value
    items: Any
    match value:
        case _ if depth > _DEEPEST:
            return MISSING
        case Slice():
            make, items = lambda parts: slice(*parts), value
        case List(kind="list" | "iterator"):
            make, items = list, value.items
        case Dict() if joins.is_listed(value.slots):
            make, items = dict, tuple(value.slots.items())
        case _ if type(value) is tuple:
            make, items = tuple, value
        case _:
            return MISSING
    parts = [lowered(each, depth + 1) for each in items]
    return MISSING if any(each is MISSING for each in parts) else make(parts)


def lifted(vm: Interpreter, real: object) -> Value:
    """The value for a Python object."""
    if type(real) in CONSTANTS:
        return real
    if isinstance(real, tuple):
        return tuple(lifted(vm, each) for each in real)
    return vm.heap.list(lifted(vm, each) for each in real) if isinstance(real, list) else ANYTHING


def computed(vm: Interpreter, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Value:
    """Call one of Python's functions, which has no effects. If it raises, so does the code."""
    try:
        return lifted(vm, function(*args, **kwargs))
    except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
        vm.give_up()


def as_key(value: Value) -> Any:
    """A value as the key of a dict's slots, or MISSING if it may equal other keys."""
    if type(value) is tuple:
        return MISSING if any(as_key(each) is MISSING for each in value) else value
    has_identity = isinstance(value, DType | Class | Function | External)
    is_module = isinstance(value, Instance) and value.is_module
    return value if type(value) in CONSTANTS or has_identity or is_module else MISSING
