"""Arithmetic, and the operators that spell it."""

from __future__ import annotations

import numpy as np

from typedtensor._rules import pointwise as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import binary, conjugate, unary
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.signatures import division_op, promoted_op
from typedtensor._typing import D, S

__all__ = ["add", "div", "mul", "neg", "pow", "sub"]


def _unchanged(grad: Tensor) -> Tensor:
    return grad


@promoted_op
def add(input: Tensor, other: Tensor | complex) -> Tensor:
    """The sum of each pair of elements."""
    return record(
        binary(np.add, rules.promoted, input, other), (input, _unchanged), (other, _unchanged)
    )


@promoted_op
def sub(input: Tensor, other: Tensor | complex) -> Tensor:
    """The difference of each pair of elements."""
    return record(binary(np.subtract, rules.sub, input, other), (input, _unchanged), (other, neg))


@promoted_op
def rsub(input: Tensor, other: Tensor | complex) -> Tensor:
    """`other - input`."""
    return record(binary(np.subtract, rules.sub, other, input), (input, neg), (other, _unchanged))


@promoted_op
def mul(input: Tensor, other: Tensor | complex) -> Tensor:
    """The product of each pair of elements."""
    return record(
        binary(np.multiply, rules.promoted, input, other),
        (input, lambda grad: grad * conjugate(other)),
        (other, lambda grad: grad * input.conj()),
    )


def _quotient(dividend: Tensor | complex, divisor: Tensor | complex) -> Tensor:
    return record(
        binary(np.true_divide, rules.division, dividend, divisor),
        (dividend, lambda grad: grad / conjugate(divisor)),
        (divisor, lambda grad: -grad * conjugate(dividend / divisor / divisor)),
    )


@division_op
def div(input: Tensor, other: Tensor | complex) -> Tensor:
    """The quotient of each pair of elements. Integers give Float32."""
    return _quotient(input, other)


@division_op
def rdiv(input: Tensor, other: Tensor | complex) -> Tensor:
    """`other / input`."""
    return _quotient(other, input)


@promoted_op
def pow(input: Tensor, exponent: Tensor | complex) -> Tensor:
    """Each element to a power."""

    def to_base(grad: Tensor) -> Tensor:
        return (grad * conjugate(exponent * input ** (exponent - 1))).where(
            grad.new_zeros(()) + exponent != 0, 0
        )

    return record(
        binary(np.power, rules.pow, input, exponent),
        (input, to_base),
        (
            exponent,
            from_result(
                lambda grad, result: grad * (result * input.log()).where(input != 0, 0).conj()
            ),
        ),
    )


@op
def neg(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element with its sign turned."""
    return record(unary(np.negative, rules.neg, input), (input, neg))


class ArithmeticMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    add = add
    sub = sub
    mul = mul
    div = div
    pow = pow
    neg = neg
    __add__ = add
    __radd__ = add
    __sub__ = sub
    __rsub__ = rsub
    __mul__ = mul
    __rmul__ = mul
    __truediv__ = div
    __rtruediv__ = rdiv
    __pow__ = pow
    __neg__ = neg
