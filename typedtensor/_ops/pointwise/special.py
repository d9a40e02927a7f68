"""Special functions. Most come from SciPy, which is imported on first use."""

from __future__ import annotations

import math
from typing import Any, Final, NoReturn

import numpy as np

from typedtensor._backend import pointwise, special
from typedtensor._backend.arrays import Array
from typedtensor._ops.pointwise.evaluation import (
    as_tensor_like,
    compute,
    conjugate,
    evaluate,
    unary,
)
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Real, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import IN_PLACE, PUBLIC
from typedtensor._tensor.result_layouts import like_operands, like_tensors
from typedtensor._typing import S

_ERF_SLOPE: Final = 2 / math.sqrt(math.pi)


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def erf(input: Tensor) -> Tensor:
    """The error function of each element."""
    return record(
        unary(special.function("erf"), rules.real_function, input),
        (input, lambda grad: _ERF_SLOPE * (-input * input).exp() * grad),
    )


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def erfc(input: Tensor) -> Tensor:
    """`1 - erf(input)`, exact for large elements."""
    return record(
        unary(special.function("erfc"), rules.real_function, input),
        (input, lambda grad: -_ERF_SLOPE * (-input * input).exp() * grad),
    )


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`."""
    return record(
        unary(special.function("erfinv"), rules.real_function, input),
        (input, from_result(lambda grad, result: (result * result).exp() / _ERF_SLOPE * grad)),
    )


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the magnitude of the gamma function."""
    return record(
        unary(special.lgamma, rules.real_function, input),
        (input, lambda grad: grad * digamma(input)),
    )


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return record(
        unary(special.function("digamma"), rules.real_function, input),
        (input, lambda grad: grad * polygamma(1, input)),
    )


@op(rules.polygamma, PUBLIC, layout=like_tensors)
def polygamma(n: int, input: Tensor[Any, S]) -> Tensor[Any, S]:
    """The nth derivative of `digamma`."""
    dtype = infer(rules.polygamma, n, input).dtype
    return record(
        evaluate(lambda array: special.polygamma(n, array), dtype, input),
        (input, lambda grad: grad * polygamma(n + 1, input)),
    )


@signatures.float_promoted
@op(rules.mvlgamma, PUBLIC | IN_PLACE)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    dtype = infer(rules.mvlgamma, input, p).dtype
    shifts = input.new_tensor([-step / 2 for step in range(p)], dtype=dtype)
    return lgamma(input.unsqueeze(-1) + shifts).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


def _incomplete_gamma(name: str, sign: int, input: Tensor, other: Tensor) -> Tensor:
    def to_input(_: Tensor) -> NoReturn:
        raise NotImplementedError("igamma and igammac have no gradient for their first argument")

    return record(
        compute(special.function(name), rules.floating_pair, input, other),
        (input, to_input),
        (
            other,
            lambda grad: sign * grad * ((input - 1) * other.log() - other - lgamma(input)).exp(),
        ),
    )


@signatures.promoted
@op(rules.floating_pair, PUBLIC | IN_PLACE, layout=like_operands)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The regularised lower incomplete gamma function of order `input`, at `other`."""
    return _incomplete_gamma("gammainc", 1, input, other)


@signatures.promoted
@op(rules.floating_pair, PUBLIC | IN_PLACE, layout=like_operands)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """`1 - igamma(input, other)`, exact where that is small."""
    return _incomplete_gamma("gammaincc", -1, input, other)


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_operands)
def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order zero."""
    return record(
        unary(special.function("i0"), rules.real_function, input),
        (input, lambda grad: grad * i1(input)),
    )


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order one: the derivative of `i0`."""

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        nonzero = input != 0
        return grad * (i0(input) - result / input.where(nonzero, 1)).where(nonzero, 0.5)

    return record(
        unary(special.function("i1"), rules.real_function, input), (input, from_result(gradient))
    )


@signatures.float_promoted
@op(rules.real_function, PUBLIC | IN_PLACE, layout=like_tensors)
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, elements are first kept that far inside 0 and 1."""
    clamps = eps is not None and eps >= 0
    low = eps if eps is not None and clamps else 0.0

    def log_odds(array: Array) -> Any:
        if clamps:
            array = np.where(array < low, low, np.minimum(array, 1 - array.dtype.type(low)))
        return np.log(array / (1 - array))

    def gradient(grad: Tensor) -> Tensor:
        inside = (input >= low) & (input <= 1 - low)
        return (grad / (input * (1 - input))).where(inside, 0 if clamps else math.nan)

    return record(unary(log_odds, rules.real_function, input), (input, gradient))


@signatures.float_promoted
@op(rules.float_promoted, PUBLIC | IN_PLACE, layout=like_operands)
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and one at zero."""

    def gradient(grad: Tensor) -> Tensor:
        nonzero = input != 0
        turn = math.pi * input.where(nonzero, 1)
        slope = math.pi * (turn * turn.cos() - turn.sin()) / (turn * turn)
        # At zero the slope is zero, and its series gives the second derivative.
        return grad * conjugate(slope.where(nonzero, input * -(math.pi**2 / 3)))

    return record(unary(pointwise.sinc, rules.float_promoted, input), (input, gradient))


@signatures.division
@op(rules.xlogy, PUBLIC | IN_PLACE, layout=like_operands)
def xlogy(input: Tensor | Real, other: Tensor | Real) -> Tensor:
    """`input * log(other)`, and zero where `input` is zero unless `other` is NaN."""

    def to_input(grad: Tensor) -> Tensor:
        return xlogy(grad, other).where(~((input == 0) & (as_tensor_like(other, grad) <= 0)), 0)

    return record(
        compute(pointwise.xlogy, rules.xlogy, input, other),
        (input, to_input),
        (other, lambda grad: grad * input / other),
    )
