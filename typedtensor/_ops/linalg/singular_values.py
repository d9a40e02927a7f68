"""The singular value decomposition, and the pseudoinverse that comes of it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from typedtensor._backend import lapack
from typedtensor._ops.linalg.matrices import (
    diagonal_of,
    identity,
    mirrored,
    product,
    record_factors,
    require_no_phase,
    with_diagonal,
)
from typedtensor._ops.linalg.solvers import inverted
from typedtensor._rules import dtypes
from typedtensor._rules.linalg import decompositions, solvers
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record, tracked
from typedtensor._tensor.registry import PUBLIC
from typedtensor._typing import D


@op(decompositions.svd)
def singular_factors(A: Tensor, full_matrices: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and Vh."""
    arrays = lapack.converged(np.linalg.svd, A._array, full_matrices=full_matrices)
    u, s, vh = record_factors(arrays, [A], _svd_gradient)
    return u, s, vh


def singular_values(A: Tensor) -> Tensor:
    """S alone. Only its gradient needs the vectors."""
    if tracked(A):
        return singular_factors(A, full_matrices=False)[1]
    return wrap(lapack.converged(np.linalg.svd, A._array, compute_uv=False))


def _svd_gradient(grads: Sequence[Tensor | None], factors: Sequence[Tensor]) -> list[Tensor]:
    (u, s, vh), (to_u, to_s, to_vh) = factors, grads
    count = s.shape[-1]  # any further vectors are arbitrary, and have no gradient
    u, v = u[..., :count], vh[..., :count, :].mH
    to_s = s.new_zeros(s.shape) if to_s is None else to_s
    if to_u is None and to_vh is None:
        return [product(u * to_s.unsqueeze(-2), v.mH)]
    to_u = u.new_zeros(u.shape) if to_u is None else to_u[..., :count]
    to_v = v.new_zeros(v.shape) if to_vh is None else to_vh[..., :count, :].mH
    along_u, along_v = product(u.mH, to_u), product(v.mH, to_v)
    across, down = s.unsqueeze(-2), s.unsqueeze(-1)
    gaps = with_diagonal(across * across - down * down, s.new_ones(s.shape))
    core = ((along_u - along_u.mH) * across + down * (along_v - along_v.mH)) / gaps
    if u.is_complex():
        turning = diagonal_of(along_u).imag
        require_no_phase(turning + diagonal_of(along_v).imag, "singular vectors")
        if grads[0] is not None and to_vh is not None:
            to_s = to_s + 1j * turning / s
    result = product(u, with_diagonal(core, to_s), v.mH)
    # The longer vectors can also move out of the space that they span.
    if u.shape[-2] > count and grads[0] is not None:
        result = result + product((to_u - product(u, along_u)) / across, v.mH)
    if v.shape[-2] > count and to_vh is not None:
        result = result + product(u, ((to_v - product(v, along_v)) / across).mH)
    return [result]


def significant(
    values: Tensor, size: int, atol: Tensor | float | None, rtol: Tensor | float | None
) -> Tensor:
    """Which singular values, of matrices whose longer side is `size`, are not taken for zero."""

    def for_each_matrix(tolerance: Tensor | float) -> Tensor:
        if isinstance(tolerance, Tensor):
            return tolerance.detach().to(dtypes.float64).unsqueeze(-1)
        return values.new_full((1,), tolerance, dtype=dtypes.float64)

    absolute = for_each_matrix(0.0 if atol is None else atol)
    if rtol is None:
        rounding = float(np.finfo(values._array.dtype).eps) * size
        relative = for_each_matrix(rounding).where(absolute <= 0, 0)
    else:
        relative = for_each_matrix(rtol)
    return values > absolute.maximum(relative * values[..., :1])


def pseudoinverse(
    A: Tensor, atol: Tensor | float | None, rtol: Tensor | float | None, hermitian: bool = False
) -> Tensor:
    """The pseudoinverse, whose gradient does not pass through the singular vectors."""
    u, s, vh = singular_factors(mirrored(A.detach()) if hermitian else A.detach(), False)
    scales = s.reciprocal().where(significant(s, max(A.shape[-2:]), atol, rtol), 0)
    result = product(vh.mH * scales.unsqueeze(-2), u.mH)
    return record(result._array, (A, from_result(partial(_pseudoinverse_gradient, A))))


def left_inverse(A: Tensor, rtol: float | None) -> Tensor | None:
    """`pseudoinverse` by the cheaper QR, or None unless the columns are plainly independent."""
    rows, columns = A.shape[-2:]
    if not isinstance(A._array, np.ndarray) or rows < columns or not A.numel():
        return None
    q, r = map(wrap, np.linalg.qr(A._array))
    inverse, _ = inverted(r)
    # The product of these norms is at least the ratio of the extreme singular values.
    conditions = r.norm(dim=(-2, -1)) * inverse.norm(dim=(-2, -1))
    least = max(rtol or 0, float(np.finfo(A._array.dtype).eps) * rows)
    if not ((conditions > 0) & (conditions * least < 0.5)).all():
        return None
    result = product(inverse, q.mH)
    return record(result._array, (A, from_result(partial(_pseudoinverse_gradient, A))))


def _pseudoinverse_gradient(A: Tensor, grad: Tensor, result: Tensor) -> Tensor:
    if A.shape[-2] < A.shape[-1]:  # so that every square product is of the shorter side
        return _pseudoinverse_gradient(A.mH, grad.mH, result.mH).mH
    outside_columns = product(grad.mH, product(result, result.mH))
    outside_columns = outside_columns - product(A, product(result, outside_columns))
    outside_rows = product(result, grad.mH, identity(A, A.shape[-1]) - product(result, A))
    return product(result.mH, outside_rows - product(grad, result.mH)) + outside_columns


@op(solvers.pinverse, PUBLIC)
def pinverse(input: Tensor[D], rcond: float = 1e-15) -> Tensor[D]:
    """The pseudoinverse. Singular values up to `rcond` times the largest count as zero."""
    infer(solvers.pinverse, input)
    return pseudoinverse(input, None, rcond)
