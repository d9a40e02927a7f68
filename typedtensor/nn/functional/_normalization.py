"""Normalization."""

from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn.functional._precision import rounded, wide


@fusable
def layer_normalize(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """Standardize the last dim, then scale and shift by vectors of its size."""
    values = wide(input)
    centered = values - values.mean(-1, keepdim=True)
    variance = (centered * centered).mean(-1, keepdim=True)
    return rounded(_rescaled(centered / (variance + eps).sqrt(), weight, bias), input)


@fusable
def rms_normalize(input: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    """Divide the last dim by its root mean square, then scale by a vector of its size."""
    values = wide(input)
    mean_square = (values * values).mean(-1, keepdim=True)
    return rounded(_rescaled(values / (mean_square + eps).sqrt(), weight, None), input)


@fusable
def batch_normalize(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Standardize each channel of (N, C, ...), then scale and shift it.

    Also gives the channels' means and biased variances, which nobody differentiates.
    """
    values, others = wide(input), (0, *range(2, input.ndim))
    mean = values.mean(others)
    centered = values - _per_channel(mean, input)
    variance = (centered * centered).mean(others)
    output = _channels_rescaled(centered, variance, weight, bias, eps)
    return rounded(output, input), mean.detach(), variance.detach()


@fusable
def normalize_by(
    input: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    """`batch_normalize` with statistics that are given."""
    centered = wide(input) - _per_channel(mean, input)
    return rounded(_channels_rescaled(centered, wide(variance), weight, bias, eps), input)


def _per_channel(vector: Tensor, input: Tensor) -> Tensor:
    return wide(vector).reshape(vector._array.shape + (1,) * (input.ndim - 2))


def _channels_rescaled(
    centered: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    scale = _per_channel(_rescaled(1 / (variance + eps).sqrt(), weight, None), centered)
    return _rescaled(centered, scale, None if bias is None else _per_channel(bias, centered))


def _rescaled(values: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = values if weight is None else values * wide(weight)
    return scaled if bias is None else scaled + wide(bias)
