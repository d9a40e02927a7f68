"""Ops that copy a tensor's elements into another arrangement."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from typedtensor._backend.layouts import copied, rolled
from typedtensor._backend.primitives import confirm_indices
from typedtensor._backend.ranking import numbered
from typedtensor._rules import spec
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.shape import copies as rules
from typedtensor._rules.shape import views
from typedtensor._tensor.base import Tensor, lay_out, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import as_made, like_any_image, like_input
from typedtensor._typing import D, S


@op(rules.flip, PUBLIC, layout=like_input)
def flip(
    input: Tensor[D, S], *which: int | Sequence[int], dims: Sequence[int] | None = None
) -> Tensor[D, S]:
    """A copy with the elements along some dims in reverse order."""
    infer(rules.flip, input, *which, dims=dims)
    axes = infer(spec.axes, infer(views.either, which, dims), input)
    backwards = np.flip(input._array, axes) if input.ndim else input._array
    return record(copied(backwards), (input, lambda grad: flip(grad, axes)))


@op(rules.fliplr, PUBLIC | COMPOSED, layout=like_input)
def fliplr(input: Tensor[D, S]) -> Tensor[D, S]:
    """`flip` along dim 1."""
    infer(rules.fliplr, input)
    return flip(input, 1)


@op(rules.flipud, PUBLIC | COMPOSED, layout=like_input)
def flipud(input: Tensor[D, S]) -> Tensor[D, S]:
    """`flip` along dim 0."""
    infer(rules.flipud, input)
    return flip(input, 0)


@op(rules.rot90, PUBLIC | COMPOSED, layout=as_made)
def rot90(input: Tensor[D], k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor[D]:
    """A copy turned by `k` right angles, from the first of `dims` towards the second."""
    infer(rules.rot90, input, k, dims)
    if k % 2:
        return flip(input, dims[k % 4 == 1]).transpose(*dims)
    return flip(input, dims) if k % 4 else input.clone(memory_format=contiguous_format)


@op(rules.roll, PUBLIC, layout=as_made)
def roll(
    input: Tensor[D, S], shifts: int | Sequence[int], dims: int | Sequence[int] | None = None
) -> Tensor[D, S]:
    """Shift elements along dims, wrapping round. With no dims, shift them as one vector."""
    infer(rules.roll, input, shifts, dims)
    steps, axes = infer(spec.as_dims, shifts), infer(spec.as_dims, () if dims is None else dims)
    array = rolled(input._array, steps, axes) if axes else np.roll(input._array, steps[0])
    result = record(array, (input, lambda grad: roll(grad, [-step for step in steps], axes)))
    return lay_out(result, like_any_image(array.shape, [input]) if axes else None)


def _copied(input: Tensor, shape: Sequence[int]) -> Tensor:
    """A row-major copy in another shape. `reshape` alone might share memory."""
    old_shape = input._array.shape
    array = copied(input._array, "C").reshape(shape)
    return record(array, (input, lambda grad: grad.reshape(old_shape)))


@op(rules.repeat, METHOD)
def repeat(
    input: Tensor[D], *times: int | Sequence[int], repeats: Sequence[int] | None = None
) -> Tensor[D]:
    """Copies of the whole tensor side by side: a count for each dim, and for new ones in front."""
    shape = infer(rules.repeat, input, *times, repeats=repeats).shape
    counts = infer(views.either, times, repeats)
    sizes = (*[1] * (len(counts) - input.ndim), *input._array.shape)
    spaced = input.reshape([n for size in sizes for n in (1, size)])
    return _copied(spaced.expand([*itertools.chain(*zip(counts, sizes, strict=True))]), shape)


@op(rules.tile, PUBLIC)
def tile(
    input: Tensor[D], *repeats: int | Sequence[int], dims: Sequence[int] | None = None
) -> Tensor[D]:
    """Like `repeat`, but leading dims with no count are left as they are."""
    infer(rules.tile, input, *repeats, dims=dims)
    counts = infer(views.either, repeats, dims)
    return repeat(input, (*[1] * (input.ndim - len(counts)), *counts))


@op(rules.repeat_interleave, PUBLIC)
def repeat_interleave(
    input: Tensor[D],
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor[D]:
    """Repeat each element in place along a dim, or in the flattened tensor.

    `repeats` is one count or a count for each. Without it, `input` holds the counts, and the result
    has each position that many times.
    """
    result = infer(rules.repeat_interleave, input, repeats, dim, output_size)
    if repeats is None:
        return _repeated_positions(input, len(input), output_size).to(input.dtype)
    source = input.flatten() if dim is None else input
    axis = 0 if dim is None else dim % input.ndim
    if isinstance(repeats, Tensor):
        counts = repeats.to(input.device)
        return source.index_select(
            axis, _repeated_positions(counts, source.size(axis), output_size)
        )
    sizes = source._array.shape
    spread = source.unsqueeze(axis + 1).expand(*sizes[: axis + 1], repeats, *sizes[axis + 1 :])
    return _copied(spread, result.shape)


def _repeated_positions(counts: Tensor, size: int, expected: int | None) -> Tensor:
    each = np.broadcast_to(confirm_indices(counts._array), (size,))
    if size and (least := each.min().item()) < 0:
        raise ShapeError(f"needs repeats of at least 0, got {least}")
    ends = each.cumsum()
    length = int(ends[-1]) if size else 0
    if expected not in (None, length):
        raise ShapeError(f"gives {length} elements, but output_size is {expected}")
    return wrap(np.searchsorted(ends, numbered(ends, length), side="right"))
