"""Normalization."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Final

import numpy as np

from typedtensor._backend import updates
from typedtensor._backend.arrays import NUMPY_DTYPE
from typedtensor._ops.reductions.statistics import deviations_and_mean
from typedtensor._ops.shape.views import reshape_to_read
from typedtensor._rules.memory import writing
from typedtensor._rules.nn import normalization as rules
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.elementwise import fused_sum
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, WRITES_INPUT
from typedtensor._tensor.result_layouts import as_made, like_any_image, like_tensors
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor._typing import D, S
from typedtensor.nn.functional._image_layouts import of_batch_norm
from typedtensor.nn.functional._padding import pad
from typedtensor.nn.functional._precision import rounded, wide

_RUNNING_STATISTICS: Final = writing("running_mean running_var", training=False)


@op(rules.batch_norm, writes=_RUNNING_STATISTICS, layout=of_batch_norm)
def batch_norm(
    input: Tensor[D, S],
    running_mean: Tensor[D] | None,
    running_var: Tensor[D] | None,
    weight: Tensor[D] | None = None,
    bias: Tensor[D] | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor[D, S]:
    """Standardize each channel of (N, C, ...), then scale and shift it.

    Training uses the batch's statistics, and moves the running ones towards them by `momentum`,
    in place. Otherwise the running ones are used.
    """
    infer(rules.batch_norm, input, running_mean, running_var, weight, bias, training)
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm needs a positive eps, got {eps}")
    if running_mean is None or running_var is None:
        if not training or running_mean is not running_var:
            raise ValueError(
                "batch_norm needs both running_mean and running_var, or neither and training=True"
            )
        return batch_normalize(input, weight, bias, eps)[0]
    if not training or not input._array.size:
        return normalize_by(input, running_mean, running_var, weight, bias, eps)
    output, mean, variance = batch_normalize(input, weight, bias, eps)
    count = input._array.size // input._array.shape[1]
    blend_(running_mean, mean, momentum, 1 - momentum)
    blend_(running_var, variance, momentum * count / (count - 1), 1 - momentum)
    return output


_STATISTICS_OF_SAMPLES: Final = writing("running_mean running_var", use_input_stats=True)


@op(rules.instance_norm, writes=_STATISTICS_OF_SAMPLES)
def instance_norm(
    input: Tensor[D, S],
    running_mean: Tensor[D] | None = None,
    running_var: Tensor[D] | None = None,
    weight: Tensor[D] | None = None,
    bias: Tensor[D] | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor[D, S]:
    """Standardize each channel of each sample of (N, C, ...), then scale and shift it.

    Any running statistics move towards the mean of the samples' by `momentum`, in place. Without
    `use_input_stats`, they are used instead.
    """
    infer(rules.instance_norm, input, running_mean, running_var, weight, bias, use_input_stats)
    if running_mean is None or running_var is None:
        if not use_input_stats or running_mean is not running_var:
            raise ValueError(
                "instance_norm needs both running_mean and running_var, "
                "or neither and use_input_stats=True"
            )
    elif not use_input_stats:
        return normalize_by(input, running_mean, running_var, weight, bias, eps)
    samples, channels, *spatial = input.shape
    count = math.prod(spatial)
    # Each channel of each sample becomes a channel of a batch of one.
    planes = reshape_to_read(input, (1, samples * channels, count))
    scale, shift = (None if each is None else each.repeat(samples) for each in (weight, bias))
    output, *statistics = batch_normalize(planes, scale, shift, eps)
    if running_mean is not None and running_var is not None and input._array.size:
        mean, variance = (each.detach().reshape(samples, channels).mean(0) for each in statistics)
        blend_(running_mean, mean, momentum, 1 - momentum)
        blend_(running_var, variance, momentum * count / (count - 1), 1 - momentum)
    return output.reshape(input.shape)


@inner_op(rules.blend_, WRITES_INPUT)
def blend_(input: Tensor, fresh: Tensor, taken: float, kept: float) -> Tensor:
    """Set a running statistic to `kept` times itself plus `taken` times that of a batch."""
    if prepare_write(input):
        raise RuntimeError("cannot update running statistics that require grad")
    updates.blend(input._array, fresh._array, taken, kept)
    return input


@op(rules.layer_norm)
def layer_norm(
    input: Tensor[D, S],
    normalized_shape: int | Sequence[int],
    weight: Tensor[D] | None = None,
    bias: Tensor[D] | None = None,
    eps: float = 1e-5,
) -> Tensor[D, S]:
    """Standardize over the last dims, whose sizes are given, then scale and shift."""
    infer(rules.layer_norm, input, normalized_shape, weight, bias)
    if isinstance(normalized_shape, int) or len(normalized_shape) == 1:
        return layer_normalize(input, weight, bias, eps)
    rows = input.flatten(-len(normalized_shape))
    return layer_normalize(rows, _flat(weight), _flat(bias), eps).reshape(input.shape)


@op(rules.rms_norm, layout=like_any_image)
def rms_norm(
    input: Tensor[D, S],
    normalized_shape: int | Sequence[int],
    weight: Tensor[D] | None = None,
    eps: float | None = None,
) -> Tensor[D, S]:
    """Divide by the root mean square over the last dims, whose sizes are given, then scale.

    By default `eps` is the precision of the dtype that the arithmetic is done in.
    """
    infer(rules.rms_norm, input, normalized_shape, weight)
    if eps is None:
        eps = float(np.finfo(NUMPY_DTYPE[accumulator(input._dtype)]).eps)
    if isinstance(normalized_shape, int) or len(normalized_shape) == 1:
        return rms_normalize(input, weight, eps)
    rows = input.flatten(-len(normalized_shape))
    return rms_normalize(rows, _flat(weight), eps).reshape(input.shape)


def _flat(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.flatten()


@op(rules.group_norm, layout=like_any_image)
def group_norm(
    input: Tensor[D, S],
    num_groups: int,
    weight: Tensor[D] | None = None,
    bias: Tensor[D] | None = None,
    eps: float = 1e-5,
) -> Tensor[D, S]:
    """Standardize each sample's groups of channels in (N, C, ...), then scale and shift."""
    infer(rules.group_norm, input, num_groups, weight, bias)
    return group_normalize(input, num_groups, weight, bias, eps)


@fusable
def group_normalize(
    input: Tensor, num_groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """`group_norm` of checked arguments."""
    shape = input.shape
    groups = reshape_to_read(
        wide(input), (shape[0], num_groups, math.prod(shape[1:]) // num_groups)
    )
    scale, shift = (None if each is None else per_channel(each, input) for each in (weight, bias))
    standardized = layer_normalize(groups, None, None, eps).reshape(shape)
    return rounded(_rescaled(standardized, scale, shift), input)


@op(rules.local_response_norm, COMPOSED, layout=like_tensors)
def local_response_norm(
    input: Tensor[D, S], size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor[D, S]:
    """Divide (N, C, ...) by `(k + alpha * m) ** beta`: m is the mean square of `size` channels."""
    infer(rules.local_response_norm, input, size)
    x, channels = wide(input), input.shape[1]
    squares = pad(x * x, [0, 0] * (input.ndim - 2) + [size // 2, (size - 1) // 2])
    total = reduce(Tensor.add, (squares.narrow(1, start, channels) for start in range(size)))
    return rounded(x / (k + alpha / size * total) ** beta, input)


@op(rules.normalize, COMPOSED, layout=as_made)
def normalize(
    input: Tensor[D, S], p: float = 2.0, dim: int | Sequence[int] = 1, eps: float = 1e-12
) -> Tensor[D, S]:
    """Divide by the p-norm along `dim`, or by `eps` where that is larger."""
    infer(rules.normalize, input, dim)
    values = wide(input)
    return rounded(values / values.norm(p, dim, keepdim=True).clamp(min=eps), input)


@op(rules.cosine_similarity)
def cosine_similarity(x1: Tensor[D], x2: Tensor[D], dim: int = 1, eps: float = 1e-8) -> Tensor[D]:
    """The cosine of the angle between vectors along `dim`. A norm counts as at least `eps`."""
    infer(rules.cosine_similarity, x1, x2, dim)
    if eps < 0:
        raise ValueError(f"cosine_similarity needs an eps of at least 0, got {eps}")
    shape = np.broadcast_shapes(x1.shape, x2.shape)

    def length(vectors: Tensor) -> Tensor:
        norms = vectors.norm(2, dim, keepdim=True)
        # Only the value is raised to eps: as in PyTorch, the gradient stays that of the norm.
        return norms + (eps - norms.detach()).clamp(min=0)

    first, second = wide(x1).expand(shape), wide(x2).expand(shape)
    lengths = length(first), length(second)
    return rounded(fused_sum(_alignments, dim, False, first, second, *lengths), x1)


def _alignments(first: Tensor, second: Tensor, length: Tensor, other_length: Tensor) -> Tensor:
    return (first / length) * (second / other_length)


@fusable
def layer_normalize(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """Standardize the last dim, then scale and shift by vectors of its size."""
    centered, _ = deviations_and_mean(wide(input), (input.ndim - 1,))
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
    others = (0, *range(2, input.ndim))
    centered, mean = deviations_and_mean(wide(input), others)
    variance = (centered * centered).mean(others)
    output = channels_rescaled(centered, variance, weight, bias, eps)
    return rounded(output, input), mean.detach().flatten(), variance.detach()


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
    centered = wide(input) - per_channel(mean, input)
    return rounded(channels_rescaled(centered, wide(variance), weight, bias, eps), input)


def per_channel(vector: Tensor, input: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the channels of (N, C, ...)."""
    return wide(vector).reshape(vector._array.shape + (1,) * (input.ndim - 2))


def channels_rescaled(
    centered: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """Centred values over each channel's deviation, scaled and shifted."""
    scale = per_channel(_rescaled(1 / (variance + eps).sqrt(), weight, None), centered)
    return _rescaled(centered, scale, None if bias is None else per_channel(bias, centered))


def _rescaled(values: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = values if weight is None else values * wide(weight)
    return scaled if bias is None else scaled + wide(bias)
