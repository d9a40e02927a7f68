"""Rules for losses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType, Floating, Inexact, Int64, Integer, UInt8
from typedtensor._rules.errors import DTypeError, OutOfRangeError, RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_choice, require_real_parameter_dtype, require_width
from typedtensor._rules.promotion import promoted
from typedtensor._rules.sizes.dims import Dim, differ, less, most_precise, product, show_shape
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_dtype,
    require_floating,
    require_rank,
    require_same_dtype,
    require_shape,
    shapes_differ,
    stretches_to,
)


def reduced(losses: Spec, reduction: str) -> Spec:
    """Apply a loss's `reduction` option."""
    require_choice("reduction", reduction, "none", "mean", "sum")
    return losses if reduction == "none" else losses.with_shape(())


def require_no_wider(input: Spec, **others: Spec | None) -> None:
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
        return reduced(_per_sample(compared(input, target), weight), reduction)
    return nll_loss(input, target, weight, reduction)


def compared(input: Spec, target: Spec) -> Spec:
    require_no_wider(input, target=target)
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
    losses = compared(input, target)
    require_no_wider(input, weight=weight)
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
    losses = compared(input, target)
    require_no_wider(input, weight=weight, pos_weight=pos_weight)
    for name, factor in ("weight", weight), ("pos_weight", pos_weight):
        if factor is not None and not stretches_to(factor.shape, losses.shape):
            raise ShapeError(f"needs a {name} that broadcasts to input {input}, got {factor}")
    return reduced(losses, reduction)


def kl_div(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    require_choice("reduction", reduction, "none", "mean", "sum", "batchmean")
    require_dtype(target.dtype, Floating, "a floating target", "convert it with .float()")
    return reduced(compared(input, target), "sum" if reduction == "batchmean" else reduction)


def linear_cross_entropy(
    input: Spec,
    linear_weight: Spec,
    target: Spec,
    linear_bias: Spec | None = None,
    weight: Spec | None = None,
    reduction: str = "mean",
) -> Spec:
    require_same_dtype(input=input, weight=linear_weight, linear_bias=linear_bias)
    if linear_weight.ndim < 2:
        raise RankError(f"needs a linear_weight with at least 2 dims, got {linear_weight}")
    *classes, in_features = linear_weight.shape
    require_rank(input, *((1, 2) if len(classes) == 1 else (2,)))
    require_width(input, in_features, "in_features")
    require_shape(linear_bias, classes, "a linear_bias")
    return cross_entropy(input.with_shape((*input.shape[:-1], *classes)), target, weight, reduction)


def poisson_nll_loss(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    return distance(input, target, None, reduction)


def gaussian_nll_loss(
    input: Spec, target: Spec, var: Spec | float, reduction: str = "mean"
) -> Spec:
    require_no_wider(input, target=target)
    if target.shape and not _spreads_over(target, input):
        compared(input, target)
    if isinstance(var, Spec):
        require_no_wider(input, var=var)
        is_per_row = input.shape and not shapes_differ(var.shape, input.shape[:-1])
        if not (is_per_row or _spreads_over(var, input)):
            raise ShapeError(
                f"needs a var like input {input}, but for sizes of 1 or the last dim, got {var}"
            )
    return reduced(input, reduction)


def _spreads_over(tensor: Spec, input: Spec) -> bool:
    return tensor.ndim == input.ndim and stretches_to(tensor.shape, input.shape)


def ctc_loss(
    log_probs: Spec,
    targets: Spec,
    input_lengths: Spec | Sequence[Dim],
    target_lengths: Spec | Sequence[Dim],
    blank: Dim = 0,
    reduction: str = "mean",
) -> Spec:
    require_floating(log_probs.dtype)
    require_rank(log_probs, 2, 3, name="log_probs")
    if 0 in log_probs.shape:
        raise ShapeError(f"needs log_probs that are not empty, got {log_probs}")
    _, *batch, classes = log_probs.shape
    if less(blank, 0) or less(classes - 1, blank):
        raise OutOfRangeError(f"needs a blank among its {classes} classes, got {blank}")
    require_dtype(targets.dtype, (Integer, Floating), "targets that are class labels")
    require_rank(targets, 1, 2, name="targets")
    counts = {"targets": targets.shape[0]} if targets.ndim == 2 else {}
    for name, lengths in ("input_lengths", input_lengths), ("target_lengths", target_lengths):
        if isinstance(lengths, Spec):
            require_dtype(lengths.dtype, Integer, f"integer {name}", "convert them with .long()")
            counts[name] = product(lengths.shape)
    for name, count in counts.items():
        if differ(count, product(batch)):
            raise ShapeError(
                f"needs {name} for each sample of log_probs {log_probs}, got {count}; "
                "log_probs is (frames, batch, classes)"
            )
    return reduced(log_probs.with_shape(batch), reduction)


@dataclass(frozen=True, kw_only=True)
class Loss:
    reductions: ClassVar[tuple[str, ...]] = ("none", "mean", "sum")

    reduction: str = "mean"

    def __post_init__(self) -> None:
        require_choice("reduction", self.reduction, *self.reductions)


@layer
class MSELoss(Loss):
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


@layer
class PoissonNLLLoss(Loss):
    def forward(self, log_input: Spec, target: Spec) -> Spec:
        return poisson_nll_loss(log_input, target, self.reduction)


@layer
class GaussianNLLLoss(Loss):
    def forward(self, input: Spec, target: Spec, var: Spec | float) -> Spec:
        return gaussian_nll_loss(input, target, var, self.reduction)


@layer
class CTCLoss(Loss):
    blank: Dim = 0

    def forward(
        self,
        log_probs: Spec,
        targets: Spec,
        input_lengths: Spec | Sequence[Dim],
        target_lengths: Spec | Sequence[Dim],
    ) -> Spec:
        lengths = (input_lengths, target_lengths)
        return ctc_loss(log_probs, targets, *lengths, self.blank, self.reduction)


@layer
class LinearCrossEntropyLoss:
    dtype: DType = dtypes.float32
    in_features: Dim
    num_classes: Dim
    out_features: Sequence[Dim] = ()
    reduction: str = "mean"
    weight: Spec | None = None

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, in_features=self.in_features, num_classes=self.num_classes)
        require_choice("reduction", self.reduction, *Loss.reductions)
        require_shape(self.weight, (self.num_classes,), "a weight")

    def forward(self, input: Spec, target: Spec) -> Spec:
        matrix = Spec(self.dtype, (self.num_classes, *self.out_features, self.in_features))
        return linear_cross_entropy(input, matrix, target, None, self.weight, self.reduction)


@layer
class AdaptiveLogSoftmaxWithLoss:
    dtype: DType = dtypes.float32
    in_features: Dim
    n_classes: Dim

    def __post_init__(self) -> None:
        require_real_parameter_dtype(self.dtype)
        require_at_least(0, in_features=self.in_features)

    def forward(self, input_: Spec, target_: Spec) -> tuple[Spec, Spec]:
        require_dtype(target_.dtype, Int64, "Int64 class labels", "convert them with .long()")
        matrix = Spec(self.dtype, (self.n_classes, self.in_features))
        output = linear_cross_entropy(input_, matrix, target_, reduction="none")
        return output, output.with_shape(())
