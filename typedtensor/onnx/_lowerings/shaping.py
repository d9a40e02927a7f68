"""Ops that reshape, reorder, join and split."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Final

from typedtensor._rules import dtypes
from typedtensor._rules.shape import views as shaping
from typedtensor._rules.spec import Spec, under_any_name
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._sizes import plain
from typedtensor.onnx._values import (
    Operand,
    Value,
    as_value,
    counting,
    dim_of,
    expanded,
    node,
    nodes,
    reshaped,
    shape_of,
    squeezed,
    transposed,
    unsqueezed,
    vector,
    where,
    widened,
)

END: Final = 2**63 - 1


def listed(value: Any) -> list[Any]:
    """One item or several, as a list."""
    return list(value) if isinstance(value, Sequence) else [value]


def sizes_in(given: Sequence[Any]) -> list[Any]:
    """Read `*size`, which may be the numbers themselves or one sequence of them."""
    return listed(given[0]) if len(given) == 1 else list(given)


def axis_of(dim: int, value: Value) -> int:
    """A `dim` argument as a position from the left."""
    return int(dim) % max(value.ndim, 1)


def spec_of(value: Value) -> Spec:
    """What a rule would see of a value's tensor in this run."""
    assert value.example is not None
    return Spec(value.dtype, value.example)


def sliced(value: Value, axis: int, start: Operand, end: Operand, step: Operand = 1) -> Value:
    """A range of one dim, with the bounds read as Python reads them."""
    return node("Slice", value, *(vector([each]) for each in (start, end, axis, step)))


@lowers()
def reshape(input: Value, sizes: Sequence[Any], shape: Sequence[int] | None) -> Value:
    return reshaped(input, sizes_in(sizes) if shape is None else listed(shape))


@lowers()
def reshape_to_read(input: Value, shape: Sequence[int]) -> Value:
    return reshaped(input, listed(shape))


@lowers()
def view(input: Value, shape: Sequence[Any]) -> Value:
    if any(isinstance(each, dtypes.DType) for each in shape):
        raise Unsupported("as another dtype")
    return reshaped(input, sizes_in(shape))


@lowers()
def flatten(input: Value, start_dim: int = 0, end_dim: int = -1) -> Value:
    start, end, shape = axis_of(start_dim, input), axis_of(end_dim, input) + 1, input.shape
    if (start, end) == (1, input.ndim):
        return node("Flatten", input, axis=1)
    return reshaped(input, [*shape[:start], math.prod(shape[start:end]), *shape[end:]])


@lowers()
def unflatten(input: Value, dim: int, sizes: Sequence[int]) -> Value:
    axis = axis_of(dim, input)
    return reshaped(input, [*input.shape[:axis], *sizes, *input.shape[axis + 1 :]])


@lowers()
def unsqueeze(input: Value, dim: int) -> Value:
    return unsqueezed(input, int(dim))


@lowers()
def squeeze(input: Value, dim: int | Sequence[int] | None) -> Value:
    if not input.ndim:
        return input
    if dim is None:
        return squeezed(input, *[axis for axis, size in enumerate(input.shape) if size == 1])
    # Squeezing a dim that proves not to be 1 fails, but keeping one that proves to be 1 would not.
    axes = [axis_of(each, input) for each in listed(dim)]
    return squeezed(input, *[n for n in axes if input.assumed_shape[n] == 1 or input.shape[n] == 1])


@lowers()
def permute(input: Value, order: Sequence[Any], dims: Sequence[int] | None) -> Value:
    return transposed(input, [axis_of(dim, input) for dim in dims or sizes_in(order)])


@lowers("movedim", "moveaxis")
def movedim(input: Value, source: Any, destination: Any) -> Value:
    return transposed(input, shaping.moved_order(spec_of(input), source, destination))


@lowers()
def transpose(input: Value, dim0: int, dim1: int) -> Value:
    first, second = axis_of(dim0, input), axis_of(dim1, input)
    swaps = {first: second, second: first}
    return transposed(input, [swaps.get(axis, axis) for axis in range(input.ndim)])


@lowers()
def expand(input: Value, size: Sequence[Any]) -> Value:
    return expanded(input, vector([1 if plain(n) == -1 else n for n in sizes_in(size)]))


@lowers()
def broadcast_tensors(tensors: Sequence[Value]) -> list[Value]:
    whole = tensors[0]
    for each in tensors[1:]:
        whole = expanded(whole, shape_of(each))
    return [expanded(each, shape_of(whole)) for each in tensors]


@lowers()
def meshgrid(tensors: Sequence[Any], indexing: str) -> list[Value]:
    vectors = sizes_in(tensors)
    places = list(range(len(vectors)))
    if indexing == "xy":
        places[:2] = reversed(places[:2])
    shapes = [[-1 if axis == place else 1 for axis in sorted(places)] for place in places]
    return broadcast_tensors(list(map(reshaped, vectors, shapes)))


@lowers("cat", "concat")
def cat(tensors: Sequence[Value], dim: int, result: Spec) -> Value:
    parts = [each.to(result.dtype) for each in tensors if each.ndim == result.ndim]
    return node("Concat", *parts, axis=int(dim))


@lowers()
def concatenate(tensors: Sequence[Value], axis: int | None, dim: int | None, result: Spec) -> Value:
    return cat(tensors, axis or dim or 0, result)


@lowers()
def stack(tensors: Sequence[Value], dim: int, result: Spec) -> Value:
    parts = [unsqueezed(each.to(result.dtype), int(dim)) for each in tensors]
    return node("Concat", *parts, axis=int(dim))


@lowers()
def vstack(tensors: Sequence[Value], result: Spec) -> Value:
    parts = [unsqueezed(each.to(result.dtype), *range(2 - each.ndim)) for each in tensors]
    return node("Concat", *parts, axis=0)


@lowers()
def dstack(tensors: Sequence[Value], result: Spec) -> Value:
    new_axes = {0: (0, 1, 2), 1: (0, 2), 2: (2,)}
    parts = [unsqueezed(each.to(result.dtype), *new_axes.get(each.ndim, ())) for each in tensors]
    return node("Concat", *parts, axis=2)


def _pieces(input: Value, sizes: Sequence[int], dim: int) -> list[Value]:
    if not sizes:
        return []
    return nodes(len(sizes), "Split", widened(input), vector(sizes), axis=int(dim))


def _equal_pieces(input: Value, length: int, size: int, dim: int) -> list[Value]:
    count = int((length + size - 1) // size) if plain(length) else 1
    return _pieces(input, [*[size] * (count - 1), input.shape[dim] - size * (count - 1)], dim)


@lowers()
def split(input: Value, split_size_or_sections: Any, dim: int, split_size: Any) -> list[Value]:
    sections = split_size_or_sections if split_size is None else split_size
    if isinstance(sections, Sequence):
        return _pieces(input, sections, dim)
    return _equal_pieces(input, input.shape[dim], sections, dim)


@lowers()
def chunk(input: Value, chunks: int, dim: int) -> list[Value]:
    length = input.assumed_shape[dim]
    size = (length + chunks - 1) // chunks
    if not plain(length):
        return _pieces(input, [0] * chunks, dim)
    if (length + size - 1) // size == chunks:
        return nodes(int(chunks), "Split", widened(input), axis=int(dim), num_outputs=int(chunks))
    return _equal_pieces(input, length, size, dim)


@lowers()
def tensor_split(
    input: Value, indices_or_sections: Any, dim: int, sections: Any, indices: Any
) -> list[Value]:
    cuts = under_any_name(
        indices_or_sections=indices_or_sections, sections=sections, indices=indices
    )
    if isinstance(cuts, Sequence):
        bounds = itertools.pairwise((0, *cuts, END))
        return [sliced(input, dim, start, end) for start, end in bounds]
    if isinstance(cuts, Value):
        raise Unsupported("at places that a tensor gives")
    length, count = input.shape[dim], int(cuts)
    return _pieces(input, [(length + count - 1 - i) // count for i in range(count)], dim)


@lowers()
def unbind(input: Value, dim: int) -> list[Value]:
    return [squeezed(each, dim) for each in _pieces(input, [1] * input.shape[dim], dim)]


@lowers()
def flip(input: Value, which: Sequence[Any], dims: Any) -> Value:
    for dim in (sizes_in(which) if dims is None else listed(dims)) if input.ndim else ():
        input = sliced(input, dim, -1, -END, -1)
    return input


@lowers()
def roll(input: Value, shifts: Any, dims: Any) -> Value:
    axes = [] if dims is None else listed(dims)
    result = input if axes else reshaped(input, [-1])
    for shift, axis in zip(listed(shifts), axes or [0], strict=True):
        length = dim_of(result, axis)
        result = node("Gather", result, (counting(length) - shift) % length, axis=int(axis))
    return result if axes else reshaped(result, shape_of(input))


@lowers()
def repeat(input: Value, times: Sequence[Any], repeats: Any) -> Value:
    counts = sizes_in(times) if repeats is None else listed(repeats)
    counts = [*[1] * (input.ndim - len(counts)), *counts]
    spaced = unsqueezed(widened(input), *range(len(counts) - input.ndim))
    return node("Tile", spaced, vector(counts)) if counts else input


@lowers()
def tile(input: Value, repeats: Sequence[Any], dims: Any) -> Value:
    return repeat(input, repeats, dims)


@lowers()
def repeat_interleave(input: Value, repeats: Operand | None, dim: int | None) -> Value:
    if repeats is None or isinstance(repeats, Value):
        raise Unsupported("with a tensor of counts")
    source, axis = (reshaped(input, [-1]), 0) if dim is None else (input, int(dim))
    places = counting(dim_of(source, axis) * repeats) / repeats
    return node("Gather", source, places, axis=axis)


def _triangle(input: Value, diagonal: int, upper: int) -> Value:
    return node("Trilu", widened(input), as_value(diagonal, dtypes.int64), upper=upper)


@lowers()
def tril(input: Value, diagonal: int) -> Value:
    return _triangle(input, diagonal, upper=0)


@lowers()
def triu(input: Value, diagonal: int) -> Value:
    return _triangle(input, diagonal, upper=1)


@lowers()
def diagonal(input: Value, offset: int, dim1: int, dim2: int) -> Value:
    rows, columns = axis_of(dim1, input), axis_of(dim2, input)
    others = [axis for axis in range(input.ndim) if axis not in (rows, columns)]
    kept = sliced(input, columns, offset, END) if offset >= 0 else sliced(input, rows, -offset, END)
    height, width = dim_of(kept, rows), dim_of(kept, columns)
    shape: list[Operand] = [*(input.shape[axis] for axis in others), height * width]
    flat = reshaped(transposed(kept, [*others, rows, columns]), shape)
    return node("Gather", flat, counting(node("Min", height, width)) * (width + 1), axis=-1)


@lowers()
def diag(input: Value, diagonal: int) -> Value:
    if input.ndim == 2:
        return _main_diagonal(input, diagonal, 0, 1)
    places, x = counting(input.shape[0]), widened(input)
    square = where(unsqueezed(places, 1).equals(places), x, 0)
    before, after = (0, diagonal) if diagonal >= 0 else (-diagonal, 0)
    return node("Pad", square, vector([before, after, after, before]))


_main_diagonal: Final = diagonal


@lowers()
def unfold(input: Value, dimension: int, size: int, step: int) -> Value:
    if not input.ndim:
        return sliced(unsqueezed(input, 0), 0, 0, size)
    axis = axis_of(dimension, input)
    starts = counting(dim_of(input, axis) - size + 1, 0, step)
    windows = node("Gather", input, unsqueezed(starts, 1) + counting(size), axis=axis)
    return transposed(windows, [*range(axis + 1), *range(axis + 2, input.ndim + 1), axis + 1])
