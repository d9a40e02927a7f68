"""Orthogonal polynomials. A degree is cut to an integer, and a negative one gives zero."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from typedtensor._backend import special
from typedtensor._backend.arrays import Array
from typedtensor._ops.pointwise.evaluation import compute
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor.base import Real, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._tensor.tensor import Tensor

# From SciPy's module, degrees and points to the values there.
_Family: TypeAlias = Callable[[Any, Array, Array], Any]


def _evaluated(
    family: _Family, input: Tensor | Real, n: Tensor | Real, shifted: bool = False
) -> Tensor:
    """As in PyTorch, the result has no gradient."""

    def formula(scipy: Any, x: Array, n: Array) -> Array:
        points, degrees = x.astype(np.float64), n.astype(np.long)
        values = family(scipy, np.maximum(degrees, 0), 2 * points - 1 if shifted else points)
        return np.where(degrees < 0, 0, values)

    return wrap(compute(special.on_host(formula), rules.polynomial, input, n))


def _first_kind(scipy: Any, n: Array, x: Array) -> Any:
    return scipy.eval_chebyt(n, x)


def _second_kind(scipy: Any, n: Array, x: Array) -> Any:
    return scipy.eval_chebyu(n, x)


def _third_kind(scipy: Any, n: Array, x: Array) -> Any:
    return scipy.eval_chebyu(n, x) - scipy.eval_chebyu(n - 1, x)


def _fourth_kind(scipy: Any, n: Array, x: Array) -> Any:
    return scipy.eval_chebyu(n, x) + scipy.eval_chebyu(n - 1, x)


@op(rules.polynomial, layout=like_operands)
def chebyshev_polynomial_t(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The Chebyshev polynomial of the first kind and degree `n`."""
    return _evaluated(_first_kind, input, n)


@op(rules.polynomial, layout=like_operands)
def chebyshev_polynomial_u(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The Chebyshev polynomial of the second kind and degree `n`."""
    return _evaluated(_second_kind, input, n)


@op(rules.polynomial, layout=like_operands)
def chebyshev_polynomial_v(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The Chebyshev polynomial of the third kind and degree `n`."""
    return _evaluated(_third_kind, input, n)


@op(rules.polynomial, layout=like_operands)
def chebyshev_polynomial_w(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The Chebyshev polynomial of the fourth kind and degree `n`."""
    return _evaluated(_fourth_kind, input, n)


@op(rules.polynomial, layout=like_operands)
def shifted_chebyshev_polynomial_t(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """`chebyshev_polynomial_t` at `2 * input - 1`."""
    return _evaluated(_first_kind, input, n, shifted=True)


@op(rules.polynomial, layout=like_operands)
def shifted_chebyshev_polynomial_u(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """`chebyshev_polynomial_u` at `2 * input - 1`."""
    return _evaluated(_second_kind, input, n, shifted=True)


@op(rules.polynomial, layout=like_operands)
def shifted_chebyshev_polynomial_v(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """`chebyshev_polynomial_v` at `2 * input - 1`."""
    return _evaluated(_third_kind, input, n, shifted=True)


@op(rules.polynomial, layout=like_operands)
def shifted_chebyshev_polynomial_w(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """`chebyshev_polynomial_w` at `2 * input - 1`."""
    return _evaluated(_fourth_kind, input, n, shifted=True)


@op(rules.polynomial, layout=like_operands)
def hermite_polynomial_h(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`."""
    return _evaluated(lambda scipy, n, x: scipy.eval_hermite(n, x), input, n)


@op(rules.polynomial, layout=like_operands)
def hermite_polynomial_he(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`."""
    return _evaluated(lambda scipy, n, x: scipy.eval_hermitenorm(n, x), input, n)


@op(rules.polynomial, layout=like_operands)
def laguerre_polynomial_l(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The Laguerre polynomial of degree `n`."""
    return _evaluated(lambda scipy, n, x: scipy.eval_laguerre(n, x), input, n)


@op(rules.polynomial, layout=like_operands)
def legendre_polynomial_p(input: Tensor | Real, n: Tensor | Real) -> Tensor:
    """The Legendre polynomial of degree `n`."""
    return _evaluated(lambda scipy, n, x: scipy.eval_legendre(n, x), input, n)
