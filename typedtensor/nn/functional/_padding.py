"""Padding."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from typedtensor._backend.layouts import assign
from typedtensor._ops.pointwise.evaluation import operand_array
from typedtensor._ops.shape.joining import cat
from typedtensor._rules.nn import resizing as rules
from typedtensor._tensor.base import lay_out, strides_of
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import preserved
from typedtensor._tensor.recording import record
from typedtensor._tensor.result_layouts import as_made, like_any_image
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D

_Margins: TypeAlias = Sequence[tuple[int, int]]


@op(rules.pad, layout=as_made)
def pad(
    input: Tensor[D],
    pad: Sequence[int],
    mode: str = "constant",
    value: complex | None = None,
) -> Tensor[D]:
    """Extend the last dims: `pad` is (before, after) for the last, then for the one before it.

    A negative pad cuts. New elements are `value` (by default 0), a mirror image, the edge
    repeated, or the other end.
    """
    infer(rules.pad, input, pad, mode)
    margins = [(0, 0)] * (input.ndim - len(pad) // 2) + [*zip(pad[-2::-2], pad[::-2], strict=True)]
    result = _padded(input, margins, mode, value)
    if mode == "constant" and max(pad, default=0) <= 0:  # PyTorch's is a clone of what is left
        return lay_out(result, preserved(result._array.shape, strides_of(input)))
    is_wrapped = mode == "circular"
    return lay_out(result, None if is_wrapped else like_any_image(result._array.shape, [input]))


def _padded(input: Tensor, margins: _Margins, mode: str, value: complex | None) -> Tensor:
    if mode == "constant":
        return with_margins(input, margins, value or 0)
    if value:
        raise ValueError(f'pad takes a value only in mode "constant", not in "{mode}"')
    cuts = [(min(before, 0), min(after, 0)) for before, after in margins]
    is_cut = min(map(min, margins)) < 0
    result = with_margins(input, cuts, 0) if mode == "circular" and is_cut else input
    if max(map(max, margins)) > 0:
        added = [(max(before, 0), max(after, 0)) for before, after in margins]
        result = with_copied_margins(result, added, mode)
    if result is input or (is_cut and mode != "circular"):
        return with_margins(result, cuts, 0)
    return result


@inner_op(rules.with_margins)
def with_margins(input: Tensor, margins: _Margins, value: complex) -> Tensor:
    """A copy with so many elements of one value before and after each dim. Negative ones cut."""
    source, shape, kept, placed = input._array, [], [], []
    for size, (before, after) in zip(source.shape, margins, strict=True):
        start = max(-before, 0)
        stop = max(size + min(after, 0), start)
        shape.append(size + before + after)
        kept.append(slice(start, stop))
        placed.append(slice(start + before, stop + before))
    array = np.empty_like(source, shape=shape)
    assign(array, operand_array(value, input._dtype))
    inside: tuple[Any, ...] = (*placed, ...)
    uncut: tuple[Any, ...] = (*kept, ...)
    assign(array[inside], source[uncut])
    undone = [(-before, -after) for before, after in margins]
    return record(array, (input, lambda grad: with_margins(grad, undone, 0)))


@fusable
def with_copied_margins(input: Tensor, margins: _Margins, mode: str) -> Tensor:
    """A copy with margins of its own elements. None is negative, and not all are zero."""
    for dim, (before, after) in enumerate(margins):
        if before or after:
            input = _extended(input, dim, before, after, mode)
    return input


def _extended(input: Tensor, dim: int, before: int, after: int, mode: str) -> Tensor:
    size = input.shape[dim]
    if mode == "circular":
        head, tail = input.narrow(dim, size - before, before), input.narrow(dim, 0, after)
    elif mode == "reflect":
        head = input.narrow(dim, 1, before).flip(dim)
        tail = input.narrow(dim, size - 1 - after, after).flip(dim)
    else:
        head, tail = (
            input.narrow(dim, edge, 1).expand(*input.shape[:dim], count, *input.shape[dim + 1 :])
            for edge, count in ((0, before), (size - 1, after))
        )
    return cat([head, input, tail], dim)
