"""Gathering and scattering by numpy's keys, and embedding."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, Array, converted, widened
from typedtensor._backend.cpu.extension import Fused, Gradients, native
from typedtensor._backend.cpu.formulas import compute_into
from typedtensor._backend.kernels import LARGE, SIZABLE, accelerates
from typedtensor._backend.layouts import assign, copied, copy_over
from typedtensor._backend.primitives import Fold, apply
from typedtensor._rules import dtypes

Key: TypeAlias = tuple[Any, ...]
# A view, and an index for each of its first dims. The kernels need the rest to be contiguous.
Arranged: TypeAlias = tuple[Array, tuple[Array, ...]]


def _indexed_dims(key: Key) -> list[int]:
    return [dim for dim, each in enumerate(key) if type(each) is np.ndarray]


def _without_mask(array: Array, key: Key) -> tuple[Array, Key]:
    """A key that ends in a mask, as one of indices."""
    *before, mask = key
    if not array.flags.c_contiguous:
        return array, (*before, *np.nonzero(mask))
    shape = (*array.shape[: len(before)], mask.size, *array.shape[len(before) + mask.ndim :])
    return array.reshape(shape), (*before, np.flatnonzero(mask))


def _counting(sizes: Sequence[int], dims_after: int) -> list[Array]:
    """The indices that take all of some dims."""
    spare = range(len(sizes) - 1 + dims_after, -1, -1)
    return [np.arange(n).reshape(n, *[1] * ones) for n, ones in zip(sizes, spare, strict=False)]


def _arranged(array: Array, key: Key) -> Arranged | None:
    """A key of full slices and index arrays as the kernels take it, if it selects much."""
    if not (dims := _indexed_dims(key)) or not array.size:
        return None
    if any(each != slice(None) for dim, each in enumerate(key) if dim not in dims):
        return None
    if any(key[dim].dtype.kind == "b" for dim in dims):
        is_lone = dims == [len(key) - 1] and key[-1].ndim and array.size >= SIZABLE
        return _arranged(*_without_mask(array, key)) if is_lone else None
    count = np.broadcast(*[key[dim] for dim in dims]).size
    if count * array.size < SIZABLE * math.prod([array.shape[dim] for dim in dims]):
        return None
    indices = [converted(key[dim], dtypes.int64) for dim in dims]
    if dims[-1] - dims[0] >= len(dims):  # numpy puts the indices' dims first if slices part them
        array = np.moveaxis(array, dims, range(len(dims)))
    else:
        indices[:0] = _counting(array.shape[: dims[0]], max(each.ndim for each in indices))
    return array, tuple(indices)


def _element_by_element(array: Array, indices: tuple[Array, ...]) -> Arranged:
    """The same selection with an index for every dim, for rows that are not contiguous."""
    rest = array.shape[len(indices) :]
    return array, (*[each[(..., *[None] * len(rest))] for each in indices], *_counting(rest, 0))


def _may_select_much(array: Array, key: Key) -> bool:
    """A quick way out for small reads and writes."""
    most = array.size
    for each in key:
        if type(each) is np.ndarray:
            most *= each.size
    return most >= SIZABLE


@accelerates("read_at", "cpu")
def _read_at(array: Array, key: Key) -> Array | None:
    arranged = _arranged(array, key) if _may_select_much(array, key) else None
    return None if arranged is None else native.gather(*arranged)


def _scattered(array: Array, key: Key, values: Array, fold: Fold | None) -> Array | None:
    if (arranged := _arranged(array, key)) is None:
        return None
    is_done = native.scatter(*arranged, np.asarray(values), fold)
    if not is_done and fold is not None:  # numpy moves such rows well, but combines them slowly
        is_done = _combined_across_the_grain(*arranged, np.asarray(values), fold)
    return array if is_done else None


def _combined_across_the_grain(
    array: Array, indices: tuple[Array, ...], values: Array, fold: Fold
) -> bool | None:
    """Scatter into rows that are not contiguous: by way of a copy, if much of it is reached."""
    if 4 * np.broadcast(*indices).size < math.prod(array.shape[: len(indices)]):
        return native.scatter(*_element_by_element(array, indices), values, fold)
    if is_done := native.scatter(rows := copied(array, "C"), indices, values, fold):
        assign(array, rows)
    return is_done


def _where_masked(array: Array, mask: Array, value: Array) -> Array:
    return np.where(mask, value, array)


@accelerates("write_at", "cpu")
def _write_at(array: Array, key: Key, values: Array) -> Array | None:
    if not _may_select_much(array, key):
        return None
    if not _indexed_dims(key):
        if array.size < LARGE or not isinstance(part := array[key], np.ndarray):
            return None
        assign(part, values)
        return array
    if len(key) == 1 and key[0].dtype.kind == "b" and not values.ndim:
        mask = key[0][(..., *[None] * (array.ndim - key[0].ndim))]
        return compute_into(array, _where_masked, array, mask, values)
    return _scattered(array, key, values, None)


def _combined_at(array: Array, key: Key, values: Array, fold: Fold) -> Array | None:
    dtype = DTYPE_OF[array.dtype]
    if not (_may_select_much(array, key) and (dtype.is_floating_point or dtype is dtypes.int64)):
        return None
    if _scattered(wide := widened(array), key, widened(values), fold) is None:
        return None
    return array if wide is array else copy_over(array, converted(wide, dtype))


@accelerates("add_at", "cpu")
def _add_at(array: Array, key: Key, values: Array) -> Array | None:
    return _combined_at(array, key, values, Fold.SUM)


@accelerates("multiply_at", "cpu")
def _multiply_at(array: Array, key: Key, values: Array) -> Array | None:
    return None if array.itemsize == 2 else _combined_at(array, key, values, Fold.PRODUCT)


@accelerates("keep_extreme_at", "cpu")
def _keep_extreme_at(array: Array, key: Key, values: Array, largest: bool) -> Array | None:
    return _combined_at(array, key, values, Fold.MAXIMUM if largest else Fold.MINIMUM)


@accelerates("any_outside", "cpu")
def _any_outside(index: Array, low: int, high: int) -> bool | None:
    if index.size < LARGE or index.dtype != np.int64:
        return None
    axes = tuple(range(index.ndim))
    least, most = (
        native.reduce((), (index,), index.dtype, fold, axes, False)
        for fold in (Fold.MINIMUM, Fold.MAXIMUM)
    )
    return None if least is None or most is None else bool(least < low or most >= high)


@accelerates("lookup_rows", "cpu")
def _lookup_rows(weight: Array, indices: Array, padding_idx: int | None) -> Fused:
    # An index out of range declines, and the composed form then has the words for it.
    if indices.min(initial=0) < 0 or not DTYPE_OF[weight.dtype].is_floating_point:
        return None
    if (rows := native.gather(weight, (indices,))) is None:
        return None

    def pullback(grad: Array, _: Sequence[bool]) -> Gradients:
        wide = widened(grad)
        totals = np.zeros(weight.shape, wide.dtype)
        native.scatter(totals, (indices,), wide, Fold.SUM)
        if padding_idx is not None:
            totals[padding_idx] = 0
        return converted(totals, DTYPE_OF[weight.dtype]), None

    return rows, pullback


@accelerates("pooled_rows", "cpu")
def _pooled_rows(weight: Array, indices: Array, starts: Array | None, is_mean: bool) -> Fused:
    """As a resampling of the matrix, so that the rows are never gathered."""
    flat = indices.reshape(-1)
    if weight.dtype != np.float32 or not 0 <= flat.min() <= flat.max() < len(weight):
        return None
    firsts = np.arange(0, flat.size, indices.shape[-1]) if starts is None else starts
    sizes = np.diff(firsts, append=flat.size)
    if not len(sizes) or 4 * sizes.max() * len(sizes) > flat.size * weight.shape[1]:
        return None  # the table, which pads each bag to the longest, would outweigh those rows
    taps = np.arange(sizes.max())[:, None]
    sources = np.where(taps < sizes, flat.take(firsts + taps, mode="clip"), len(weight))
    shares = (1 / np.maximum(sizes, 1) if is_mean else np.ones(len(sizes))).astype(np.float32)
    result = native.resample(weight, 0, sources, np.broadcast_to(shares, sources.shape))

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        scaled = apply(np.multiply, grad, shares[:, None]) if is_mean else grad
        rows = scaled[:, None] if starts is None else np.repeat(scaled, sizes, 0)
        native.scatter(totals := np.zeros(weight.shape, np.float32), (indices,), rows, Fold.SUM)
        return (totals, None, None)[: len(needed)]

    return None if result is None else (result, pullback)
