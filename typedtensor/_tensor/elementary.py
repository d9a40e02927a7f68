"""Elementary functions of one tensor."""

from __future__ import annotations

import numpy as np

from typedtensor._backend import primitives
from typedtensor._rules import pointwise as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import unary
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.signatures import float_promoted_op
from typedtensor._typing import D, S

__all__ = ["conj", "exp", "log", "relu", "sqrt", "tanh"]


@float_promoted_op
def exp(input: Tensor) -> Tensor:
    """The exponential of each element."""
    return record(
        unary(np.exp, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * result.conj())),
    )


@float_promoted_op
def log(input: Tensor) -> Tensor:
    """The natural logarithm of each element."""
    return record(
        unary(np.log, rules.float_promoted, input), (input, lambda grad: grad / input.conj())
    )


@float_promoted_op
def sqrt(input: Tensor) -> Tensor:
    """The square root of each element."""
    return record(
        unary(np.sqrt, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad / (2 * result.conj()))),
    )


@float_promoted_op
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent of each element."""
    return record(
        unary(np.tanh, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * (1 - result * result).conj())),
    )


@op
def relu(input: Tensor[D, S]) -> Tensor[D, S]:
    """Each element, or zero if it is negative."""
    infer(rules.relu, input)
    return record(primitives.rectify(input._array), (input, from_result(_where_positive)))


def _where_positive(grad: Tensor, gate: Tensor) -> Tensor:
    return record(
        primitives.pass_where_positive(grad._array, gate._array),
        (grad, lambda outer: _where_positive(outer, gate)),
    )


@op
def conj(input: Tensor[D, S]) -> Tensor[D, S]:
    """The complex conjugate. A real tensor is returned as it is."""
    if not input._dtype.is_complex:
        return input
    return record(np.conjugate(input._array), (input, conj))


class ElementaryMethods:
    """The ops above as methods."""

    __slots__ = ()

    conj = conj
    exp = exp
    log = log
    relu = relu
    sqrt = sqrt
    tanh = tanh
