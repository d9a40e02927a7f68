"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

from __future__ import annotations

import numpy as np

from typedtensor._ops.pointwise.evaluation import compute, conjugate, unary
from typedtensor._rules.dtypes import Complex
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import IN_PLACE, PUBLIC
from typedtensor._tensor.result_layouts import like_operands


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def sin(input: Tensor) -> Tensor:
    """The sine of each element."""
    return record(
        unary(np.sin, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate(cos(input))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def cos(input: Tensor) -> Tensor:
    """The cosine of each element."""
    return record(
        unary(np.cos, rules.float_promoted, input),
        (input, lambda grad: grad * -conjugate(sin(input))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def tan(input: Tensor) -> Tensor:
    """The tangent of each element."""
    return record(
        unary(np.tan, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(1 + result * result))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, names="asin arcsin", layout=like_operands)
def asin(input: Tensor) -> Tensor:
    """The inverse sine of each element."""
    return record(
        unary(np.arcsin, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate((1 - input * input).rsqrt())),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, names="acos arccos", layout=like_operands)
def acos(input: Tensor) -> Tensor:
    """The inverse cosine of each element."""
    return record(
        unary(np.arccos, rules.float_promoted, input),
        (input, lambda grad: grad * -conjugate((1 - input * input).rsqrt())),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, names="atan arctan", layout=like_operands)
def atan(input: Tensor) -> Tensor:
    """The inverse tangent of each element."""
    return record(
        unary(np.arctan, rules.float_promoted, input),
        (input, lambda grad: grad / conjugate(1 + input * input)),
    )


@signatures.division
@op(rules.atan2, PUBLIC | IN_PLACE, names="atan2 arctan2", layout=like_operands)
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of each point whose y is in `input` and whose x is in `other`."""
    return record(
        compute(np.arctan2, rules.atan2, input, other),
        (input, lambda grad: _over_squared_radius(grad * other, input, other)),
        (other, lambda grad: _over_squared_radius(grad * -input, input, other)),
    )


def _over_squared_radius(values: Tensor, y: Tensor, x: Tensor) -> Tensor:
    squared = y.to(values._dtype).square() + x.to(values._dtype).square()
    return values * squared.reciprocal().where(squared != 0, 0)


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine of each element."""
    return record(
        unary(np.sinh, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate(cosh(input))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine of each element."""
    return record(
        unary(np.cosh, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate(sinh(input))),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, names="asinh arcsinh", layout=like_operands)
def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine of each element."""
    return record(
        unary(np.arcsinh, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate((input * input + 1).rsqrt())),
    )


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, names="acosh arccosh", layout=like_operands)
def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine of each element."""

    def gradient(grad: Tensor) -> Tensor:
        if isinstance(input._dtype, Complex):  # one root of the product is on the wrong branch
            return grad * conjugate((input + 1).rsqrt() * (input - 1).rsqrt())
        return grad * (input * input - 1).rsqrt()

    return record(unary(np.arccosh, rules.float_promoted, input), (input, gradient))


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, names="atanh arctanh", layout=like_operands)
def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
    return record(
        unary(np.arctanh, rules.float_promoted, input),
        (input, lambda grad: grad / conjugate(1 - input * input)),
    )


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return record(unary(np.deg2rad, rules.real_function, input), (input, deg2rad))


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return record(unary(np.rad2deg, rules.real_function, input), (input, rad2deg))
