"""Matrices built round a diagonal, or from the elements of vectors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.primitives import apply
from typedtensor._backend.ranking import numbered
from typedtensor._ops.indexing.scatter import masked_fill_
from typedtensor._ops.shape.joining import atleast_2d, cat, stack
from typedtensor._ops.shape.views import meshgrid
from typedtensor._rules.pointwise import in_place
from typedtensor._rules.shape import copies as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.registry import COMPOSED, FUNCTION, METHOD, PUBLIC, WRITES_INPUT
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.views import Target
from typedtensor._typing import D, S


def _beyond(input: Tensor, diagonal: int, side: np.ufunc) -> Tensor:
    """Which elements of the last two dims are on one side of a diagonal."""
    height, width = input._array.shape[-2:]
    rows, columns = (numbered(input._array, size) for size in (height, width))
    rows = rows[:, None] + max(-height, min(diagonal, width))
    if max(height, width) < 1 << 14:  # comparing narrow integers is several times as fast
        rows, columns = rows.astype(np.int16), columns.astype(np.int16)
    return wrap(apply(side, columns, rows))


@op(rules.triangle, PUBLIC)
def tril(input: Tensor[D, S], diagonal: int = 0) -> Tensor[D, S]:
    """Each matrix with zeros above a diagonal. 0 is the main one, and 1 the next above it."""
    infer(rules.triangle, input, diagonal)
    return input.masked_fill(_beyond(input, diagonal, np.greater), 0)


@op(rules.triangle, PUBLIC)
def triu(input: Tensor[D, S], diagonal: int = 0) -> Tensor[D, S]:
    """Each matrix with zeros below a diagonal. 0 is the main one, and 1 the next above it."""
    infer(rules.triangle, input, diagonal)
    return input.masked_fill(_beyond(input, diagonal, np.less), 0)


@op(in_place.of(rules.triangle), METHOD | WRITES_INPUT)
def tril_(input: Target, diagonal: int = 0) -> Target:
    """`tril`, in place."""
    infer(rules.triangle, input, diagonal)
    return masked_fill_(input, _beyond(input, diagonal, np.greater), 0)


@op(in_place.of(rules.triangle), METHOD | WRITES_INPUT)
def triu_(input: Target, diagonal: int = 0) -> Target:
    """`triu`, in place."""
    infer(rules.triangle, input, diagonal)
    return masked_fill_(input, _beyond(input, diagonal, np.less), 0)


def _blank(like: Tensor[D], shape: Sequence[int]) -> Tensor[D]:
    """Zeros that take no memory, and whose copy is contiguous."""
    return like.new_zeros([1] * len(shape)).expand(shape)


@op(rules.diag, PUBLIC)
def diag(input: Tensor[D], diagonal: int = 0) -> Tensor[D]:
    """The matrix with a vector on one diagonal, or a copy of one diagonal of a matrix."""
    shape = infer(rules.diag, input, diagonal).shape
    if input.ndim == 2:
        return input.diagonal(diagonal).clone(memory_format=contiguous_format)
    return _blank(input, shape).diagonal_scatter(input, diagonal)


@op(rules.diag_embed, PUBLIC | COMPOSED)
def diag_embed(input: Tensor[D], offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor[D]:
    """Matrices in `dim1` and `dim2`, each with a vector from the last dim on one diagonal."""
    infer(rules.diag_embed, input, offset, dim1, dim2)
    *shape, length = input.shape
    for dim in sorted(each % (input.ndim + 1) for each in (dim1, dim2)):
        shape.insert(dim, length + abs(offset))
    return _blank(input, shape).diagonal_scatter(input, offset, dim1, dim2)


@op(rules.diagflat, PUBLIC | COMPOSED)
def diagflat(input: Tensor[D], offset: int = 0) -> Tensor[D]:
    """The matrix with all of a tensor's elements on one diagonal."""
    infer(rules.diagflat, input, offset)
    return diag(input.flatten(), offset)


@op(rules.block_diag, FUNCTION | COMPOSED)
def block_diag(*tensors: Tensor) -> Tensor:
    """Matrices corner to corner, with zeros around them. A vector counts as one row."""
    result = infer(rules.block_diag, *tensors)
    if not tensors:
        return wrap(np.empty(result.shape, np.float32))
    blocks = [atleast_2d(each) for each in tensors]
    bands, left, right = [], 0, sum(block.shape[1] for block in blocks)
    for block in blocks:
        height, width = block.shape
        right -= width
        bands.append(cat([block.new_zeros(height, left), block, block.new_zeros(height, right)], 1))
        left += width
    return cat(bands)


@op(rules.cartesian_prod, FUNCTION | COMPOSED, layout=as_made)
def cartesian_prod(*tensors: Tensor[D]) -> Tensor[D]:
    """A row for each way to take one element from every vector. One vector gives itself."""
    infer(rules.cartesian_prod, *tensors)
    if len(tensors) == 1:
        return tensors[0]
    return stack([grid.flatten() for grid in meshgrid(*tensors)], 1)


@op(rules.combinations, FUNCTION)
def combinations(input: Tensor[D], r: int = 2, with_replacement: bool = False) -> Tensor[D]:
    """A row for each way to choose `r` elements of a vector, in the order of `itertools`."""
    shape = infer(rules.combinations, input, r, with_replacement).shape
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    indices = np.fromiter(itertools.chain.from_iterable(choose(range(len(input)), r)), np.int64)
    return input[wrap(devices.moved(indices.reshape(shape), input.device))]


@op(rules.vander, FUNCTION)
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:  # noqa: N803
    """A row of the first `N` powers of each element of a vector, by default the highest first."""
    rows, columns = infer(rules.vander, x, N).shape
    factors = cat([x.new_ones(rows, 1), x.unsqueeze(1).expand(rows, columns)], 1)
    powers = factors[:, :columns].cumprod(1)
    return powers if increasing else powers.flip(1)
