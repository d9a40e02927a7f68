"""The Cholesky, QR and LDL factorizations, and determinants."""

from typing import Final, cast

import numpy as np

from typedtensor._backend import lapack
from typedtensor._backend.arrays import Array
from typedtensor._ops.linalg import matrix_functions
from typedtensor._ops.linalg.matrices import (
    column_major,
    product,
    record_without_gradient,
    require_success,
)
from typedtensor._ops.linalg.matrix_functions import SignLog
from typedtensor._ops.linalg.orthogonal import orthogonal_factors
from typedtensor._ops.linalg.packed_factors import orgqr
from typedtensor._ops.linalg.solvers import (
    SINGULAR,
    substituted,
    substituted_on_right,
)
from typedtensor._rules.dtypes import Int32
from typedtensor._rules.linalg import decompositions as rules
from typedtensor._rules.linalg import matrices
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.linalg._results import (
    QR,
    CholeskyInfo,
    LDPivots,
    LDPivotsInfo,
)

_INDEFINITE: Final = (
    "got a matrix that is not positive-definite, from its leading minor of order {}"
)


@op(rules.cholesky_ex, layout=as_made)
def cholesky_ex(
    input: Tensor[D, S], *, upper: bool = False, check_errors: bool = False
) -> CholeskyInfo[Tensor[D, S], Tensor[Int32]]:
    """`cholesky`, which reports a matrix that is not positive-definite in `info`."""
    infer(rules.cholesky_ex, input)

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        lower, to_lower = (result.mH, grad.mH) if upper else (result, grad)
        inner = product(lower.mH, to_lower).tril()
        inner = substituted(lower.mH, (inner + inner.tril(-1).mH) / 2, upper=True)
        return substituted_on_right(lower, inner, upper=False)

    # The transpose of a Hermitian matrix has the transpose of its upper factor for a lower one.
    factors, steps = lapack.cholesky(input._array.swapaxes(-2, -1) if upper else input._array)
    info = wrap(steps)
    if check_errors:
        require_success(info, _INDEFINITE)
    result = record(factors.swapaxes(-2, -1) if upper else factors, (input, from_result(gradient)))
    return CholeskyInfo(column_major(result), info)


@op(matrices.square, layout=as_made)
def cholesky(input: Tensor[D, S], *, upper: bool = False) -> Tensor[D, S]:
    """The lower triangle L of `input = L @ L.mH`, or with `upper`, `L.mH`.

    Only that triangle of `input` is read. One that is not positive-definite raises `LinAlgError`.
    """
    return cholesky_ex(input, upper=upper, check_errors=True).L


@op(rules.qr, layout=as_made)
def qr(A: Tensor[D], mode: str = "reduced") -> QR[Tensor[D], Tensor[D]]:
    """`A = Q @ R`. Mode "complete" makes Q square, and "r" leaves it empty."""
    infer(rules.qr, A, mode)
    if mode == "r":
        r = record_without_gradient(cast("Array", np.linalg.qr(A._array, "r")), A)
        return QR(record_without_gradient(A.new_empty(0)._array, A), column_major(r))
    return QR(*map(column_major, orthogonal_factors(A, mode)))


@op(rules.householder_product, layout=as_made)
def householder_product(input: Tensor[D, S], tau: Tensor[D]) -> Tensor[D, S]:
    """The first columns of the product of the reflectors that lie below the diagonal."""
    return orgqr(input, tau)


@op(rules.ldl_factor_ex, layout=as_made)
def ldl_factor_ex(
    input: Tensor[D, S], *, hermitian: bool = False, check_errors: bool = False
) -> LDPivotsInfo[Tensor[D, S], Tensor[Int32], Tensor[Int32]]:
    """`ldl_factor`, which reports a singular matrix in `info`."""
    infer(rules.ldl_factor_ex, input)
    packed, pivots, steps = lapack.ldl_factor(input._array, hermitian)
    info = wrap(steps)
    if check_errors:
        require_success(info, SINGULAR)
    return LDPivotsInfo(column_major(record_without_gradient(packed, input)), wrap(pivots), info)


@op(rules.ldl_factor, layout=as_made)
def ldl_factor(
    input: Tensor[D, S], *, hermitian: bool = False
) -> LDPivots[Tensor[D, S], Tensor[Int32]]:
    """The factors of symmetric or Hermitian matrices, for `ldl_solve`. They have no gradient."""
    return LDPivots(*ldl_factor_ex(input, hermitian=hermitian, check_errors=True)[:2])


@op(matrices.det_of, COMPOSED)
def det(A: Tensor[D]) -> Tensor[D]:
    """The determinant of each square matrix."""
    return matrix_functions.det(A)


@op(matrices.slogdet_of, COMPOSED)
def slogdet(A: Tensor[D]) -> SignLog[Tensor[D], Tensor]:
    """The sign of each determinant, and the logarithm of its magnitude, without overflow."""
    return matrix_functions.slogdet(A)
