"""Sums and products, and the operators that spell them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from typedtensor._backend import pointwise
from typedtensor._backend.arrays import Array
from typedtensor._ops.pointwise.evaluation import (
    Operand,
    binary,
    conjugate,
    evaluate,
    quick_operator,
    unary,
    unchanged,
)
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.strides import Shape, Strides
from typedtensor._tensor.recording import Edge, record
from typedtensor._tensor.registry import FUNCTION, IN_PLACE, PUBLIC
from typedtensor._tensor.result_layouts import as_made, like_operands, like_tensors
from typedtensor._typing import D, S


def _sum_edges(input: Operand, other: Operand) -> tuple[Edge, Edge]:
    return (input, unchanged), (other, unchanged)


def _difference_edges(input: Operand, other: Operand) -> tuple[Edge, Edge]:
    return (input, unchanged), (other, neg)


def _product_edges(input: Operand, other: Operand) -> tuple[Edge, Edge]:
    return (
        (input, lambda grad: grad * conjugate(other)),
        (other, lambda grad: grad * conjugate(input)),
    )


@signatures.promoted
@op(
    rules.add,
    PUBLIC,
    names="add __add__ __radd__",
    layout=like_operands,
    as_operator=quick_operator(np.add, _sum_edges),
)
def add(input: Tensor | Number, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`input + alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return record(binary(np.add, rules.add, input, other), *_sum_edges(input, other))
    dtype = infer(rules.add, input, other, alpha).dtype
    return record(
        evaluate(lambda left, right, scale: left + scale * right, dtype, input, other, alpha),
        (input, unchanged),
        (other, lambda grad: grad * conjugate(alpha)),
    )


def _difference(input: Tensor | Number, other: Tensor | Number, alpha: Number) -> Tensor:
    if type(alpha) is int and alpha == 1:
        return record(
            binary(np.subtract, rules.sub, input, other), *_difference_edges(input, other)
        )
    dtype = infer(rules.sub, input, other, alpha).dtype
    return record(
        evaluate(lambda left, right, scale: left - scale * right, dtype, input, other, alpha),
        (input, unchanged),
        (other, lambda grad: grad * -conjugate(alpha)),
    )


@signatures.promoted
@op(
    rules.sub,
    PUBLIC,
    names="sub subtract __sub__",
    layout=like_operands,
    as_operator=quick_operator(np.subtract, _difference_edges),
)
def sub(input: Tensor | Number, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`input - alpha * other`."""
    return _difference(input, other, alpha)


def _like_swapped_operands(shape: Shape, arguments: Sequence[Any]) -> Strides:
    return like_operands(shape, arguments[1::-1])


@signatures.promoted
@op(rules.rsub, FUNCTION, names="rsub __rsub__", layout=_like_swapped_operands)
def rsub(input: Tensor, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    if not isinstance(input, Tensor):
        infer(rules.rsub, input, other)
    return _difference(other, input, alpha)


@signatures.promoted
@op(
    rules.promoted,
    PUBLIC,
    names="mul multiply __mul__ __rmul__",
    layout=like_operands,
    as_operator=quick_operator(np.multiply, _product_edges),
)
def mul(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The product of each pair of elements."""
    return record(binary(np.multiply, rules.promoted, input, other), *_product_edges(input, other))


@op(rules.neg, PUBLIC | IN_PLACE, names="neg negative __neg__", layout=like_operands)
def neg(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element with its sign turned."""
    return record(unary(np.negative, rules.neg, input), (input, neg))


@op(rules.neg, PUBLIC, names="positive __pos__", layout=as_made)
def positive(input: Tensor[D, S]) -> Tensor[D, S]:
    """The tensor itself: `+input`."""
    infer(rules.neg, input)
    return input


@op(rules.addcmul, PUBLIC | IN_PLACE, layout=like_tensors)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""

    def formula(base: Array, first: Array, second: Array, scale: Array) -> object:
        return base + scale * first * second

    dtype = infer(rules.addcmul, input, tensor1, tensor2, value).dtype
    return record(
        evaluate(formula, dtype, input, tensor1, tensor2, value),
        (input, unchanged),
        (tensor1, lambda grad: grad * conjugate(tensor2.to(dtype) * value)),
        (tensor2, lambda grad: grad * conjugate(tensor1.to(dtype) * value)),
    )


@op(rules.addcdiv, PUBLIC | IN_PLACE, layout=like_tensors)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""

    def formula(base: Array, dividend: Array, divisor: Array, scale: Array) -> object:
        return base + scale * dividend / divisor

    dtype = infer(rules.addcdiv, input, tensor1, tensor2, value).dtype
    return record(
        evaluate(formula, dtype, input, tensor1, tensor2, value),
        (input, unchanged),
        (tensor1, lambda grad: grad * conjugate(value / tensor2.to(dtype))),
        (tensor2, lambda grad: grad * conjugate(-(tensor1.to(dtype) / tensor2 / tensor2) * value)),
    )


@op(rules.lerp, PUBLIC | IN_PLACE, layout=like_tensors)
def lerp(input: Tensor[D], end: Tensor, weight: Tensor | Number) -> Tensor[D]:
    """`input + weight * (end - input)`: the point that far from `input` towards `end`."""
    if isinstance(weight, Tensor):
        function = pointwise.lerp
    else:
        function = (
            pointwise.lerp_from_start if abs(complex(weight)) < 0.5 else pointwise.lerp_from_end
        )
    return record(
        evaluate(function, infer(rules.lerp, input, end, weight).dtype, input, end, weight),
        (input, lambda grad: grad * (1 - conjugate(weight))),
        (end, lambda grad: grad * conjugate(weight)),
        (weight, lambda grad: grad * conjugate(end - input)),
    )
