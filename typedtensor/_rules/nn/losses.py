"""Rules for losses."""

from typing import ClassVar

from typedtensor._rules.dtypes import Floating, Inexact, Int64, Integer, UInt8
from typedtensor._rules.errors import DTypeError, RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.promotion import promoted
from typedtensor._rules.sizes.dims import most_precise, show_shape
from typedtensor._rules.spec import (
    Spec,
    require_dtype,
    require_floating,
    require_same_dtype,
    require_shape,
    shapes_differ,
    stretches_to,
)


def reduced(losses: Spec, reduction: str) -> Spec:
    """Apply a loss's `reduction` option."""
    require_choice("reduction", reduction, "none", "mean", "sum")
    return losses if reduction == "none" else losses.with_shape(())


def _require_no_wider(input: Spec, **others: Spec | None) -> None:
    """A loss has the dtype of its input, so nothing else may be wider."""
    require_floating(input.dtype)
    for name, other in others.items():
        if other is not None and promoted(input.dtype, other.dtype) is not input.dtype:
            require_same_dtype(**{name: other}, input=input)


def _per_sample(input: Spec, weight: Spec | None) -> Spec:
    """The input without its dim of classes."""
    require_floating(input.dtype)
    require_same_dtype(weight=weight, input=input)
    if not input.shape:
        raise RankError("needs input with a dim of classes")
    classes = min(1, input.ndim - 1)
    require_shape(weight, (input.shape[classes],), "a weight")
    return input.with_shape(input.shape[:classes] + input.shape[classes + 1 :])


def nll_loss(
    input: Spec, target: Spec, weight: Spec | None = None, reduction: str = "mean"
) -> Spec:
    if isinstance(input.dtype, Int64) and isinstance(target.dtype, Floating):
        raise DTypeError("needs the scores first and the labels second, got Int64 and then floats")
    losses = _per_sample(input, weight)
    require_dtype(target.dtype, (Int64, UInt8), "Int64 class labels", "convert them with .long()")
    if shapes_differ(target.shape, losses.shape):
        classes_last = not shapes_differ(target.shape, input.shape[:-1])
        raise ShapeError(
            f"needs a target of shape {show_shape(losses.shape)} for input {input}, got {target}"
            + "; classes go in dim 1, so use input.movedim(-1, 1)" * classes_last
            + "; use target.squeeze(-1)" * (target.shape == (*losses.shape, 1))
        )
    return reduced(losses.with_shape([*map(most_precise, losses.shape, target.shape)]), reduction)


def cross_entropy(
    input: Spec, target: Spec, weight: Spec | None = None, reduction: str = "mean"
) -> Spec:
    if isinstance(target.dtype, Floating) and target.ndim == input.ndim:  # probabilities
        return reduced(_per_sample(_compared(input, target), weight), reduction)
    return nll_loss(input, target, weight, reduction)


def _compared(input: Spec, target: Spec) -> Spec:
    _require_no_wider(input, target=target)
    if shapes_differ(input.shape, target.shape):
        sizes = [[size for size in each.shape if size != 1] for each in (input, target)]
        raise ShapeError(
            f"needs input and target of one shape, got {input} and {target}"
            + "; squeeze or unsqueeze one of them" * (not shapes_differ(*sizes))
        )
    return input.with_shape([*map(most_precise, input.shape, target.shape)])


def distance(
    input: Spec, target: Spec, weight: Spec | None = None, reduction: str = "mean"
) -> Spec:
    losses = _compared(input, target)
    _require_no_wider(input, weight=weight)
    require_shape(weight, losses.shape, "a weight")
    return reduced(losses, reduction)


def l1_loss(input: Spec, target: Spec, weight: Spec | None = None, reduction: str = "mean") -> Spec:
    require_dtype(target.dtype, (Integer, Inexact), "a numeric target", "convert it with .float()")
    return distance(input, target, weight, reduction)


def smooth_l1_loss(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    return distance(input, target, None, reduction)


def binary_cross_entropy(
    input: Spec, target: Spec, weight: Spec | None = None, reduction: str = "mean"
) -> Spec:
    return binary_cross_entropy_with_logits(input, target, weight, reduction)


def binary_cross_entropy_with_logits(
    input: Spec,
    target: Spec,
    weight: Spec | None = None,
    reduction: str = "mean",
    pos_weight: Spec | None = None,
) -> Spec:
    require_dtype(target.dtype, Floating, "a floating target", "convert it with .float()")
    losses = _compared(input, target)
    _require_no_wider(input, weight=weight, pos_weight=pos_weight)
    for name, factor in ("weight", weight), ("pos_weight", pos_weight):
        if factor is not None and not stretches_to(factor.shape, losses.shape):
            raise ShapeError(f"needs a {name} that broadcasts to input {input}, got {factor}")
    return reduced(losses, reduction)


def kl_div(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    require_choice("reduction", reduction, "none", "mean", "sum", "batchmean")
    require_dtype(target.dtype, Floating, "a floating target", "convert it with .float()")
    return reduced(_compared(input, target), "sum" if reduction == "batchmean" else reduction)


@layer
class MSELoss:
    reductions: ClassVar[tuple[str, ...]] = ("none", "mean", "sum")

    reduction: str = "mean"

    def __post_init__(self) -> None:
        require_choice("reduction", self.reduction, *self.reductions)

    def forward(self, input: Spec, target: Spec) -> Spec:
        return distance(input, target, reduction=self.reduction)


@layer
class L1Loss(MSELoss):
    def forward(self, input: Spec, target: Spec) -> Spec:
        return l1_loss(input, target, reduction=self.reduction)


@layer
class HuberLoss(MSELoss): ...


@layer
class SmoothL1Loss(MSELoss): ...


@layer
class CrossEntropyLoss(MSELoss):
    weight: Spec | None = None

    def forward(self, input: Spec, target: Spec) -> Spec:
        return cross_entropy(input, target, self.weight, self.reduction)


@layer
class NLLLoss(CrossEntropyLoss):
    def forward(self, input: Spec, target: Spec) -> Spec:
        return nll_loss(input, target, self.weight, self.reduction)


@layer
class BCELoss(CrossEntropyLoss):
    def forward(self, input: Spec, target: Spec) -> Spec:
        return binary_cross_entropy(input, target, self.weight, self.reduction)


@layer
class BCEWithLogitsLoss(BCELoss):
    pos_weight: Spec | None = None

    def forward(self, input: Spec, target: Spec) -> Spec:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, self.reduction, self.pos_weight
        )


@layer
class KLDivLoss(MSELoss):
    reductions = (*MSELoss.reductions, "batchmean")

    def forward(self, input: Spec, target: Spec) -> Spec:
        return kl_div(input, target, self.reduction)
