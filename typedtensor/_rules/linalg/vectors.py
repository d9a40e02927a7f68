"""Rules for the products and rearrangements in `linalg`."""

from collections.abc import Sequence
from functools import reduce

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import Inexact, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.linalg import products
from typedtensor._rules.reductions.totals import reduced
from typedtensor._rules.shape import views
from typedtensor._rules.sizes.dims import Dim
from typedtensor._rules.spec import (
    Spec,
    broadcast,
    require_at_least,
    require_dtype,
    require_inexact,
    require_rank,
    require_same_dtype,
)


def cross(input: Spec, other: Spec, dim: Dim = -1) -> Spec:
    return products.cross(input, other, dim)


def diagonal(A: Spec, offset: Dim = 0, dim1: Dim = -2, dim2: Dim = -1) -> Spec:
    return views.diagonal(A, offset, dim1, dim2)


def vecdot(x: Spec, y: Spec, dim: Dim = -1) -> Spec:
    require_inexact(x.dtype)
    require_same_dtype(x=x, y=y)
    return reduced(x.with_shape(broadcast(x.shape, y.shape)), dim, keepdim=False)


def multi_dot(tensors: Sequence[Spec]) -> Spec:
    if len(tensors) < 2:
        raise ShapeError(f"needs at least two tensors, got {len(tensors)}")
    first, *middle, last = tensors
    require_rank(first, 1, 2, name="a first tensor")
    require_rank(last, 1, 2, name="a last tensor")
    for each in middle:
        require_rank(each, 2, name="inner tensors")
    return reduce(products.matmul, tensors)


def vander(x: Spec, N: Dim | None = None) -> Spec:
    require_dtype(x.dtype, (Integer, Inexact), "a numeric tensor")
    shape = x.shape or (1,)
    columns = shape[-1] if N is None else N
    require_at_least(2, N=columns)
    return Spec(promotion.summed(x.dtype), (*shape, columns))
