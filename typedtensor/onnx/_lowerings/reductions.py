"""Reductions, scans, orderings and products."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from typedtensor._rules import dtypes, einsum
from typedtensor._rules.spec import Spec
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import listed, sizes_in, spec_of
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
    vector,
    widened,
)

Dims: TypeAlias = int | Sequence[int] | None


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


def _reduction(op: str) -> Callable[..., Value]:
    def lowering(input: Value, dim: Dims, keepdim: bool, result: Spec) -> Value:
        return reduced(op, widened(input.to(result.dtype)), dim, keepdim)

    return lowering


for _name, _op in {"sum": "Sum", "mean": "Mean", "prod": "Prod"}.items():
    lowers(_name)(_reduction(_op))
amax, amin = lowers("amax")(_reduction("Max")), lowers("amin")(_reduction("Min"))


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


def _extreme(op: str) -> Callable[..., Any]:
    def lowering(input: Value, dim: int | Value | None, keepdim: bool, result: Spec) -> Any:
        x = widened(input.to(result.dtype))
        if isinstance(dim, Value):
            return node(op, x, dim.to(x.dtype))
        values = reduced(op, x, dim, keepdim)
        return values if dim is None else [values, _place_of(f"Arg{op}", x, dim, keepdim)]

    return lowering


lowers("max")(_extreme("Max"))
lowers("min")(_extreme("Min"))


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


def _normalising(op: str) -> Callable[..., Value]:
    def lowering(input: Value, dim: int, result: Spec) -> Value:
        x = widened(input.to(result.dtype))
        if input.ndim:
            return node(op, x, axis=int(dim))
        return reshaped(node(op, reshaped(x, [1])), [])

    return lowering


lowers("softmax")(_normalising("Softmax"))
lowers("log_softmax")(_normalising("LogSoftmax"))


@lowers()
def matmul(input: Value, other: Value) -> Value:
    return node("MatMul", widened(input), widened(other))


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
