"""Rules for ops that rearrange a tensor without changing its elements."""

from collections.abc import Sequence

from typedtensor._rules import promotion
from typedtensor._rules.dims import (
    Dim,
    Dims,
    differ,
    indivisible,
    is_one,
    less,
    most_precise,
    product,
    show_shape,
    total,
)
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    axes,
    axis,
    shapes_differ,
    stretches_to,
    unpacked,
)


def regrouped(old: Dims, new: Dims) -> Dims:
    """Check that `new` holds as many elements as `old`, and work out its -1."""
    count, given = product(old), product(size for size in new if size != -1)
    change = f"{show_shape(old)} into {show_shape(new)}"
    if new.count(-1) > 1 or any(less(size, -1) for size in new):
        raise ShapeError(f"cannot turn {change}: only one size may be negative, and only -1")
    if -1 not in new:
        if differ(count, given):
            raise ShapeError(f"cannot turn {change}: {count} elements are not {given}")
        return new
    if given == 0 or indivisible(count, given):
        raise ShapeError(f"cannot turn {change}: {count} elements do not divide by {given}")
    return tuple(count // given if size == -1 else size for size in new)


@rule("reshape", "view")
def reshape(input: Spec, *shape: DimOrDims) -> Spec:
    return input.with_shape(regrouped(input.shape, unpacked(shape)))


@rule()
def flatten(input: Spec, start_dim: Dim = 0, end_dim: Dim = -1) -> Spec:
    start, stop = axis(start_dim, input), axis(end_dim, input) + 1
    if start >= stop:
        raise ShapeError(
            f"needs start_dim before end_dim, got {start_dim} and {end_dim} for {input}"
        )
    shape = input.shape
    return input.with_shape((*shape[:start], product(shape[start:stop]), *shape[stop:]))


@rule()
def unsqueeze(input: Spec, dim: Dim) -> Spec:
    position = axis(dim, input, inserting=True)
    return input.with_shape((*input.shape[:position], 1, *input.shape[position:]))


@rule()
def squeeze(input: Spec, dim: DimOrDims | None = None) -> Spec:
    positions = range(input.ndim) if dim is None else axes(dim, input)
    return input.with_shape(
        [size for i, size in enumerate(input.shape) if i not in positions or not is_one(size)]
    )


@rule()
def permute(input: Spec, *dims: DimOrDims) -> Spec:
    order = unpacked(dims)
    if len(order) != input.ndim:
        raise ShapeError(f"needs {input.ndim} dims for {input}, got {show_shape(order)}")
    return input.with_shape([input.shape[position] for position in axes(order, input)])


@rule()
def transpose(input: Spec, dim0: Dim, dim1: Dim) -> Spec:
    first, second = axis(dim0, input), axis(dim1, input)
    swap = {first: second, second: first}
    return input.with_shape([input.shape[swap.get(i, i)] for i in range(input.ndim)])


@rule()
def t(input: Spec) -> Spec:
    if input.ndim > 2:
        raise ShapeError(f"needs at most 2 dims, got {input}; use .transpose(-2, -1)")
    return input.with_shape(input.shape[::-1])


@rule()
def expand(input: Spec, *size: DimOrDims) -> Spec:
    wanted = unpacked(size)
    added = len(wanted) - input.ndim
    shape = tuple(
        input.shape[i - added] if n == -1 and i >= added >= 0 else n for i, n in enumerate(wanted)
    )
    if any(less(n, 0) for n in shape) or not stretches_to(input.shape, shape):
        raise ShapeError(f"cannot stretch {input} to {show_shape(wanted)}")
    return input.with_shape(shape)


def _require_tensors(tensors: Sequence[Spec]) -> None:
    if not tensors:
        raise ShapeError("needs at least one tensor")


@rule()
def cat(tensors: Sequence[Spec], dim: Dim = 0) -> Spec:
    _require_tensors(tensors)
    dtype = promotion.promoted(*(tensor.dtype for tensor in tensors))
    # An empty vector joins with anything, so that a result can be grown from `tensor([])`.
    first, *others = [tensor for tensor in tensors if tensor.shape != (0,)] or tensors
    if not first.shape:
        raise ShapeError("cannot join tensors with no dims; use stack")
    position = axis(dim, first)
    for other in others:
        if shapes_differ(first.with_size(position, 0).shape, other.with_size(position, 0).shape):
            raise ShapeError(f"needs shapes that differ only in dim {dim}, got {first} and {other}")
    columns = zip(*(tensor.shape for tensor in (first, *others)), strict=True)
    shape = [total(c) if i == position else most_precise(*c) for i, c in enumerate(columns)]
    return Spec(dtype, tuple(shape))


@rule()
def stack(tensors: Sequence[Spec], dim: Dim = 0) -> Spec:
    _require_tensors(tensors)
    for other in tensors:
        if shapes_differ(tensors[0].shape, other.shape):
            raise ShapeError(f"needs tensors of one shape, got {tensors[0]} and {other}")
    return cat([unsqueeze(tensor, dim) for tensor in tensors], dim)
