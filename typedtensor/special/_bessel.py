"""Bessel and Airy functions. As in PyTorch, only `i0e` and `i1e` have gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._backend import special
from typedtensor._backend.arrays import Array
from typedtensor._ops.pointwise.evaluation import unary
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._tensor.tensor import Tensor


def _untracked(function: Callable[[Array], Any], input: Tensor) -> Tensor:
    return wrap(unary(function, rules.real_function, input))


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def i0e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i0(input)`, without overflow."""
    return record(
        unary(special.function("i0e"), rules.real_function, input),
        (input, from_result(lambda grad, result: grad * (i1e(input) - input.sign() * result))),
    )


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def i1e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i1(input)`, without overflow."""

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        nonzero = input != 0
        slope = i0e(input) - result * (input.sign() + 1 / input.where(nonzero, 1))
        return grad * slope.where(nonzero, 0.5)

    return record(
        unary(special.function("i1e"), rules.real_function, input), (input, from_result(gradient))
    )


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def bessel_j0(input: Tensor) -> Tensor:
    """The Bessel function of the first kind and order zero."""
    return _untracked(special.function("j0"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def bessel_j1(input: Tensor) -> Tensor:
    """The Bessel function of the first kind and order one."""
    return _untracked(special.function("j1"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def bessel_y0(input: Tensor) -> Tensor:
    """The Bessel function of the second kind and order zero."""
    return _untracked(special.function("y0"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def bessel_y1(input: Tensor) -> Tensor:
    """The Bessel function of the second kind and order one."""
    return _untracked(special.function("y1"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def modified_bessel_i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order zero."""
    return _untracked(special.function("i0"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def modified_bessel_i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order one."""
    return _untracked(special.function("i1"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def modified_bessel_k0(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order zero."""
    return _untracked(special.function("k0"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def modified_bessel_k1(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind and order one."""
    return _untracked(special.function("k1"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def scaled_modified_bessel_k0(input: Tensor) -> Tensor:
    """`exp(input) * modified_bessel_k0(input)`, without underflow."""
    return _untracked(special.function("k0e"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def scaled_modified_bessel_k1(input: Tensor) -> Tensor:
    """`exp(input) * modified_bessel_k1(input)`, without underflow."""
    return _untracked(special.function("k1e"), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def spherical_bessel_j0(input: Tensor) -> Tensor:
    """`sin(input) / input`: one at zero, and zero at the infinities."""
    return _untracked(lambda x: np.where(x == 0, 1, np.where(np.isinf(x), 0, np.sin(x) / x)), input)


@signatures.float_promoted
@op(rules.real_function, layout=like_operands)
def airy_ai(input: Tensor) -> Tensor:
    """The Airy function Ai."""
    return _untracked(special.on_host(lambda scipy, x: scipy.airy(x)[0]), input)
