"""Views that rearrange a tensor without changing its elements."""

from __future__ import annotations

from collections.abc import Sequence

from typedtensor._backend import arrays, layouts
from typedtensor._rules import shaping as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, naming, op
from typedtensor._tensor.pairs import polar, view_as_complex, view_as_real
from typedtensor._tensor.rearranging import (
    RearrangingMethods,
    diag,
    flip,
    repeat_interleave,
    roll,
    tile,
    tril,
    triu,
)
from typedtensor._tensor.recording import record
from typedtensor._tensor.views import record_copied_view, record_view
from typedtensor._typing import D

__all__ = [
    "adjoint",
    "broadcast_tensors",
    "broadcast_to",
    "diag",
    "flatten",
    "flip",
    "meshgrid",
    "moveaxis",
    "movedim",
    "permute",
    "polar",
    "repeat_interleave",
    "reshape",
    "roll",
    "squeeze",
    "swapaxes",
    "swapdims",
    "t",
    "tile",
    "transpose",
    "tril",
    "triu",
    "unflatten",
    "unsqueeze",
    "view_as_complex",
    "view_as_real",
]


def reshaped(input: Tensor, shape: tuple[int, ...], *, must_alias: bool = False) -> Tensor:
    """The elements in a shape known to fit: a view if the strides allow it, or else a copy."""
    source, old_shape = input._array, input._array.shape
    array = source.reshape(shape)

    def gradient(grad: Tensor) -> Tensor:
        return grad.reshape(old_shape)

    if source.flags.c_contiguous or layouts.is_view_of(array, source):
        return record_view(array, input, gradient)
    # Where the kernels chose the layout, PyTorch would have had a view.
    base = input if input._view is None else input._view.base
    if must_alias or arrays.is_channels_last(base._array):
        return record_copied_view(array, input, gradient)
    return record(array, (input, gradient))


@op
def reshape(
    input: Tensor[D], *sizes: int | Sequence[int], shape: Sequence[int] | None = None
) -> Tensor[D]:
    """The same elements in another shape, where one size may be -1. Shares memory if it can."""
    if shape is None:
        return reshaped(input, infer(rules.reshape, input, *sizes).shape)
    return reshaped(input, infer(rules.reshape, input, *sizes, shape=shape).shape)


@op
def view(input: Tensor[D], *shape: int | Sequence[int]) -> Tensor[D]:
    """The same memory in another shape, where one size may be -1.

    Where the strides do not allow that, the result is a copy. Writing into such a copy, or using
    it after `input` was written, is an error.
    """
    return reshaped(input, infer(rules.view, input, *shape).shape, must_alias=True)


@op
def reshape_as(input: Tensor[D], other: Tensor) -> Tensor[D]:
    """`reshape` to the shape of another tensor."""
    infer(rules.reshape_as, input, other)
    return reshape(input, other.shape)


@op
def view_as(input: Tensor[D], other: Tensor) -> Tensor[D]:
    """`view` in the shape of another tensor."""
    infer(rules.reshape_as, input, other)
    return view(input, other.shape)


@op
def flatten(input: Tensor[D], start_dim: int = 0, end_dim: int = -1) -> Tensor[D]:
    """Merge the dims from `start_dim` to `end_dim` into one."""
    return reshaped(input, infer(rules.flatten, input, start_dim, end_dim).shape)


@op
def unflatten(input: Tensor[D], dim: int, sizes: Sequence[int]) -> Tensor[D]:
    """A view with one dim split into several, where one size may be -1."""
    return reshaped(input, infer(rules.unflatten, input, dim, sizes).shape)


@op
def unsqueeze(input: Tensor[D], dim: int) -> Tensor[D]:
    """A view with a dim of size 1 put in."""
    return reshaped(input, infer(rules.unsqueeze, input, dim).shape)


@op
def squeeze(input: Tensor[D], dim: int | Sequence[int] | None = None) -> Tensor[D]:
    """A view without the dims of size 1: all of them, or those among `dim`."""
    return reshaped(input, infer(rules.squeeze, input, dim).shape)


@op
def permute(
    input: Tensor[D], *order: int | Sequence[int], dims: Sequence[int] | None = None
) -> Tensor[D]:
    """A view with the dims in the order given."""
    positions = infer(rules.permutation, input, order, dims)

    def gradient(grad: Tensor) -> Tensor:
        return grad.permute(sorted(range(len(positions)), key=positions.__getitem__))

    return record_view(input._array.transpose(positions), input, gradient)


@op
def movedim(
    input: Tensor[D], source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor[D]:
    """A view with some dims moved to new places. The others keep their order."""
    return permute(input, infer(rules.moved_order, input, source, destination))


@op
def moveaxis(
    input: Tensor[D], source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor[D]:
    """`movedim`, under numpy's name."""
    return movedim(input, source, destination)


@op
def transpose(input: Tensor[D], dim0: int, dim1: int) -> Tensor[D]:
    """A view with two dims swapped."""
    try:
        array = input._array.swapaxes(dim0, dim1)
    except (AttributeError, IndexError, TypeError, ValueError):
        infer(rules.transpose, input, dim0, dim1)
        array = input._array.view()  # only a tensor with no dims gets here
    return record_view(array, input, lambda grad: grad.transpose(dim0, dim1))


@op
def swapdims(input: Tensor[D], dim0: int, dim1: int) -> Tensor[D]:
    """Another name for `transpose`."""
    return transpose(input, dim0, dim1)


@op
def swapaxes(input: Tensor[D], axis0: int, axis1: int) -> Tensor[D]:
    """`transpose`, under numpy's name."""
    return transpose(input, axis0, axis1)


@op
def t(input: Tensor[D]) -> Tensor[D]:
    """The transpose of a matrix. A tensor with fewer dims is unchanged."""
    infer(rules.t, input)
    return transpose(input, 0, -1)


@op
def adjoint(input: Tensor[D]) -> Tensor[D]:
    """The conjugate transpose of the last two dims."""
    infer(rules.matrix_transpose, input)
    return input.mT.conj()


@op
def expand(input: Tensor[D], *size: int | Sequence[int]) -> Tensor[D]:
    """A view with dims of size 1 stretched, and new ones in front. -1 keeps a size."""
    shape = infer(rules.expand, input, *size).shape
    return record_view(layouts.stretched(input._array, shape), input, lambda grad: grad)


@op
def expand_as(input: Tensor[D], other: Tensor) -> Tensor[D]:
    """`expand` to the shape of another tensor."""
    infer(rules.expand_as, input, other)
    return expand(input, other.shape)


@op
def broadcast_to(input: Tensor[D], size: Sequence[int]) -> Tensor[D]:
    """`expand`, under numpy's name."""
    return expand(input, size)


@op
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors in the shape that they all broadcast to."""
    results = infer(rules.broadcast_tensors, *tensors)
    return tuple(expand(tensor, results[0].shape) for tensor in tensors)


@op
def meshgrid(
    *tensors: Tensor[D] | Sequence[Tensor[D]], indexing: str = "ij"
) -> tuple[Tensor[D], ...]:
    """Views that spread each vector along its own dim of one grid. "xy" swaps the first two."""
    shape = infer(rules.meshgrid, *tensors, indexing=indexing)[0].shape
    vectors = [v for each in tensors for v in ([each] if isinstance(each, Tensor) else each)]
    places = list(range(len(vectors)))
    if indexing == "xy":
        places[:2] = reversed(places[:2])
    return tuple(
        expand(reshape(vector, vector.numel(), *[1] * (len(shape) - 1 - place)), shape)
        for vector, place in zip(vectors, places, strict=True)
    )


@op
def mT(input: Tensor[D]) -> Tensor[D]:  # noqa: N802
    """A view with the last two dims swapped."""
    if input._array.ndim > 1:
        return transpose(input, -2, -1)
    infer(rules.matrix_transpose, input)
    return transpose(input, 0, 0)


class ShapingMethods(RearrangingMethods):
    """The ops above as methods."""

    __slots__ = ()

    adjoint = adjoint
    broadcast_to = broadcast_to
    expand = expand
    expand_as = expand_as
    flatten = flatten
    moveaxis = moveaxis
    movedim = movedim
    permute = permute
    reshape = reshape
    reshape_as = reshape_as
    squeeze = squeeze
    swapaxes = swapaxes
    swapdims = swapdims
    t = t
    transpose = transpose
    unflatten = unflatten
    unsqueeze = unsqueeze
    view = view
    view_as = view_as

    @property
    def T(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """A view with the dims in reverse order."""
        ndim = self._array.ndim
        return transpose(self, 0, 1) if ndim == 2 else permute(self, *reversed(range(ndim)))

    @property
    def mT(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """A view with the last two dims swapped."""
        return mT(self)

    @property
    def mH(self: Tensor[D]) -> Tensor[D]:  # type: ignore[misc]  # noqa: N802
        """The conjugate of `mT`."""
        with naming("mH"):
            return adjoint(self)
