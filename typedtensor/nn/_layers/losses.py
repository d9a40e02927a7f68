"""Losses as layers. Their functional forms explain the options."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import ClassVar, Generic

from typedtensor._rules.nn import losses as rules
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module, is_ours


class _Loss(Module):
    """What every loss has."""

    _shown: ClassVar[tuple[str, ...]] = ("reduction",)

    def __init__(self, *, reduction: str = "mean") -> None:
        if is_ours(type(self)):  # a subclass may know other reductions
            with naming(type(self).__name__):
                rules.Loss(reduction=reduction)
        self.reduction = reduction


class _WeightedLoss(_Loss):
    """A loss whose `weight` is a buffer."""

    _buffer_names = MappingProxyType({"weight": True})


class CrossEntropyLoss(_WeightedLoss, Generic[Options]):
    """The negative log-probability that logits give each target."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction=reduction)
        self.weight = weight
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare logits, with classes in dim 1, with labels or with probabilities."""
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class NLLLoss(_WeightedLoss, Generic[Options]):
    """The negated log-probability of each label."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.weight, self.ignore_index = weight, ignore_index

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare log-probabilities, with classes in dim 1, with labels."""
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class MSELoss(_Loss, Generic[Options]):
    """The squared difference between input and target."""

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare tensors of one shape."""
        return F.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss, Generic[Options]):
    """The absolute difference between input and target."""

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare tensors of one shape."""
        return F.l1_loss(input, target, reduction=self.reduction)


class HuberLoss(_Loss, Generic[Options]):
    """Half the squared difference up to `delta`, and a straight line of slope `delta` beyond."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        if not delta > 0:
            raise ValueError(f"HuberLoss needs a positive delta, got {delta}")
        self.delta = delta

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare tensors of one shape."""
        return F.huber_loss(input, target, self.reduction, self.delta)


class SmoothL1Loss(_Loss, Generic[Options]):
    """The absolute difference, rounded off into a parabola within `beta` of zero."""

    def __init__(self, *, reduction: str = "mean", beta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.beta = beta

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare tensors of one shape."""
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class BCELoss(_WeightedLoss, Generic[Options]):
    """The cross-entropy of probabilities with targets from 0 to 1."""

    def __init__(self, weight: Tensor | None = None, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.weight = weight

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare probabilities with targets of their shape."""
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss, Generic[Options]):
    """`BCELoss` of `sigmoid(input)`, exact for logits of any size."""

    _buffer_names = MappingProxyType({"weight": True, "pos_weight": True})

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(reduction=reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare logits with targets of their shape."""
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class KLDivLoss(Module, Generic[Options]):
    """The Kullback-Leibler divergence of the input from the target."""

    _shown = ("reduction", "log_target")

    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        check_options(rules.KLDivLoss, reduction=reduction)
        self.reduction = reduction
        self.log_target = log_target

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare log-probabilities with probabilities, or with their logs if `log_target`."""
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class PoissonNLLLoss(_Loss, Generic[Options]):
    """The negative log-likelihood of counts under Poisson distributions."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        *,
        eps: float = 1e-8,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def forward(self, log_input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare the logs of rates, or the rates themselves, with counts of their shape."""
        return F.poisson_nll_loss(
            log_input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )


class GaussianNLLLoss(_Loss, Generic[Options]):
    """The negative log-likelihood of targets under normal distributions."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full, self.eps = full, eps

    def forward(self, input: Tensor[D], target: Tensor, var: Tensor | float) -> Tensor[D]:
        """Compare means and variances with targets."""
        return F.gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)


class CTCLoss(_Loss, Generic[Options]):
    """The negative log-probability that a sequence of frames spells a target, however aligned."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction=reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def forward(
        self,
        log_probs: Tensor[D],
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
    ) -> Tensor[D]:
        """Compare log-probabilities (T, N, C) with targets, padded to (N, S) or end to end."""
        options = (self.blank, self.reduction, self.zero_infinity)
        return F.ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)
