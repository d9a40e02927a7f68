"""Rules for the losses that ask for a margin."""

from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import OptionError, RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.nn.losses import Loss, compared, reduced, require_no_wider
from typedtensor._rules.sizes.dims import Dim, Undecided, most_precise
from typedtensor._rules.spec import (
    Spec,
    broadcast,
    require_dtype,
    require_floating,
    require_rank,
    require_same_dtype,
    require_shape,
    stretches_to,
)


def _require_one_rank(**tensors: Spec) -> None:
    """Tensors of one rank can broadcast only where a size of 1 was written."""
    (first_name, first), *others = tensors.items()
    for name, other in others:
        if other.ndim != first.ndim:
            raise RankError(f"needs {first_name} and {name} of one rank, got {first} and {other}")


def signed(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    return reduced(compared(input, target), reduction)


def margin_ranking_loss(input1: Spec, input2: Spec, target: Spec, reduction: str = "mean") -> Spec:
    require_same_dtype(input1=input1, input2=input2)
    require_no_wider(input1, target=target)
    _require_one_rank(input1=input1, input2=input2, target=target)
    shape = broadcast(input1.shape, input2.shape, target.shape)
    return reduced(input1.with_shape(shape), reduction)


def cosine_embedding_loss(
    input1: Spec, input2: Spec, target: Spec, reduction: str = "mean"
) -> Spec:
    require_same_dtype(input1=input1, input2=input2)
    require_no_wider(input1, target=target)
    require_rank(input1, 1, 2, name="input1")
    _require_one_rank(input1=input1, input2=input2)
    require_rank(target, input1.ndim - 1, name="a target")
    pairs = broadcast(input1.shape, input2.shape)[:-1]
    return reduced(input1.with_shape(broadcast(pairs, target.shape)), reduction)


def require_triplet(anchor: Spec, positive: Spec, negative: Spec, reduction: str) -> None:
    require_choice("reduction", reduction, *Loss.reductions)
    require_floating(anchor.dtype)
    require_same_dtype(anchor=anchor, positive=positive, negative=negative)
    _require_one_rank(anchor=anchor, positive=positive, negative=negative)


def triplet_margin_loss(
    anchor: Spec, positive: Spec, negative: Spec, reduction: str = "mean"
) -> Spec:
    require_triplet(anchor, positive, negative, reduction)
    shape = broadcast(*(broadcast(anchor.shape, each.shape) for each in (positive, negative)))
    return reduced(anchor.with_shape(shape[:-1]), reduction)


def triplet_margin_with_distance_loss(
    anchor: Spec,
    positive: Spec,
    negative: Spec,
    distance_function: object = None,
    reduction: str = "mean",
) -> Spec:
    if distance_function is None:
        return triplet_margin_loss(anchor, positive, negative, reduction)
    require_triplet(anchor, positive, negative, reduction)
    if reduction == "none":  # the function decides the shape
        raise Undecided(None)
    return anchor.with_shape(())


def _require_scores_and_labels(input: Spec, target: Spec) -> None:
    require_floating(input.dtype)
    require_rank(input, 0, 1, 2)
    if input.shape[-1:] == (0,):
        raise ShapeError(f"needs input with at least one class, got {input}")
    require_dtype(target.dtype, Int64, "Int64 class labels", "convert them with .long()")


def _require_power(p: Dim) -> None:
    if isinstance(p, int | float) and p not in (1, 2):
        raise OptionError(f"needs p to be 1 or 2, got {p}")


def multi_margin_loss(
    input: Spec, target: Spec, p: Dim = 1, weight: Spec | None = None, reduction: str = "mean"
) -> Spec:
    _require_power(p)
    _require_scores_and_labels(input, target)
    samples = input.shape[:-1] or (1,) * min(target.ndim, 1)
    require_shape(target, samples, "a target")
    require_same_dtype(weight=weight, input=input)
    require_shape(weight, input.shape[-1:] or (1,), "a weight")
    return reduced(input.with_shape([*map(most_precise, samples, target.shape)]), reduction)


def multilabel_margin_loss(input: Spec, target: Spec, reduction: str = "mean") -> Spec:
    _require_scores_and_labels(input, target)
    return reduced(input.with_shape(compared(input, target).shape[:-1]), reduction)


def multilabel_soft_margin_loss(
    input: Spec, target: Spec, weight: Spec | None = None, reduction: str = "mean"
) -> Spec:
    losses = compared(input, target)
    require_no_wider(input, weight=weight)
    if not input.shape:
        raise RankError("needs input with a dim of classes")
    if weight is not None and not stretches_to(weight.shape, losses.shape):
        raise ShapeError(f"needs a weight that broadcasts to input {input}, got {weight}")
    return reduced(losses.with_shape(losses.shape[:-1]), reduction)


@layer
class SoftMarginLoss(Loss):
    def forward(self, input: Spec, target: Spec) -> Spec:
        return signed(input, target, self.reduction)


@layer
class HingeEmbeddingLoss(SoftMarginLoss): ...


@layer
class MarginRankingLoss(Loss):
    def forward(self, input1: Spec, input2: Spec, target: Spec) -> Spec:
        return margin_ranking_loss(input1, input2, target, self.reduction)


@layer
class CosineEmbeddingLoss(Loss):
    def forward(self, input1: Spec, input2: Spec, target: Spec) -> Spec:
        return cosine_embedding_loss(input1, input2, target, self.reduction)


@layer
class TripletMarginLoss(Loss):
    def forward(self, anchor: Spec, positive: Spec, negative: Spec) -> Spec:
        return triplet_margin_loss(anchor, positive, negative, self.reduction)


@layer
class TripletMarginWithDistanceLoss(Loss):
    distance_function: object = None

    def forward(self, anchor: Spec, positive: Spec, negative: Spec) -> Spec:
        return triplet_margin_with_distance_loss(
            anchor, positive, negative, self.distance_function, self.reduction
        )


@layer
class MultiMarginLoss(Loss):
    p: Dim = 1
    weight: Spec | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_power(self.p)
        if self.weight is not None:
            require_rank(self.weight, 1, name="a weight")

    def forward(self, input: Spec, target: Spec) -> Spec:
        return multi_margin_loss(input, target, self.p, self.weight, self.reduction)


@layer
class MultiLabelMarginLoss(Loss):
    def forward(self, input: Spec, target: Spec) -> Spec:
        return multilabel_margin_loss(input, target, self.reduction)


@layer
class MultiLabelSoftMarginLoss(Loss):
    weight: Spec | None = None

    def forward(self, input: Spec, target: Spec) -> Spec:
        return multilabel_soft_margin_loss(input, target, self.weight, self.reduction)
