"""Rules for gathering and scattering by index or by mask."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Bool, Int32, Int64
from typedtensor._rules.errors import DTypeError, OptionError, OutOfRangeError, ShapeError
from typedtensor._rules.indexing import subscripts
from typedtensor._rules.pointwise.arithmetic import assignable, require_fits
from typedtensor._rules.shape import views
from typedtensor._rules.sizes.dims import Dim, Unknown, differ, less, product
from typedtensor._rules.slices import Slice, sliced
from typedtensor._rules.spec import (
    Number,
    Operand,
    Spec,
    as_dim,
    axis,
    broadcast,
    require_at_least,
    require_dtype,
    require_rank,
    require_real,
    require_same_dtype,
    require_shape,
    shapes_differ,
    sized_axis,
    stretches_to,
)


def _require_indices(index: Spec) -> None:
    require_dtype(index.dtype, (Int32, Int64), "Int64 or Int32 indices", "use .long()")


def _require_mask(mask: Spec) -> None:
    require_dtype(mask.dtype, Bool, "a Bool mask", "convert it with .bool()")


def _require_fill(value: Operand, input: Spec) -> None:
    if isinstance(value, Spec) and value.shape:
        raise ShapeError(f"needs a number or a tensor with no dims as the value, got {value}")
    assignable(value, input)
    require_fits(value, input.dtype)


def _require_within(index: Spec, tensor: Spec, name: str, free: int | None = None) -> None:
    """Refuse an index that is larger than a tensor in any dim but `free`."""
    sizes, limits = index.shape or (1,), tensor.shape or (1,)
    if len(sizes) != len(limits):
        raise ShapeError(f"needs an index with as many dims as {name}, got {index} and {tensor}")
    if any(less(limits[i], size) for i, size in enumerate(sizes) if i != free):
        outside = "" if free is None else f" outside dim {free}"
        raise ShapeError(f"needs an index no larger than {name}{outside}, got {index} and {tensor}")


def gather(input: Spec, dim: Dim, index: Spec) -> Spec:
    position = axis(dim, input)
    if product(index.shape) != 0:
        _require_indices(index)
        _require_within(index, input, "input", position)
    return input.with_shape(index.shape)


def take_along_dim(input: Spec, indices: Spec, dim: Dim | None = None) -> Spec:
    require_dtype(indices.dtype, Int64, "Int64 indices", "use .long()")
    if dim is None:
        return input.with_shape((product(indices.shape),))
    if input.ndim != indices.ndim:
        raise ShapeError(f"needs indices with as many dims as input, got {indices} and {input}")
    position = axis(dim, input)
    return input.with_shape(broadcast(input.with_size(position, 1).shape, indices.shape))


def take(input: Spec, index: Spec) -> Spec:
    require_dtype(index.dtype, Int64, "Int64 indices", "use .long()")
    return input.with_shape(index.shape)


def index_select(input: Spec, dim: Dim, index: Spec) -> Spec:
    _require_indices(index)
    require_rank(index, 0, 1, name="an index")
    count = product(index.shape)
    if not input.shape and differ(count, 1):
        raise OutOfRangeError(f"needs one index for a tensor with no dims, got {index}")
    return input.with_size(axis(dim, input), count)


def scatter(
    input: Spec,
    dim: Dim,
    index: Spec,
    src: Operand | None = None,
    value: Number | None = None,
    reduce: str | None = None,
) -> Spec:
    gather(input, dim, index)
    source = value if src is None else src
    if source is None or (src is not None and value is not None):
        raise TypeError("scatter needs either src or value")
    if not isinstance(source, Spec):
        _require_fill(source, input)
    else:
        require_same_dtype(src=source, input=input)
        if product(index.shape) != 0:
            _require_within(index, source, "src")
    if reduce not in (None, "add", "multiply"):
        raise ShapeError(f'needs reduce to be None, "add" or "multiply", got {reduce!r}')
    return input


def scatter_add(input: Spec, dim: Dim, index: Spec, src: Spec) -> Spec:
    require_same_dtype(src=src, input=input)
    return scatter(input, dim, index, src)


def index_copy(input: Spec, dim: Dim, index: Spec, source: Spec) -> Spec:
    require_same_dtype(source=source, input=input)
    wanted = index_select(input, dim, index)
    if shapes_differ(source.shape or (1,), wanted.shape or (1,)):
        raise ShapeError(
            f"needs source of shape {wanted} for input {input} and index {index}, got {source}"
        )
    return input


def index_add(input: Spec, dim: Dim, index: Spec, source: Spec, alpha: Number = 1) -> Spec:
    assignable(alpha, input)
    return index_copy(input, dim, index, source)


def _require_reduction(input: Spec, reduce: str, known: tuple[str, ...]) -> None:
    if reduce not in known:
        raise OptionError(f"needs reduce to be one of {', '.join(known)}, got {reduce!r}")
    if reduce in ("amax", "amin"):
        require_real(input.dtype)
    if isinstance(input.dtype, Bool) and reduce == "mean":
        raise DTypeError("cannot take the mean of Bool; convert it with .float()")


def scatter_reduce(input: Spec, dim: Dim, index: Spec, src: Spec, reduce: str) -> Spec:
    scatter_add(input, dim, index, src)
    if isinstance(reduce, str):
        _require_reduction(input, reduce, ("sum", "prod", "mean", "amax", "amin"))
    return input


def index_reduce(input: Spec, dim: Dim, index: Spec, source: Spec, reduce: str) -> Spec:
    index_copy(input, dim, index, source)
    if isinstance(reduce, str):
        _require_reduction(input, reduce, ("prod", "mean", "amax", "amin"))
    return input


def index_put(input: Spec, indices: Sequence[Spec], values: Spec) -> Spec:
    if isinstance(indices, Spec) or not all(isinstance(each, Spec) for each in indices):
        raise TypeError("expected indices in a tuple of tensors, one for each dim")
    require_same_dtype(values=values, input=input)
    return subscripts.set_item(input, tuple(indices), values)


def put(input: Spec, index: Spec, source: Spec) -> Spec:
    take(input, index)
    require_same_dtype(source=source, input=input)
    if differ(product(index.shape), product(source.shape)):
        raise ShapeError(f"needs as many elements in source as in index, got {source} and {index}")
    return input


def index_fill(input: Spec, dim: Dim, index: Spec, value: Operand) -> Spec:
    _require_indices(index)
    require_rank(index, 0, 1, name="an index")
    axis(dim, input)
    _require_fill(value, input)
    return input


def masked_fill(input: Spec, mask: Spec, value: Operand) -> Spec:
    _require_mask(mask)
    _require_fill(value, input)
    return input.with_shape(broadcast(input.shape, mask.shape))


def masked_fill_(input: Spec, mask: Spec, value: Operand) -> Spec:
    masked_fill(input, mask, value)
    if not stretches_to(mask.shape, input.shape):
        raise ShapeError(f"cannot stretch a mask of shape {mask} to {input}")
    return input


def masked_scatter(input: Spec, mask: Spec, source: Spec) -> Spec:
    require_same_dtype(source=source, input=input)
    return masked_fill(input, mask, False)


def masked_select(input: Spec, mask: Spec) -> Spec:
    _require_mask(mask)
    broadcast(input.shape, mask.shape)
    return input.with_shape((Unknown(),))


def argwhere(input: Spec) -> Spec:
    return Spec(dtypes.int64, (Unknown(), input.ndim))


def nonzero(input: Spec, as_tuple: bool = False) -> Spec | tuple[Spec, ...]:
    return (Spec(dtypes.int64, (Unknown(),)),) * max(input.ndim, 1) if as_tuple else argwhere(input)


def nonzero_static(input: Spec, size: Dim) -> Spec:
    require_at_least(0, size=size)
    return Spec(dtypes.int64, (as_dim(size), input.ndim))


def _embedded(input: Spec, src: Spec, region: Spec) -> Spec:
    require_shape(src, region.shape, "src")
    assignable(src, region)
    return input


def select_scatter(input: Spec, src: Spec, dim: Dim, index: Dim) -> Spec:
    return _embedded(input, src, views.select(input, dim, index))


def slice_scatter(
    input: Spec,
    src: Spec,
    dim: Dim = 0,
    start: Dim | None = None,
    end: Dim | None = None,
    step: Dim = 1,
) -> Spec:
    position = sized_axis(dim, input)
    length = sliced(input.shape[position], Slice(start, end, step))
    return _embedded(input, src, input.with_size(position, length))


def diagonal_scatter(input: Spec, src: Spec, offset: Dim = 0, dim1: Dim = 0, dim2: Dim = 1) -> Spec:
    return _embedded(input, src, views.diagonal(input, offset, dim1, dim2))
