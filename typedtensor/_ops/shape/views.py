"""Views that rearrange a tensor without changing its elements."""

from __future__ import annotations

from collections.abc import Sequence
from operator import methodcaller

from typedtensor._backend import layouts
from typedtensor._backend.arrays import Array
from typedtensor._ops.pointwise.evaluation import unchanged
from typedtensor._rules.memory import ALWAYS, EACH, IF_POSSIBLE
from typedtensor._rules.shape import views as rules
from typedtensor._tensor.base import Tensor, reader, strides_of, wrap
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout import strides
from typedtensor._tensor.layout.strides import Strides
from typedtensor._tensor.recording import attach, record, tracked
from typedtensor._tensor.registry import COMPOSED, FUNCTION, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.views import record_copied_view, record_view, reveal
from typedtensor._typing import D


def _viewed_as(input: Tensor, shape: tuple[int, ...], seeming: Strides | None) -> Tensor:
    old_shape = input._array.shape
    step = methodcaller("reshape", shape)
    return record_view(input, step, seeming, lambda grad: reshape_to_read(grad, old_shape))


def _has_view(array: Array, shape: tuple[int, ...]) -> bool:
    return (
        array.flags.c_contiguous or strides.reshaped(array.shape, array.strides, shape) is not None
    )


def reshaped(input: Tensor, shape: tuple[int, ...], *, must_alias: bool = False) -> Tensor:
    """The elements in a shape known to fit: a view where PyTorch's would be, or else a copy."""
    source, old_shape = input._array, input._array.shape
    if input._strides is None and source.flags.c_contiguous:
        return _viewed_as(input, shape, None)
    seeming = strides.reshaped(old_shape, strides_of(input), shape)
    if seeming is not None and not _has_view(source, shape):
        reveal(input)
    if seeming is not None or (must_alias and _has_view(source, shape)):
        return _viewed_as(input, shape, seeming)

    def gradient(grad: Tensor) -> Tensor:
        return reshape_to_read(grad, old_shape)

    array = layouts.copied(source, "C").reshape(shape)
    if must_alias:
        return record_copied_view(array, input, gradient)
    return record(array, (input, gradient))


@inner_op(rules.in_shape)
def reshape_to_read(input: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`reshape` for the library's own use, to a shape known to fit, of a result that is only read.

    Nobody can tell whether that shares memory, so it copies only where the true array must.
    """
    source, old_shape = input._array, input._array.shape
    if _has_view(source, shape):
        result = reader(source.reshape(shape), input)
    else:
        result = wrap(layouts.copied(source, "C").reshape(shape))
    if tracked(input):
        attach(result, [(input, lambda grad: reshape_to_read(grad, old_shape))])
    return result


@op(rules.reshape, PUBLIC, layout=as_made, view=IF_POSSIBLE)
def reshape(
    input: Tensor[D], *sizes: int | Sequence[int], shape: Sequence[int] | None = None
) -> Tensor[D]:
    """The same elements in another shape, where one size may be -1. Shares memory if it can."""
    if shape is None:
        return reshaped(input, infer(rules.reshape, input, *sizes).shape)
    return reshaped(input, infer(rules.reshape, input, *sizes, shape=shape).shape)


@op(rules.view, METHOD, layout=as_made, view=ALWAYS)
def view(input: Tensor[D], *shape: int | Sequence[int]) -> Tensor[D]:
    """The same memory in another shape, where one size may be -1.

    Where the strides do not allow that, the result is a copy. Writing into such a copy, or using
    it after `input` was written, is an error.
    """
    return reshaped(input, infer(rules.view, input, *shape).shape, must_alias=True)


@op(rules.reshape_as, METHOD | COMPOSED, layout=as_made, view=IF_POSSIBLE, anywhere="other")
def reshape_as(input: Tensor[D], other: Tensor) -> Tensor[D]:
    """`reshape` to the shape of another tensor."""
    infer(rules.reshape_as, input, other)
    return reshape(input, other.shape)


@op(rules.reshape_as, METHOD | COMPOSED, layout=as_made, view=ALWAYS, anywhere="other")
def view_as(input: Tensor[D], other: Tensor) -> Tensor[D]:
    """`view` in the shape of another tensor."""
    infer(rules.reshape_as, input, other)
    return view(input, other.shape)


@op(rules.flatten, PUBLIC, layout=as_made, view=IF_POSSIBLE)
def flatten(input: Tensor[D], start_dim: int = 0, end_dim: int = -1) -> Tensor[D]:
    """Merge the dims from `start_dim` to `end_dim` into one."""
    shape = infer(rules.flatten, input, start_dim, end_dim).shape
    if shape == input._array.shape:
        return _viewed_as(input, shape, input._strides)
    return reshaped(input, shape)


@op(rules.ravel, PUBLIC | COMPOSED, layout=as_made, view=IF_POSSIBLE)
def ravel(input: Tensor[D]) -> Tensor[D]:
    """The elements as a vector with no gaps. It is a view if `input` is contiguous."""
    infer(rules.ravel, input)
    return input.contiguous().flatten()


@op(rules.unflatten, PUBLIC, layout=as_made, view=ALWAYS)
def unflatten(input: Tensor[D], dim: int, sizes: Sequence[int]) -> Tensor[D]:
    """A view with one dim split into several, where one size may be -1."""
    return reshaped(input, infer(rules.unflatten, input, dim, sizes).shape)


@op(rules.unsqueeze, PUBLIC, layout=as_made, view=ALWAYS)
def unsqueeze(input: Tensor[D], dim: int) -> Tensor[D]:
    """A view with a dim of size 1 put in."""
    shape, own = infer(rules.unsqueeze, input, dim).shape, input._strides
    seeming = own and strides.unsqueezed(input._array.shape, own, dim % len(shape))
    return _viewed_as(input, shape, seeming)


@op(rules.squeeze, PUBLIC, layout=as_made, view=ALWAYS)
def squeeze(input: Tensor[D], dim: int | Sequence[int] | None = None) -> Tensor[D]:
    """A view without the dims of size 1: all of them, or those among `dim`."""
    kept, shape, own = infer(rules.surviving_dims, input, dim), input._array.shape, input._strides
    seeming = own and tuple([own[each] for each in kept])
    return _viewed_as(input, tuple([shape[each] for each in kept]), seeming)


@op(rules.permute, PUBLIC, layout=as_made, view=ALWAYS)
def permute(
    input: Tensor[D], *order: int | Sequence[int], dims: Sequence[int] | None = None
) -> Tensor[D]:
    """A view with the dims in the order given."""
    positions = infer(rules.permutation, input, order, dims)

    def gradient(grad: Tensor) -> Tensor:
        return grad.permute(sorted(range(len(positions)), key=positions.__getitem__))

    seeming = tuple(map(strides_of(input).__getitem__, positions))
    return record_view(input, methodcaller("transpose", positions), seeming, gradient)


@op(rules.movedim, PUBLIC, layout=as_made, view=ALWAYS)
def movedim(
    input: Tensor[D], source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor[D]:
    """A view with some dims moved to new places. The others keep their order."""
    return permute(input, infer(rules.moved_order, input, source, destination))


@op(rules.movedim, PUBLIC, layout=as_made, view=ALWAYS)
def moveaxis(
    input: Tensor[D], source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor[D]:
    """`movedim`, under numpy's name."""
    return movedim(input, source, destination)


@op(rules.transpose, PUBLIC, layout=as_made, view=ALWAYS)
def transpose(input: Tensor[D], dim0: int, dim1: int) -> Tensor[D]:
    """A view with two dims swapped."""
    try:
        seeming = list(strides_of(input))
        seeming[dim0], seeming[dim1] = seeming[dim1], seeming[dim0]
    except (AttributeError, IndexError, TypeError):
        infer(rules.transpose, input, dim0, dim1)
        return _viewed_as(input, (), None)  # only a tensor with no dims gets here
    step = methodcaller("swapaxes", dim0, dim1)
    return record_view(input, step, tuple(seeming), lambda grad: grad.transpose(dim0, dim1))


@op(rules.transpose, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def swapdims(input: Tensor[D], dim0: int, dim1: int) -> Tensor[D]:
    """Another name for `transpose`."""
    return transpose(input, dim0, dim1)


@op(rules.swapaxes, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def swapaxes(input: Tensor[D], axis0: int, axis1: int) -> Tensor[D]:
    """`transpose`, under numpy's name."""
    return transpose(input, axis0, axis1)


@op(rules.t, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def t(input: Tensor[D]) -> Tensor[D]:
    """The transpose of a matrix. A tensor with fewer dims is unchanged."""
    infer(rules.t, input)
    return transpose(input, 0, -1)


@op(rules.matrix_transpose, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def adjoint(input: Tensor[D]) -> Tensor[D]:
    """The conjugate transpose of the last two dims."""
    infer(rules.matrix_transpose, input)
    return input.mT.conj()


@op(rules.expand, METHOD, layout=as_made, view=ALWAYS)
def expand(input: Tensor[D], *size: int | Sequence[int]) -> Tensor[D]:
    """A view with dims of size 1 stretched, and new ones in front. -1 keeps a size."""
    shape = infer(rules.expand, input, *size).shape
    seeming = strides.expanded(input._array.shape, strides_of(input), shape)
    return record_view(input, lambda array: layouts.stretched(array, shape), seeming, unchanged)


@op(rules.expand_as, METHOD | COMPOSED, layout=as_made, view=ALWAYS, anywhere="other")
def expand_as(input: Tensor[D], other: Tensor) -> Tensor[D]:
    """`expand` to the shape of another tensor."""
    infer(rules.expand_as, input, other)
    return expand(input, other.shape)


@op(rules.broadcast_to, PUBLIC | COMPOSED, layout=as_made, view=ALWAYS)
def broadcast_to(input: Tensor[D], size: Sequence[int]) -> Tensor[D]:
    """`expand`, under numpy's name."""
    return expand(input, size)


@op(rules.broadcast_tensors, FUNCTION, layout=as_made, view=EACH)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors in the shape that they all broadcast to."""
    results = infer(rules.broadcast_tensors, *tensors)
    return tuple(expand(tensor, results[0].shape) for tensor in tensors)


@op(rules.meshgrid, FUNCTION, layout=as_made, view=EACH)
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
        expand(
            reshape(vector, *[1] * place, vector.numel(), *[1] * (len(shape) - 1 - place)), shape
        )
        for vector, place in zip(vectors, places, strict=True)
    )


@op(rules.matrix_transpose, COMPOSED, layout=as_made, view=ALWAYS)
def mT(input: Tensor[D]) -> Tensor[D]:  # noqa: N802
    """A view with the last two dims swapped."""
    if input._array.ndim > 1:
        return transpose(input, -2, -1)
    infer(rules.matrix_transpose, input)
    return transpose(input, 0, 0)


@op(rules.matrix_transpose, COMPOSED, layout=as_made, view=ALWAYS)
def mH(input: Tensor[D]) -> Tensor[D]:  # noqa: N802
    """The conjugate of `mT`."""
    return adjoint(input)


@op(rules.reversed_dims, COMPOSED, layout=as_made, view=ALWAYS)
def T(input: Tensor[D]) -> Tensor[D]:  # noqa: N802
    """A view with the dims in reverse order."""
    ndim = input._array.ndim
    return transpose(input, 0, 1) if ndim == 2 else permute(input, *reversed(range(ndim)))


@op(rules.conjugate_transpose, COMPOSED, layout=as_made, view=ALWAYS)
def H(input: Tensor[D]) -> Tensor[D]:  # noqa: N802
    """The conjugate transpose of a matrix."""
    infer(rules.conjugate_transpose, input)
    return adjoint(input)
