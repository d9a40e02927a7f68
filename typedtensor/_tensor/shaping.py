"""Ops that rearrange a tensor without changing its elements."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typedtensor._backend import arrays
from typedtensor._rules import shaping as rules
from typedtensor._rules import spec
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.recording import record
from typedtensor._tensor.views import record_copied_view, record_view
from typedtensor._typing import D

__all__ = ["flatten", "permute", "reshape", "squeeze", "t", "transpose", "unsqueeze"]


def reshaped(input: Tensor, shape: tuple[int, ...], *, must_alias: bool = False) -> Tensor:
    """The elements in a shape known to fit: a view if the strides allow it, or else a copy."""
    source, old_shape = input._array, input._array.shape
    array = source.reshape(shape)

    def gradient(grad: Tensor) -> Tensor:
        return grad.reshape(old_shape)

    if source.flags.c_contiguous or arrays.address(array) == arrays.address(source):
        return record_view(array, input, gradient)
    # Where the kernels chose the layout, PyTorch would have had a view.
    base = input if input._view is None else input._view.base
    if must_alias or arrays.is_channels_last(base._array):
        return record_copied_view(array, input, gradient)
    return record(array, (input, gradient))


@op
def reshape(input: Tensor[D], *shape: int | Sequence[int]) -> Tensor[D]:
    """The same elements in another shape, where one size may be -1. Shares memory if it can."""
    return reshaped(input, infer(rules.reshape, input, *shape).shape)


@op
def view(input: Tensor[D], *shape: int | Sequence[int]) -> Tensor[D]:
    """The same memory in another shape, where one size may be -1.

    Where the strides do not allow that, the result is a copy. Writing into such a copy, or using
    it after `input` was written, is an error.
    """
    return reshaped(input, infer(rules.reshape, input, *shape).shape, must_alias=True)


@op
def flatten(input: Tensor[D], start_dim: int = 0, end_dim: int = -1) -> Tensor[D]:
    """Merge the dims from `start_dim` to `end_dim` into one."""
    return reshaped(input, infer(rules.flatten, input, start_dim, end_dim).shape)


@op
def unsqueeze(input: Tensor[D], dim: int) -> Tensor[D]:
    """A view with a dim of size 1 put in."""
    return reshaped(input, infer(rules.unsqueeze, input, dim).shape)


@op
def squeeze(input: Tensor[D], dim: int | Sequence[int] | None = None) -> Tensor[D]:
    """A view without the dims of size 1: all of them, or those among `dim`."""
    return reshaped(input, infer(rules.squeeze, input, dim).shape)


@op
def permute(input: Tensor[D], *dims: int | Sequence[int]) -> Tensor[D]:
    """A view with the dims in the order given."""
    infer(rules.permute, input, *dims)
    order = infer(spec.axes, infer(spec.unpacked, dims), input)
    inverse = sorted(range(len(order)), key=order.__getitem__)
    return record_view(input._array.transpose(order), input, lambda grad: grad.permute(inverse))


@op
def transpose(input: Tensor[D], dim0: int, dim1: int) -> Tensor[D]:
    """A view with two dims swapped."""
    infer(rules.transpose, input, dim0, dim1)
    array = input._array.swapaxes(dim0, dim1) if input._array.ndim else input._array.view()
    return record_view(array, input, lambda grad: grad.transpose(dim0, dim1))


@op
def t(input: Tensor[D]) -> Tensor[D]:
    """The transpose of a matrix. A tensor with fewer dims is unchanged."""
    infer(rules.t, input)
    return transpose(input, 0, -1)


@op
def expand(input: Tensor[D], *size: int | Sequence[int]) -> Tensor[D]:
    """A view with dims of size 1 stretched, and new ones in front. -1 keeps a size."""
    array = np.broadcast_to(input._array, infer(rules.expand, input, *size).shape)
    return record_view(array, input, lambda grad: grad)


class ShapingMethods:
    """The ops above as methods."""

    __slots__ = ()

    expand = expand
    flatten = flatten
    permute = permute
    reshape = reshape
    squeeze = squeeze
    t = t
    transpose = transpose
    unsqueeze = unsqueeze
    view = view
