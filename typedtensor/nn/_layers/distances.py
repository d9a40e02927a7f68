"""Layers that compare vectors."""

from typing import Generic

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module


class CosineSimilarity(Module, Generic[Options]):
    """The cosine of the angle between vectors along `dim`. A norm counts as at least `eps`."""

    _shown = ("dim", "eps")

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        self.dim, self.eps = dim, eps

    def forward(self, x1: Tensor[D], x2: Tensor[D]) -> Tensor[D]:
        """Compare two tensors that broadcast."""
        return F.cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Module, Generic[Options]):
    """The `p`-norm of `x1 - x2 + eps` over the last dim. It keeps `p` as `norm`."""

    _shown = ("norm", "eps", "keepdim")

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        """Compare two tensors that broadcast."""
        return F.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
