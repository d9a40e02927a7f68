"""Ops that make tensors whose shapes or values follow dynamic sizes."""

import math
from collections.abc import Sequence
from typing import Any

from typedtensor import _trees
from typedtensor._rules import dtypes
from typedtensor._rules.spec import Spec
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import sizes_in
from typedtensor.onnx._values import (
    Operand,
    Value,
    as_value,
    counting,
    expanded,
    node,
    reshaped,
    shape_of,
    unsqueezed,
    vector,
    where,
)


@lowers("full", "new_full")
def full(size: Sequence[Any], fill_value: Operand, result: Spec) -> Value:
    return expanded(as_value(fill_value, result.dtype), vector(sizes_in([size])))


@lowers("zeros", "new_zeros", "empty", "new_empty")
def zeros(size: Sequence[Any], result: Spec) -> Value:
    return full(sizes_in(size), 0, result)


@lowers("ones", "new_ones")
def ones(size: Sequence[Any], result: Spec) -> Value:
    return full(sizes_in(size), 1, result)


@lowers()
def full_like(input: Value, fill_value: Operand, result: Spec) -> Value:
    return expanded(as_value(fill_value, result.dtype), shape_of(input))


@lowers("zeros_like", "empty_like", "zero_")
def zeros_like(input: Value, result: Spec) -> Value:
    return full_like(input, 0, result)


@lowers()
def ones_like(input: Value, result: Spec) -> Value:
    return full_like(input, 1, result)


@lowers()
def fill_(input: Value, value: Operand, result: Spec) -> Value:
    return full_like(input, value, result)


@lowers()
def copy_(input: Value, src: Operand, result: Spec) -> Value:
    return full_like(input, src, result)


@lowers()
def arange(start: float, end: float | None, step: float) -> Value:
    start, end = (0, start) if end is None else (start, end)
    if all(isinstance(each, int) for each in (start, end, step)):
        return counting(end, start, step)
    first, last, stride = (as_value(each, dtypes.float64) for each in (start, end, step))
    return first + counting(node("Ceil", (last - first) / stride)).to(dtypes.float64) * stride


@lowers()
def linspace(start: Operand, end: Operand, steps: int, result: Spec) -> Value:
    if not result.dtype.is_floating_point:  # where a last bit decides which integer comes out
        raise Unsupported("of integers from a dynamic size or a tensor")
    precision = dtypes.float32 if result.dtype is dtypes.float32 else dtypes.float64
    first, last, gaps = (as_value(each, precision) for each in (start, end, steps - 1))
    step = (last - first) / node("Max", gaps, as_value(1, precision))
    index = counting(steps).to(dtypes.float64)
    left = -index + gaps
    return where((index < left) | index.equals(0), index * step + first, -left * step + last)


@lowers()
def eye(n: int, m: int | None) -> Value:
    return unsqueezed(counting(n), 1).equals(counting(n if m is None else m))


@lowers("tensor", "as_tensor", "new_tensor")
def tensor(data: Any, result: Spec) -> Value:
    if isinstance(data, Value):
        return data
    if not isinstance(data, Sequence) and not isinstance(data, int | float):
        return NotImplemented  # type: ignore[no-any-return]
    items = [reshaped(x, []) if isinstance(x, Value) else x for _, x in _trees.leaves(data)]
    return reshaped(vector(items, result.dtype), [*map(int, result.shape)])  # type: ignore[arg-type]


@lowers()
def asarray(obj: Any, result: Spec) -> Value:
    return tensor(obj, result)


@lowers()
def generate_square_subsequent_mask(sz: int, result: Spec) -> Value:
    return node("Trilu", full((sz, sz), -math.inf, result), as_value(1, dtypes.int64))
