"""The LU factorization, and systems solved with it."""

from functools import partial

import numpy as np

from typedtensor._backend import lapack
from typedtensor._ops.linalg.matrices import (
    column_major,
    product,
    require_success,
    row_major,
)
from typedtensor._ops.linalg.packed_factors import PLU, lu_unpack, row_order, triangles
from typedtensor._ops.linalg.solvers import (
    SINGULAR,
    substituted,
    substituted_on_right,
)
from typedtensor._ops.shape.joining import cat
from typedtensor._rules.dtypes import Int32
from typedtensor._rules.linalg import decompositions as rules
from typedtensor._rules.linalg import solvers
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.linalg._results import (
    LUPivots,
    LUPivotsInfo,
)


@op(rules.lu_factor_ex, layout=as_made)
def lu_factor_ex(
    A: Tensor[D, S], *, pivot: bool = True, check_errors: bool = False
) -> LUPivotsInfo[Tensor[D, S], Tensor[Int32], Tensor[Int32]]:
    """`lu_factor`, which reports a singular matrix in `info`."""
    infer(rules.lu_factor_ex, A)
    packed, swaps, steps = lapack.lu_factor(A._array, pivot)
    pivots, info = wrap(swaps), wrap(steps)
    if check_errors:
        require_success(info, SINGULAR)
    result = record(packed, (A, from_result(partial(_gradient, pivots))))
    return LUPivotsInfo(column_major(result), pivots, info)


def _gradient(pivots: Tensor, grad: Tensor, packed: Tensor) -> Tensor:
    # Both factors have a square part. A tall matrix has more of L below, a wide one more of U.
    size = pivots.shape[-1]
    lower, upper = triangles(packed[..., :size, :size])
    to_square, to_below, to_beside = (
        grad[..., :size, :size],
        grad[..., size:, :size],
        grad[..., :size, size:],
    )
    of_lower = product(lower.mH, to_square) - product(to_beside, packed[..., :size, size:].mH)
    of_upper = product(to_square, upper.mH) - product(packed[..., size:, :size].mH, to_below)
    core = of_lower.tril(-1) + of_upper.triu()
    result = substituted(lower.mH, core, upper=True)
    result = substituted_on_right(upper.mH, cat([result, to_below], -2), upper=False)
    if to_beside.shape[-1]:
        result = cat([result, substituted(lower.mH, to_beside, upper=True)], -1)
    return _rows(result, row_order(pivots, result.shape[-2]).argsort(-1))


def _rows(matrices: Tensor, order: Tensor) -> Tensor:
    """The rows of each matrix in another order, broadcasting the batch dims."""
    batch = np.broadcast_shapes(matrices.shape[:-2], order.shape[:-1])
    shape = (*batch, *matrices.shape[-2:])
    return matrices.expand(shape).gather(-2, order.unsqueeze(-1).expand(shape))


@op(rules.lu_factor, layout=as_made)
def lu_factor(A: Tensor[D, S], *, pivot: bool = True) -> LUPivots[Tensor[D, S], Tensor[Int32]]:
    """`lu` in the compact form that `lu_solve` takes. A singular matrix raises `LinAlgError`."""
    return LUPivots(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


@op(rules.lu, layout=as_made)
def lu(A: Tensor[D], *, pivot: bool = True) -> PLU[Tensor[D], Tensor[D], Tensor[D]]:
    """`A = P @ L @ U`. Without `pivot`, no rows are swapped and P is empty."""
    packed, pivots, _ = lu_factor_ex(A, pivot=pivot)
    return lu_unpack(packed, pivots, unpack_pivots=pivot)


@op(solvers.lu_solve, layout=as_made)
def lu_solve(
    LU: Tensor[D], pivots: Tensor, B: Tensor[D], *, left: bool = True, adjoint: bool = False
) -> Tensor[D]:
    """The X of `A @ X = B`, or of `X @ A = B`, given `lu_factor(A)`. `adjoint` uses `A.mH`."""
    infer(solvers.lu_solve, LU, pivots, B, left)
    if not left:
        return row_major(lu_solve(LU, pivots, B.mH, adjoint=not adjoint).conj_physical().mT)
    order = row_order(pivots, LU.shape[-1])
    if adjoint:
        halfway = substituted(LU.mH, B, upper=False)
        result = _rows(substituted(LU.mH, halfway, upper=True, unit=True), order.argsort(-1))
    else:
        halfway = substituted(LU, _rows(B, order), upper=False, unit=True)
        result = substituted(LU, halfway, upper=True)
    return column_major(result)
