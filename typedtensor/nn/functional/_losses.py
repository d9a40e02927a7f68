"""Losses. Where PyTorch has deprecated arguments, those after them are passed by keyword."""

import math

import numpy as np

from typedtensor._ops.shape.views import reshape_to_read
from typedtensor._rules import dtypes
from typedtensor._rules.nn import losses as rules
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made, like_input
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._activations import logsigmoid
from typedtensor.nn.functional._embedding import require_below
from typedtensor.nn.functional._precision import rounded, wide


def _weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else losses * weight


def _reduced(losses: Tensor, reduction: str, input: Tensor) -> Tensor:
    if reduction != "none":
        losses = losses.mean() if reduction == "mean" else losses.sum()
    return rounded(losses, input)


def _averaged_by(weight: Tensor | None, losses: Tensor, reduction: str, input: Tensor) -> Tensor:
    """Reduce weighted losses, where a mean divides by the total weight."""
    if weight is None or reduction != "mean":
        return _reduced(losses, reduction, input)
    return rounded(losses.sum() / wide(weight).sum(), input)


@op(rules.cross_entropy)
def cross_entropy(
    input: Tensor[D],
    target: Tensor,
    weight: Tensor[D] | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor[D]:
    """The negative log-probability that logits, with classes in dim 1, give each target.

    A target is a label, or a probability for each class. `weight` scales each class. Labels equal
    to `ignore_index` cost nothing and do not count in the mean. `label_smoothing` moves that share
    of each target onto all classes evenly.
    """
    infer(rules.cross_entropy, input, target, weight, reduction)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {label_smoothing}")
    logits = _as_rows(wide(input))
    if target._dtype.is_floating_point:
        if ignore_index >= 0:
            raise ValueError("cross_entropy cannot use ignore_index with probabilities as targets")
        shares = _as_rows(target).to(logits.dtype)
        if label_smoothing:
            shares = shares * (1 - label_smoothing) + label_smoothing / max(logits.shape[1], 1)
        losses = -_weighted(logits.log_softmax(1) * shares, weight).sum(1)
        return _reduced(losses.reshape(_samples_of(input)), reduction, input)
    labels = _as_labels(target)
    losses = label_losses(logits, labels, ignore_index)
    if weight is None and not label_smoothing and reduction == "mean":
        return rounded(_mean_of_counted(losses, labels, ignore_index), input)
    shares = _label_weights(labels, weight, ignore_index, logits)
    losses = losses * shares
    if label_smoothing:
        spread = -_weighted(logits.log_softmax(1), weight).mean(1).where(labels != ignore_index, 0)
        losses = (1 - label_smoothing) * losses + label_smoothing * spread
    return _averaged_by(shares, losses.reshape(target.shape), reduction, input)


@op(rules.nll_loss)
def nll_loss(
    input: Tensor[D],
    target: Tensor,
    weight: Tensor[D] | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor[D]:
    """`cross_entropy` of labels, for input that holds log-probabilities already."""
    infer(rules.nll_loss, input, target, weight, reduction)
    rows, labels = _as_rows(wide(input)), _as_labels(target)
    losses = _negated_at(rows, labels, ignore_index)
    if weight is None and reduction == "mean":
        return rounded(_mean_of_counted(losses, labels, ignore_index), input)
    shares = _label_weights(labels, weight, ignore_index, rows)
    return _averaged_by(shares, (losses * shares).reshape(target.shape), reduction, input)


@fusable
def label_losses(logits: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """The cross-entropy of each row of (N, C) with its Int64 label, and 0 for an ignored one."""
    return _negated_at(logits.log_softmax(1), labels, ignore_index)


def _negated_at(rows: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    counted = labels != ignore_index
    labels = labels.where(counted, 0)
    require_below(rows.shape[1], labels, "labels")
    return (-rows.gather(1, labels.unsqueeze(1)).squeeze(1)).where(counted, 0)


def _samples_of(input: Tensor) -> tuple[int, ...]:
    return () if input.ndim == 1 else input.shape[:1] + input.shape[2:]


def _as_rows(input: Tensor) -> Tensor:
    """(N, C, ...) or (C,) as a matrix with a row for each sample."""
    if input._array.ndim == 2:
        return input
    if input.ndim == 1:
        return input.unsqueeze(0)
    return reshape_to_read(input.movedim(1, -1), (math.prod(_samples_of(input)), input.shape[1]))


def _as_labels(target: Tensor) -> Tensor:
    labels = target if target._dtype is dtypes.int64 else target.long()
    return labels if labels._array.ndim == 1 else labels.flatten()


def _label_weights(
    labels: Tensor, weight: Tensor | None, ignore_index: int, rows: Tensor
) -> Tensor:
    counted = labels != ignore_index
    if weight is None:
        return counted.to(rows.dtype)
    return wide(weight)[labels.where(counted, 0)].where(counted, 0)


def _mean_of_counted(losses: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """The end of most training steps, so it is one node, and reads nothing on the host."""
    counted = (labels._array != ignore_index).astype(losses._array.dtype)
    count = counted.sum()
    shares = wrap(counted / np.maximum(count, 1))
    return record(losses._array.sum() / count, (losses, lambda grad: grad * shares))


@op(rules.distance, COMPOSED, layout=as_made)
def mse_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor[D]:
    """The squared difference between input and target. A mean divides by the total `weight`."""
    infer(rules.distance, input, target, weight, reduction)
    errors = _errors(input, target)
    return _averaged_by(weight, _weighted(errors * errors, weight), reduction, input)


@op(rules.l1_loss, COMPOSED, layout=as_made)
def l1_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor[D]:
    """The absolute difference between input and target. A mean divides by the total `weight`."""
    infer(rules.l1_loss, input, target, weight, reduction)
    return _averaged_by(weight, _weighted(_errors(input, target).abs(), weight), reduction, input)


@op(rules.distance, COMPOSED, layout=as_made)
def huber_loss(
    input: Tensor[D],
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor[D]:
    """Half the squared difference up to `delta`, and a straight line of slope `delta` beyond."""
    infer(rules.distance, input, target, weight, reduction)
    if not delta > 0:
        raise ValueError(f"huber_loss needs a positive delta, got {delta}")
    return _reduced(_weighted(_huber(_errors(input, target), delta), weight), reduction, input)


@op(rules.smooth_l1_loss, COMPOSED, layout=as_made)
def smooth_l1_loss(
    input: Tensor[D], target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor[D]:
    """The absolute difference, rounded off into a parabola within `beta` of zero."""
    infer(rules.smooth_l1_loss, input, target, reduction)
    if not beta >= 0:
        raise ValueError(f"smooth_l1_loss needs a beta of at least 0, got {beta}")
    errors = _errors(input, target)
    return _reduced(_huber(errors, beta) / beta if beta else errors.abs(), reduction, input)


def _errors(input: Tensor, target: Tensor) -> Tensor:
    widened = wide(input)
    return widened - target.to(widened.dtype)


def _huber(errors: Tensor, delta: float) -> Tensor:
    slope = errors.clamp(-delta, delta)
    return slope * (errors - 0.5 * slope)


@op(rules.binary_cross_entropy, layout=like_input)
def binary_cross_entropy(
    input: Tensor[D],
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
) -> Tensor[D]:
    """The cross-entropy of probabilities with targets from 0 to 1. Logs stop at -100."""
    infer(rules.binary_cross_entropy, input, target, weight, reduction)
    chances = wide(input)
    wanted = rounded(target, chances)
    p, t = chances._array, wanted._array
    valid = (p >= 0) & (p <= 1) & (t >= 0) & (t <= 1)
    if input.is_cuda:  # a check would wait for the GPU in every step, so a NaN must tell
        t = np.where(valid, t, np.nan)
    elif not valid.all():
        raise ValueError(
            "binary_cross_entropy needs input and target from 0 to 1; "
            "for logits, use binary_cross_entropy_with_logits"
        )

    def slope(grad: Tensor) -> Tensor:
        return grad * (chances - wanted) / ((1 - chances) * chances).clamp(min=1e-12)

    losses = record(
        (t - 1) * np.maximum(np.log1p(-p), -100) - t * np.maximum(np.log(p), -100),
        (chances, slope),
        (wanted, lambda grad: grad * ((-chances).log1p() - chances.log())),
    )
    return _reduced(_weighted(losses, weight), reduction, input)


@op(rules.binary_cross_entropy_with_logits, COMPOSED, layout=as_made)
def binary_cross_entropy_with_logits(
    input: Tensor[D],
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor[D]:
    """`binary_cross_entropy` of `sigmoid(input)`, exact for logits of any size.

    `pos_weight` scales the part of the loss that comes from positive targets.
    """
    infer(rules.binary_cross_entropy_with_logits, input, target, weight, reduction, pos_weight)
    logits = wide(input)
    wanted, log_chances = rounded(target, logits), logsigmoid(logits)
    if pos_weight is not None:
        log_chances = log_chances * ((wide(pos_weight) - 1) * wanted + 1)
    return _reduced(_weighted((1 - wanted) * logits - log_chances, weight), reduction, input)


@op(rules.kl_div, COMPOSED, layout=as_made)
def kl_div(
    input: Tensor[D],
    target: Tensor,
    *,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor[D]:
    """`target * (log(target) - input)`, where input holds log-probabilities.

    "batchmean" gives the divergence per sample; "mean" divides by every element.
    """
    infer(rules.kl_div, input, target, reduction)
    logs = wide(input)
    wanted = rounded(target, logs)
    losses = wanted.exp() * (wanted - logs) if log_target else wanted.xlogy(wanted) - wanted * logs
    if reduction == "batchmean":
        return rounded(losses.sum() / (len(input) if input.ndim else 1), input)
    return _reduced(losses, reduction, input)
