"""Reductions and scans."""

from functools import partial
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, Array, converted, widened
from typedtensor._backend.cpu.extension import Fused, Gradients, native
from typedtensor._backend.cpu.formulas import Function, formula_for, with_constants
from typedtensor._backend.kernels import SIZABLE, accelerates
from typedtensor._backend.layouts import copied
from typedtensor._backend.primitives import Fold

_INT64: Final = np.dtype(np.int64)


def _accumulable(array: Array) -> Array:
    """The array in one of the three dtypes that the kernels combine, unless it is complex."""
    return array.astype(np.int64, copy=False) if array.dtype.kind in "biu" else widened(array)


def _is_accumulable(array: Array) -> bool:
    return array.dtype.char in "fd" or array.dtype == _INT64


def _accumulable_value(function: Function, *operands: Array) -> Array:
    return _accumulable(function(*operands))


@accelerates("total", "cpu")
def _total(array: Array, axes: tuple[int, ...], keepdims: bool) -> Array | None:
    if _is_accumulable(array):
        return native.reduce((), (array,), array.dtype, Fold.SUM, axes, keepdims)
    return _fold_large(array, Fold.SUM, axes, keepdims, None) if array.size >= SIZABLE else None


def _itself(array: Array) -> Array:
    return array


@accelerates("fold_large", "cpu")
def _fold_large(
    first: Array,
    fold: Fold,
    axes: tuple[int, ...],
    keepdims: bool,
    function: Function | None,
    *others: Any,
) -> Array | None:
    if function is None and _is_accumulable(first):
        return native.reduce((), (first,), first.dtype, fold, axes, keepdims)
    function, operands = function or _itself, (first, *others)
    plain = formula_for(function, operands)
    wide = formula_for(partial(_accumulable_value, function), operands)
    if plain is None or wide is None or wide.dtypes[0].kind == "c":
        return None
    arrays = with_constants(operands, wide)
    result = native.reduce(wide.steps, arrays, wide.dtypes[0], fold, axes, keepdims)
    return None if result is None else result.astype(plain.dtypes[0], copy=False)


def _suits_a_scan(array: Array) -> bool:
    return array.size >= SIZABLE and array.dtype.kind != "c"


@accelerates("running", "cpu")
def _running(array: Array, axis: int, multiply: bool) -> Array | None:
    if not _suits_a_scan(array):
        return None
    wide = _accumulable(array)
    result = native.scan(wide, axis, Fold.PRODUCT if multiply else Fold.SUM, wide.dtype)
    return None if result is None else converted(result, DTYPE_OF[array.dtype])


@accelerates("running_leaders", "cpu")
def _running_leaders(array: Array, axis: int, largest: bool) -> Array | None:
    return native.scan(_accumulable(array), axis, Fold.MAXIMUM if largest else Fold.MINIMUM, _INT64)


def _place_if_best(array: Array, best: Array, places: Array, nowhere: Array) -> Array:
    return np.where((array == best) | (array != array), places, nowhere)


@accelerates("first_leader", "cpu")
def _first_leader(array: Array, axis: int, largest: bool) -> Array | None:
    """Two reductions, for where numpy would first copy the array to bring the axis innermost."""
    length = array.shape[axis]
    is_for_numpy = array.strides[axis] == array.itemsize and array.itemsize != 2
    if is_for_numpy or array.size < SIZABLE or length >= 1 << 24:
        return None
    best = _fold_large(array, Fold.MAXIMUM if largest else Fold.MINIMUM, (axis,), True, None)
    if best is None:
        return None
    places = np.arange(length, dtype=np.float32).reshape(-1, *[1] * (array.ndim - 1 - axis))
    operands = best, places, np.float32(length)
    found = _fold_large(array, Fold.MINIMUM, (axis,), True, _place_if_best, *operands)
    return None if found is None else found.astype(np.int64)


@accelerates("carried_back", "cpu")
def _carried_back(terms: Array, carry: Array, dim: int) -> Fused:
    def solved(values: Array, weights: Array) -> Array | None:
        return native.recur(values, weights, dim % terms.ndim)

    if (backwards := solved(np.flip(terms, dim), np.flip(carry, dim))) is None:
        return None
    totals = copied(np.flip(backwards, dim))

    def pullback(grad: Array, _: object) -> Gradients:
        to_terms = solved(grad, np.roll(carry, 1, dim))
        assert to_terms is not None
        to_carry = to_terms * np.roll(np.flip(backwards, dim), -1, dim)
        np.moveaxis(to_carry, dim, 0)[-1:] = 0
        return to_terms, to_carry

    return totals, pullback
