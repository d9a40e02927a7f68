"""Python's operators and builtins on the plugin's values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value, Variadic
from typedtensor._rules.sizes.dims import Unknown, product, total
from typedtensor.mypy_plugin.source import sequences
from typedtensor.mypy_plugin.types.typetools import MODULE_LIST

_OPERATORS: Final[dict[str, Callable[[Any, Any], Value]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "/": operator.truediv,
}
_LARGEST_EXPONENT: Final = 32
FUNCTIONS: Final = {
    *(f"builtins.{name}" for name in ("int", "range", "min", "max", "len", "sum")),
    *(f"builtins.{name}" for name in ("enumerate", "reversed", "list", "tuple", "iter")),
    *("math.prod", MODULE_LIST),
}


def computed(symbol: str, left: Value, right: Value) -> Value:
    """`left <symbol> right`."""
    if symbol == "*" and values.is_sequence(right):
        left, right = right, left
    if values.is_sequence(left):
        if symbol == "*" and values.is_size(right):
            return sequences.repeated(left, right)
        return left + right if symbol == "+" and values.is_sequence(right) else ANYTHING
    if symbol in ("**", "<<", ">>") and values.is_size(left) and type(right) is int:
        if not 0 <= right <= _LARGEST_EXPONENT:
            return ANYTHING
        return (
            product([left] * right)
            if symbol == "**"
            else computed("*" if symbol == "<<" else "//", left, 2**right)
        )
    literal = all(type(each) in (int, float) for each in (left, right))
    sizes = symbol != "/" and values.is_size(left) and values.is_size(right)
    if symbol not in _OPERATORS or not (literal or sizes):
        return ANYTHING
    try:
        return _OPERATORS[symbol](left, right)
    except ArithmeticError:
        return ANYTHING


def of_numbers(function: str, args: Sequence[Value]) -> Value:
    """A call of `int`, `range`, `min` or `max`, by its full name."""
    literal = all(type(arg) is int for arg in args)
    match function, args:
        case "builtins.int", [float(number)] if math.isfinite(number):
            return int(number)
        case _ if not all(map(values.is_size, args)):
            return ANYTHING
        case "builtins.int", [size]:
            return size
        case "builtins.range", _ if literal and len(args) <= 3 and 0 not in args[2:]:
            return (Run(Unknown(), len(range(*args))),)
        case "builtins.range", [stop]:
            return (Run(Unknown(), stop),)
        case "builtins.range", [start, stop]:
            return (Run(Unknown(), stop - start),)
        case "builtins.min" | "builtins.max", _ if literal:
            return min(args) if function == "builtins.min" else max(args)
    return ANYTHING


def of_items(function: str, items: tuple[Value, ...]) -> Value:
    """A call that iterates over its one argument, by the function's full name."""
    match function:
        case "builtins.len":
            return values.length(items)
        case "builtins.enumerate":
            return (Run(ANYTHING, values.length(items)),)
        case "builtins.reversed" if not any(isinstance(each, Variadic) for each in items):
            return items[::-1]
        case "builtins.sum" | "math.prod" if all(map(values.is_size, items)):
            return total(items) if function == "builtins.sum" else product(items)
        case "builtins.list" | "builtins.tuple" | "builtins.iter":
            return items
    return items if function == MODULE_LIST else ANYTHING
