"""Activations, large elementwise ops and sums."""

from collections.abc import Callable
from typing import Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, native
from typedtensor._backend.kernels import accelerates

# Other libraries' loops may need the GIL.
_NUMPY_UFUNCS: Final = frozenset(each for each in vars(np).values() if isinstance(each, np.ufunc))


@accelerates("apply_large", "cpu")
def _apply_large(
    first: Array, function: Callable[..., Array], other: Array | complex | None = None
) -> Array | None:
    if function not in _NUMPY_UFUNCS or isinstance(other, complex):
        return None
    if isinstance(other, int | float):
        other = np.array(other, np.float32)
    return native.apply_ufunc(function, first, other)


@accelerates("rectify", "cpu")
def _rectify(array: Array) -> Array | None:
    return native.rectify(array)


@accelerates("pass_where_positive", "cpu")
def _pass_where_positive(array: Array, gate: Array) -> Array | None:
    return native.pass_where_positive(array, gate)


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
