"""The largest, smallest and middle elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar, overload

import numpy as np

from typedtensor._backend import ranking
from typedtensor._backend.arrays import Array, converted, widened
from typedtensor._backend.layouts import copied
from typedtensor._backend.primitives import Fold, first_leader, folded
from typedtensor._ops.indexing.scatter import picked
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.reductions import sorting, totals
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D

_Values = TypeVar("_Values")
_Indices = TypeVar("_Indices")


class ValuesIndices(NamedTuple, Generic[_Values, _Indices]):
    """Elements chosen along a dim, and where along it they were."""

    values: _Values
    indices: _Indices


class MinMax(NamedTuple, Generic[_Values]):
    """The smallest and the largest elements."""

    min: _Values
    max: _Values


def _shared_among_ties(
    array: Array, input: Tensor, axes: tuple[int, ...], *, nan_ties: bool
) -> Tensor:
    """Record a value chosen over some axes, whose gradient the elements equal to it share."""
    kept = [1 if axis in axes else size for axis, size in enumerate(input._array.shape)]

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        chosen = input == (value := result.reshape(kept))
        if nan_ties:
            chosen = chosen | ((input != input) & (value != value))
        share = grad.reshape(kept) / chosen.sum(axes, keepdim=True)
        return share.where(chosen, 0) if nan_ties else share * chosen

    return record(converted(array, input._dtype), (input, from_result(gradient)))


def _extreme(
    fold: Fold,
    input: Tensor,
    dim: int | Sequence[int] | None,
    keepdim: bool,
    *,
    nan_ties: bool = False,
) -> Tensor:
    infer(totals.extreme, input, dim, keepdim)
    axes = infer(totals.reduced_axes, input, dim)
    array = folded(fold, axes, keepdim, None, input._array)
    return _shared_among_ties(array, input, axes, nan_ties=nan_ties)


@op(totals.extreme, PUBLIC)
def amax(input: Tensor[D], dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor[D]:
    """The largest element over some dims, or all. Ties share the gradient evenly."""
    return _extreme(Fold.MAXIMUM, input, dim, keepdim)


@op(totals.extreme, PUBLIC)
def amin(input: Tensor[D], dim: int | Sequence[int] = (), keepdim: bool = False) -> Tensor[D]:
    """The smallest element over some dims, or all. Ties share the gradient evenly."""
    return _extreme(Fold.MINIMUM, input, dim, keepdim)


@op(totals.aminmax, PUBLIC)
def aminmax(
    input: Tensor[D], *, dim: int | None = None, keepdim: bool = False
) -> MinMax[Tensor[D]]:
    """`amin` and `amax` along a dim, or of all elements."""
    return MinMax(
        _extreme(Fold.MINIMUM, input, dim, keepdim), _extreme(Fold.MAXIMUM, input, dim, keepdim)
    )


def _extreme_index(
    input: Tensor, dim: int | None, keepdim: bool, *, largest: bool
) -> Tensor[Int64]:
    shape = infer(totals.extreme_index, input, dim, keepdim).shape
    array = input._array
    if dim is None or not array.ndim:
        array, axis = (array if array.flags.c_contiguous else copied(array, "C")).reshape(-1), 0
    else:
        axis = dim % array.ndim
    return wrap(first_leader(array, axis, largest).reshape(shape))


@op(totals.extreme_index, PUBLIC)
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor[Int64]:
    """The index of the first largest element along a dim, or in the flattened tensor."""
    return _extreme_index(input, dim, keepdim, largest=True)


@op(totals.extreme_index, PUBLIC)
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor[Int64]:
    """The index of the first smallest element along a dim, or in the flattened tensor."""
    return _extreme_index(input, dim, keepdim, largest=False)


def _chosen_along(
    choose: Callable[[Array, int], Array], input: Tensor, dim: int, keepdim: bool
) -> ValuesIndices[Tensor, Tensor[Int64]]:
    """One element of each run along a dim. `choose` gives its index, and keeps the dim."""
    if not input.ndim:
        return ValuesIndices(input.clone(), wrap(np.zeros_like(input._array, np.int64)))
    indices = wrap(choose(widened(input._array), dim % input.ndim))
    values = picked(input, dim, indices)
    if keepdim:
        return ValuesIndices(values, indices)
    return ValuesIndices(values.squeeze(dim), indices.squeeze(dim))


@overload
def max(input: Tensor[D], dim: None = None) -> Tensor[D]: ...
@overload
def max(
    input: Tensor[D], dim: int, keepdim: bool = False
) -> ValuesIndices[Tensor[D], Tensor[Int64]]: ...
@overload
def max(input: Tensor, dim: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, *, other: Tensor) -> Tensor: ...
@op(sorting.extremum, PUBLIC, layout=as_made)
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesIndices[Tensor, Tensor[Int64]]:
    """The largest element; or the first largest along a dim, with its index; or `maximum`.

    Without a dim, ties share the gradient evenly. Along a dim, the first takes it all.
    """
    infer(sorting.extremum, input, dim, keepdim, other)
    dim = dim if other is None else other
    if isinstance(dim, Tensor):
        return input.maximum(dim)
    if dim is None:
        return _extreme(Fold.MAXIMUM, input, None, False, nan_ties=True)
    return _chosen_along(lambda a, axis: first_leader(a, axis, True), input, dim, keepdim)


@overload
def min(input: Tensor[D], dim: None = None) -> Tensor[D]: ...
@overload
def min(
    input: Tensor[D], dim: int, keepdim: bool = False
) -> ValuesIndices[Tensor[D], Tensor[Int64]]: ...
@overload
def min(input: Tensor, dim: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, *, other: Tensor) -> Tensor: ...
@op(sorting.extremum, PUBLIC, layout=as_made)
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesIndices[Tensor, Tensor[Int64]]:
    """The smallest element; or the first smallest along a dim, with its index; or `minimum`.

    Without a dim, ties share the gradient evenly. Along a dim, the first takes it all.
    """
    infer(sorting.extremum, input, dim, keepdim, other)
    dim = dim if other is None else other
    if isinstance(dim, Tensor):
        return input.minimum(dim)
    if dim is None:
        return _extreme(Fold.MINIMUM, input, None, False, nan_ties=True)
    return _chosen_along(lambda a, axis: first_leader(a, axis, False), input, dim, keepdim)


def _middle(
    input: Tensor, dim: int | None, keepdim: bool, *, skip_nan: bool
) -> Tensor | ValuesIndices[Tensor, Tensor[Int64]]:
    infer(sorting.median, input, dim, keepdim)

    def choose(array: Array, axis: int) -> Array:
        size = array.shape[axis]
        numbers = (array == array).sum(axis, keepdims=True)  # NaNs sort after these
        if skip_nan:
            ranks = (np.where(numbers == 0, size, numbers) - 1) // 2
        else:
            ranks = np.where(numbers < size, numbers, (size - 1) // 2)
        return np.take_along_axis(ranking.sorting_order(array, axis, False), ranks, axis)

    if dim is not None:
        return _chosen_along(choose, input, dim, keepdim)
    if not input.numel():
        return input.mean()
    elements = widened(input._array).reshape(-1)
    value = elements[choose(elements, 0)].reshape(())
    return _shared_among_ties(value, input, tuple(range(input.ndim)), nan_ties=True)


@overload
def median(input: Tensor[D], dim: None = None) -> Tensor[D]: ...
@overload
def median(
    input: Tensor[D], dim: int, keepdim: bool = False
) -> ValuesIndices[Tensor[D], Tensor[Int64]]: ...
@op(sorting.median, PUBLIC)
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | ValuesIndices[Tensor, Tensor[Int64]]:
    """The middle element, or the lower of the middle two. Along a dim, with its index."""
    return _middle(input, dim, keepdim, skip_nan=False)


@overload
def nanmedian(input: Tensor[D], dim: None = None) -> Tensor[D]: ...
@overload
def nanmedian(
    input: Tensor[D], dim: int, keepdim: bool = False
) -> ValuesIndices[Tensor[D], Tensor[Int64]]: ...
@op(sorting.median, PUBLIC)
def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | ValuesIndices[Tensor, Tensor[Int64]]:
    """`median`, leaving out NaN."""
    return _middle(input, dim, keepdim, skip_nan=True)


@op(sorting.mode, PUBLIC)
def mode(
    input: Tensor[D], dim: int = -1, keepdim: bool = False
) -> ValuesIndices[Tensor[D], Tensor[Int64]]:
    """The commonest value along a dim, or the smallest of those, with the index of its last."""
    infer(sorting.mode, input, dim, keepdim)
    return _chosen_along(ranking.commonest, input, dim, keepdim)
