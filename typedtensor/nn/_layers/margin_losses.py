"""The losses that ask for a margin, as layers. Their functional forms explain the options."""

from collections.abc import Callable
from typing import Generic

from typedtensor._rules.nn import margins as rules
from typedtensor._tensor.inference import describe
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._layers.distances import PairwiseDistance
from typedtensor.nn._layers.losses import _Loss, _WeightedLoss
from typedtensor.nn.functional._losses.margins import require_positive_margin


class SoftMarginLoss(_Loss, Generic[Options]):
    """The logistic loss of scores for two classes."""

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare scores with targets of 1 or -1."""
        return F.soft_margin_loss(input, target, reduction=self.reduction)


class HingeEmbeddingLoss(_Loss, Generic[Options]):
    """Draws like pairs together, and pushes unlike ones `margin` apart."""

    def __init__(self, margin: float = 1.0, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.margin = margin

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare distances with targets of 1 for like and -1 for unlike."""
        return F.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class MarginRankingLoss(_Loss, Generic[Options]):
    """Asks one score of each pair to lead the other by `margin`."""

    def __init__(self, margin: float = 0.0, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.margin = margin

    def forward(self, input1: Tensor[D], input2: Tensor[D], target: Tensor) -> Tensor[D]:
        """The target is 1 where `input1` should lead, and -1 where `input2` should."""
        return F.margin_ranking_loss(input1, input2, target, self.margin, reduction=self.reduction)


class CosineEmbeddingLoss(_Loss, Generic[Options]):
    """Asks for a cosine of 1 between like vectors, and at most `margin` between unlike ones."""

    def __init__(self, margin: float = 0.0, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.margin = margin

    def forward(self, input1: Tensor[D], input2: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare the rows of two matrices, with a target of 1 for like and -1 for unlike."""
        return F.cosine_embedding_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class TripletMarginLoss(_Loss, Generic[Options]):
    """Asks that a negative be `margin` further from the anchor than a positive is."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        require_positive_margin(margin)
        self.margin, self.p, self.eps, self.swap = margin, p, eps, swap

    def forward(self, anchor: Tensor[D], positive: Tensor[D], negative: Tensor[D]) -> Tensor[D]:
        """Compare vectors along the last dim."""
        options = (self.margin, self.p, self.eps, self.swap)
        return F.triplet_margin_loss(anchor, positive, negative, *options, reduction=self.reduction)


class TripletMarginWithDistanceLoss(_Loss, Generic[Options]):
    """`TripletMarginLoss` by any distance. The default is the Euclidean one."""

    def __init__(
        self,
        *,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        require_positive_margin(margin)
        self.distance_function: Callable[[Tensor, Tensor], Tensor] = (
            PairwiseDistance() if distance_function is None else distance_function
        )
        self.margin, self.swap = margin, swap

    def forward(self, anchor: Tensor[D], positive: Tensor[D], negative: Tensor[D]) -> Tensor[D]:
        """Compare three tensors of one rank."""
        return F.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


class MultiMarginLoss(_WeightedLoss, Generic[Options]):
    """Asks the label's score to lead every other by `margin`."""

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        *,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        check_options(rules.MultiMarginLoss, p=p, weight=describe(weight))
        self.p, self.margin, self.weight = p, margin, weight

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare scores (N, C) with labels (N,)."""
        options = (self.p, self.margin, self.weight)
        return F.multi_margin_loss(input, target, *options, reduction=self.reduction)


class MultiLabelMarginLoss(_Loss, Generic[Options]):
    """Asks the scores of a sample's labels to lead every other by 1."""

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare scores (N, C) with rows of labels, each filled up to C with -1."""
        return F.multilabel_margin_loss(input, target, reduction=self.reduction)


class MultiLabelSoftMarginLoss(_WeightedLoss, Generic[Options]):
    """The binary cross-entropy of logits, averaged over the classes of each sample."""

    def __init__(self, weight: Tensor | None = None, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.weight = weight

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare logits (N, C) with targets of 0 or 1."""
        return F.multilabel_soft_margin_loss(input, target, self.weight, reduction=self.reduction)
