"""Layer, RMS and batch normalization."""

from collections.abc import Sequence

import numpy as np

from typedtensor._backend.arrays import Array, is_channels_last
from typedtensor._backend.cpu.extension import Fused, Gradients, native, of_those_given
from typedtensor._backend.cpu.moments import batch_normalize
from typedtensor._backend.cpu.widening import through_float32
from typedtensor._backend.kernels import accelerates


@accelerates("layer_normalize", "cpu")
def _layer_normalize(
    input: Array, weight: Array | None, bias: Array | None, eps: float, centered: bool = True
) -> Fused:
    if (result := native.normalize_rows(input, weight, bias, eps, centered)) is None:
        return None

    def pullback(grad: Array, _: Sequence[bool]) -> Gradients:
        found = native.normalize_rows_gradients(grad, input, weight, eps, centered)
        return of_those_given((input, weight, bias), found)

    return result, pullback


@accelerates("rms_normalize", "cpu")
def _rms_normalize(input: Array, weight: Array | None, eps: float) -> Fused:
    return _layer_normalize(input, weight, None, eps, centered=False)


@accelerates("batch_normalize", "cpu")
def _batch_normalize(input: Array, weight: Array | None, bias: Array | None, eps: float) -> Fused:
    # The kernel would take a copy of another dtype, and of the planes of instance normalization.
    suits_kernel = input.dtype == np.float32 and (len(input) > 1 or is_channels_last(input))
    found = None if suits_kernel else batch_normalize(input, weight, bias, eps)
    return found or _normalize_channels(input, weight, bias, eps)


@through_float32
def _normalize_channels(
    input: Array, weight: Array | None, bias: Array | None, eps: float
) -> Fused:
    if (moments := native.channel_moments(input)) is None:
        return None
    mean, variance = moments
    if (result := native.normalize_channels(input, mean, variance, weight, bias, eps)) is None:
        return None

    def pullback(grad: Array | None, *rest: object) -> Gradients:
        found: Gradients = (None, None, None)
        if grad is not None:
            found = native.normalize_channels_gradients(
                grad, input, mean, variance, weight, eps, True
            )
        return of_those_given((input, weight, bias), found)

    return (result, mean.copy(), variance.copy()), pullback


@accelerates("normalize_by", "cpu")
@through_float32
def _normalize_by(
    input: Array, mean: Array, variance: Array, weight: Array | None, bias: Array | None, eps: float
) -> Fused:
    if (result := native.normalize_channels(input, mean, variance, weight, bias, eps)) is None:
        return None

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        to_input, to_weight, to_bias = native.normalize_channels_gradients(
            grad, input, mean, variance, weight, eps, False
        )
        to_mean = to_variance = None
        if needed[1] or needed[2]:
            gain = 1 if weight is None else weight
            with np.errstate(all="ignore"):
                to_mean = -to_bias * gain / np.sqrt(variance + eps)
                to_variance = -0.5 * to_weight * gain / (variance + eps)
        return of_those_given(
            (input, mean, variance, weight, bias),
            (to_input, to_mean, to_variance, to_weight, to_bias),
        )

    return result, pullback
