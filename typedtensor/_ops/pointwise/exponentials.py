"""Exponentials, logarithms, roots and the activations made of them."""

from __future__ import annotations

import math
from typing import Final

import numpy as np

from typedtensor._backend import pointwise, primitives
from typedtensor._ops.pointwise.evaluation import PLAIN, compute, conjugate, unary
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import IN_PLACE, PUBLIC
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._typing import D, S


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def exp(input: Tensor) -> Tensor:
    """The exponential of each element."""
    return record(
        unary(np.exp, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(result))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def exp2(input: Tensor) -> Tensor:
    """Two to the power of each element."""
    return record(
        unary(np.exp2, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(result) * math.log(2))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, exact near zero."""
    function = pointwise.complex_expm1 if input._dtype.is_complex else np.expm1
    return record(
        unary(function, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * (conjugate(result) + 1))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element."""
    return record(
        unary(np.log, rules.float_promoted, input), (input, lambda grad: grad / conjugate(input))
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def log2(input: Tensor) -> Tensor:
    """The logarithm of each element to base 2."""
    return record(
        unary(np.log2, rules.float_promoted, input),
        (input, lambda grad: grad / (conjugate(input) * math.log(2))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def log10(input: Tensor) -> Tensor:
    """The logarithm of each element to base 10."""
    return record(
        unary(np.log10, rules.float_promoted, input),
        (input, lambda grad: grad / (conjugate(input) * math.log(10))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, exact near zero."""
    return record(
        unary(pointwise.log1p, rules.float_promoted, input),
        (input, lambda grad: grad / (conjugate(input) + 1)),
    )


@signatures.promoted
@op(rules.logaddexp, PUBLIC, layout=like_operands)
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    return record(
        compute(pointwise.logaddexp, rules.logaddexp, input, other),
        (input, lambda grad: grad / conjugate(1 + exp(other - input))),
        (other, lambda grad: grad / conjugate(1 + exp(input - other))),
    )


@signatures.promoted
@op(rules.floating_pair, PUBLIC, layout=like_operands)
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2**input + 2**other)`, without overflow."""
    return record(
        compute(pointwise.logaddexp2, rules.floating_pair, input, other),
        (input, lambda grad: grad / (1 + exp2(other - input))),
        (other, lambda grad: grad / (1 + exp2(input - other))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def sqrt(input: Tensor) -> Tensor:
    """The square root of each element."""
    return record(
        unary(np.sqrt, rules.float_promoted, input),
        (input, from_result(lambda grad, result: fused(_sqrt_gradient, grad, result))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def rsqrt(input: Tensor) -> Tensor:
    """One over the square root of each element."""
    return record(
        unary(pointwise.rsqrt, rules.float_promoted, input),
        (input, from_result(lambda grad, result: fused(_rsqrt_gradient, grad, result))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""
    return record(
        unary(pointwise.logistic, rules.float_promoted, input),
        (input, from_result(lambda grad, result: fused(_sigmoid_gradient, grad, result))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent of each element."""
    return record(
        unary(np.tanh, rules.float_promoted, input),
        (input, from_result(lambda grad, result: fused(_tanh_gradient, grad, result))),
    )


def _sqrt_gradient(grad: Tensor, result: Tensor) -> Tensor:
    return grad / (2 * conjugate(result))


def _rsqrt_gradient(grad: Tensor, result: Tensor) -> Tensor:
    return -0.5 * grad * conjugate(result**3)


def _sigmoid_gradient(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugate((1 - result) * result)


def _tanh_gradient(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugate(1 - result * result)


@op(rules.relu, PUBLIC, layout=like_operands)
def relu(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element, or zero if it is negative."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        infer(rules.relu, input)
    return record(primitives.rectify(input._array), (input, RELU_GRADIENT))


@inner_op(rules.same)
def where_positive(input: Tensor, gate: Tensor) -> Tensor:
    """The gradient of `relu`: zeros wherever a gate of the same shape is zero or less."""
    return record(
        primitives.pass_where_positive(input._array, gate._array),
        (input, lambda grad: where_positive(grad, gate)),
    )


RELU_GRADIENT: Final = from_result(where_positive)
