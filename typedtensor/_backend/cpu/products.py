"""Matrix products, convolution and attention: the kernels that follow `mixed_precision`."""

from collections.abc import Sequence

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, Gradients, native
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.precision import is_mixed
from typedtensor._backend.random import Dropout
from typedtensor._backend.windows import Windows


@accelerates("matmul", "cpu")
def _matmul(left: Array, right: Array) -> Array | None:
    return native.matmul(left, right, is_mixed())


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
def _convolve(
    input: Array, weight: Array, bias: Array | None, windows: Windows, groups: int
) -> Array | None:
    return native.convolve(input, weight, bias, windows, groups, is_mixed())


@accelerates("convolve_to_input", "cpu")
def _convolve_to_input(output: Array, weight: Array, windows: Windows, groups: int) -> Array | None:
    return native.convolve_to_input(output, weight, windows, groups, is_mixed())


@accelerates("convolve_to_weight", "cpu")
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
    if not query.shape[:2] == key.shape[:2] == value.shape[:2]:
        return None
    added, visible = (None, mask) if mask is not None and mask.dtype == bool else (mask, None)
    arguments = (query, key, value, added, visible, is_causal, scale, is_mixed())
    dropout = None if seed is None else Dropout.of(seed, dropout_p)
    result = native.attend_dropping(*arguments, *dropout) if dropout else native.attend(*arguments)
    if result is None:
        return None

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        of_mask = mask is not None and needed[3]
        if dropout is None:
            return native.attend_gradients(grad, *arguments, of_mask)[: len(needed)]
        found = native.attend_dropping_gradients(grad, *arguments, of_mask, *dropout)
        return (*found, None)[: len(needed)]

    return result, pullback
