"""Losses as layers."""

from typing import Generic

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module
from typedtensor.nn.functional._losses import Reduction


class CrossEntropyLoss(Module, Generic[Options]):
    """The negative log-probability that logits give each label."""

    def __init__(self, *, reduction: Reduction = "mean") -> None:
        self.reduction: Reduction = reduction

    def forward(self, input: Tensor[D], target: Tensor) -> Tensor[D]:
        """Compare logits, with classes in dim 1, with labels."""
        return F.cross_entropy(input, target, reduction=self.reduction)
