"""Circular and hyperbolic functions, and their inverses. Angles are in radians."""

from __future__ import annotations

import numpy as np

from typedtensor._rules import pointwise as rules
from typedtensor._rules.dtypes import Complex
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.elementwise import (
    compute,
    conjugate,
    unary,
)
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.signatures import division_op, float_promoted_op

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "rad2deg",
    "sin",
    "sinh",
    "tan",
]


@float_promoted_op
def sin(input: Tensor) -> Tensor:
    """The sine of each element."""
    return record(
        unary(np.sin, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate(cos(input))),
    )


@float_promoted_op
def cos(input: Tensor) -> Tensor:
    """The cosine of each element."""
    return record(
        unary(np.cos, rules.float_promoted, input),
        (input, lambda grad: grad * -conjugate(sin(input))),
    )


@float_promoted_op
def tan(input: Tensor) -> Tensor:
    """The tangent of each element."""
    return record(
        unary(np.tan, rules.float_promoted, input),
        (input, from_result(lambda grad, result: grad * conjugate(1 + result * result))),
    )


@float_promoted_op
def asin(input: Tensor) -> Tensor:
    """The inverse sine of each element."""
    return record(
        unary(np.arcsin, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate((1 - input * input).rsqrt())),
    )


@float_promoted_op
def acos(input: Tensor) -> Tensor:
    """The inverse cosine of each element."""
    return record(
        unary(np.arccos, rules.float_promoted, input),
        (input, lambda grad: grad * -conjugate((1 - input * input).rsqrt())),
    )


@float_promoted_op
def atan(input: Tensor) -> Tensor:
    """The inverse tangent of each element."""
    return record(
        unary(np.arctan, rules.float_promoted, input),
        (input, lambda grad: grad / conjugate(1 + input * input)),
    )


@division_op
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


@float_promoted_op
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine of each element."""
    return record(
        unary(np.sinh, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate(cosh(input))),
    )


@float_promoted_op
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine of each element."""
    return record(
        unary(np.cosh, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate(sinh(input))),
    )


@float_promoted_op
def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine of each element."""
    return record(
        unary(np.arcsinh, rules.float_promoted, input),
        (input, lambda grad: grad * conjugate((input * input + 1).rsqrt())),
    )


@float_promoted_op
def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine of each element."""

    def gradient(grad: Tensor) -> Tensor:
        if isinstance(input._dtype, Complex):  # one root of the product is on the wrong branch
            return grad * conjugate((input + 1).rsqrt() * (input - 1).rsqrt())
        return grad * (input * input - 1).rsqrt()

    return record(unary(np.arccosh, rules.float_promoted, input), (input, gradient))


@float_promoted_op
def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
    return record(
        unary(np.arctanh, rules.float_promoted, input),
        (input, lambda grad: grad / conjugate(1 - input * input)),
    )


@float_promoted_op
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return record(unary(np.deg2rad, rules.real_function, input), (input, deg2rad))


@float_promoted_op
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return record(unary(np.rad2deg, rules.real_function, input), (input, rad2deg))


arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh


class TrigonometryMethods:
    """The ops above as methods."""

    __slots__ = ()

    acos = acos
    acosh = acosh
    arccos = arccos
    arccosh = arccosh
    arcsin = arcsin
    arcsinh = arcsinh
    arctan = arctan
    arctan2 = arctan2
    arctanh = arctanh
    asin = asin
    asinh = asinh
    atan = atan
    atan2 = atan2
    atanh = atanh
    cos = cos
    cosh = cosh
    deg2rad = deg2rad
    rad2deg = rad2deg
    sin = sin
    sinh = sinh
    tan = tan
