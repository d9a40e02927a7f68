"""Rules for joining tensors, and for splitting them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Final, TypeAlias

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.promotion import require_tensor
from typedtensor._rules.shape.views import unsqueeze
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Unknown,
    differ,
    evenly_divided,
    indivisible,
    less,
    most_precise,
    product,
    show_shape,
    total,
)
from typedtensor._rules.slices import Slice, sliced
from typedtensor._rules.spec import (
    DimOrDims,
    Many,
    Spec,
    as_dim,
    as_dims,
    axis,
    require_at_least,
    require_dtype,
    require_rank,
    shapes_differ,
    sized_axis,
    tensor_list,
    under_any_name,
)

Pieces: TypeAlias = tuple[Spec, ...] | Many

# Nobody unpacks more pieces than this, and a type that spelled them out could not be read.
_MOST_PIECES: Final = 32


class NotIterableError(ShapeError, TypeError):
    """A tensor with no dims was iterated over. Python's protocol asks for a TypeError."""


def _require_tensors(tensors: Sequence[Spec]) -> None:
    if isinstance(tensors, Spec) or not isinstance(tensors, Sequence):
        kind = "one tensor" if isinstance(tensors, Spec) else type(tensors).__name__
        raise TypeError(f"expected a list or tuple of tensors, got {kind}")
    if not tensors:
        raise ShapeError("needs at least one tensor")
    for tensor in tensors:
        require_tensor(tensor.dtype)


def cat(tensors: Sequence[Spec], dim: Dim = 0) -> Spec:
    _require_tensors(tensors)
    dtype = promotion.promoted(*{tensor.dtype for tensor in tensors})
    if any(not tensor.shape for tensor in tensors):
        raise ShapeError("cannot join tensors with no dims; use stack")
    # An empty vector joins with anything, so that a result can be grown from `tensor([])`.
    parts = [tensor for tensor in tensors if tensor.shape != (0,)]
    if not parts:
        return Spec(dtype, (0,))
    first = max(parts, key=lambda part: part.ndim)
    parts = [part for part in parts if part.ndim == first.ndim or not _may_be_empty_vector(part)]
    position = axis(dim, first)
    for other in parts:
        if shapes_differ(first.with_size(position, 0).shape, other.with_size(position, 0).shape):
            one, another = sorted((first, other), key=parts.index)
            raise ShapeError(f"needs shapes that differ only in dim {dim}, got {one} and {another}")
    columns = zip(*(part.shape for part in parts), strict=True)
    shape = [total(c) if i == position else most_precise(*c) for i, c in enumerate(columns)]
    return Spec(dtype, tuple(shape))


def _may_be_empty_vector(tensor: Spec) -> bool:
    return tensor.ndim == 1 and isinstance(tensor.shape[0], Unknown)


def concatenate(tensors: Sequence[Spec], axis: Dim | None = None, dim: Dim | None = None) -> Spec:
    return cat(tensors, 0 if axis is None and dim is None else under_any_name(axis=axis, dim=dim))


def stack(tensors: Sequence[Spec], dim: Dim = 0) -> Spec:
    _require_tensors(tensors)
    for other in tensors:
        if shapes_differ(tensors[0].shape, other.shape):
            raise ShapeError(f"needs tensors of one shape, got {tensors[0]} and {other}")
    return cat([unsqueeze(tensor, dim) for tensor in tensors], dim)


def at_least(tensor: Spec, ndim: int) -> Spec:
    """Pad a shape with 1s up to three dims: a vector becomes a row, and then gains a depth."""
    while tensor.ndim < ndim:
        tensor = unsqueeze(tensor, -1 if tensor.ndim == 2 else 0)
    return tensor


def _each_at_least(tensors: Sequence[Spec | Sequence[Spec]], ndim: int) -> Spec | tuple[Spec, ...]:
    if len(tensors) == 1 and isinstance(tensors[0], Spec):
        return at_least(tensors[0], ndim)
    return tuple(at_least(each, ndim) for each in tensor_list(tensors))


def atleast_1d(*tensors: Spec | Sequence[Spec]) -> Spec | tuple[Spec, ...]:
    return _each_at_least(tensors, 1)


def atleast_2d(*tensors: Spec | Sequence[Spec]) -> Spec | tuple[Spec, ...]:
    return _each_at_least(tensors, 2)


def atleast_3d(*tensors: Spec | Sequence[Spec]) -> Spec | tuple[Spec, ...]:
    return _each_at_least(tensors, 3)


def hstack(tensors: Sequence[Spec]) -> Spec:
    _require_tensors(tensors)
    return cat([at_least(tensor, 1) for tensor in tensors], 1 if tensors[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Spec]) -> Spec:
    _require_tensors(tensors)
    return cat([at_least(tensor, 2) for tensor in tensors], 0)


def dstack(tensors: Sequence[Spec]) -> Spec:
    _require_tensors(tensors)
    return cat([at_least(tensor, 3) for tensor in tensors], 2)


def column_stack(tensors: Sequence[Spec]) -> Spec:
    _require_tensors(tensors)
    return cat([t if t.ndim > 1 else t.with_shape((product(t.shape), 1)) for t in tensors], 1)


def _pieces(input: Spec, dim: Dim, sizes: Dims | Dim) -> Pieces:
    """The pieces of the sizes listed, or any number of pieces of one size."""
    position = axis(dim, input)
    if isinstance(sizes, tuple):
        return tuple(input.with_size(position, size) for size in sizes)
    return Many(input.with_size(position, sizes))


def _times(size: Dim, count: Dim, most: float) -> Dims | Dim:
    return (size,) * count if isinstance(count, int) and count <= most else size


def split_sizes(input: Spec, sections: DimOrDims, dim: Dim, most: float = math.inf) -> Dims | Dim:
    """The size of each piece of a `split`, or of every piece if they may be more than `most`."""
    size = input.shape[sized_axis(dim, input)]
    require_at_least(0, sizes=sections)
    if isinstance(sections, Sequence):
        sizes = as_dims(sections)
        if differ(total(sizes), size):
            raise ShapeError(
                f"needs sizes that add up to {size} for dim {dim} of {input}, "
                f"got {show_shape(sizes)}"
            )
        return sizes
    step = as_dim(sections)
    if size == 0:
        return (0,)
    if step == 0 and not isinstance(size, Unknown):
        raise ShapeError(f"cannot split dim {dim} of {input} into pieces of size 0")
    if isinstance(size, int) and isinstance(step, int) and size <= step * most:
        return tuple(min(step, size - start) for start in range(0, size, step))
    count = size // step
    if count * step != size:  # the last piece may be shorter
        return Unknown()
    return _times(step, count, most)


def split(
    input: Spec,
    split_size_or_sections: DimOrDims | None = None,
    dim: Dim = 0,
    split_size: DimOrDims | None = None,
) -> Pieces:
    sections = under_any_name(split_size_or_sections=split_size_or_sections, split_size=split_size)
    return _pieces(input, dim, split_sizes(input, sections, dim, _MOST_PIECES))


def split_with_sizes(input: Spec, split_sizes: Sequence[Dim], dim: Dim = 0) -> Pieces:
    return split(input, as_dims(split_sizes), dim)


def chunk_sizes(input: Spec, chunks: Dim, dim: Dim, most: float = math.inf) -> Dims | Dim:
    """Like `split_sizes`, for `chunk`."""
    size, chunks = input.shape[sized_axis(dim, input)], as_dim(chunks)
    require_at_least(1, chunks=chunks)
    if isinstance(size, Unknown) or not isinstance(chunks, int):
        return evenly_divided(size, chunks)
    if isinstance(size, int) and size > 0:
        return split_sizes(input, -(-size // chunks), dim, most)
    each = evenly_divided(size, chunks)
    return Unknown() if less(each * chunks, size) else _times(each, chunks, most)


def chunk(input: Spec, chunks: Dim, dim: Dim = 0) -> Pieces:
    return _pieces(input, dim, chunk_sizes(input, chunks, dim, _MOST_PIECES))


def section_sizes(
    input: Spec, sections: DimOrDims | Spec, dim: Dim, most: float = math.inf
) -> Dims | Dim:
    """Like `split_sizes`, for `tensor_split`."""
    size = input.shape[sized_axis(dim, input)]
    if isinstance(sections, Spec):
        require_dtype(sections.dtype, Int64, "Int64 indices or sections")
        require_rank(sections, 0, 1, name="indices or sections")
        return Unknown()
    if isinstance(sections, Sequence):
        bounds = (None, *map(as_dim, sections), None)
        return tuple(sliced(size, Slice(*pair)) for pair in pairwise(bounds))
    count = as_dim(sections)
    require_at_least(1, sections=count)
    if not isinstance(count, int) or count > most:
        return Unknown()
    return tuple((size + count - 1 - i) // count for i in range(count))


def tensor_split(
    input: Spec,
    indices_or_sections: DimOrDims | Spec | None = None,
    dim: Dim = 0,
    sections: Dim | None = None,
    indices: Sequence[Dim] | None = None,
) -> Pieces:
    cuts = under_any_name(
        indices_or_sections=indices_or_sections, sections=sections, indices=indices
    )
    return _pieces(input, dim, section_sizes(input, cuts, dim, _MOST_PIECES))


def _split_evenly(input: Spec, sections: DimOrDims, dim: int) -> Pieces:
    if input.ndim <= dim:
        raise ShapeError(f"needs a tensor with at least {dim + 1} dims, got {input}")
    if isinstance(sections, Sequence):
        return tensor_split(input, sections, dim)
    size, count = input.shape[dim], as_dim(sections)
    require_at_least(1, sections=count)
    if indivisible(size, count):
        raise ShapeError(f"cannot split dim {dim} of {input} into {count} equal pieces")
    each = evenly_divided(size, count)
    return _pieces(input, dim, _times(each, count, _MOST_PIECES))


def hsplit(input: Spec, indices_or_sections: DimOrDims) -> Pieces:
    return _split_evenly(input, indices_or_sections, 1 if input.ndim > 1 else 0)


def vsplit(input: Spec, indices_or_sections: DimOrDims) -> Pieces:
    if input.ndim < 2:
        raise ShapeError(f"needs a tensor with at least 2 dims, got {input}")
    return _split_evenly(input, indices_or_sections, 0)


def dsplit(input: Spec, indices_or_sections: DimOrDims) -> Pieces:
    return _split_evenly(input, indices_or_sections, 2)


def unbind(input: Spec, dim: Dim = 0) -> Pieces:
    position = sized_axis(dim, input)
    count = input.shape[position]
    item = input.with_shape((*input.shape[:position], *input.shape[position + 1 :]))
    return (item,) * count if isinstance(count, int) and count <= _MOST_PIECES else Many(item)


def item_of(input: Spec) -> Spec:
    if not input.shape:
        raise NotIterableError("cannot iterate over a tensor with no dims; use .item()")
    return input.with_shape(input.shape[1:])
