"""The cross-entropy of scores for classes."""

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
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._embedding import require_below
from typedtensor.nn.functional._losses.reducing import averaged_by, reduced, weighted
from typedtensor.nn.functional._precision import rounded, wide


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
        losses = -weighted(logits.log_softmax(1) * shares, weight).sum(1)
        return reduced(losses.reshape(_samples_of(input)), reduction, input)
    labels = _as_labels(target)
    losses = label_losses(logits, labels, ignore_index)
    if weight is None and not label_smoothing and reduction == "mean":
        return rounded(_mean_of_counted(losses, labels, ignore_index), input)
    shares = label_weights(labels, weight, ignore_index, logits)
    losses = losses * shares
    if label_smoothing:
        spread = -weighted(logits.log_softmax(1), weight).mean(1).where(labels != ignore_index, 0)
        losses = (1 - label_smoothing) * losses + label_smoothing * spread
    return averaged_by(shares, losses.reshape(target.shape), reduction, input)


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
    losses = negated_at(rows, labels, ignore_index)
    if weight is None and reduction == "mean":
        return rounded(_mean_of_counted(losses, labels, ignore_index), input)
    shares = label_weights(labels, weight, ignore_index, rows)
    return averaged_by(shares, (losses * shares).reshape(target.shape), reduction, input)


@fusable
def label_losses(logits: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """The cross-entropy of each row of (N, C) with its Int64 label, and 0 for an ignored one."""
    return negated_at(logits.log_softmax(1), labels, ignore_index)


@fusable
def negated_at(rows: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """Minus the element of each row that its label names, and 0 for an ignored one."""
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


def label_weights(labels: Tensor, weight: Tensor | None, ignore_index: int, rows: Tensor) -> Tensor:
    """How much each label counts, in the dtype of `rows`."""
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
