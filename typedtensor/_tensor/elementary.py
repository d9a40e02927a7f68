"""Exponentials, logarithms, roots and the activations made of them."""

from __future__ import annotations

import math
from typing import Final

import numpy as np

from typedtensor._backend import pointwise, primitives
from typedtensor._rules import pointwise as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import (
    PLAIN,
    compute,
    conjugate,
    unary,
)
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.signatures import float_promoted_op, promoted_op
from typedtensor._typing import D, S

__all__ = [
    "exp",
    "exp2",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "relu",
    "rsqrt",
    "sigmoid",
    "sqrt",
    "tanh",
]


@float_promoted_op
def exp(input: Tensor) -> Tensor:
    """The exponential of each element."""
    return record(
        unary(np.exp, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(result))),
    )


@float_promoted_op
def exp2(input: Tensor) -> Tensor:
    """Two to the power of each element."""
    return record(
        unary(np.exp2, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(result) * math.log(2))),
    )


@float_promoted_op
def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, exact near zero."""
    function = pointwise.complex_expm1 if input._dtype.is_complex else np.expm1
    return record(
        unary(function, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * (conjugate(result) + 1))),
    )


@float_promoted_op
def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element."""
    return record(
        unary(np.log, rules.float_promoted, input), (input, lambda grad: grad / conjugate(input))
    )


@float_promoted_op
def log2(input: Tensor) -> Tensor:
    """The logarithm of each element to base 2."""
    return record(
        unary(np.log2, rules.float_promoted, input),
        (input, lambda grad: grad / (conjugate(input) * math.log(2))),
    )


@float_promoted_op
def log10(input: Tensor) -> Tensor:
    """The logarithm of each element to base 10."""
    return record(
        unary(np.log10, rules.float_promoted, input),
        (input, lambda grad: grad / (conjugate(input) * math.log(10))),
    )


@float_promoted_op
def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, exact near zero."""
    return record(
        unary(pointwise.log1p, rules.float_promoted, input),
        (input, lambda grad: grad / (conjugate(input) + 1)),
    )


@promoted_op
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    return record(
        compute(pointwise.logaddexp, rules.logaddexp, input, other),
        (input, lambda grad: grad / conjugate(1 + exp(other - input))),
        (other, lambda grad: grad / conjugate(1 + exp(input - other))),
    )


@promoted_op
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2**input + 2**other)`, without overflow."""
    return record(
        compute(pointwise.logaddexp2, rules.floating_pair, input, other),
        (input, lambda grad: grad / (1 + exp2(other - input))),
        (other, lambda grad: grad / (1 + exp2(input - other))),
    )


@float_promoted_op
def sqrt(input: Tensor) -> Tensor:
    """The square root of each element."""
    return record(
        unary(np.sqrt, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad / (2 * conjugate(result)))),
    )


@float_promoted_op
def rsqrt(input: Tensor) -> Tensor:
    """One over the square root of each element."""
    return record(
        unary(pointwise.rsqrt, rules.float_promoted, input),
        (input, from_result(lambda grad, result: -0.5 * grad * conjugate(result**3))),
    )


@float_promoted_op
def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""
    return record(
        unary(pointwise.logistic, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate((1 - result) * result))),
    )


@float_promoted_op
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent of each element."""
    return record(
        unary(np.tanh, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(1 - result * result))),
    )


@op
def relu(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element, or zero if it is negative."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        infer(rules.relu, input)
    return record(primitives.rectify(input._array), (input, RELU_GRADIENT))


def _where_positive(grad: Tensor, gate: Tensor) -> Tensor:
    return record(
        primitives.pass_where_positive(grad._array, gate._array),
        (grad, lambda outer: _where_positive(outer, gate)),
    )


RELU_GRADIENT: Final = from_result(_where_positive)


class ElementaryMethods:
    """The ops above as methods."""

    __slots__ = ()

    exp = exp
    exp2 = exp2
    expm1 = expm1
    log = log
    log10 = log10
    log1p = log1p
    log2 = log2
    logaddexp = logaddexp
    logaddexp2 = logaddexp2
    relu = relu
    rsqrt = rsqrt
    sigmoid = sigmoid
    sqrt = sqrt
    tanh = tanh
