"""Softmax and its kin as layers."""

from typing import Generic

from typedtensor._rules.spec import require_rank
from typedtensor._tensor.inference import infer
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options, S
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module


class _AlongDim(Module):
    _shown = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim


class Softmax(_AlongDim, Generic[Options]):
    """Exponentials scaled to sum to 1 along a dim. `F.softmax` says which, if none is given."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Turn scores into probabilities."""
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongDim, Generic[Options]):
    """The logarithm of `Softmax`, without its overflow."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Turn scores into log-probabilities."""
        return F.log_softmax(input, self.dim)


class Softmin(_AlongDim, Generic[Options]):
    """`Softmax` of `-input`."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Turn costs into probabilities."""
        return F.softmin(input, self.dim)


class Softmax2d(Module):
    """`Softmax` over the channels of images (N, C, H, W), or one (C, H, W)."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Turn each pixel's scores into probabilities."""
        infer(require_rank, input, 3, 4)
        return input.softmax(-3)
