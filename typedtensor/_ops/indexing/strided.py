"""Views whose elements may overlap: sliding windows, and strides of the caller's choice."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from typedtensor._backend import arrays, layouts
from typedtensor._backend.arrays import Array
from typedtensor._ops.indexing.checked_keys import spread_at
from typedtensor._rules import dtypes
from typedtensor._rules.errors import OutOfRangeError, ShapeError
from typedtensor._rules.memory import ALWAYS
from typedtensor._rules.shape import views as rules
from typedtensor._tensor.base import Tensor, strides_of, view_of
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import Shape, Strides, is_dense
from typedtensor._tensor.registry import METHOD, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.views import record_view, reveal
from typedtensor._typing import D


def _positions(like: Tensor, shape: Shape, strides: Strides) -> Tensor:
    """How far each element of a view lies from its first."""
    positions = np.zeros((), np.int64)
    for size, stride in zip(shape, strides, strict=True):
        positions = positions[..., None] + np.arange(size) * stride
    return like.new_tensor(positions, dtype=dtypes.int64)


@op(rules.unfold, METHOD, layout=as_made, view=ALWAYS)
def unfold(input: Tensor[D], dimension: int, size: int, step: int) -> Tensor[D]:
    """A view of the windows of a size, `step` apart along a dim. Each lies in a new last dim."""
    shape = infer(rules.unfold, input, dimension, size, step).shape
    if not input.ndim:
        return input.unsqueeze(0)[:size]
    axis, old_shape = dimension % input.ndim, input._array.shape

    def of_windows(own: Strides) -> Strides:
        return (*own[:axis], own[axis] * step, *own[axis + 1 :], own[axis])

    def windows(array: Array) -> Array:
        return layouts.restrided(array, of_windows(array.strides), shape)

    def gradient(grad: Tensor) -> Tensor:
        key = (*[slice(None)] * axis, _positions(grad, (shape[axis], size), (step, 1)))
        return spread_at(grad.movedim(-1, axis + 1), key, old_shape, False)

    return record_view(input, windows, of_windows(strides_of(input)), gradient)


def _own_offset(input: Tensor) -> int:
    """How many elements into its memory a tensor starts."""
    base = (view.base if (view := view_of(input)) else input)._array
    if isinstance(base.base, type(base)) and arrays.address(base.base) != arrays.address(base):
        raise ShapeError("cannot tell where this tensor's memory starts; leave storage_offset out")
    return (arrays.address(input._array) - arrays.address(base)) // base.itemsize


@op(rules.as_strided, PUBLIC, layout=as_made, view=ALWAYS)
def as_strided(
    input: Tensor[D], size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor[D]:
    """A view of a tensor's memory with any shape and strides, by default from its first element.

    The tensor must have no gaps, and the view must stay within it.
    """
    shape = infer(rules.as_strided, input, size, stride, storage_offset).shape
    array, own, steps = reveal(input), strides_of(input), tuple(map(int, stride))
    if not is_dense(array.shape, own):
        raise ShapeError(f"needs a tensor with no gaps or overlaps, got strides {own}")
    start = 0 if storage_offset is None else storage_offset - _own_offset(input)
    last = start + sum((count - 1) * step for count, step in zip(shape, steps, strict=True))
    if math.prod(shape) and (start < 0 or last >= array.size):
        raise OutOfRangeError(f"would view elements {start} to {last} of a tensor of {array.size}")
    memory = input.permute(sorted(range(array.ndim), key=lambda dim: -own[dim])).view(-1)[start:]
    count, in_bytes = memory._array.size, tuple([step * array.itemsize for step in steps])

    def gradient(grad: Tensor) -> Tensor:
        return spread_at(
            grad.flatten(), (_positions(grad, shape, steps).flatten(),), (count,), False
        )

    return record_view(
        memory, lambda flat: layouts.restrided(flat, in_bytes, shape), steps, gradient
    )
