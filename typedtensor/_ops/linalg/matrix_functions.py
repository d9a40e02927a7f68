"""Determinants, powers and exponentials of square matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Final, Generic, NamedTuple, TypeVar

import numpy as np

from typedtensor._backend import lapack
from typedtensor._backend.arrays import converted, widened
from typedtensor._ops.linalg.matrices import identity, product, record_factors, row_major
from typedtensor._ops.linalg.singular_values import singular_factors
from typedtensor._ops.linalg.solvers import inverse, inverted
from typedtensor._ops.shape.joining import cat
from typedtensor._rules import dtypes
from typedtensor._rules.linalg import matrices as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D, S

_Sign = TypeVar("_Sign")
_Size = TypeVar("_Size")

# From this condition number on, rounding would show in a determinant times an inverse.
_NEARLY_SINGULAR: Final = 1e6


class SignLog(NamedTuple, Generic[_Sign, _Size]):
    """A determinant as its sign, and the logarithm of its magnitude."""

    sign: _Sign
    logabsdet: _Size


def _per_matrix(values: Tensor) -> Tensor:
    return values[..., None, None]


@op(rules.det, PUBLIC)
def det(input: Tensor[D]) -> Tensor[D]:
    """The determinant of each square matrix."""
    infer(rules.det, input)
    return record(
        lapack.det(input._array),
        (input, lambda grad: _per_matrix(grad) * cofactors(input).conj()),
    )


@op(rules.square)
def cofactors(input: Tensor) -> Tensor:
    """The derivative of `det`, which singular matrices have too."""
    inverses, info = inverted(input)
    conditions = input.detach().norm(dim=(-2, -1)) * inverses.detach().norm(dim=(-2, -1))
    if not ((info != 0) | (conditions > _NEARLY_SINGULAR)).any():
        return _per_matrix(det(input)) * inverses.mT
    u, s, vh = singular_factors(input)
    others = s.unsqueeze(-2).where(identity(s, s.shape[-1]) == 0, 1).prod(-1)
    return _per_matrix(det(u) * det(vh)) * product(u * others.unsqueeze(-2), vh).conj()


@op(rules.slogdet, PUBLIC)
def slogdet(input: Tensor[D]) -> SignLog[Tensor[D], Tensor]:
    """The sign of each determinant, and the logarithm of its magnitude, without overflow."""
    infer(rules.slogdet, input)

    def gradients(grads: Sequence[Tensor | None], results: Sequence[Tensor]) -> list[Tensor]:
        (to_sign, to_size), (sign, size) = grads, results
        rate = size.new_zeros(size.shape) if to_size is None else to_size
        if to_sign is not None and sign.is_complex():
            rate = rate + 1j * (to_sign * sign.conj()).imag
        return [_per_matrix(rate) * inverted(input)[0].mH]

    return SignLog(*record_factors(np.linalg.slogdet(input._array), [input], gradients))


@op(rules.det, PUBLIC | COMPOSED)
def logdet(input: Tensor[D]) -> Tensor[D]:
    """The logarithm of each determinant: -inf where that is zero, and NaN where it is negative."""
    sign, size = slogdet(input)
    return sign.log() + size if input.is_complex() else size.masked_fill(sign < 0, math.nan)


@op(rules.matrix_power, PUBLIC | COMPOSED, layout=as_made)
def matrix_power(input: Tensor[D, S], n: int) -> Tensor[D, S]:
    """Each square matrix multiplied by itself `n` times. A negative `n` inverts it first."""
    infer(rules.matrix_power, input, n)
    if n == 0:
        nowhere = input.new_zeros((), dtype=dtypes.bool_)  # keeps the result in the graph
        return row_major(input.where(nowhere, identity(input, input.shape[-1])))
    if n < 0:
        return inverse(input) if n == -1 else matrix_power(inverse(input), -n)
    if n == 1:
        return input.clone(memory_format=contiguous_format)
    half = input if n < 4 else matrix_power(input, n // 2)
    return product(half, half, input) if n % 2 else product(half, half)


@op(rules.matrix_exp, PUBLIC)
def matrix_exp(input: Tensor[D, S]) -> Tensor[D, S]:
    """The exponential of each square matrix: the sum of its powers over their factorials."""
    size = infer(rules.matrix_exp, input).shape[-1]

    def gradient(grad: Tensor) -> Tensor:
        # The derivative in a direction is a corner of the exponential of a block matrix.
        top, bottom = cat([input.mH, grad], -1), cat([grad.new_zeros(grad.shape), input.mH], -1)
        return matrix_exp(cat([top, bottom], -2))[..., :size, size:]

    powers = lapack.exponential(widened(input._array))
    return record(converted(powers, input._dtype), (input, gradient))
