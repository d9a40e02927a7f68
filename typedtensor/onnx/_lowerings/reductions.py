"""Reductions, scans, orderings and products."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Final, TypeAlias

from typedtensor._rules import dtypes
from typedtensor._rules.linalg import einsum
from typedtensor._rules.spec import Spec
from typedtensor.onnx._lowerings.arithmetic import isnan
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import END, listed, sizes_in, sliced, spec_of
from typedtensor.onnx._sizes import Size
from typedtensor.onnx._values import (
    Operand,
    Value,
    Varies,
    as_value,
    dim_of,
    expanded,
    node,
    nodes,
    reshaped,
    shape_of,
    squeezed,
    vector,
    where,
    widened,
)

Dims: TypeAlias = int | Sequence[int] | None

_THIRD: Final = 2**21


def reduced(op: str, input: Value, dim: Dims, keepdim: bool = False) -> Value:
    """Reduce over some dims, or over all of them if none is named."""
    axes = [] if dim is None else listed(dim)
    if input.example == ():
        return input
    if op == "Mean" and Varies.IN_SHAPE_WITH_DATA in input.varies:
        # The data may select nothing, whose mean ONNX Runtime takes to be 0.
        ones = expanded(as_value(1, input.dtype), shape_of(input)).shaped_like(input)
        return reduced("Sum", input, dim, keepdim) / reduced("Sum", ones, dim, keepdim)
    # ONNX Runtime leaves an empty tensor unreduced along a negative axis.
    axes = axes if input.example is None else [axis % input.ndim for axis in axes]
    result = node(f"Reduce{op}", input, vector(axes) if axes else None, keepdims=int(keepdim))
    return result if axes else replace(result.shaped_like(vector([])), example=None)


@lowers()
def mean(input: Value, dim: Dims, keepdim: bool, result: Spec) -> Value:
    return reduced("Mean", widened(input.to(result.dtype)), dim, keepdim)


@lowers("sum")
def total(input: Value, dim: Dims, keepdim: bool, result: Spec) -> Value:
    x = widened(input.to(result.dtype))
    if x.dtype.is_floating_point or input.dtype.itemsize < 4:
        return reduced("Sum", x, dim, keepdim)
    # ONNX Runtime adds integers in float64, which is exact for a third of their bits at a time.
    low = x % _THIRD
    upper = (x - low) / _THIRD
    middle = upper % _THIRD
    high, middle, low = (
        reduced("Sum", part.shaped_like(x), dim, keepdim)
        for part in ((upper - middle) / _THIRD, middle, low)
    )
    return (high * _THIRD + middle) * _THIRD + low


@lowers()
def prod(input: Value, dim: Dims, keepdim: bool, result: Spec) -> Value:
    x = widened(input.to(result.dtype))
    if x.dtype.is_floating_point or not input.ndim:
        return reduced("Prod", x, dim, keepdim)
    axes = sorted(axis % input.ndim for axis in ([] if dim is None else listed(dim)))
    axes = axes or list(range(input.ndim))
    for axis in axes:
        x = _multiplied_in_pairs(x, axis, input.shape[axis])
    return x if keepdim else squeezed(x, *axes)


def _multiplied_in_pairs(x: Value, axis: int, length: int) -> Value:
    """The product of integers along a dim, which ONNX Runtime would take in float64."""

    def with_a_one(value: Value) -> Value:
        return node("Pad", value, vector([0, 1]), as_value(1, x.dtype), vector([axis]))

    x = with_a_one(x)  # so that something is left of an empty dim
    for _ in range(32 if isinstance(length, Size) else length.bit_length()):
        x = with_a_one(x)
        x = sliced(x, axis, 0, -1, 2) * sliced(x, axis, 1, END, 2)
    return x


def extreme(op: str, x: Value, dim: Dims, keepdim: bool = False) -> Value:
    """The Max or the Min over some dims. ONNX Runtime's would pass over a NaN."""
    found = reduced(op, x, dim, keepdim)
    if not x.dtype.is_floating_point:
        return found
    return where(reduced("Max", _nans(x), dim, keepdim) > 0, math.nan, found)


def _nans(x: Value) -> Value:
    return isnan(x).to(dtypes.float32).shaped_like(x)


@lowers()
def amax(input: Value, dim: Dims, keepdim: bool, result: Spec) -> Value:
    return extreme("Max", widened(input.to(result.dtype)), dim, keepdim)


@lowers()
def amin(input: Value, dim: Dims, keepdim: bool, result: Spec) -> Value:
    return extreme("Min", widened(input.to(result.dtype)), dim, keepdim)


@lowers()
def aminmax(input: Value, dim: Dims, keepdim: bool, result: Spec) -> list[Value]:
    return [amin(input, dim, keepdim, result), amax(input, dim, keepdim, result)]


def _count(flags: Value, dim: Dims, keepdim: bool) -> Value:
    ones = replace(flags.to(dtypes.int64), example=flags.example)
    return ones if isinstance(dim, Sequence) and not dim else reduced("Sum", ones, dim, keepdim)


@lowers("any")
def any_set(input: Value, dim: Dims, keepdim: bool) -> Value:
    return _count(input.to(dtypes.bool_), dim, keepdim).to(dtypes.bool_)


@lowers("all")
def all_set(input: Value, dim: Dims, keepdim: bool) -> Value:
    return ~any_set((~input.to(dtypes.bool_)).shaped_like(input), dim, keepdim)


def _place_of(op: str, input: Value, dim: int | None, keepdim: bool) -> Value:
    """Where the first NaN is, or else the first extreme."""
    place = _first(op, input, dim, keepdim)
    if not input.dtype.is_floating_point:
        return place
    nans = _nans(input)
    return where(
        reduced("Max", nans, dim, keepdim) > 0, _first("ArgMax", nans, dim, keepdim), place
    )


def _first(op: str, input: Value, dim: int | None, keepdim: bool) -> Value:
    if dim is not None and input.ndim:
        axis = int(dim) % input.ndim
        return node(op, widened(input), dtype=dtypes.int64, axis=axis, keepdims=int(keepdim))
    place = node(op, reshaped(widened(input), [-1]), dtype=dtypes.int64)
    return reshaped(place, [1] * (input.ndim if keepdim else 0))


@lowers()
def argmax(input: Value, dim: int | None, keepdim: bool) -> Value:
    return _place_of("ArgMax", input, dim, keepdim)


@lowers()
def argmin(input: Value, dim: int | None, keepdim: bool) -> Value:
    return _place_of("ArgMin", input, dim, keepdim)


def _max_or_min(op: str) -> Callable[..., Any]:
    def lowering(
        input: Value, dim: int | Value | None, keepdim: bool, other: Value | None, result: Spec
    ) -> Any:
        x, dim = widened(input.to(result.dtype)), dim if other is None else other
        if isinstance(dim, Value):
            return node(op, x, dim.to(x.dtype))
        values = extreme(op, x, dim, keepdim)
        return values if dim is None else [values, _place_of(f"Arg{op}", x, dim, keepdim)]

    return lowering


lowers("max")(_max_or_min("Max"))
lowers("min")(_max_or_min("Min"))


@lowers()
def topk(input: Value, k: Operand, dim: int, largest: bool) -> list[Value]:
    if not input.ndim:
        return [input, as_value(0, dtypes.int64)]
    values, places = nodes(
        2, "TopK", widened(input), vector([k]), axis=int(dim), largest=int(largest)
    )
    return [values, replace(places, dtype=dtypes.int64)]


@lowers()
def sort(input: Value, dim: int, descending: bool) -> list[Value]:
    return topk(input, dim_of(input, dim), dim, descending)


@lowers()
def argsort(input: Value, dim: int, descending: bool) -> Value:
    return sort(input, dim, descending)[1]


@lowers()
def cumsum(input: Value, dim: int, result: Spec) -> Value:
    terms = widened(input.to(result.dtype))
    return node("CumSum", terms, as_value(dim, dtypes.int64)) if input.ndim else terms


def log_shares(x: Value, axis: int) -> Value:
    """`log_softmax`. In float64, ONNX Runtime's own goes no lower than about -46."""
    if x.dtype is not dtypes.float64:
        return node("LogSoftmax", x, axis=axis)
    shifted = (x - reduced("Max", x, axis, keepdim=True)).shaped_like(x)
    return shifted - node("Log", reduced("Sum", node("Exp", shifted), axis, keepdim=True))


def _normalising(formula: Callable[[Value, int], Value]) -> Callable[..., Value]:
    def lowering(input: Value, dim: int, result: Spec) -> Value:
        x = widened(input.to(result.dtype))
        if input.ndim:
            return formula(x, int(dim))
        return reshaped(formula(reshaped(x, [1]), 0), [])

    return lowering


lowers("softmax")(_normalising(lambda x, axis: node("Softmax", x, axis=axis)))
lowers("log_softmax")(_normalising(log_shares))


@lowers()
def matmul(input: Value, other: Value) -> Value:
    return node("MatMul", widened(input), widened(other))


@lowers()
def det(input: Value) -> Value:
    return node("Det", input)


@lowers()
def slogdet(input: Value) -> list[Value]:
    # With rows of length 1 the determinant cannot overflow, and is far from underflowing.
    lengths = node("ReduceL2", input.to(dtypes.float64), vector([-1]))
    lengths = where(lengths.equals(0), 1, lengths)
    scaled = det((input.to(dtypes.float64) / lengths).to(input.dtype)).to(dtypes.float64)
    logs = node("ReduceSum", node("Log", lengths), vector([-2, -1]), keepdims=0)
    return [node("Sign", scaled), node("Log", abs(scaled)) + logs]


@lowers("einsum")
def contraction(equation: str, operands: Sequence[Any], result: Spec) -> Value:
    tensors = sizes_in(operands)
    inputs, output = einsum.parsed(equation, tuple(map(spec_of, tensors)))
    # Spelled out afresh, as ONNX is stricter about capitals, ellipses and an implicit output.
    labels = dict.fromkeys(label for term in inputs for label in term)
    letters = {label: chr(ord("a") + number) for number, label in enumerate(labels)}
    *terms, last = ("".join(letters[label] for label in term) for term in (*inputs, output))
    values = [widened(each.to(result.dtype)) for each in tensors]
    return node("Einsum", *values, equation=f"{','.join(terms)}->{last}")
