"""Singular values, and what is found from them: ranks, pseudoinverses and least squares."""

import numpy as np

from typedtensor._ops.linalg.matrices import column_major, mirrored, product, row_major
from typedtensor._ops.linalg.singular_values import (
    left_inverse,
    pseudoinverse,
    significant,
    singular_factors,
    singular_values,
)
from typedtensor._rules.dtypes import Int64, int64
from typedtensor._rules.linalg import decompositions, solvers
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.linalg._results import SVD, LeastSquares


@op(decompositions.svd, layout=as_made)
def svd(
    A: Tensor[D], full_matrices: bool = True, *, driver: str | None = None
) -> SVD[Tensor[D], Tensor, Tensor[D]]:
    """`A = U @ diag(S) @ Vh`, with S falling. `full_matrices` makes U and Vh square.

    The sign of each pair of vectors is arbitrary. Every `driver` gives the exact decomposition.
    """
    infer(decompositions.svd, A, full_matrices, driver)
    u, s, vh = singular_factors(A, full_matrices)
    return SVD(column_major(u), s, column_major(vh))


@op(decompositions.svdvals)
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The S of `svd` alone, whose gradient is finite even where some values are equal."""
    infer(decompositions.svdvals, A, driver)
    return singular_values(A)


@op(solvers.matrix_rank)
def matrix_rank(
    input: Tensor,
    tol: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
) -> Tensor[Int64]:
    """How many singular values exceed both `atol`, and `rtol` times the largest.

    Without either, `rtol` is the dtype's epsilon times the longer side. `tol` is an `atol` with an
    `rtol` of zero. `hermitian` reads only the lower triangle.
    """
    infer(solvers.matrix_rank, input, tol, hermitian, atol, rtol)
    if tol is not None:
        atol, rtol = tol, 0
    values = singular_values(mirrored(input.detach()) if hermitian else input.detach())
    return significant(values, max(input.shape[-2:]), atol, rtol).sum(-1)


@op(solvers.pinv)
def pinv(
    input: Tensor[D],
    rcond: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
) -> Tensor[D]:
    """The pseudoinverse, at the rank that `matrix_rank` gives. `rcond` is `rtol`."""
    infer(solvers.pinv, input, rcond, hermitian, atol, rtol)
    return pseudoinverse(input, atol, rtol if rcond is None else rcond, hermitian)


@op(solvers.lstsq, layout=as_made)
def lstsq(
    input: Tensor[D], b: Tensor[D], rcond: float | None = None, *, driver: str | None = None
) -> LeastSquares[Tensor[D], Tensor, Tensor[Int64], Tensor]:
    """The smallest X that brings `input @ X` nearest to `b`. `rcond` is as in `pinv`.

    `driver` decides which other results are not empty: the rank for "gelsy", the default; the
    residuals of a tall matrix for "gels", which assumes full rank; and all three for "gelsd" and
    "gelss".
    """
    _, to_report, *_ = infer(solvers.lstsq, input, b, driver)
    if driver == "gels":
        rcond = 0
    elif rcond is not None and rcond < 0:  # LAPACK's way to ask for the dtype's epsilon
        rcond = float(np.finfo(input._array.dtype).eps)
    is_vector = infer(solvers.holds_vectors, input, b)
    targets = b.unsqueeze(-1) if is_vector else b
    gives_values = driver in ("gelsd", "gelss")
    inverse = None if gives_values else left_inverse(input, rcond)
    solution = product(pseudoinverse(input, None, rcond) if inverse is None else inverse, targets)
    if to_report.shape == (0,):
        residuals = solution.real.flatten()[:0].clone()
    else:
        errors = product(input, solution) - targets
        residuals = row_major((errors * errors.conj()).real.sum(-2))
    if inverse is None:
        values = singular_values(input.detach())
        rank = significant(values, max(input.shape[-2:]), None, rcond).sum(-1)
    else:
        values = input.real.new_empty(0)
        rank = input.new_full(input.shape[:-2], input.shape[-1], dtype=int64)
    return LeastSquares(
        row_major(solution.squeeze(-1)) if is_vector else column_major(solution),
        residuals,
        rank.new_empty(0) if driver == "gels" else rank,
        values if gives_values else values.new_empty(0),
    )
