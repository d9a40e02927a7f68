"""Distances between vectors."""

import math

from typedtensor._ops.creation.constructors import arange
from typedtensor._rules.nn import distances as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.pairwise_distance, COMPOSED)
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` over the last dim. The two broadcast."""
    result = infer(rules.pairwise_distance, x1, x2, keepdim)
    gaps = wide(x1) - wide(x2) + eps
    return gaps.norm(p, -1, keepdim).to(result.dtype)


@op(rules.pdist, COMPOSED)
def pdist(input: Tensor[D], p: float = 2.0) -> Tensor[D]:
    """The `p`-norm of the difference of each pair of rows: 0 and 1, 0 and 2, ..., 1 and 2, ..."""
    infer(rules.pdist, input)
    if not p >= 0:
        raise ValueError(f"pdist needs a p of at least 0, got {p}")
    rows, places = wide(input), arange(input.shape[0], device=input.device)
    first, second = (places.unsqueeze(1) < places).nonzero().unbind(1)
    gaps = rows.index_select(0, first) - rows.index_select(0, second)
    if p < math.inf or not input.shape[1]:
        return rounded(gaps.norm(p, 1), input)
    # As in PyTorch, each of several largest gaps has the whole gradient, which `norm` would share.
    sizes, largest = gaps.abs(), gaps.detach().abs().amax(1, keepdim=True)
    ties = (sizes - largest).where((sizes == largest) & largest.isfinite(), 0)
    return rounded(largest.squeeze(1) + ties.sum(1), input)
