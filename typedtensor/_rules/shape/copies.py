"""Rules for ops that copy a tensor's elements into another arrangement."""

import math
from collections.abc import Sequence

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Int32, Int64
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.shape import views
from typedtensor._rules.sizes.dims import (
    Dim,
    Undecided,
    Unknown,
    differ,
    literal,
    product,
    show_shape,
    total,
)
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
    require_same_dtype,
    sized_axis,
    tensor_list,
)


def flip(input: Spec, *which: DimOrDims, dims: Sequence[Dim] | None = None) -> Spec:
    axes(views.either(which, dims), input)
    return input


def roll(input: Spec, shifts: DimOrDims, dims: DimOrDims | None = None) -> Spec:
    positions = [sized_axis(dim, input) for dim in as_dims(() if dims is None else dims)]
    if len(as_dims(shifts)) != max(len(positions), 1):
        raise ShapeError(f"needs one shift for each dim, got shifts {shifts} and dims {dims}")
    return input


def fliplr(input: Spec) -> Spec:
    require_matrices(input)
    return input


def flipud(input: Spec) -> Spec:
    sized_axis(0, input)
    return input


def rot90(input: Spec, k: Dim = 1, dims: Sequence[Dim] = (0, 1)) -> Spec:
    require_matrices(input)
    if len(dims) != 2:
        raise ShapeError(f"needs two dims to turn in, got {show_shape(dims)}")
    turned = views.transpose(input, *axes(dims, input))
    if not isinstance(k := as_dim(k), int):
        raise Undecided(k, (0, 1))
    return turned if k % 2 else input


def repeat(input: Spec, *times: DimOrDims, repeats: Sequence[Dim] | None = None) -> Spec:
    counts = views.either(times, repeats)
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
    return diag_embed(input, diagonal)


def diag_embed(input: Spec, offset: Dim = 0, dim1: Dim = -2, dim2: Dim = -1) -> Spec:
    length, offset = input.shape[sized_axis(-1, input)], as_dim(offset)
    side = length + (abs(offset) if isinstance(offset, int) else Unknown())
    return views.movedim(input.with_shape((*input.shape[:-1], side, side)), (-2, -1), (dim1, dim2))


def diagflat(input: Spec, offset: Dim = 0) -> Spec:
    return diag(views.flatten(input), offset)


def block_diag(*tensors: Spec) -> Spec:
    if not tensors:
        return Spec(dtypes.float32, (1, 0))
    for tensor in tensors:
        require_rank(tensor, 0, 1, 2, name="tensors")
    heights, widths = zip(*[(1, 1, *tensor.shape)[-2:] for tensor in tensors], strict=True)
    dtype = promotion.promoted(*{tensor.dtype for tensor in tensors})
    return Spec(dtype, (total(heights), total(widths)))


def cartesian_prod(*tensors: Spec) -> Spec:
    first, *others = tensor_list(tensors)
    for tensor in tensors:
        require_rank(tensor, 1, name="tensors")
        require_same_dtype(first=first, others=tensor)
    count = product(tensor.shape[0] for tensor in tensors)
    return first.with_shape((count, len(tensors))) if others else first


def combinations(input: Spec, r: Dim = 2, with_replacement: bool = False) -> Spec:
    require_rank(input, 1)
    require_at_least(0, r=r)
    if not (r := literal(as_dim(r))):
        return input.with_shape((0,))
    choices = product(input.shape[0] + (i if with_replacement else -i) for i in range(r))
    return input.with_shape((choices // math.factorial(r), r))


def vander(x: Spec, N: Dim | None = None) -> Spec:  # noqa: N803 - PyTorch's spelling
    require_rank(x, 1, name="x")
    columns = x.shape[0] if N is None else as_dim(N)
    require_at_least(0, N=columns)
    return Spec(promotion.summed(x.dtype), (x.shape[0], columns))
