"""Powers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

import numpy as np

from typedtensor._backend import pointwise
from typedtensor._ops.pointwise.evaluation import (
    Operand,
    as_tensor_like,
    compute,
    conjugate,
    evaluate,
    flat,
    unary,
)
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import IN_PLACE, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._typing import S

# `np.power` is many times slower than these, and differs from them at infinities.
_SHORTCUTS: Final[dict[Number, Callable[..., Any]]] = {
    0: np.ones_like,
    1: np.copy,
    2: np.square,
    3: pointwise.cube,
    0.5: np.sqrt,
    -0.5: pointwise.rsqrt,
    -1: np.reciprocal,
    -2: pointwise.inverse_square,
}


def _power_gradient(grad: Tensor, base: Tensor, exponent: Number) -> Tensor:
    return grad * conjugate(exponent * (base if exponent == 2 else base ** (exponent - 1)))


def _power(base: Operand, exponent: Operand) -> Tensor:
    def to_base(grad: Tensor) -> Tensor:
        assert isinstance(base, Tensor)
        if isinstance(exponent, Tensor):
            power = exponent.to(grad._dtype)
            return (grad * conjugate(power * base ** (power - 1))).where(power != 0, 0)
        if exponent == 0:
            return flat(grad)
        return fused(_power_gradient, grad, base, exponent)

    def to_exponent(grad: Tensor, result: Tensor) -> Tensor:
        assert isinstance(exponent, Tensor)
        bases = as_tensor_like(base, result).to(result._dtype)
        constant = (bases == 0) & (exponent.real >= 0) & (exponent == exponent.real)
        return grad * conjugate(result * bases.log()).where(~constant, 0)

    dtype = infer(rules.pow, base, exponent).dtype
    if not isinstance(exponent, Tensor) and exponent in _SHORTCUTS:
        values = evaluate(_SHORTCUTS[exponent], dtype, base)
    else:
        values = compute(pointwise.power, rules.pow, base, exponent)
    return record(values, (base, to_base), (exponent, from_result(to_exponent)))


@signatures.promoted
@op(rules.pow, PUBLIC | IN_PLACE, names="pow __pow__", layout=like_operands)
def pow(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """Each element to a power."""
    return _power(input, exponent)


@signatures.promoted
@op(rules.rpow, METHOD, names="__rpow__", layout=like_operands)
def rpow(input: Tensor, other: Tensor | Number) -> Tensor:
    """`other ** input`."""
    return _power(other, input)


@op(rules.float_power, PUBLIC, layout=like_operands)
def float_power(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """Each element to a power, in Float64 or Complex128."""
    dtype = infer(rules.float_power, input, exponent).dtype
    base, power = (
        each.to(dtype) if isinstance(each, Tensor) else each for each in (input, exponent)
    )
    return _power(base, power)


@op(rules.square, PUBLIC | IN_PLACE, layout=like_operands)
def square(input: Tensor[Any, S]) -> Tensor[Any, S]:
    """Each element times itself. Bool gives Int64."""
    return record(
        unary(np.square, rules.square, input),
        (input, lambda grad: fused(_power_gradient, grad, input, 2)),
    )


@signatures.promoted
@op(rules.floating_pair, PUBLIC | IN_PLACE, layout=like_operands)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """`sqrt(input**2 + other**2)`, without overflow."""
    return record(
        compute(np.hypot, rules.floating_pair, input, other),
        (input, from_result(lambda grad, result: grad * (input / result))),
        (other, from_result(lambda grad, result: grad * (other / result))),
    )
