"""Losses."""

from typing import Literal, TypeAlias

from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.nn import losses as rules
from typedtensor._tensor.creation import arange
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D

Reduction: TypeAlias = Literal["none", "mean", "sum"]


def reduced(losses: Tensor[D], reduction: Reduction) -> Tensor[D]:
    """Apply a loss's `reduction` option."""
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


@op
def cross_entropy(input: Tensor[D], target: Tensor, *, reduction: Reduction = "mean") -> Tensor[D]:
    """The negative log-probability that logits, with classes in dim 1, give each label."""
    infer(rules.cross_entropy, input, target, reduction)
    classes = min(1, input.ndim - 1)
    order = [*range(classes), *range(classes + 1, input.ndim), classes]
    rows = input.permute(order).reshape(target.numel(), input.shape[classes])
    return reduced(
        label_losses(rows, target.long().flatten(), -100).reshape(target.shape), reduction
    )


@fusable
def label_losses(logits: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """The cross-entropy of each row of (N, C) with its Int64 label, and 0 for an ignored one."""
    counted = labels != ignore_index
    labels = labels.where(counted, 0)
    if (labels < 0).sum() + (labels >= logits.shape[1]).sum():
        raise OutOfRangeError(f"needs labels from 0 to {logits.shape[1] - 1}")
    rows = arange(len(labels), device=labels.device)
    return (-logits.log_softmax(1)[rows, labels]).where(counted, 0)
