"""Rules for ops that copy a tensor's elements into another arrangement."""

from collections.abc import Sequence

from typedtensor._rules.dtypes import Int32, Int64
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.shape import views
from typedtensor._rules.sizes.dims import Dim, Unknown, differ, less, product, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dim,
    as_dims,
    axes,
    require_at_least,
    require_dtype,
    require_matrices,
    require_rank,
    sized_axis,
    unpacked,
)


def flip(input: Spec, *which: DimOrDims, dims: Sequence[Dim] | None = None) -> Spec:
    axes(views.either(which, dims), input)
    return input


def roll(input: Spec, shifts: DimOrDims, dims: DimOrDims | None = None) -> Spec:
    positions = [sized_axis(dim, input) for dim in as_dims(() if dims is None else dims)]
    if len(as_dims(shifts)) != max(len(positions), 1):
        raise ShapeError(f"needs one shift for each dim, got shifts {shifts} and dims {dims}")
    return input


def repeat(input: Spec, *repeats: DimOrDims) -> Spec:
    counts = unpacked(repeats)
    require_at_least(0, repeats=counts)
    if len(counts) < input.ndim:
        raise ShapeError(f"needs a count for each dim of {input}, got {show_shape(counts)}")
    sizes = (*[1] * (len(counts) - input.ndim), *input.shape)
    return input.with_shape([count * size for count, size in zip(counts, sizes, strict=True)])


def tile(input: Spec, *repeats: DimOrDims, dims: Sequence[Dim] | None = None) -> Spec:
    counts = views.either(repeats, dims)
    return repeat(input, (*[1] * (input.ndim - len(counts)), *counts))


def repeat_interleave(
    input: Spec,
    repeats: Dim | Spec | None = None,
    dim: Dim | None = None,
    output_size: Dim | None = None,
) -> Spec:
    if repeats is None:
        require_rank(input, 1, name="repeats")
        repeats = input
    source = views.flatten(input) if dim is None else input
    position = sized_axis(0 if dim is None else dim, source)
    size = source.shape[position]
    if isinstance(repeats, Spec):
        require_dtype(repeats.dtype, (Int32, Int64), "Int64 or Int32 repeats", "use .long()")
        require_rank(repeats, 0, 1, name="repeats")
        if (count := product(repeats.shape)) != 1 and differ(count, size):
            raise ShapeError(f"needs 1 or {size} repeats for {input}, got {repeats}")
        return source.with_size(position, Unknown() if output_size is None else output_size)
    require_at_least(0, repeats=repeats)
    length = size * as_dim(repeats)
    if output_size is not None and differ(length, output_size):
        raise ShapeError(f"gives {length} elements, but output_size is {output_size}")
    return source.with_size(position, length)


def triangle(input: Spec, diagonal: Dim = 0) -> Spec:
    require_matrices(input)
    as_dim(diagonal)
    return input


def diag(input: Spec, diagonal: Dim = 0) -> Spec:
    require_rank(input, 1, 2)
    if input.ndim == 2:
        return views.diagonal(input, diagonal)
    offset = as_dim(diagonal)
    distance = (-offset if less(offset, 0) else offset) if isinstance(offset, int) else Unknown()
    return input.with_shape([input.shape[0] + distance] * 2)
