"""Sums and products, and the operators that spell them."""

from __future__ import annotations

import numpy as np

from typedtensor._backend import pointwise
from typedtensor._backend.arrays import Array
from typedtensor._rules import pointwise as rules
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import (
    Operand,
    binary,
    conjugate,
    evaluate,
    quick_operator,
    unary,
    unchanged,
)
from typedtensor._tensor.recording import Edge, record
from typedtensor._tensor.signatures import promoted_op
from typedtensor._typing import D, S

__all__ = [
    "add",
    "addcdiv",
    "addcmul",
    "lerp",
    "mul",
    "multiply",
    "neg",
    "negative",
    "positive",
    "rsub",
    "sub",
    "subtract",
]


def _sum_edges(input: Operand, other: Operand) -> tuple[Edge, Edge]:
    return (input, unchanged), (other, unchanged)


def _difference_edges(input: Operand, other: Operand) -> tuple[Edge, Edge]:
    return (input, unchanged), (other, neg)


def _product_edges(input: Operand, other: Operand) -> tuple[Edge, Edge]:
    return (
        (input, lambda grad: grad * conjugate(other)),
        (other, lambda grad: grad * conjugate(input)),
    )


@promoted_op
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


@promoted_op
def sub(input: Tensor | Number, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`input - alpha * other`."""
    return _difference(input, other, alpha)


@promoted_op
def rsub(input: Tensor, other: Tensor | Number, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    if not isinstance(input, Tensor):
        infer(rules.rsub, input, other)
    return _difference(other, input, alpha)


@promoted_op
def mul(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """The product of each pair of elements."""
    return record(binary(np.multiply, rules.promoted, input, other), *_product_edges(input, other))


@op
def neg(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element with its sign turned."""
    return record(unary(np.negative, rules.neg, input), (input, neg))


@op
def positive(input: Tensor[D, S]) -> Tensor[D, S]:
    """The tensor itself: `+input`."""
    infer(rules.neg, input)
    return input


@op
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


@op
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


@op
def lerp(input: Tensor[D], end: Tensor, weight: Tensor | Number) -> Tensor[D]:
    """`input + weight * (end - input)`: the point that far from `input` towards `end`."""
    return record(
        evaluate(pointwise.lerp, infer(rules.lerp, input, end, weight).dtype, input, end, weight),
        (input, lambda grad: grad * (1 - conjugate(weight))),
        (end, lambda grad: grad * conjugate(weight)),
        (weight, lambda grad: grad * conjugate(end - input)),
    )


multiply = mul
negative = neg
subtract = sub


class ArithmeticMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    add = add
    addcdiv = addcdiv
    addcmul = addcmul
    lerp = lerp
    mul = mul
    multiply = multiply
    neg = neg
    negative = negative
    positive = positive
    sub = sub
    subtract = subtract
    __add__ = quick_operator(add, np.add, _sum_edges)
    __radd__ = __add__
    __sub__ = quick_operator(sub, np.subtract, _difference_edges)
    __rsub__ = rsub
    __mul__ = quick_operator(mul, np.multiply, _product_edges)
    __rmul__ = __mul__
    __neg__ = neg
    __pos__ = positive
