"""Layer, RMS and batch norm. Statistics and parameters are float32 inside."""

from typing import Final

import cupy

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    Grid,
    Source,
    fresh_like,
    over_elements,
    over_rows,
    packed,
    packed_floats,
)
from typedtensor._backend.cuda.offering import (
    Fused,
    Gradients,
    Needed,
    fuses,
    offers,
    select,
    spread,
)
from typedtensor._backend.cuda.sums import Channels

_LAYER: Final = Source("layer_norm.cu")
_BATCH: Final = Source("batch_norm.cu")
# One block sums a channel of up to this many elements, if they lie in runs of at least that many.
_SMALL_CHANNEL: Final = 1 << 14
_LONG_RUN: Final = 16


@fuses("layer_normalize")
def layer_normalize(input: Array, weight: Array | None, bias: Array | None, eps: float) -> Fused:
    """Standardize each row."""
    return _normalize_rows(input, weight, bias, float(eps), centered=True)


@fuses("rms_normalize")
def rms_normalize(input: Array, weight: Array | None, eps: float) -> Fused:
    """Divide each row by its root mean square."""
    return _normalize_rows(input, weight, None, float(eps), centered=False)


def _normalize_rows(
    input: Array, weight: Array | None, bias: Array | None, eps: float, *, centered: bool
) -> Fused:
    values, dtype, width = packed(input), input.dtype, input.shape[-1]
    rows, gains, output = input.size // width, packed_floats(weight), fresh_like(input)
    statistics = (cupy.empty((rows,), FLOAT32) if centered else None, cupy.empty((rows,), FLOAT32))
    grid, operands = over_rows(rows, width), (values, gains, packed_floats(bias))
    _LAYER.launch("layer_norm", dtype, grid, *operands, output, *statistics, rows, width, eps)

    def pullback(grad: Array, needed: Needed) -> Gradients:
        for_input, for_weight, for_bias = spread(needed, (input, weight, bias))
        grad, columns = packed(grad), Channels(rows, width)
        result = stretches = None
        if for_input:
            result, given = fresh_like(grad), (grad, values, gains, *statistics)
            _LAYER.launch("layer_norm_backward", dtype, grid, *given, result, rows, width)
        if for_weight:
            stretches = columns.total(
                _LAYER, "sum_layer_stretches", dtype, grad, values, *statistics
            )
        shifts = columns.sum(grad) if for_bias else None
        return select((result, stretches, shifts), (input, weight, bias))

    return output, pullback


def _block_for_each(view: Channels) -> Grid | None:
    """A grid with a block for each channel, if the channels suit that."""
    size = view.rows * view.inner
    suits = size <= _SMALL_CHANNEL and view.inner >= _LONG_RUN
    return over_rows(view.channels, size) if suits else None


def _moments(values: Array) -> tuple[Array, Array]:
    """The mean and the variance of each channel of a packed (N, C, ...)."""
    view, dtype = Channels.of(values.shape), values.dtype
    if (grid := _block_for_each(view)) is None:
        means = view.total(
            _BATCH, "sum_deviations", dtype, values, view.inner, mean=True, origins=values
        )
        given = (values, means, view.inner)
        return means, view.total(_BATCH, "sum_centered_squares", dtype, *given, mean=True)
    means, variances = (cupy.empty((view.channels,), FLOAT32) for _ in range(2))
    _BATCH.launch("small_batch_moments", dtype, grid, values, means, variances, *view)
    return means, variances


class _Standardized:
    """A packed input (N, C, ...) with float32 statistics for each channel."""

    def __init__(self, values: Array, means: Array, variances: Array, eps: float) -> None:
        self._view = Channels.of(values.shape)
        self._dtype, self._grid = values.dtype, over_elements(values.size)
        self._arrays = (values, means, variances)
        self._sizes = (values.size, self._view.channels, self._view.inner, float(eps))

    def rescaled(
        self, weight: Array | None, bias: Array | None, copies: Array | None = None
    ) -> Array:
        """The result of the norm. `copies` is filled with the statistics."""
        output = fresh_like(self._arrays[0])
        given = (*self._arrays, packed_floats(weight), packed_floats(bias))
        _BATCH.launch("batch_norm", self._dtype, self._grid, *given, output, copies, *self._sizes)
        return output

    def parameter_gradients(self, grad: Array) -> tuple[Array, Array]:
        """The gradients of the weight and of the bias."""
        view, channels = self._view, self._view.channels
        if (grid := _block_for_each(view)) is None:
            given, twice = (
                (grad, *self._arrays, *self._sizes[2:]),
                view._replace(channels=2 * channels),
            )
            both = twice.total(_BATCH, "sum_batch_gradients", self._dtype, *given)
        else:
            both = cupy.empty((2 * channels,), FLOAT32)
            given = (grad, *self._arrays, both, *view, self._sizes[3])
            _BATCH.launch("small_batch_gradients", self._dtype, grid, *given)
        return both[:channels], both[channels:]

    def input_gradient(
        self, grad: Array, weight: Array | None, stretches: Array | None, shifts: Array | None
    ) -> Array:
        """The gradient of the input. With the other two, it flows through the statistics too."""
        result = fresh_like(grad)
        given = (grad, *self._arrays, packed_floats(weight), shifts, stretches)
        _BATCH.launch("batch_norm_backward", self._dtype, self._grid, *given, result, *self._sizes)
        return result


@fuses("batch_normalize")
def batch_normalize(input: Array, weight: Array | None, bias: Array | None, eps: float) -> Fused:
    """Standardize each channel by its own mean and variance."""
    values = packed(input)
    standardized = _Standardized(values, *_moments(values), eps)

    def pullback(grad: Array | None, _mean: object, _variance: object, needed: Needed) -> Gradients:
        if grad is None:
            return [None] * len(needed)
        grad = packed(grad)
        stretches, shifts = standardized.parameter_gradients(grad)
        result = standardized.input_gradient(grad, weight, stretches, shifts) if needed[0] else None
        return select((result, stretches, shifts), (input, weight, bias))

    # The statistics are handed out as copies, since the gradient reads these.
    copies = cupy.empty((2, input.shape[1]), FLOAT32)
    return (standardized.rescaled(weight, bias, copies), copies[0], copies[1]), pullback


@offers("blend")
def blend(average: Array, fresh: Array, taken: float, kept: float) -> Array | None:
    """In one launch."""
    if not average.flags.c_contiguous or fresh.shape != average.shape:
        return None
    given = (average, packed(fresh, FLOAT32), average.size, float(taken), float(kept))
    _BATCH.launch("blend", average.dtype, over_elements(average.size), *given)
    return average


@fuses("normalize_by")
def normalize_by(
    input: Array,
    mean: Array,
    variance: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
) -> Fused:
    """Standardize each channel by statistics that are given."""
    means, variances = packed(mean, FLOAT32), packed(variance, FLOAT32)
    standardized = _Standardized(packed(input), means, variances, eps)

    def pullback(grad: Array, needed: Needed) -> Gradients:
        grad, arguments = packed(grad), (input, mean, variance, weight, bias)
        result = standardized.input_gradient(grad, weight, None, None) if needed[0] else None
        of_mean = of_variance = stretches = shifts = None
        if any(needed[1:]):
            stretches, shifts = standardized.parameter_gradients(grad)
        if stretches is not None and shifts is not None and any(needed[1:3]):
            gains = 1.0 if weight is None else packed(weight, FLOAT32)
            of_mean = -gains * shifts * (variances + eps) ** -0.5
            of_variance = -0.5 * gains * stretches / (variances + eps)
        return select((result, of_mean, of_variance, stretches, shifts), arguments)

    return standardized.rescaled(weight, bias), pullback
