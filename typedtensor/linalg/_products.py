"""Products of vectors and of chains of matrices, diagonals, and Vandermonde matrices."""

import math
from collections.abc import Callable, Sequence
from functools import cache

from typedtensor._ops.shape.joining import cat
from typedtensor._rules import promotion
from typedtensor._rules.linalg import vectors as rules
from typedtensor._rules.memory import ALWAYS
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D


@op(rules.cross, COMPOSED)
def cross(input: Tensor[D], other: Tensor[D], *, dim: int = -1) -> Tensor[D]:
    """The cross products of 3-vectors along a dim."""
    return input.cross(other, dim)


@op(rules.diagonal, COMPOSED, layout=as_made, view=ALWAYS)
def diagonal(A: Tensor[D], *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor[D]:
    """`Tensor.diagonal`, by default of the last two dims."""
    return A.diagonal(offset, dim1, dim2)


@op(rules.vecdot, COMPOSED)
def vecdot(x: Tensor[D], y: Tensor[D], *, dim: int = -1) -> Tensor[D]:
    """The dot products along a dim, with `x` conjugated. The other dims broadcast."""
    infer(rules.vecdot, x, y, dim)
    wide = promotion.accumulator(x.dtype)
    return (x.to(wide).conj() * y.to(wide)).sum(dim).to(x.dtype)


@op(rules.multi_dot, COMPOSED)
def multi_dot(tensors: Sequence[Tensor[D]]) -> Tensor[D]:
    """The product of matrices, in the order that costs least. The ends may be vectors."""
    infer(rules.multi_dot, tensors)
    # The true sizes: a traced one would tie an exported model to the order that they decide.
    first, last = tensors[0]._array.shape, tensors[-1]._array.shape
    sizes = [
        math.prod(first[:-1]),
        *[each._array.shape[0] for each in tensors[1:]],
        math.prod(last[1:]),
    ]

    @cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The least cost of multiplying some neighbours, and where to split them for it."""
        if stop - start == 1:
            return 0, start
        outer = sizes[start] * sizes[stop]
        return min(
            (cheapest(start, split)[0] + cheapest(split, stop)[0] + outer * sizes[split], split)
            for split in range(start + 1, stop)
        )

    return _multiplied(tensors, cheapest, 0, len(tensors))


def _multiplied(
    tensors: Sequence[Tensor], plan: Callable[[int, int], tuple[int, int]], start: int, stop: int
) -> Tensor:
    if stop - start == 1:
        return tensors[start]
    _, split = plan(start, stop)
    return _multiplied(tensors, plan, start, split) @ _multiplied(tensors, plan, split, stop)


@op(rules.vander)
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """Each element's first `N` powers, from the zeroth, in a new last dim: by default a square."""
    *shape, count = infer(rules.vander, x, N).shape
    powers = x.reshape(*shape, 1).expand(*shape, count - 1).cumprod(-1)
    return cat([powers.new_ones(*shape, 1), powers], -1)
