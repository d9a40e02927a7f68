"""Quotients and remainders."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from typedtensor._backend import pointwise
from typedtensor._ops.pointwise.evaluation import (
    Operand,
    binary,
    compute,
    conjugate,
    evaluate,
    flat,
    quick_operator,
    unary,
    unchanged,
)
from typedtensor._rules import dtypes
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Number, Real, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import Edge, from_result, record
from typedtensor._tensor.registry import IN_PLACE, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import like_operands

RoundingMode: TypeAlias = Literal["floor", "trunc"] | None

_HALVES = (dtypes.float16, dtypes.bfloat16)


def _quotient_edges(dividend: Operand, divisor: Operand) -> tuple[Edge, Edge]:
    return (
        (dividend, lambda grad: grad / conjugate(divisor)),
        (divisor, lambda grad: fused(_to_divisor, grad, dividend, divisor)),
    )


def _to_divisor(grad: Tensor, dividend: Operand, divisor: Tensor) -> Tensor:
    return -grad * conjugate(dividend / divisor / divisor)


def _quotient(dividend: Operand, divisor: Operand) -> Tensor:
    values = binary(np.true_divide, rules.division, dividend, divisor)
    return record(values, *_quotient_edges(dividend, divisor))


def _whole_quotient(function: Callable[..., Any], dividend: Operand, divisor: Operand) -> Tensor:
    dtype = infer(rules.whole_division, dividend, divisor).dtype
    return record(evaluate(function, dtype, dividend, divisor), (dividend, flat), (divisor, flat))


def _left_over(dividend: Operand, divisor: Operand, rounding_mode: RoundingMode) -> Tensor:
    if rounding_mode == "floor":
        values = compute(pointwise.remainder, rules.remainder, dividend, divisor)
    else:
        values = compute(pointwise.fmod, rules.fmod, dividend, divisor)
    return record(
        values,
        (dividend, unchanged),
        (divisor, lambda grad: -grad * div(dividend, divisor, rounding_mode=rounding_mode)),
    )


@op(rules.div, PUBLIC, names="div divide", layout=like_operands)
def div(
    input: Tensor | Number, other: Tensor | Number, *, rounding_mode: RoundingMode = None
) -> Tensor:
    """The quotient of each pair of elements.

    Integers give Float32, unless `rounding_mode` asks for a whole quotient: "floor" rounds it
    down and "trunc" towards zero.
    """
    if rounding_mode is None:
        return _quotient(input, other)
    if rounding_mode == "floor":
        return _whole_quotient(pointwise.floor_divide, input, other)
    if rounding_mode == "trunc":
        if isinstance(other, Tensor) and infer(rules.whole_division, input, other).dtype in _HALVES:
            # PyTorch rounds this quotient to 16 bits first.
            quotient = binary(np.true_divide, rules.division, input, other)
            return record(np.trunc(quotient), (input, flat), (other, flat))
        return _whole_quotient(pointwise.trunc_divide, input, other)
    raise ValueError(f'div needs a rounding_mode of "floor" or "trunc", got {rounding_mode!r}')


@signatures.division
@op(
    rules.division,
    PUBLIC,
    names="true_divide __truediv__",
    layout=like_operands,
    as_operator=quick_operator(np.true_divide, _quotient_edges),
)
def true_divide(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """`input / other`. Integers give Float32."""
    return _quotient(input, other)


@signatures.division
@op(rules.division, METHOD, names="__rtruediv__", layout=like_operands)
def rdiv(input: Tensor, other: Tensor | Number) -> Tensor:
    """`other / input`."""
    return _quotient(other, input)


@signatures.promoted
@op(
    rules.whole_division, PUBLIC | IN_PLACE, names="floor_divide __floordiv__", layout=like_operands
)
def floor_divide(input: Tensor | Real, other: Tensor | Real) -> Tensor:
    """`input // other`: the quotient rounded down."""
    return _whole_quotient(pointwise.floor_divide, input, other)


@signatures.promoted
@op(rules.whole_division, METHOD, names="__rfloordiv__", layout=like_operands)
def rfloor_divide(input: Tensor, other: Tensor | Real) -> Tensor:
    """`other // input`."""
    return _whole_quotient(pointwise.floor_divide, other, input)


@signatures.promoted
@op(rules.remainder, PUBLIC | IN_PLACE, names="remainder __mod__", layout=like_operands)
def remainder(input: Tensor | Real, other: Tensor | Real) -> Tensor:
    """`input % other`: the remainder that has the sign of `other`."""
    return _left_over(input, other, "floor")


@signatures.promoted
@op(rules.remainder, METHOD, names="__rmod__", layout=like_operands)
def rremainder(input: Tensor, other: Tensor | Real) -> Tensor:
    """`other % input`."""
    return _left_over(other, input, "floor")


@signatures.promoted
@op(rules.fmod, PUBLIC | IN_PLACE, layout=like_operands)
def fmod(input: Tensor, other: Tensor | Real) -> Tensor:
    """The remainder that has the sign of `input`, as in C."""
    return _left_over(input, other, "trunc")


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def reciprocal(input: Tensor) -> Tensor:
    """One over each element."""
    return record(
        unary(np.reciprocal, rules.float_promoted, input),
        (input, from_result(lambda grad, result: -grad * conjugate(result * result))),
    )


@signatures.promoted
@op(rules.of_integers, PUBLIC | IN_PLACE, layout=like_operands)
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of each pair of integers."""
    return wrap(compute(np.gcd, rules.of_integers, input, other))


@signatures.promoted
@op(rules.of_integers, PUBLIC | IN_PLACE, layout=like_operands)
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of each pair of integers."""
    return wrap(compute(np.lcm, rules.of_integers, input, other))
