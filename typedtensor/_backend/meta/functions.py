"""The shapes and dtypes of what numpy's functions give, for those that ops call."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from typedtensor._backend.meta.array import (
    FUNCTIONS,
    MetaArray,
    are_known,
    blank,
    count_of,
    device_among,
    foretells,
    guessed,
    known_values,
    replaces,
    sample_of,
    strides_like,
    typical_of,
    unset,
    unwrapped,
    written,
)
from typedtensor._backend.meta.keys import require_in_bounds

_Function: TypeAlias = Callable[..., Any]
_INDEX = np.dtype(np.intp)


def _like(array: MetaArray, shape: Sequence[int]) -> Any:
    """Elements of an array, in another shape."""
    return blank(shape, array.dtype, array.device, typical_of(array))


def _with_size(shape: Sequence[int], axis: int, *sizes: int) -> tuple[int, ...]:
    axis = normalize_axis_index(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


# What needs no elements


def _view(function: _Function, array: MetaArray, *args: Any, **kwargs: Any) -> MetaArray:
    return array.viewed(lambda geometry: function(geometry, *args, **kwargs))


for _each in (np.broadcast_to, np.diagonal, np.flip, np.moveaxis, np.squeeze, np.swapaxes):
    FUNCTIONS[_each] = partial(_view, _each)


@replaces(np.shape)
def _shape(array: MetaArray) -> Any:
    return array.shape


@replaces(np.may_share_memory)
def _may_share_memory(first: Any, second: Any) -> bool:
    return type(first) is type(second) and first.block is second.block


@replaces(np.copy)
def _copy(array: MetaArray, order: str = "K") -> MetaArray:
    return array.copy(order)


@replaces(np.empty_like)
def _empty_like(array: MetaArray, dtype: Any = None, order: str = "K", shape: Any = None) -> Any:
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    if shape is None:
        return unset(array.shape, dtype, array.device, strides_like(array, dtype, order))
    return unset(shape if isinstance(shape, Sequence) else (shape,), dtype, array.device)


@replaces(np.full_like)
def _full_like(array: MetaArray, fill_value: Any, *args: Any, **kwargs: Any) -> Any:
    result = _empty_like(array, *args, **kwargs)
    result[...] = fill_value
    return result


FUNCTIONS[np.zeros_like] = lambda array, *args, **kwargs: _full_like(array, 0, *args, **kwargs)
FUNCTIONS[np.ones_like] = lambda array, *args, **kwargs: _full_like(array, 1, *args, **kwargs)


@replaces(np.copyto)
def _copyto(target: MetaArray, source: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if written(target, source, where):
        np.copyto(target.geometry, unwrapped(source), casting, unwrapped(where))


# Reductions and scans


def _speck(array: MetaArray) -> Any:
    """At most one typical element, with the array's number of dims."""
    return np.full([min(size, 1) for size in array.shape], sample_of(array))


@foretells(np.all, np.any, np.argmax, np.argmin, np.max, np.min, np.prod, np.sum)
def _reduced(function: _Function, array: MetaArray, axis: Any = None, *args: Any, **kw: Any) -> Any:
    found = function(_speck(array), axis, *args, **kw)
    axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim or 1)
    shape = [
        1 if dim in axes else size
        for dim, size in enumerate(array.shape)
        if kw.get("keepdims") or dim not in axes
    ]
    typical = typical_of(found)
    if function is np.sum and found.dtype.kind in "iu":  # a mask's sum agrees with `count_of`
        typical *= array.size // max(math.prod(shape), 1)
    return blank(shape, found.dtype, array.device, typical)


@foretells(np.cumprod, np.cumsum, np.sort)
def _scanned(function: _Function, array: MetaArray, *args: Any, **kwargs: Any) -> Any:
    found = function(_speck(array), *args, **kwargs)
    shape = array.shape if found.ndim == array.ndim else (array.size,)
    return blank(shape, found.dtype, array.device, typical_of(found))


@foretells(np.argpartition, np.argsort)
def _order(_: _Function, array: MetaArray, *args: Any, **kwargs: Any) -> Any:
    return blank(array.shape, _INDEX, array.device)


@foretells(np.lexsort)
def _order_by_keys(_: _Function, keys: MetaArray) -> Any:
    return blank(keys.shape[1:], _INDEX, keys.device)


@foretells(np.searchsorted)
def _places(_: _Function, ordered: Any, values: Any, side: str = "left") -> Any:
    return blank(np.shape(values), _INDEX, device_among(ordered, values))


@foretells(np.isin)
def _membership(_: _Function, elements: Any, tests: Any, **options: Any) -> Any:
    return blank(np.shape(elements), np.dtype(bool), device_among(elements, tests))


# Rearrangements


@foretells(np.concatenate)
def _joined(_: _Function, parts: Sequence[Any], axis: int = 0) -> Any:
    shape = _with_size(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    dtype = np.result_type(*{part.dtype for part in parts})
    return blank(shape, dtype, device_among(parts), typical_of(parts[-1]))


@replaces(np.stack)
def _stacked(parts: Sequence[Any], axis: int = 0) -> Any:
    key = (*[slice(None)] * normalize_axis_index(axis, parts[0].ndim + 1), None)
    return np.concatenate([part[key] for part in parts], axis)


@foretells(np.roll, np.tril, np.fft.ifftshift)
def _rearranged(_: _Function, array: MetaArray, *args: Any, **kwargs: Any) -> Any:
    return _like(array, array.shape)


@foretells(np.tile)
def _tiled(_: _Function, array: MetaArray, counts: Sequence[int]) -> Any:
    rank = max(array.ndim, len(counts))
    sizes, times = ((*[1] * (rank - len(each)), *each) for each in (array.shape, counts))
    return _like(array, [size * count for size, count in zip(sizes, times, strict=True)])


@foretells(np.take)
def _taken(_: _Function, array: Any, indices: Any, axis: int | None = None) -> Any:
    shape = (array.size,) if axis is None else array.shape
    require_in_bounds(known_values(indices), shape[axis or 0])
    shape = _with_size(shape, axis or 0, *np.shape(indices))
    return blank(shape, array.dtype, device_among(array, indices), typical_of(array))


@foretells(np.take_along_axis)
def _taken_along(_: _Function, array: Any, indices: Any, axis: int) -> Any:
    require_in_bounds(known_values(indices), array.shape[axis])
    shape = np.broadcast_shapes(_with_size(array.shape, axis, 1), indices.shape)
    return blank(shape, array.dtype, device_among(array, indices), typical_of(array))


# Sizes that depend on the values


@foretells(np.nonzero)
def _nonzero(_: _Function, array: MetaArray) -> Any:
    count = count_of(array)
    return tuple(blank((count,), _INDEX, array.device) for _ in array.shape)


@foretells(np.flatnonzero)
def _flatnonzero(_: _Function, array: MetaArray) -> Any:
    return blank((count_of(array),), _INDEX, array.device)


@foretells(np.argwhere)
def _argwhere(_: _Function, array: MetaArray) -> Any:
    return blank((count_of(array), array.ndim), _INDEX, array.device)


@foretells(np.bincount)
def _bincount(_: _Function, bins: Any, weights: Any = None, minlength: int = 0) -> Any:
    if are_known(bins):
        length = max(minlength, int(unwrapped(bins).max(initial=-1)) + 1)
    else:
        length = minlength or guessed(bins.size, bins)
    dtype = _INDEX if weights is None else np.dtype(np.float64)
    return blank((length,), dtype, device_among(bins, weights), 1)


# Fourier transforms


@foretells(np.fft.fft, np.fft.ifft)
def _transformed(_: _Function, array: MetaArray, **options: Any) -> Any:
    return _like(array, array.shape)


@foretells(np.fft.rfft)
def _half_spectrum(_: _Function, array: MetaArray, axis: int, norm: str) -> Any:
    shape = _with_size(array.shape, axis, array.shape[axis] // 2 + 1)
    return blank(shape, np.promote_types(array.dtype, np.complex64), array.device)


@foretells(np.fft.irfft)
def _signal(_: _Function, array: MetaArray, length: int, axis: int, norm: str) -> Any:
    return blank(_with_size(array.shape, axis, length), array.real.dtype, array.device)
