"""Dropout."""

from typing import Final

from typedtensor._ops.creation.random import rand
from typedtensor._rules.memory import writing
from typedtensor._rules.nn import activations as rules
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.inference import infer
from typedtensor._tensor.result_layouts import like_tensors
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.nn.functional._activations import SELU_ALPHA, SELU_SCALE, applied
from typedtensor.nn.functional._precision import rounded, wide


def require_probability(p: float) -> None:
    """Refuse a dropout rate that is not a probability."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout needs a probability from 0 to 1, got {p}")


_INPUT_IN_TRAINING: Final = writing("input", inplace=False, training=True)
_INPUT_IF_TOLD_TO_TRAIN: Final = writing("input", inplace=False, training=False)


@op(rules.floating, writes=_INPUT_IN_TRAINING, layout=like_tensors)
def dropout(
    input: Tensor[D, S], p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor[D, S]:
    """In training, zero each element with probability `p`, and scale the rest to keep the mean."""
    infer(rules.floating, input)
    require_probability(p)
    return _dropped(input, input._array.shape, p, inplace) if training and p else input


@op(rules.dropout1d, writes=_INPUT_IN_TRAINING, layout=like_tensors)
def dropout1d(
    input: Tensor[D, S], p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor[D, S]:
    """`dropout` of whole channels of (N, C, L) or (C, L)."""
    infer(rules.dropout1d, input)
    require_probability(p)
    return _dropped(input, _channels(input, 1), p, inplace) if training and p else input


@op(rules.dropout2d, writes=_INPUT_IN_TRAINING, layout=like_tensors)
def dropout2d(
    input: Tensor[D, S], p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor[D, S]:
    """`dropout` of whole channels of (N, C, H, W) or (N, C, L)."""
    infer(rules.dropout2d, input)
    require_probability(p)
    shape = _channels(input, input.ndim - 2)
    return _dropped(input, shape, p, inplace) if training and p else input


@op(rules.dropout3d, writes=_INPUT_IN_TRAINING, layout=like_tensors)
def dropout3d(
    input: Tensor[D, S], p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor[D, S]:
    """`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    infer(rules.dropout3d, input)
    require_probability(p)
    return _dropped(input, _channels(input, 3), p, inplace) if training and p else input


@op(rules.floating, writes=_INPUT_IF_TOLD_TO_TRAIN, layout=like_tensors)
def alpha_dropout(
    input: Tensor[D, S], p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor[D, S]:
    """Dropout to follow `selu`: input with a mean of 0 and a variance of 1 keeps both."""
    infer(rules.floating, input)
    require_probability(p)
    return _saturated(input, input._array.shape, p, inplace) if training and p else input


@op(rules.feature_alpha_dropout, writes=_INPUT_IF_TOLD_TO_TRAIN, layout=like_tensors)
def feature_alpha_dropout(
    input: Tensor[D, S], p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor[D, S]:
    """`alpha_dropout` of whole channels of (N, C, ...)."""
    infer(rules.feature_alpha_dropout, input, training)
    require_probability(p)
    if not (training and p):
        return input
    return _saturated(input, _channels(input, input.ndim - 2), p, inplace)


def _channels(input: Tensor, rank: int) -> tuple[int, ...]:
    """The shape of one draw for each channel, of which each has `rank` dims."""
    return input._array.shape[: input.ndim - rank] + (1,) * rank


def _dropped(input: Tensor, shape: tuple[int, ...], p: float, inplace: bool) -> Tensor:
    kept = rand(shape, device=input.device) >= p
    factors = kept.to(accumulator(input._dtype)) * (1 / (1 - p) if p < 1 else 0.0)
    return applied(lambda x: rounded(x * factors, x), input, inplace)


def _saturated(input: Tensor, shape: tuple[int, ...], p: float, inplace: bool) -> Tensor:
    """Set what is dropped to the least that `selu` gives, then restore the mean and variance."""
    least, dropped = -SELU_SCALE * SELU_ALPHA, rand(shape, device=input.device) < p
    scale = ((1 - p) * (1 + p * least**2)) ** -0.5 if p < 1 else 0.0

    def saturate(x: Tensor, dropped: Tensor) -> Tensor:
        return rounded((wide(x).masked_fill(dropped, least) - p * least) * scale, x)

    return applied(lambda x: fused(saturate, x, dropped), input, inplace)
