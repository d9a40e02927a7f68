"""Elementwise functions, conversions, copies and activations."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, native
from typedtensor._backend.cpu.formulas import (
    Bound,
    Function,
    compute,
    compute_into,
    formula_for,
    with_constants,
)
from typedtensor._backend.cpu.terms import float_step
from typedtensor._backend.kernels import LARGE, SIZABLE, accelerates

_FLOATS: Final = "feE"  # numpy's letters for the dtypes that work in float32


def _beside(first: Array, others: tuple[Any, ...]) -> list[Any]:
    """Operands, with Python's numbers in the dtype of the first."""
    return [np.array(each, first.dtype) if type(each) in (int, float) else each for each in others]


@accelerates("apply_large", "cpu")
def _apply_large(first: Array, function: Function, *others: Any) -> Any:
    return compute(function, first, *_beside(first, others))


@accelerates("apply_large_in_place", "cpu")
def _apply_large_in_place(target: Array, function: Function, *others: Any) -> Array | None:
    return compute_into(target, function, target, *_beside(target, others))


@accelerates("writer_of", "cpu")
def _writer_of(target: Array, function: Function, *others: Array) -> Callable[[], object] | None:
    formula = formula_for(function, operands := (target, *others))
    if formula is None or formula.dtypes != (target.dtype,):
        return None
    return partial(native.compute_into, formula.steps, with_constants(operands, formula), target)


@accelerates("convert_large", "cpu")
def _convert_large(array: Array, dtype: np.dtype[Any]) -> Array | None:
    result: Array | None = compute(Bound(_converted, dtype), array)
    return result


def _converted(dtype: np.dtype[Any], array: Array) -> Array:
    return array.astype(dtype)


@accelerates("copy_over", "cpu")
def _copy_over(target: Array, source: Array) -> Array | None:
    source = np.asarray(source) if isinstance(source, np.generic) else source
    return target if np.ndim(source) <= target.ndim and native.copy_over(target, source) else None


@accelerates("threads_for", "cpu")
def _threads_for(array: Array) -> int:
    return native.thread_count() if array.size >= LARGE else 1


def _step(name: str) -> Callable[..., Any]:
    """One of our loops as a function of arrays and numbers. It declines the other dtypes."""
    function = Bound(float_step, name)

    def run(first: Array, *others: Any) -> Any:
        return compute(function, first, *others) if first.dtype.char in _FLOATS else None

    return run


accelerates("rectify", "cpu")(_step("rectify"))
accelerates("pass_where_positive", "cpu")(_step("pass_where_positive"))
accelerates("logistic", "cpu")(_step("logistic"))


@accelerates("rectify_in_place", "cpu")
def _rectify_in_place(target: Array) -> Array | None:
    if target.dtype.char not in _FLOATS:
        return None
    return compute_into(target, Bound(float_step, "rectify"), target)


def _activation(name: str) -> Callable[[Array], Fused]:
    function, gradient = _step(name), _step(f"{name}_gradient")
    return lambda input: _with_gradient(function(input), lambda grad: gradient(grad, input))


def _with_gradient(result: Array | None, gradient: Callable[[Array], Array]) -> Fused:
    return None if result is None else (result, lambda grad, _: (gradient(grad),))


_gelu, _tanh_gelu = _activation("gelu"), _activation("tanh_gelu")
_clamp, _pass_inside = _step("clamp"), _step("pass_inside")
_scale_unless_positive = _step("scale_unless_positive")

accelerates("silu_of", "cpu")(_activation("silu"))


@accelerates("gelu_of", "cpu")
def _gelu_of(input: Array, tanh_form: bool) -> Fused:
    return _tanh_gelu(input) if tanh_form else _gelu(input)


@accelerates("hardtanh_of", "cpu")
def _hardtanh(input: Array, low: float, high: float) -> Fused:
    if input.dtype.char not in _FLOATS:
        return None
    bounds = np.array(low, input.dtype), np.array(high, input.dtype)
    return _with_gradient(_clamp(input, *bounds), lambda grad: _pass_inside(grad, input, *bounds))


@accelerates("leaky_relu_of", "cpu")
def _leaky_relu(input: Array, slope: float) -> Fused:
    factor = np.array(slope, np.float32)
    result = _scale_unless_positive(input, input, factor)
    return _with_gradient(result, lambda grad: _scale_unless_positive(grad, input, factor))


def _pass_within(grad: Array, input: Array, low: Array, high: Array) -> Array:
    zero = grad.dtype.type(0)
    return np.where(input >= low, np.where(input <= high, grad, zero), zero)


@accelerates("clamped", "cpu")
def _clamped(input: Array, min: object, max: object, dtype: object) -> Fused:
    low, high = -np.inf if min is None else min, np.inf if max is None else max
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low <= high):
        return None
    if input.dtype.char not in _FLOATS or (type(input) is np.ndarray and input.size < SIZABLE):
        return None
    bounds = np.array(low, input.dtype), np.array(high, input.dtype)
    return _with_gradient(
        _clamp(input, *bounds), lambda grad: compute(_pass_within, grad, input, *bounds)
    )
