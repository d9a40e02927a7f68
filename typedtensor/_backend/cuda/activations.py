"""Activations: one launch forward and one backward, with nothing saved but the input."""

from enum import IntEnum
from typing import Final

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import Source, fresh_like, over_elements, packed
from typedtensor._backend.cuda.offering import Fused, Gradients, Needed, fuses, offers

_SOURCE: Final = Source("activations.cu")


class Curve(IntEnum):
    """The `Curve` of activations.cu."""

    RELU = 0
    LEAKY_RELU = 1
    HARDTANH = 2
    SILU = 3
    GELU = 4
    GELU_BY_TANH = 5


def _mapped(name: str, arrays: list[Array], curve: Curve, first: float, second: float) -> Array:
    result = fresh_like(arrays[0])
    options = (result.size, curve.value, float(first), float(second))
    grid = over_elements(result.size)
    _SOURCE.launch(name, result.dtype, grid, *map(packed, arrays), result, *options)
    return result


def _fused(input: Array, curve: Curve, first: float = 0, second: float = 0) -> Fused:
    def pullback(grad: Array, _: Needed) -> Gradients:
        return [_mapped("activate_backward", [grad, input], curve, first, second)]

    return _mapped("activate", [input], curve, first, second), pullback


@offers("rectify")
def rectify(array: Array) -> Array:
    """ReLU."""
    return _mapped("activate", [array], Curve.RELU, 0, 0)


@offers("pass_where_positive")
def pass_where_positive(array: Array, gate: Array) -> Array:
    """The gradient of ReLU."""
    return _mapped("activate_backward", [array, gate], Curve.RELU, 0, 0)


@fuses("leaky_relu_of")
def leaky_relu_of(input: Array, slope: float) -> Fused:
    """Leaky ReLU."""
    return _fused(input, Curve.LEAKY_RELU, slope)


@fuses("hardtanh_of")
def hardtanh_of(input: Array, low: float, high: float) -> Fused:
    """Hardtanh, and so ReLU6."""
    return _fused(input, Curve.HARDTANH, low, high)


@fuses("silu_of")
def silu_of(input: Array) -> Fused:
    """SiLU."""
    return _fused(input, Curve.SILU)


@fuses("gelu_of")
def gelu_of(input: Array, tanh_form: bool) -> Fused:
    """GELU in either form."""
    return _fused(input, Curve.GELU_BY_TANH if tanh_form else Curve.GELU)
