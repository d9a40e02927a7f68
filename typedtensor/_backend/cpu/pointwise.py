"""Activations, large elementwise ops, copies and sums."""

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, native
from typedtensor._backend.kernels import LARGE, accelerates

# Other libraries' loops may need the GIL.
_NUMPY_UFUNCS: Final = frozenset(each for each in vars(np).values() if isinstance(each, np.ufunc))


def _suits(function: Callable[..., Array], other: Array | complex | None) -> bool:
    return function in _NUMPY_UFUNCS and not isinstance(other, complex)


def _as_array(operand: Any) -> Any:
    return np.array(operand, np.float32) if isinstance(operand, int | float) else operand


@accelerates("apply_large", "cpu")
def _apply_large(
    first: Array, function: Callable[..., Array], other: Array | complex | None = None
) -> Array | None:
    if not _suits(function, other):
        return None
    return native.apply_ufunc(function, first, _as_array(other))


@accelerates("apply_large_in_place", "cpu")
def _apply_large_in_place(target: Array, function: np.ufunc, other: Array | float) -> Array | None:
    if not _suits(function, other):
        return None
    return target if native.apply_ufunc_in_place(function, target, _as_array(other)) else None


@accelerates("copy_over", "cpu")
def _copy_over(target: Array, source: Array) -> Array | None:
    return target if np.ndim(source) <= target.ndim and native.copy_over(target, source) else None


@accelerates("rectify", "cpu")
def _rectify(array: Array) -> Array | None:
    return native.rectify(array)


@accelerates("rectify_in_place", "cpu")
def _rectify_in_place(target: Array) -> Array | None:
    return target if native.rectify_in_place(target) else None


@accelerates("pass_where_positive", "cpu")
def _pass_where_positive(array: Array, gate: Array) -> Array | None:
    return native.pass_where_positive(array, gate)


@accelerates("logistic", "cpu")
def _logistic(array: Array) -> Array | None:
    return native.logistic(array)


@accelerates("total", "cpu")
def _total(array: Array, axes: tuple[int, ...], keepdims: bool) -> Array | None:
    return native.total(array, axes, keepdims)


def _activation(
    function: Callable[..., Array | None],
    gradient: Callable[..., Array],
    input: Array,
    *options: float,
) -> Fused:
    if (result := function(input, *options)) is None:
        return None
    return result, lambda grad, _: (gradient(grad, input, *options),)


@accelerates("gelu_of", "cpu")
def _gelu(input: Array, tanh_form: bool) -> Fused:
    return _activation(native.gelu, native.gelu_gradient, input, tanh_form)


@accelerates("silu_of", "cpu")
def _silu(input: Array) -> Fused:
    return _activation(native.silu, native.silu_gradient, input)


@accelerates("hardtanh_of", "cpu")
def _hardtanh(input: Array, low: float, high: float) -> Fused:
    return _activation(native.hardtanh, native.hardtanh_gradient, input, low, high)


@accelerates("leaky_relu_of", "cpu")
def _leaky_relu(input: Array, slope: float) -> Fused:
    return _activation(native.leaky_relu, native.leaky_relu_gradient, input, slope)


@accelerates("clamped", "cpu")
def _clamped(input: Array, min: object, max: object, dtype: object) -> Fused:
    low, high = -np.inf if min is None else min, np.inf if max is None else max
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low <= high):
        return None
    if input.size < LARGE or (result := native.hardtanh(input, low, high)) is None:
        return None
    return result, lambda grad, _: (np.where((input >= low) & (input <= high), grad, 0),)
