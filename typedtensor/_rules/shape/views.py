"""Rules for views that rearrange a tensor without changing its elements."""

from collections.abc import Sequence

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Complex, DType, Float32, Float64, Integer
from typedtensor._rules.errors import OptionError, OutOfRangeError, ShapeError
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Unknown,
    differ,
    evenly_divided,
    indivisible,
    is_one,
    less,
    product,
    show_shape,
    smaller,
)
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dim,
    as_dims,
    axes,
    axis,
    broadcast,
    require_at_least,
    require_dtype,
    require_rank,
    require_same_dtype,
    sized_axis,
    stretches_to,
    tensor_list,
    unpacked,
)


def regrouped(old: Dims, new: Dims) -> Dims:
    """Check that `new` holds as many elements as `old`, and work out its -1."""
    # In `x.view(x.size(0), -1)` the first size cancels, even if nothing is known of it.
    shared = [
        size for size in new if isinstance(size, Unknown) and old.count(size) == new.count(size)
    ]
    count = product(size for size in old if size not in shared)
    given = product(size for size in new if size != -1 and size not in shared)
    change = f"{show_shape(old)} into {show_shape(new)}"
    if new.count(-1) > 1 or any(less(size, -1) for size in new):
        raise ShapeError(f"cannot turn {change}: only one size may be negative, and only -1")
    if -1 not in new:
        if differ(count, given):
            raise ShapeError(f"cannot turn {change}: {count} elements are not {given}")
        return new
    if given == 0 or indivisible(count, given):
        raise ShapeError(f"cannot turn {change}: {count} elements do not divide by {given}")
    return tuple(evenly_divided(count, given) if size == -1 else size for size in new)


def either(positional: Sequence[DimOrDims], keyword: Sequence[Dim] | None) -> Dims:
    """Read integers that may be given as `*args` or under a keyword."""
    if keyword is not None and positional:
        raise TypeError("got the same sizes or dims by position and by keyword")
    return unpacked(positional) if keyword is None else as_dims(keyword)


def reshape(input: Spec, *sizes: DimOrDims, shape: Sequence[Dim] | None = None) -> Spec:
    return input.with_shape(regrouped(input.shape, either(sizes, shape)))


def view(input: Spec, *shape: DimOrDims) -> Spec:
    if any(isinstance(each, DType) for each in shape):
        raise OptionError(
            "cannot read memory as another dtype; use from_numpy(x.numpy().view(...))"
        )
    return reshape(input, *shape)


def reshape_as(input: Spec, other: Spec) -> Spec:
    return reshape(input, other.shape)


def unflatten(input: Spec, dim: Dim, sizes: Sequence[Dim]) -> Spec:
    position, parts = sized_axis(dim, input), as_dims(sizes)
    if not parts:
        raise ShapeError(f"needs at least one size for dim {dim} of {input}")
    before, after = input.shape[:position], input.shape[position + 1 :]
    return input.with_shape((*before, *regrouped((input.shape[position],), parts), *after))


def flatten(input: Spec, start_dim: Dim = 0, end_dim: Dim = -1) -> Spec:
    start, stop = axis(start_dim, input), axis(end_dim, input) + 1
    if start >= stop:
        raise ShapeError(
            f"needs start_dim before end_dim, got {start_dim} and {end_dim} for {input}"
        )
    shape = input.shape
    return input.with_shape((*shape[:start], product(shape[start:stop]), *shape[stop:]))


def ravel(input: Spec) -> Spec:
    return flatten(input)


def unsqueeze(input: Spec, dim: Dim) -> Spec:
    position = axis(dim, input, inserting=True)
    return input.with_shape((*input.shape[:position], 1, *input.shape[position:]))


def squeeze(input: Spec, dim: DimOrDims | None = None) -> Spec:
    return input.with_shape([input.shape[each] for each in surviving_dims(input, dim)])


def surviving_dims(input: Spec, dim: DimOrDims | None) -> list[int]:
    """The dims that `squeeze` keeps."""
    positions = range(input.ndim) if dim is None else axes(dim, input)
    return [i for i, size in enumerate(input.shape) if i not in positions or not is_one(size)]


def in_shape(input: Spec, shape: Sequence[Dim]) -> Spec:
    return input.with_shape(shape)


def permute(input: Spec, *order: DimOrDims, dims: Sequence[Dim] | None = None) -> Spec:
    return input.with_shape([input.shape[i] for i in permutation(input, order, dims)])


def permutation(
    input: Spec, order: Sequence[DimOrDims], dims: Sequence[Dim] | None
) -> tuple[int, ...]:
    """Check that the arguments of `permute` name each dim once, and turn them into positions."""
    dims = either(order, dims)
    if len(dims) != input.ndim:
        raise ShapeError(f"needs {input.ndim} dims for {input}, got {show_shape(dims)}")
    return axes(dims, input)


def moved_order(input: Spec, source: DimOrDims, destination: DimOrDims) -> tuple[int, ...]:
    """The permutation that takes some dims to new places and keeps the rest in order."""
    sources, places = axes(source, input), axes(destination, input)
    if len(sources) != len(places):
        raise ShapeError(f"needs one destination for each source, got {source} and {destination}")
    arriving = dict(zip(places, sources, strict=True))
    rest = (i for i in range(input.ndim) if i not in sources)
    return tuple(arriving[i] if i in arriving else next(rest) for i in range(input.ndim))


def movedim(input: Spec, source: DimOrDims, destination: DimOrDims) -> Spec:
    return permute(input, moved_order(input, source, destination))


def transpose(input: Spec, dim0: Dim, dim1: Dim) -> Spec:
    first, second = axis(dim0, input), axis(dim1, input)
    swap = {first: second, second: first}
    return input.with_shape([input.shape[swap.get(i, i)] for i in range(input.ndim)])


def swapaxes(input: Spec, axis0: Dim, axis1: Dim) -> Spec:
    return transpose(input, axis0, axis1)


def matrix_transpose(input: Spec) -> Spec:
    if input.ndim == 1:
        raise ShapeError(f"needs a matrix or a batch of them, got {input}")
    return transpose(input, -2, -1) if input.shape else input


def reversed_dims(input: Spec) -> Spec:
    return input.with_shape(input.shape[::-1])


def conjugate_transpose(input: Spec) -> Spec:
    require_rank(input, 0, 2)
    return reversed_dims(input)


def t(input: Spec) -> Spec:
    if input.ndim > 2:
        raise ShapeError(f"needs at most 2 dims, got {input}; use .transpose(-2, -1)")
    return input.with_shape(input.shape[::-1])


def expand(input: Spec, *size: DimOrDims) -> Spec:
    wanted = unpacked(size)
    added = len(wanted) - input.ndim
    shape = tuple(
        input.shape[i - added] if n == -1 and i >= added >= 0 else n for i, n in enumerate(wanted)
    )
    if any(less(n, 0) for n in shape) or not stretches_to(input.shape, shape):
        raise ShapeError(f"cannot stretch {input} to {show_shape(wanted)}")
    return input.with_shape(shape)


def broadcast_to(input: Spec, size: Sequence[Dim]) -> Spec:
    return expand(input, size)


def expand_as(input: Spec, other: Spec) -> Spec:
    return expand(input, other.shape)


def broadcast_tensors(*tensors: Spec) -> tuple[Spec, ...]:
    shape = broadcast(*(tensor.shape for tensor in tensors))
    return tuple(tensor.with_shape(shape) for tensor in tensors)


def meshgrid(*tensors: Spec | Sequence[Spec], indexing: str = "ij") -> tuple[Spec, ...]:
    vectors = tensor_list(tensors)
    for vector in vectors:
        require_rank(vector, 0, 1, name="tensors")
        require_same_dtype(first=vectors[0], others=vector)
    if indexing not in ("ij", "xy"):
        raise ShapeError(f'needs indexing "ij" or "xy", got {indexing!r}')
    shape = [product(vector.shape) for vector in vectors]
    if indexing == "xy":
        shape[:2] = reversed(shape[:2])
    return tuple(vector.with_shape(shape) for vector in vectors)


def select(input: Spec, dim: Dim, index: Dim) -> Spec:
    position = sized_axis(dim, input)
    require_index(as_dim(index), position, input)
    return input.with_shape((*input.shape[:position], *input.shape[position + 1 :]))


def require_index(index: Dim, position: int, input: Spec) -> None:
    """Refuse an index that a dim does not have."""
    size = input.shape[position]
    if less(size - 1, index) or less(index, -size):
        raise OutOfRangeError(f"{index} is out of range for a dim of size {size} in {input}")


def narrow(input: Spec, dim: Dim, start: Dim | Spec, length: Dim) -> Spec:
    position, length = sized_axis(dim, input), as_dim(length)
    size = input.shape[position]
    if isinstance(start, Spec):
        require_dtype(start.dtype, Integer, "an integer start")
        require_rank(start, 0, name="start")
    first = Unknown() if isinstance(start, Spec) else as_dim(start)
    first = first + size if less(first, 0) else first
    if less(first, 0) or less(length, 0) or less(size, first + length) or less(size, length):
        raise OutOfRangeError(f"cannot take {length} from {start} on in dim {dim} of {input}")
    return input.with_size(position, length)


def diagonal(input: Spec, offset: Dim = 0, dim1: Dim = 0, dim2: Dim = 1) -> Spec:
    first, second = axes((dim1, dim2), input)
    rows, columns, offset = input.shape[first], input.shape[second], as_dim(offset)
    if isinstance(offset, int):
        length = smaller(rows + min(offset, 0), columns - max(offset, 0))
    else:
        length = Unknown()
    rest = [size for i, size in enumerate(input.shape) if i not in (first, second)]
    return input.with_shape((*rest, 0 if less(length, 0) else length))


def unfold(input: Spec, dimension: Dim, size: Dim, step: Dim) -> Spec:
    position, size = axis(dimension, input), as_dim(size)
    length = (input.shape or (1,))[position]
    require_at_least(0, size=size)
    require_at_least(1, step=step)
    if less(length, size):
        raise ShapeError(f"cannot fit a window of {size} in dim {dimension} of {input}")
    windows = input.with_size(position, (length - size) // as_dim(step) + 1)
    return input.with_shape((*windows.shape, size))


def as_strided(
    input: Spec, size: Sequence[Dim], stride: Sequence[Dim], storage_offset: Dim | None = None
) -> Spec:
    shape, steps = as_dims(size), as_dims(stride)
    require_at_least(0, sizes=shape, strides=steps)
    require_at_least(0, storage_offset=0 if storage_offset is None else storage_offset)
    if len(shape) != len(steps):
        raise ShapeError(f"needs a stride for each of {show_shape(shape)}, got {show_shape(steps)}")
    return input.with_shape(shape)


def view_as_real(input: Spec) -> Spec:
    require_dtype(input.dtype, Complex, "a complex tensor")
    return Spec(promotion.real_part(input.dtype), (*input.shape, 2))


def view_as_complex(input: Spec) -> Spec:
    require_dtype(input.dtype, (Float32, Float64), "Float32 or Float64", "convert it with .float()")
    if not input.shape or differ(input.shape[-1], 2):
        raise ShapeError(f"needs a last dim of size 2, got {input}")
    return Spec(promotion.promoted(input.dtype, dtypes.complex64), input.shape[:-1])


def polar(abs: Spec, angle: Spec) -> Spec:
    require_same_dtype(abs=abs, angle=angle)
    return view_as_complex(abs.with_shape((*broadcast(abs.shape, angle.shape), 2)))


def from_parts(real: Spec, imag: Spec) -> Spec:
    require_same_dtype(real=real, imag=imag)
    return polar(real, imag)
