"""Joining tensors, and splitting them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, overload

from typedtensor._backend import layouts
from typedtensor._backend.arrays import converted
from typedtensor._rules.memory import ALWAYS, EACH
from typedtensor._rules.shape import joining as rules
from typedtensor._rules.spec import under_any_name
from typedtensor._tensor.base import Tensor, lay_out, strides_of, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import Strides, reshaped
from typedtensor._tensor.recording import record_jointly
from typedtensor._tensor.registry import COMPOSED, FUNCTION, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import as_made, like_all_images
from typedtensor._tensor.views import as_view
from typedtensor._typing import D


@overload
def cat(tensors: Sequence[Tensor[D]], dim: int = 0) -> Tensor[D]: ...
@overload
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor: ...
@op(rules.cat, FUNCTION, layout=like_all_images)
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dim that they have."""
    dtype, shape = infer(rules.cat, tensors, dim)
    axis = dim % len(shape)
    parts, sizes, arrays = [], [], []
    for tensor in tensors:
        if (array := tensor._array).ndim == len(shape):
            parts.append(tensor)
            sizes.append(array.shape[axis])
            arrays.append(array if tensor._dtype is dtype else converted(array, dtype))
    result = wrap(layouts.joined(arrays, axis))
    if len(parts) == len(tensors):
        record_jointly([result], parts, lambda grads, _: split(_only(grads), sizes, axis))
        return result
    is_part = [tensor._array.ndim == len(shape) for tensor in tensors]

    def gradients(grads: Sequence[Tensor | None], _: Sequence[bool]) -> list[Tensor]:
        pieces = iter(split(grad := _only(grads), sizes, axis))
        return [next(pieces) if joined else grad.new_zeros(0) for joined in is_part]

    record_jointly([result], tensors, gradients)
    return result


def _only(grads: Sequence[Tensor | None]) -> Tensor:
    assert grads[0] is not None
    return grads[0]


@op(rules.cat, FUNCTION, layout=like_all_images)
def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Another name for `cat`."""
    return cat(tensors, dim)


@op(rules.concatenate, FUNCTION, layout=like_all_images)
def concatenate(
    tensors: Sequence[Tensor], axis: int | None = None, *, dim: int | None = None
) -> Tensor:
    """`cat`, under numpy's name."""
    infer(rules.concatenate, tensors, axis, dim)
    return cat(tensors, axis or dim or 0)


@overload
def stack(tensors: Sequence[Tensor[D]], dim: int = 0) -> Tensor[D]: ...
@overload
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor: ...
@op(rules.stack, FUNCTION, layout=as_made)
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dim."""
    dtype, shape = infer(rules.stack, tensors, dim)
    axis = dim % len(shape)
    widen = (*[slice(None)] * axis, None)
    arrays = [converted(tensor._array, dtype)[widen] for tensor in tensors]
    result = wrap(layouts.joined(arrays, axis))
    record_jointly([result], tensors, lambda grads, _: unbind(_only(grads), axis))
    return result if tensors[0]._strides is None else lay_out(result, _of_stack(tensors, axis))


def _of_stack(tensors: Sequence[Tensor], axis: int) -> Strides | None:
    """PyTorch's result is a view of the tensors joined along the dim that follows the new one."""
    own, count = tensors[0]._array.shape, len(tensors)
    if axis == len(own):
        return like_all_images((*own, count), [each.unsqueeze(-1) for each in tensors])
    joined = (*own[:axis], count * own[axis], *own[axis + 1 :])
    found = like_all_images(joined, tensors)
    return found and reshaped(joined, found, (*own[:axis], count, *own[axis:]))


def _padded(tensor: Tensor, ndim: int) -> Tensor:
    while tensor.ndim < ndim:
        tensor = tensor.unsqueeze(-1 if tensor.ndim == 2 else 0)
    return tensor


def _at_least(tensors: Sequence[Tensor], ndim: int) -> list[Tensor]:
    return [_padded(each, ndim) for each in tensors]


def _each_at_least(given: Sequence[Any], ndim: int) -> Tensor | tuple[Tensor, ...]:
    if len(given) == 1 and isinstance(given[0], Tensor):
        return _padded(given[0], ndim)
    return tuple(_at_least(given[0] if len(given) == 1 else given, ndim))


@overload
def atleast_1d(tensor: Tensor, /) -> Tensor: ...
@overload
def atleast_1d(tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]: ...
@overload
def atleast_1d(*tensors: Tensor) -> tuple[Tensor, ...]: ...
@op(rules.atleast_1d, FUNCTION | COMPOSED, layout=as_made, view=EACH)
def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """A tensor, or each of several, viewed as a vector if it has no dims."""
    infer(rules.atleast_1d, *tensors)
    return _each_at_least(tensors, 1)


@overload
def atleast_2d(tensor: Tensor, /) -> Tensor: ...
@overload
def atleast_2d(tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]: ...
@overload
def atleast_2d(*tensors: Tensor) -> tuple[Tensor, ...]: ...
@op(rules.atleast_2d, FUNCTION | COMPOSED, layout=as_made, view=EACH)
def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """A tensor, or each of several, viewed as one row if it has under two dims."""
    infer(rules.atleast_2d, *tensors)
    return _each_at_least(tensors, 2)


@overload
def atleast_3d(tensor: Tensor, /) -> Tensor: ...
@overload
def atleast_3d(tensors: Sequence[Tensor], /) -> tuple[Tensor, ...]: ...
@overload
def atleast_3d(*tensors: Tensor) -> tuple[Tensor, ...]: ...
@op(rules.atleast_3d, FUNCTION | COMPOSED, layout=as_made, view=EACH)
def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
    """A tensor, or each of several, viewed as `(1, N, 1)` if a vector, `(M, N, 1)` if a matrix."""
    infer(rules.atleast_3d, *tensors)
    return _each_at_least(tensors, 3)


@op(rules.hstack, FUNCTION | COMPOSED, layout=as_made)
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or other tensors along dim 1."""
    infer(rules.hstack, tensors)
    return cat(_at_least(tensors, 1), 1 if tensors[0].ndim > 1 else 0)


@op(rules.vstack, FUNCTION, names="vstack row_stack", layout=as_made)
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dim 0. A vector counts as one row."""
    infer(rules.vstack, tensors)
    return cat(_at_least(tensors, 2), 0)


@op(rules.dstack, FUNCTION, layout=as_made)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dim 2. A vector counts as one row, and a matrix as one layer."""
    infer(rules.dstack, tensors)
    return cat(_at_least(tensors, 3), 2)


@op(rules.column_stack, FUNCTION | COMPOSED, layout=as_made)
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dim 1. A vector counts as one column."""
    infer(rules.column_stack, tensors)
    return cat([each if each.ndim > 1 else each.reshape(each.numel(), 1) for each in tensors], 1)


def _filled(grads: Sequence[Tensor | None], shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    """The gradients of some pieces, with zeros for those that none reached."""
    zero = next(grad for grad in grads if grad is not None).new_zeros(())
    return [
        zero.expand(shape) if grad is None else grad
        for grad, shape in zip(grads, shapes, strict=True)
    ]


def _pieces(input: Tensor, sizes: Sequence[int], dim: int) -> tuple[Tensor, ...]:
    """Views of consecutive runs of a dim, with one history between them."""
    before, seeming = (slice(None),) * (dim % input._array.ndim), strides_of(input)
    pieces, shapes, start = [], [], 0
    for size in sizes:
        piece = as_view(input, itemgetter((*before, slice(start, start + size))), seeming)
        pieces.append(piece)
        shapes.append(piece._array.shape)
        start += size
    if pieces:
        record_jointly(pieces, [input], lambda grads, _: [cat(_filled(grads, shapes), dim)])
    return tuple(pieces)


@op(rules.split, PUBLIC, layout=as_made, view=ALWAYS)
def split(
    input: Tensor[D],
    split_size_or_sections: int | Sequence[int] | None = None,
    dim: int = 0,
    *,
    split_size: int | Sequence[int] | None = None,
) -> tuple[Tensor[D], ...]:
    """Views of pieces of a dim: of the sizes listed, or of one size with a shorter last."""
    sections = under_any_name(split_size_or_sections=split_size_or_sections, split_size=split_size)
    return _pieces(input, infer(rules.split_sizes, input, sections, dim), dim)


@op(rules.split_with_sizes, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def split_with_sizes(
    input: Tensor[D], split_sizes: Sequence[int], dim: int = 0
) -> tuple[Tensor[D], ...]:
    """`split` into pieces of the sizes listed."""
    return split(input, list(split_sizes), dim)


@op(rules.chunk, PUBLIC, layout=as_made, view=ALWAYS)
def chunk(input: Tensor[D], chunks: int, dim: int = 0) -> tuple[Tensor[D], ...]:
    """Views of at most `chunks` pieces of a dim, all of one size but for a shorter last."""
    return _pieces(input, infer(rules.chunk_sizes, input, chunks, dim), dim)


@op(rules.tensor_split, PUBLIC, layout=as_made, view=ALWAYS, anywhere="indices_or_sections")
def tensor_split(
    input: Tensor[D],
    indices_or_sections: int | Sequence[int] | Tensor | None = None,
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor[D], ...]:
    """Views of so many pieces of a dim, as even as can be, or of those between some indices."""
    cuts = under_any_name(
        indices_or_sections=indices_or_sections, sections=sections, indices=indices
    )
    sizes = infer(rules.section_sizes, input, cuts, dim)
    if isinstance(cuts, Tensor):
        return tensor_split(input, cuts.tolist(), dim)
    if not isinstance(cuts, Sequence) or sum(sizes) == input._array.shape[dim]:
        return _pieces(input, sizes, dim)
    # Indices that go backwards make pieces that overlap.
    before = (slice(None),) * (dim % input.ndim)
    bounds = itertools.pairwise((None, *cuts, None))
    return tuple(input[(*before, slice(*pair))] for pair in bounds)


@op(rules.hsplit, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def hsplit(input: Tensor[D], indices_or_sections: int | Sequence[int]) -> tuple[Tensor[D], ...]:
    """`tensor_split` along dim 1, or along a vector. A number of pieces must divide evenly."""
    infer(rules.hsplit, input, indices_or_sections)
    return tensor_split(input, indices_or_sections, 1 if input.ndim > 1 else 0)


@op(rules.vsplit, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def vsplit(input: Tensor[D], indices_or_sections: int | Sequence[int]) -> tuple[Tensor[D], ...]:
    """`tensor_split` along dim 0. A number of pieces must divide evenly."""
    infer(rules.vsplit, input, indices_or_sections)
    return tensor_split(input, indices_or_sections, 0)


@op(rules.dsplit, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def dsplit(input: Tensor[D], indices_or_sections: int | Sequence[int]) -> tuple[Tensor[D], ...]:
    """`tensor_split` along dim 2. A number of pieces must divide evenly."""
    infer(rules.dsplit, input, indices_or_sections)
    return tensor_split(input, indices_or_sections, 2)


@op(rules.unbind, PUBLIC, layout=as_made, view=ALWAYS)
def unbind(input: Tensor[D], dim: int = 0) -> tuple[Tensor[D], ...]:
    """A view of each slice along a dim, without that dim."""
    infer(rules.unbind, input, dim)
    axis, own = dim % input._array.ndim, strides_of(input)
    before, seeming = (slice(None),) * axis, own[:axis] + own[axis + 1 :]
    steps = (itemgetter((*before, index, ...)) for index in range(input._array.shape[axis]))
    items = tuple(as_view(input, step, seeming) for step in steps)
    if items:
        shapes = [items[0]._array.shape] * len(items)
        record_jointly(items, [input], lambda grads, _: [stack(_filled(grads, shapes), dim)])
    return items


@op(rules.item_of, METHOD | COMPOSED, layout=as_made, view=ALWAYS)
def __iter__(input: Tensor[D]) -> Iterator[Tensor[D]]:  # noqa: N807
    """Views of the slices along the first dim, one by one."""
    infer(rules.item_of, input)
    return iter(unbind(input))
