"""numpy's functions of each element, and its reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, Value
from typedtensor._analysis.library import arrays, iterables
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state.objects import Array, List
from typedtensor._rules import dtypes

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# With what each makes of a number, where that is sure to agree with numpy in the last digit.
_GIVING_FLOATS: Final[dict[str, Callable[[float], float] | None]] = {
    **dict.fromkeys(("sin", "cos", "tan", "tanh", "exp", "log", "log10", "log1p")),
    "sqrt": math.sqrt,
    "log2": math.log2,
}
_ROUNDING: Final[dict[str, Callable[[float], int]]] = {
    "ceil": math.ceil,
    "floor": math.floor,
    "round": round,
    "rint": round,
}
_AVERAGES: Final = ("mean", "std", "var", "median")
_EXTREMES: Final = ("min", "max")


def _floating(dtype: Value) -> Value:
    """The dtype of a result that need not be whole."""
    is_widened = dtype is dtypes.int64 or dtype is dtypes.int32
    return dtypes.float64 if is_widened else _if_floating(dtype)


def _if_floating(dtype: Value) -> Value:
    return dtype if isinstance(dtype, dtypes.Floating) else AnyDType()


def _of_each(
    result: Callable[[Value], Value],
    compute: Callable[[float], float] | None,
    vm: Interpreter,
    x: Value,
) -> Value:
    if (array := arrays.as_array(vm, x)) is None:
        return ANYTHING
    spec = array.spec.with_dtype(result(array.spec.dtype))
    if compute is not None and array.number is not None:
        with suppress(ArithmeticError, ValueError):  # where numpy gives nan or inf
            return Array(spec, float(compute(array.number)))
    return Array(spec)


for _name, _compute in _GIVING_FLOATS.items():
    models(f"numpy.{_name}")(partial(_of_each, _floating, _compute))
for _name, _round in _ROUNDING.items():
    models(f"numpy.{_name}")(partial(_of_each, _if_floating, _round))
models(*under("numpy", "abs absolute square"))(partial(_of_each, _if_floating, None))


def _reduced(
    result: Callable[[Value], Value],
    vm: Interpreter,
    a: Value,
    axis: Value = None,
    *,
    keepdims: Value = False,
) -> Value:
    if (array := arrays.as_array(vm, a)) is None:
        return ANYTHING
    found = arrays.as_op("sum", vm, array, dim=axis, keepdim=keepdims)
    is_known = type(found) is Array and axis != ()
    return Array(found.spec.with_dtype(result(array.spec.dtype))) if is_known else ANYTHING


def _summed(dtype: Value) -> Value:
    is_counted = dtype is dtypes.int64 or dtype is dtypes.bool_
    return dtypes.int64 if is_counted else _if_floating(dtype)


_REDUCTIONS: Final[dict[str, Callable[[Value], Value]]] = {
    **dict.fromkeys(_AVERAGES, _floating),
    **dict.fromkeys(_EXTREMES, lambda dtype: dtype),
    **dict.fromkeys(("argmin", "argmax"), lambda dtype: dtypes.int64),
    "sum": _summed,
}
for _name, _result in _REDUCTIONS.items():
    models(f"numpy.{_name}", f"numpy.ndarray.{_name}")(partial(_reduced, _result))


@models("numpy.prod")
def _product(vm: Interpreter, items: Value) -> Value:
    sizes = vm.items(items) if type(items) in (tuple, List) else ()
    return iterables.product(vm, sizes) if sizes and all(map(values.is_size, sizes)) else ANYTHING
