"""Ops that sort, rank and find the distinct elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, overload

import numpy as np

from typedtensor._backend import ranking
from typedtensor._backend.arrays import Array
from typedtensor._backend.primitives import confirm_indices
from typedtensor._ops.indexing.scatter import picked
from typedtensor._ops.reductions.extremes import (
    ValuesIndices,
)
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.reductions import sorting as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.registry import COMPOSED, PUBLIC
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


@op(rules.msort, PUBLIC | COMPOSED, layout=like_input)
def msort(input: Tensor[D, S]) -> Tensor[D, S]:
    """The elements in order along the first dim."""
    return sort(input, 0).values


@op(rules.kthvalue, PUBLIC | COMPOSED)
def kthvalue(
    input: Tensor[D], k: int, dim: int = -1, keepdim: bool = False
) -> ValuesIndices[Tensor[D], Tensor[Int64]]:
    """The `k`th smallest element along a dim, counting from 1, and where it was."""
    infer(rules.kthvalue, input, k, dim, keepdim)
    found = topk(input, k, dim, largest=False)
    if not input.ndim:
        return found

    def last(leaders: Tensor) -> Tensor:
        kept = leaders.narrow(dim, k - 1, 1) if keepdim else leaders.select(dim, k - 1)
        return kept.clone(memory_format=contiguous_format)

    return ValuesIndices(last(found.values), last(found.indices))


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
    return _distinct(ranking.runs, input, return_inverse, return_counts, dim)


@overload
def unique_consecutive(
    input: Tensor[D],
    return_inverse: Literal[False] = False,
    return_counts: Literal[False] = False,
    dim: int | None = None,
) -> Tensor[D]: ...
@overload
def unique_consecutive(
    input: Tensor[D],
    *,
    return_inverse: Literal[True],
    return_counts: Literal[False] = False,
    dim: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64]]: ...
@overload
def unique_consecutive(
    input: Tensor[D],
    return_inverse: Literal[False] = False,
    *,
    return_counts: Literal[True],
    dim: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64]]: ...
@overload
def unique_consecutive(
    input: Tensor[D],
    *,
    return_inverse: Literal[True],
    return_counts: Literal[True],
    dim: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64], Tensor[Int64]]: ...
@overload
def unique_consecutive(
    input: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | tuple[Tensor, ...]: ...
@op(rules.unique_consecutive, PUBLIC, layout=as_made)
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Tensor | tuple[Tensor, ...]:
    """Like `unique`, but it merges only neighbours that are equal, and sorts nothing."""
    infer(rules.unique_consecutive, input, dim=dim)
    return _distinct(ranking.adjacent_runs, input, return_inverse, return_counts, dim)


def _distinct(
    group: Callable[[Array], tuple[Array, Array, Array]],
    input: Tensor,
    return_inverse: bool,
    return_counts: bool,
    dim: int | None,
) -> Tensor | tuple[Tensor, ...]:
    items, axis = (input.flatten(), 0) if dim is None else (input, dim)
    firsts, groups, counts = group(np.moveaxis(confirm_indices(items._array), axis, 0))
    values = items.movedim(axis, 0).index_select(0, wrap(firsts)).movedim(0, axis)
    inverse = groups.reshape(input._array.shape) if dim is None else groups
    extras = [inverse] * return_inverse + [counts] * return_counts
    return (values, *map(wrap, extras)) if extras else values
