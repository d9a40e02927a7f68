"""Reading and writing at indices."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from typedtensor import _trees
from typedtensor._rules import dtypes
from typedtensor._rules.spec import Spec, common_dtype
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings.arithmetic import isnan
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import (
    END,
    axis_of,
    broadcast_tensors,
    diagonal,
    sliced,
    spec_of,
)
from typedtensor.onnx._sizes import Size, note_a_slice, plain
from typedtensor.onnx._values import (
    Operand,
    Value,
    as_value,
    counting,
    dim_of,
    expanded,
    literal,
    node,
    positions_in,
    reshaped,
    scattered,
    shape_of,
    sizing,
    transposed,
    unsqueezed,
    vector,
    where,
    widened,
)


def _nonzero(input: Value) -> Value:
    """A row for each dim, and a column for each element that is set."""
    return sizing(node("NonZero", input.to(dtypes.bool_), dtype=dtypes.int64))


def _coordinates(mask: Value) -> list[Value]:
    found = _nonzero(mask if mask.ndim else unsqueezed(mask, 0))
    rows = [node("Gather", found, as_value(i, dtypes.int64)) for i in range(max(mask.ndim, 1))]
    return [replace(row, example=(0,)) for row in rows]


def _as_key(key: Any) -> Any:
    """A list or an array of indices as a value. Other keys are left as they are."""
    if not isinstance(key, Sequence | np.ndarray | bool | np.bool_):
        return key
    items = [leaf for _, leaf in _trees.leaves(key)]
    if any(isinstance(each, Value) for each in items):
        raise Unsupported("with tensors inside a list; stack them")
    array = np.array(_trees.mapped(plain, key))
    if any(isinstance(each, Size) for each in items):
        return replace(reshaped(vector(items), array.shape), example=array.shape)
    return literal(array if array.dtype.kind == "b" else array.astype(np.int64))


def _is_mask(key: object) -> bool:
    return isinstance(key, Value) and key.dtype is dtypes.bool_


def _keys(input: Value, key: Any) -> list[Any]:
    """One key for each dim, and None for each new one, with no ellipsis and no masks."""
    is_several = isinstance(key, tuple) or (
        isinstance(key, list) and not all(isinstance(each, int | np.generic) for each in key)
    )
    keys: list[Any] = []
    for each in map(_as_key, key if is_several else [key]):
        if _is_mask(each) and not each.ndim:
            raise Unsupported("with True or False as an index")
        keys += _coordinates(each) if _is_mask(each) else [each]
    taken = sum(each is not None and each is not ... for each in keys)
    gap = next((place for place, each in enumerate(keys) if each is ...), len(keys))
    return [*keys[:gap], *[slice(None)] * (input.ndim - taken), *keys[gap + 1 :]]


@lowers()
def index(input: Value, key: Any) -> Value:
    axis, result, picks = 0, input, {}
    sizes = iter(() if input.example is None else input.shape)
    for each in _keys(input, key):
        size = 1 if each is None else next(sizes, 1)
        if isinstance(each, Value) and each.ndim:
            picks[axis] = each
        elif each is None:
            result = unsqueezed(result, axis)
        elif not isinstance(each, slice):
            result = node("Gather", result, as_value(each, dtypes.int64), axis=axis)
            continue
        elif any(bound is not None for bound in (each.start, each.stop, each.step)):
            note_a_slice(size, each)
            pairs = zip((each.start, each.stop, each.step), (0, END, 1), strict=True)
            result = sliced(
                result, axis, *(usual if n is None else _bound(n) for n, usual in pairs)
            )
        axis += 1
    return _picked(result, axis, picks) if picks else result


def _bound(bound: Operand) -> Operand:
    return sizing(reshaped(bound, [])) if isinstance(bound, Value) else bound


def _picked(input: Value, ndim: int, picks: dict[int, Value]) -> Value:
    """Index with tensors, whose dims take their place if they are neighbours, or else lead."""
    first, indices = min(picks), [each.to(dtypes.int64) for each in picks.values()]
    if len(picks) == 1:
        return node("Gather", input, indices[0], axis=first)
    others = [axis for axis in range(ndim) if axis not in picks]
    tuples = node("Concat", *(unsqueezed(each, -1) for each in broadcast_tensors(indices)), axis=-1)
    result = node("GatherND", transposed(input, [*picks, *others]), tuples)
    if max(picks) - first >= len(picks):
        return result
    rank = max(each.ndim for each in picks.values())
    rest = range(rank, rank + len(others))
    return transposed(result, [*rest[:first], *range(rank), *rest[first:]])


@lowers()
def set_item(input: Value, key: Any, value: Operand) -> Value:
    if _is_mask(key) and not (isinstance(value, Value) and value.ndim):
        mask = unsqueezed(key, *range(key.ndim, input.ndim))
        return where(mask, as_value(value, input.dtype), input)
    return scattered(input, index(positions_in(input), key), value)


@lowers()
def index_put(input: Value, indices: Sequence[Value], values: Value, accumulate: bool) -> Value:
    places = index(positions_in(input), tuple(indices))
    return scattered(input, places, values, "add" if accumulate else "none")


@lowers()
def select(input: Value, dim: int, index: Operand) -> Value:
    return node("Gather", input, as_value(index, dtypes.int64), axis=int(dim))


def _with_a_dim(value: Value) -> Value:
    return value if value.ndim else replace(unsqueezed(value, 0), example=(1,))


@lowers()
def index_select(input: Value, dim: int, index: Value) -> Value:
    if not input.ndim:
        return input
    return node("Gather", input, _with_a_dim(index), axis=int(dim))


@lowers()
def gather(input: Value, dim: int, index: Value) -> Value:
    picked = node("GatherElements", _with_a_dim(input), _with_a_dim(index), axis=int(dim))
    return picked.shaped_like(index) if index.ndim else reshaped(picked, [])


@lowers()
def take(input: Value, index: Value) -> Value:
    return node("Gather", reshaped(input, [-1]), index)


@lowers()
def take_along_dim(input: Value, indices: Value, dim: int | None) -> Value:
    if dim is None or not input.ndim:
        return take(input, reshaped(indices, [-1]) if dim is None else indices)

    def against(value: Value, other: Value) -> Value:
        sizes = [1 if i == axis_of(dim, input) else dim_of(other, i) for i in range(input.ndim)]
        return expanded(value, vector(sizes))

    return node("GatherElements", against(input, indices), against(indices, input), axis=int(dim))


def _cut_to(source: Value, index: Value) -> Value:
    if not (source.ndim and index.ndim):
        return source
    return node("Slice", source, vector([0] * index.ndim), shape_of(index))


@lowers()
def scatter(
    input: Value,
    dim: int,
    index: Value,
    src: Operand | None,
    value: Operand | None,
    reduce: str | None,
) -> Value:
    source = value if src is None else src
    assert source is not None
    if isinstance(source, Value):
        source = _cut_to(source, index)
    reduction = {None: "none", "add": "add", "multiply": "mul"}[reduce]
    return scattered(input, gather(positions_in(input), dim, index), source, reduction)


@lowers()
def scatter_add(input: Value, dim: int, index: Value, src: Value) -> Value:
    return scatter(input, dim, index, src, None, "add")


@lowers()
def index_add(input: Value, dim: int, index: Value, source: Value, alpha: float) -> Value:
    places = index_select(positions_in(input), dim, index)
    return scattered(input, places, widened(source) * alpha, "add")


def _reduced_at(input: Value, places: Value, source: Value, reduce: str, with_self: bool) -> Value:
    x, source = widened(input), widened(source)
    if not with_self:  # of several values for one place, any will do to start an extreme
        x = scattered(x, places, {"sum": 0, "mean": 0, "prod": 1}.get(reduce, source))
    reduction = {"prod": "mul", "amax": "max", "amin": "min"}.get(reduce, "add")
    result = scattered(x, places, source, reduction)
    if reduce == "mean":
        counts = scattered(expanded(as_value(with_self, x.dtype), shape_of(x)), places, 1, "add")
        counts = where(counts.equals(0), 1, counts)
        if x.dtype.is_floating_point:
            return result / counts
        return widened(result.to(input.dtype)) // counts  # the sum wraps round first
    if reduction in ("max", "min") and x.dtype.is_floating_point:  # which may pass over a NaN
        nans = scattered(isnan(x).to(x.dtype), places, isnan(source), "add")
        return where(nans > 0, math.nan, result)
    return result


@lowers()
def scatter_reduce(
    input: Value, dim: int, index: Value, src: Value, reduce: str, include_self: bool
) -> Value:
    places = gather(positions_in(input), dim, index)
    return _reduced_at(input, places, _cut_to(src, index), reduce, include_self)


@lowers()
def index_reduce(
    input: Value, dim: int, index: Value, source: Value, reduce: str, include_self: bool
) -> Value:
    places = index_select(positions_in(input), dim, index)
    return _reduced_at(input, places, source, reduce, include_self)


@lowers()
def index_copy(input: Value, dim: int, index: Value, source: Operand) -> Value:
    return scattered(input, index_select(positions_in(input), dim, index), source)


@lowers()
def index_fill(input: Value, dim: int, index: Value, value: Operand) -> Value:
    return index_copy(input, dim, index, value)


@lowers()
def select_scatter(input: Value, src: Value, dim: int, index: int) -> Value:
    return scattered(input, select(positions_in(input), dim, index), src)


@lowers()
def slice_scatter(
    input: Value, src: Value, dim: int, start: int | None, end: int | None, step: int
) -> Value:
    return set_item(input, (*[slice(None)] * axis_of(dim, input), slice(start, end, step)), src)


@lowers()
def diagonal_scatter(input: Value, src: Value, offset: int, dim1: int, dim2: int) -> Value:
    return scattered(input, diagonal(positions_in(input), offset, dim1, dim2), src)


@lowers()
def masked_select(input: Value, mask: Value) -> Value:
    values, chosen = (reshaped(each, [-1]) for each in broadcast_tensors([input, mask]))
    return node("Gather", values, reshaped(_nonzero(chosen), [-1]))


@lowers()
def masked_scatter(input: Value, mask: Value, source: Value) -> Value:
    whole, chosen = broadcast_tensors([input, mask])
    places = reshaped(_nonzero(reshaped(chosen, [-1])), [-1])
    return scattered(whole, places, sliced(reshaped(source, [-1]), 0, 0, dim_of(places, 0)))


def _in_one_dtype(*operands: Operand) -> list[Value]:
    dtype = common_dtype(*[spec_of(x) if isinstance(x, Value) else plain(x) for x in operands])
    return [widened(as_value(each, dtype)) for each in operands]


def _count_in_rows(flags: Value, last: int) -> Value:
    return node("ReduceSum", flags.to(dtypes.int64), vector([last]), keepdims=0)


@lowers()
def searchsorted(
    sorted_sequence: Value, input: Operand, right: bool, side: str | None, result: Spec
) -> Value:
    """By counting, for which the order does not matter. NaN is the largest."""
    row, values = _in_one_dtype(sorted_sequence, input)
    row, values = unsqueezed(row, -2) if row.ndim > 1 else row, unsqueezed(values, -1)
    if right or side == "right":
        return _count_in_rows((row <= values) | isnan(values), result.ndim)
    return _count_in_rows((row < values) | (isnan(values) & ~isnan(row)), result.ndim)


@lowers()
def isin(elements: Operand, test_elements: Operand, invert: bool, result: Spec) -> Value:
    values, wanted = _in_one_dtype(elements, test_elements)
    matches = _count_in_rows(unsqueezed(values, -1).equals(reshaped(wanted, [-1])), result.ndim)
    return matches.equals(0) if invert else matches > 0


@lowers("nonzero", "argwhere")
def nonzero(input: Value, as_tuple: bool = False) -> Value | list[Value]:
    if as_tuple:
        return _coordinates(input)
    if not input.ndim:
        raise Unsupported("of a tensor with no dims")
    return transposed(_nonzero(input), [1, 0])


@lowers()
def embedding(input: Value, weight: Value) -> Value:
    return node("Gather", weight, input)


@lowers()
def one_hot(input: Value, num_classes: int) -> Value:
    if num_classes == -1:
        raise Unsupported("without num_classes")
    return unsqueezed(input, -1).equals(counting(num_classes))
