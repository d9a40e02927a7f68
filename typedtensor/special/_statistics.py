"""The normal distribution's functions, entropies and zeta."""

import math
from typing import Final, NoReturn

from typedtensor._backend import special
from typedtensor._backend.arrays import Array
from typedtensor._ops.pointwise.evaluation import as_tensor_like, compute, unary
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Real
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._tensor.tensor import Tensor

_ROOT_OF_TWO_PI: Final = math.sqrt(2 * math.pi)


def _from_scipy(name: str, input: Tensor) -> Array:
    return unary(special.function(name), rules.real_function, input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def ndtr(input: Tensor) -> Tensor:
    """The probability that a standard normal variable is at most each element."""
    return record(
        unary(special.ndtr, rules.real_function, input),
        (input, lambda grad: grad * (input * input / -2).exp() / _ROOT_OF_TWO_PI),
    )


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def log_ndtr(input: Tensor) -> Tensor:
    """The logarithm of `ndtr`, exact far to the left of zero."""

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        return grad * (input * input / -2 - result).exp() / _ROOT_OF_TWO_PI

    return record(_from_scipy("log_ndtr", input), (input, from_result(gradient)))


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`."""

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        return grad * _ROOT_OF_TWO_PI * (result * result / 2).exp()

    return record(_from_scipy("ndtri", input), (input, from_result(gradient)))


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def erfcx(input: Tensor) -> Tensor:
    """`exp(input ** 2) * erfc(input)`, without overflow."""

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        return grad * (2 * input * result - 2 / math.sqrt(math.pi))

    return record(_from_scipy("erfcx", input), (input, from_result(gradient)))


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def entr(input: Tensor) -> Tensor:
    """`-input * log(input)`: zero at zero, and -inf below it."""
    return record(_from_scipy("entr", input), (input, lambda grad: -grad * (1 + input.log())))


@signatures.division
@op(rules.xlogy, layout=like_operands)
def xlog1py(input: Tensor | Real, other: Tensor | Real) -> Tensor:
    """`input * log1p(other)`, and zero where `input` is zero unless `other` is NaN."""

    def to_input(grad: Tensor) -> Tensor:
        undefined = (as_tensor_like(input, grad) == 0) & (as_tensor_like(other, grad) <= -1)
        return xlog1py(grad, other).masked_fill(undefined, 0)

    return record(
        compute(special.function("xlog1py"), rules.xlogy, input, other),
        (input, to_input),
        (other, lambda grad: grad * input / (as_tensor_like(other, grad) + 1)),
    )


@signatures.division
@op(rules.xlogy, layout=like_operands)
def zeta(input: Tensor | Real, other: Tensor | Real) -> Tensor:
    """The Hurwitz zeta function: the sum of `(k + other) ** -input` over k from 0."""

    def to_input(_: Tensor) -> NoReturn:
        raise NotImplementedError("zeta has no gradient for its first argument")

    def to_other(grad: Tensor) -> Tensor:
        power = as_tensor_like(input, grad)
        return -grad * power * zeta(power + 1, other)

    return record(
        compute(special.function("zeta"), rules.xlogy, input, other),
        (input, to_input),
        (other, to_other),
    )
