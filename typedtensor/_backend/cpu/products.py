"""Matrix products, convolution and attention: the kernels that follow `mixed_precision`."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, Gradients, native
from typedtensor._backend.cpu.formulas import compute
from typedtensor._backend.cpu.widening import through_float32
from typedtensor._backend.kernels import LARGE, accelerates
from typedtensor._backend.precision import is_mixed
from typedtensor._backend.primitives import Fold, fold_large, total
from typedtensor._backend.random import Dropout
from typedtensor._backend.windows import Windows

_NO_DROPOUT: Final = Dropout(0, 0, 1.0)


@accelerates("matmul", "cpu")
def _matmul(left: Array, right: Array) -> Array | None:
    if max(left.size, right.size) >= LARGE and left.dtype.char in "fd" and not is_mixed():
        # Tiles would be nearly empty for the products of vectors.
        if left.shape[-1] == 1:
            outer: Array | None = compute(np.multiply, left, right)
            return outer
        if left.shape[-2] == right.shape[-1] == 1:
            axis = max(left.ndim, right.ndim) - 1
            return fold_large(left, Fold.SUM, (axis,), True, np.multiply, right.mT)
    return native.matmul(left, right, is_mixed())


@accelerates("wide_matmul", "cpu")
def _wide_matmul(left: Array, right: Array) -> Fused:
    if left.itemsize != 2 or (result := native.wide_matmul(left, right, False)) is None:
        return None

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        return (
            native.wide_matmul(grad, right.mT, False) if needed[0] else None,
            native.wide_matmul(left.mT, grad, False) if needed[1] else None,
        )

    return result, pullback


@accelerates("affine", "cpu")
def _affine(input: Array, weight: Array, bias: Array | None) -> Fused:
    if weight.ndim != 2 or (bias is not None and bias.shape != weight.shape[:1]):
        return None
    mixed = is_mixed()
    if (result := native.affine(input, weight, bias, mixed)) is None:
        return None

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        of_bias = bias is not None and needed[2]
        found = native.affine_gradients(grad, input, weight, mixed, needed[0], needed[1], of_bias)
        return found[: len(needed)]

    return result, pullback


@accelerates("convolve", "cpu")
@through_float32
def _convolve(
    input: Array, weight: Array, bias: Array | None, windows: Windows, groups: int
) -> Array | None:
    return native.convolve(input, weight, bias, windows, groups, is_mixed())


@accelerates("convolve_to_input", "cpu")
@through_float32
def _convolve_to_input(output: Array, weight: Array, windows: Windows, groups: int) -> Array | None:
    return native.convolve_to_input(output, weight, windows, groups, is_mixed())


@accelerates("convolve_to_weight", "cpu")
@through_float32
def _convolve_to_weight(output: Array, input: Array, windows: Windows, groups: int) -> Array | None:
    return native.convolve_to_weight(output, input, windows, groups, is_mixed())


@accelerates("attend", "cpu")
def _attend(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    is_causal: bool,
    scale: float,
    dropout_p: float,
    seed: Array | None,
) -> Fused:
    added, visible = (None, mask) if mask is not None and mask.dtype == bool else (mask, None)
    arguments = (query, key, value, added, visible, is_causal, scale, is_mixed())
    dropout = _NO_DROPOUT if seed is None else Dropout.of(seed, dropout_p)
    if (result := native.attend(*arguments, *dropout)) is None:
        return None

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        of_mask = mask is not None and needed[3]
        found = native.attend_gradients(grad, *arguments, of_mask, *dropout)
        to_query, to_key, to_value, to_mask = found
        shared = _summed_over_groups(to_key, key), _summed_over_groups(to_value, value)
        return (to_query, *shared, to_mask, None)[: len(needed)]

    return result, pullback


def _summed_over_groups(grad: Array, shared: Array) -> Array:
    """The gradient of keys or values, from that of each of the query's heads."""
    if grad.shape == shared.shape:
        return grad
    batch, heads, *rest = shared.shape
    return total(grad.reshape(batch, heads, grad.shape[1] // heads, *rest), (2,), False)
