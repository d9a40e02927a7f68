"""Ops that sort, rank and count."""

from __future__ import annotations

from typing import Literal, overload

import numpy as np

from typedtensor._backend import ranking
from typedtensor._backend.arrays import converted
from typedtensor._ops.indexing.scatter import picked
from typedtensor._ops.reductions.extremes import (
    ValuesIndices,
)
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import OutOfRangeError
from typedtensor._rules.reductions import sorting as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import PUBLIC
from typedtensor._tensor.result_layouts import as_made, like_input
from typedtensor._typing import D, S


def _order(input: Tensor, dim: int, descending: bool) -> Tensor[Int64]:
    infer(rules.argsort, input, dim)
    if not input.ndim:
        return wrap(np.zeros_like(input._array, np.int64))
    return wrap(ranking.sorting_order(input._array, dim % input.ndim, descending))


@op(rules.argsort, PUBLIC, layout=like_input)
def argsort(
    input: Tensor[D, S], dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor[Int64, S]:
    """The indices that sort along a dim. NaN is the largest, and every sort is stable."""
    return _order(input, dim, descending)


@op(rules.sort, PUBLIC, layout=like_input)
def sort(
    input: Tensor[D, S], dim: int = -1, descending: bool = False, *, stable: bool = False
) -> ValuesIndices[Tensor[D, S], Tensor[Int64, S]]:
    """The elements in order along a dim, and where they were. See `argsort`."""
    indices = _order(input, dim, descending)
    return ValuesIndices(picked(input, dim, indices), indices)


@op(rules.topk, PUBLIC)
def topk(
    input: Tensor[D], k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesIndices[Tensor[D], Tensor[Int64]]:
    """The `k` largest or smallest elements along a dim, and where they were. Always best first."""
    infer(rules.topk, input, k, dim)
    if input.ndim:
        leading = ranking.leading_indices(input._array, int(k), dim % input.ndim, largest)
        indices = wrap(leading)
    else:
        indices = _order(input, dim, largest)
    return ValuesIndices(picked(input, dim, indices), indices)


@overload
def unique(
    input: Tensor[D],
    sorted: bool = True,
    return_inverse: Literal[False] = False,
    return_counts: Literal[False] = False,
    dim: int | None = None,
) -> Tensor[D]: ...
@overload
def unique(
    input: Tensor[D],
    sorted: bool = True,
    *,
    return_inverse: Literal[True],
    return_counts: Literal[False] = False,
    dim: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64]]: ...
@overload
def unique(
    input: Tensor[D],
    sorted: bool = True,
    return_inverse: Literal[False] = False,
    *,
    return_counts: Literal[True],
    dim: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64]]: ...
@overload
def unique(
    input: Tensor[D],
    sorted: bool = True,
    *,
    return_inverse: Literal[True],
    return_counts: Literal[True],
    dim: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64], Tensor[Int64]]: ...
@overload
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | tuple[Tensor, ...]: ...
@op(rules.unique, PUBLIC, layout=as_made)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """The distinct elements, or the distinct slices along a dim, always in ascending order.

    If asked, also where in the result each of the input's went, and how often each occurs.
    """
    infer(rules.unique, input, dim=dim)
    items, axis = (input.flatten(), 0) if dim is None else (input, dim)
    firsts, groups, counts = ranking.runs(np.moveaxis(items._array, axis, 0))
    values = items.movedim(axis, 0).index_select(0, wrap(firsts)).movedim(0, axis)
    inverse = groups.reshape(input._array.shape) if dim is None else groups
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (values, *map(wrap, extras)) if extras else values


@op(rules.bincount, PUBLIC)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs in a vector, or the sum of its `weights`."""
    dtype = infer(rules.bincount, input, weights, minlength).dtype
    bins = converted(input._array, dtypes.int64)
    if bins.size and (least := int(bins.min())) < 0:
        raise OutOfRangeError(f"needs values of at least 0, got {least}")
    if weights is None and bins.size:
        return wrap(np.bincount(bins, minlength=minlength))
    length = int(bins.max()) + 1 if bins.size else 0
    totals = input.new_zeros(length if length > minlength else minlength, dtype=dtype)
    return totals if weights is None else totals.index_add_(0, wrap(bins), weights.to(dtype))
