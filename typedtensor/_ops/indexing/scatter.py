"""Gathering and scattering by index or by mask."""

from __future__ import annotations

from typing import Final, Literal, overload

import numpy as np

from typedtensor._backend import layouts
from typedtensor._backend.arrays import converted
from typedtensor._backend.primitives import choose, confirm_indices
from typedtensor._backend.ranking import numbered
from typedtensor._ops.indexing import checked_keys
from typedtensor._ops.pointwise.evaluation import operand_array
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Bool, Int64
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.indexing import scatter as rules
from typedtensor._tensor.base import Number, Tensor, lay_out, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused_into
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import packed
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, IN_PLACE, METHOD, PUBLIC, WRITES_INPUT
from typedtensor._tensor.result_layouts import as_made, like_input
from typedtensor._tensor.views import Target, overwrite
from typedtensor._typing import D, S

_SCATTERS: Final = {
    None: checked_keys.write,
    "add": checked_keys.accumulate,
    "multiply": checked_keys.scale,
}


def with_a_dim(tensor: Tensor) -> Tensor:
    """These ops treat a tensor with no dims as a vector of one."""
    return tensor if tensor._array.ndim else tensor.unsqueeze(0)


def _copy(input: Tensor) -> Tensor:
    return record(layouts.copied(input._array), (input, lambda grad: grad))


def element_key(index: Tensor, dim: int) -> checked_keys.Key:
    """The key that takes `index` in one dim, and each element's own position in the others."""
    shape = index._array.shape
    return tuple(
        index
        if axis == dim % len(shape)
        else wrap(numbered(index._array, size).reshape(size, *[1] * (len(shape) - 1 - axis)))
        for axis, size in enumerate(shape)
    )


def picked(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, for an index that is known to fit."""
    if input._array.ndim and index._array.ndim:
        return checked_keys.read(input, element_key(index, dim))
    return picked(with_a_dim(input), 0, with_a_dim(index)).reshape(index._array.shape)


@op(rules.gather, PUBLIC)
def gather(input: Tensor[D], dim: int, index: Tensor) -> Tensor[D]:
    """For each element of `index`, the element of `input` there, with that index in `dim`."""
    infer(rules.gather, input, dim, index)
    if not index._array.size:
        return take(input, index.long())
    checked_keys.require_in_range(index, (input._array.shape or (1,))[dim])
    return picked(input, dim, index)


@op(rules.take_along_dim, PUBLIC)
def take_along_dim(input: Tensor[D], indices: Tensor[Int64], dim: int | None = None) -> Tensor[D]:
    """Like `gather`, but the other dims broadcast. With no dim, both are flattened."""
    shape = infer(rules.take_along_dim, input, indices, dim).shape
    if dim is None:
        return gather(input.flatten(), 0, indices.flatten())
    sizes = [-1 if axis == dim % len(shape) else size for axis, size in enumerate(shape)]
    checked_keys.require_in_range(indices, (input._array.shape or (1,))[dim], negative=True)
    return picked(input.expand(sizes), dim, indices.expand(shape))


@op(rules.take, PUBLIC)
def take(input: Tensor[D], index: Tensor[Int64, S]) -> Tensor[D, S]:
    """The elements at some indices of the flattened tensor."""
    infer(rules.take, input, index)
    checked_keys.require_in_range(index, input._array.size, negative=True)
    return checked_keys.read(input.flatten(), (with_a_dim(index),)).reshape(index.shape)


@op(rules.put, PUBLIC | IN_PLACE | COMPOSED, layout=like_input)
def put(
    input: Tensor[D, S], index: Tensor[Int64], source: Tensor[D], accumulate: bool = False
) -> Tensor[D, S]:
    """A copy with `source` put, or added, where `take` would read."""
    infer(rules.put, input, index, source)
    flat = input.flatten().index_put((index.flatten(),), source.flatten(), accumulate)
    return flat.reshape(input.shape)


def slice_key(
    input: Tensor, dim: int, index: Tensor, *, negative: bool = False
) -> checked_keys.Key:
    """The key for whole slices along a dim."""
    shape = input._array.shape or (1,)
    checked_keys.require_in_range(index, shape[dim], negative=negative)
    return (*[slice(None)] * (dim % len(shape)), with_a_dim(index))


@op(rules.index_select, PUBLIC)
def index_select(input: Tensor[D], dim: int, index: Tensor) -> Tensor[D]:
    """The slices along a dim that a vector of indices names."""
    infer(rules.index_select, input, dim, index)
    result = checked_keys.read(with_a_dim(input), slice_key(input, dim, index))
    return result if input._array.ndim else result.squeeze(0)


@op(rules.scatter, METHOD | WRITES_INPUT)
def scatter_(
    input: Target,
    dim: int,
    index: Tensor,
    src: Tensor | Number | None = None,
    *,
    value: Number | None = None,
    reduce: Literal["add", "multiply"] | None = None,
) -> Target:
    """`scatter` in place."""
    infer(rules.scatter, input, dim, index, src, value, reduce)
    source = value if src is None else src
    assert source is not None
    target, index = with_a_dim(input), with_a_dim(index)
    if not index._array.size:  # nothing is written, but both tensors stay in the graph
        nothing = source.flatten()[:0].sum() if isinstance(source, Tensor) else source
        checked_keys.write(target, (slice(0), ...), nothing)
        return input
    if isinstance(source, Tensor) and source._array.shape != index._array.shape:
        source = with_a_dim(source)[tuple(map(slice, index._array.shape))]
    checked_keys.require_in_range(index, target._array.shape[dim])
    _SCATTERS[reduce](target, element_key(index, dim), source)
    return input


@op(rules.scatter, PUBLIC)
def scatter(
    input: Tensor[D, S],
    dim: int,
    index: Tensor,
    src: Tensor[D] | complex | None = None,
    *,
    value: Number | None = None,
    reduce: Literal["add", "multiply"] | None = None,
) -> Tensor[D, S]:
    """A copy with `src`, or one `value`, put where `gather` would read. The reverse of `gather`."""
    infer(rules.scatter, input, dim, index, src, value, reduce)
    return scatter_(_copy(input), dim, index, src, value=value, reduce=reduce)


@op(rules.scatter_add, METHOD | WRITES_INPUT)
def scatter_add_(input: Target, dim: int, index: Tensor, src: Tensor) -> Target:
    """`scatter_add` in place."""
    infer(rules.scatter_add, input, dim, index, src)
    return scatter_(input, dim, index, src, reduce="add")


@op(rules.scatter_add, PUBLIC)
def scatter_add(input: Tensor[D, S], dim: int, index: Tensor, src: Tensor[D]) -> Tensor[D, S]:
    """Like `scatter`, but add. Repeated indices add up."""
    infer(rules.scatter_add, input, dim, index, src)
    return scatter_add_(_copy(input), dim, index, src)


@op(rules.index_add, METHOD | WRITES_INPUT)
def index_add_(
    input: Target, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Target:
    """`index_add` in place."""
    infer(rules.index_add, input, dim, index, source, alpha)
    addend = source if alpha == 1 else (source * alpha).to(source.dtype)
    checked_keys.accumulate(with_a_dim(input), slice_key(input, dim, index), addend)
    return input


@op(rules.index_add, PUBLIC)
def index_add(
    input: Tensor[D, S], dim: int, index: Tensor, source: Tensor[D], *, alpha: Number = 1
) -> Tensor[D, S]:
    """A copy with `alpha` times each slice of `source` added to the slice that `index` names."""
    infer(rules.index_add, input, dim, index, source, alpha)
    return index_add_(_copy(input), dim, index, source, alpha=alpha)


@op(rules.index_copy, METHOD | WRITES_INPUT)
def index_copy_(input: Target, dim: int, index: Tensor, source: Tensor) -> Target:
    """`index_copy` in place."""
    infer(rules.index_copy, input, dim, index, source)
    checked_keys.write(with_a_dim(input), slice_key(input, dim, index), source)
    return input


@op(rules.index_copy, PUBLIC)
def index_copy(input: Tensor[D, S], dim: int, index: Tensor, source: Tensor[D]) -> Tensor[D, S]:
    """A copy with each slice of `source` in place of the slice that `index` names."""
    infer(rules.index_copy, input, dim, index, source)
    return index_copy_(_copy(input), dim, index, source)


@op(rules.index_fill, METHOD | WRITES_INPUT)
def index_fill_(input: Target, dim: int, index: Tensor, value: Tensor | Number) -> Target:
    """`index_fill` in place."""
    infer(rules.index_fill, input, dim, index, value)
    key = slice_key(input, dim, index, negative=True)
    if isinstance(value, Tensor):  # a slice named twice must count once in its gradient
        key = (*key[:-1], (key[-1] % (input._array.shape or (1,))[dim]).unique())
    checked_keys.write(with_a_dim(input), key, value)
    return input


@op(rules.index_fill, PUBLIC, layout=like_input)
def index_fill(
    input: Tensor[D, S], dim: int, index: Tensor, value: Tensor | Number
) -> Tensor[D, S]:
    """A copy with one value throughout the slices that `index` names."""
    infer(rules.index_fill, input, dim, index, value)
    return index_fill_(_copy(input), dim, index, value)


@op(rules.masked_fill, PUBLIC)
def masked_fill(input: Tensor[D], mask: Tensor[Bool], value: Tensor | Number) -> Tensor[D]:
    """A copy with one value wherever `mask` holds. The two tensors broadcast."""
    dtype = infer(rules.masked_fill, input, mask, value).dtype
    if isinstance(value, Tensor):
        value = value.to(input.device)
    return record(
        choose(mask._array, operand_array(value, dtype), input._array),
        (input, lambda grad: masked_fill(grad, mask, 0)),
        (value, lambda grad: grad.where(mask, 0)),
    )


@op(rules.masked_fill_, METHOD | WRITES_INPUT)
def masked_fill_(input: Target, mask: Tensor[Bool], value: Tensor | Number) -> Target:
    """`masked_fill` in place."""
    infer(rules.masked_fill_, input, mask, value)
    if fused_into(input, masked_fill, mask, value):
        return input
    return overwrite(input, masked_fill(input, mask, value))


@op(rules.masked_scatter, PUBLIC | IN_PLACE)
def masked_scatter(input: Tensor[D], mask: Tensor[Bool], source: Tensor[D]) -> Tensor[D]:
    """A copy with the first elements of `source`, in order, wherever `mask` holds."""
    shape = infer(rules.masked_scatter, input, mask, source).shape
    chosen = with_a_dim(mask.expand(shape))
    if (count := int(chosen.sum())) > source.numel():
        raise ShapeError(f"needs {count} elements in source for this mask, got {source.numel()}")
    result = input.expand(shape).clone(memory_format=contiguous_format)
    checked_keys.write(with_a_dim(result), (chosen,), source.flatten()[:count])
    return result


@op(rules.masked_select, PUBLIC)
def masked_select(input: Tensor[D], mask: Tensor[Bool]) -> Tensor[D]:
    """A vector of the elements where `mask` holds. The two tensors broadcast."""
    infer(rules.masked_select, input, mask)
    shape = np.broadcast_shapes(input._array.shape, mask._array.shape)
    return input.expand(shape)[mask.expand(shape)]


@op(rules.argwhere, PUBLIC, layout=as_made)
def argwhere(input: Tensor) -> Tensor[Int64]:
    """A row with the indices of each element that is not zero."""
    infer(rules.argwhere, input)
    confirm_indices(input._array)
    rows = np.argwhere(converted(with_a_dim(input)._array, dtypes.bool_))
    result = wrap(rows if input._array.ndim else rows[:, :0])
    return lay_out(result, packed(result._array.shape, (0, 1)))


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor[Int64]: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor[Int64], ...]: ...
@overload
def nonzero(input: Tensor, *, as_tuple: bool) -> Tensor[Int64] | tuple[Tensor[Int64], ...]: ...
@op(rules.nonzero, PUBLIC, layout=as_made)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor[Int64] | tuple[Tensor[Int64], ...]:
    """`argwhere`, or with `as_tuple` a vector of indices for each dim."""
    infer(rules.argwhere, input)
    return argwhere(with_a_dim(input)).unbind(1) if as_tuple else argwhere(input)


@op(rules.nonzero_static, PUBLIC)
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor[Int64]:
    """Exactly `size` rows of `argwhere`: the first, and then rows of `fill_value`."""
    shape = infer(rules.nonzero_static, input, size).shape
    found = argwhere(input)[:size]
    return found.new_full(shape, fill_value).slice_scatter(found, 0, 0, len(found))


@op(rules.select_scatter, PUBLIC, layout=like_input)
def select_scatter(input: Tensor[D, S], src: Tensor, dim: int, index: int) -> Tensor[D, S]:
    """A copy with `src` in place of what `select` views."""
    infer(rules.select_scatter, input, src, dim, index)
    result = _copy(input)
    result[(*[slice(None)] * (dim % input.ndim), index)] = src
    return result


@op(rules.slice_scatter, PUBLIC, layout=like_input)
def slice_scatter(
    input: Tensor[D, S],
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor[D, S]:
    """A copy with `src` in place of `start:end:step` along a dim."""
    infer(rules.slice_scatter, input, src, dim, start, end, step)
    result = _copy(input)
    result[(*[slice(None)] * (dim % input.ndim), slice(start, end, step))] = src
    return result


@op(rules.diagonal_scatter, PUBLIC, layout=like_input)
def diagonal_scatter(
    input: Tensor[D, S], src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor[D, S]:
    """A copy with `src` in place of what `diagonal` views."""
    infer(rules.diagonal_scatter, input, src, offset, dim1, dim2)
    array = layouts.copied(input._array)
    layouts.diagonal(array, offset, dim1, dim2)[...] = converted(src._array, input._dtype)
    shape = src._array.shape
    return record(
        array,
        (input, lambda grad: diagonal_scatter(grad, grad.new_zeros(shape), offset, dim1, dim2)),
        (src, lambda grad: grad.diagonal(offset, dim1, dim2)),
    )
