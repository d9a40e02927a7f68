"""Rules for distances between vectors."""

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import Inexact, Integer
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.normalization import cosine_similarity
from typedtensor._rules.sizes.dims import Dim
from typedtensor._rules.spec import (
    Spec,
    broadcast,
    common_dtype,
    require_dtype,
    require_floating,
    require_rank,
)


def pairwise_distance(x1: Spec, x2: Spec, keepdim: bool = False) -> Spec:
    for each in (x1, x2):
        require_dtype(each.dtype, (Inexact, Integer), "a tensor of numbers")
    dtype = promotion.real_part(promotion.float_promoted(common_dtype(x1, x2)))
    shape = broadcast(x1.shape, x2.shape)
    return Spec(dtype, (*shape[:-1], 1) if shape and keepdim else shape[:-1])


def pdist(input: Spec) -> Spec:
    require_floating(input.dtype)
    require_rank(input, 2)
    count = input.shape[0]
    return input.with_shape([count * (count - 1) // 2])


@layer
class PairwiseDistance:
    keepdim: bool = False

    def forward(self, x1: Spec, x2: Spec) -> Spec:
        return pairwise_distance(x1, x2, self.keepdim)


@layer
class CosineSimilarity:
    dim: Dim = 1

    def forward(self, x1: Spec, x2: Spec) -> Spec:
        return cosine_similarity(x1, x2, self.dim)
