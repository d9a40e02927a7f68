"""Rules for factorizations, eigenvalues and singular values."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Int32
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.linalg.matrices import info, nothing, real, sizes, square
from typedtensor._rules.options import require_choice
from typedtensor._rules.sizes.dims import Dim, differ, less, smaller
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_dtype,
    require_same_dtype,
    require_shape,
    shapes_differ,
    stretches_to,
)


def cholesky_ex(input: Spec) -> tuple[Spec, Spec]:
    return square(input), info(input)


def _factors(input: Spec, complete: bool = False) -> tuple[Spec, Spec]:
    """Two matrices whose product has the shape of `input`, with as few columns as will do."""
    batch, rows, columns = sizes(input)
    inner = rows if complete else smaller(rows, columns)
    return input.with_shape((*batch, rows, inner)), input.with_shape((*batch, inner, columns))


def _diagonal(input: Spec) -> Spec:
    batch, rows, columns = sizes(input)
    return input.with_shape((*batch, smaller(rows, columns)))


def qr(A: Spec, mode: str = "reduced") -> tuple[Spec, Spec]:
    require_choice("mode", mode, "reduced", "complete", "r")
    q, r = _factors(A, mode == "complete")
    return nothing(q) if mode == "r" else q, r


def lu_factor(A: Spec) -> tuple[Spec, Spec]:
    return A, _diagonal(A).with_dtype(dtypes.int32)


def lu_factor_ex(A: Spec) -> tuple[Spec, Spec, Spec]:
    return *lu_factor(A), info(A)


def lu(A: Spec, pivot: bool = True) -> tuple[Spec, Spec, Spec]:
    return _factors(A, complete=True)[0] if pivot else nothing(A), *_factors(A)


def require_pivots(pivots: Spec, factors: Spec) -> None:
    require_dtype(pivots.dtype, Int32, "Int32 pivots")
    require_shape(pivots, _diagonal(factors).shape, "pivots")


def lu_unpack(
    LU_data: Spec, LU_pivots: Spec, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Spec, Spec, Spec]:
    p, lower, upper = lu(LU_data, unpack_pivots)
    if unpack_pivots:
        require_pivots(LU_pivots, LU_data)
    factors = (lower, upper) if unpack_data else (nothing(lower), nothing(upper))
    return p, *factors


def row_order(pivots: Spec, rows: Dim) -> Spec:
    return Spec(dtypes.int64, (*pivots.shape[:-1], rows))


def ldl_factor(input: Spec) -> tuple[Spec, Spec]:
    return lu_factor(square(input))


def ldl_factor_ex(input: Spec) -> tuple[Spec, Spec, Spec]:
    return lu_factor_ex(square(input))


def geqrf(input: Spec) -> tuple[Spec, Spec]:
    return input, _diagonal(input)


def _require_reflectors(input: Spec, tau: Spec) -> None:
    batch, rows, columns = sizes(input)
    require_same_dtype(input=input, tau=tau)
    if not tau.shape or shapes_differ(tau.shape[:-1], batch):
        raise ShapeError(f"needs a vector of factors for each matrix of {input}, got {tau}")
    if less(rows, tau.shape[-1]) or less(columns, tau.shape[-1]):
        raise ShapeError(f"has more factors in {tau} than there are reflectors in {input}")


def householder_product(input: Spec, tau: Spec) -> Spec:
    _require_reflectors(input, tau)
    if less(input.shape[-2], input.shape[-1]):
        raise ShapeError(f"needs at least as many rows as columns, got {input}")
    return input


def orgqr(input: Spec, input2: Spec) -> Spec:
    return householder_product(input, input2)


def ormqr(input: Spec, input2: Spec, input3: Spec, left: bool = True) -> Spec:
    _require_reflectors(input, input2)
    batch, rows, columns = sizes(input3)
    require_same_dtype(input=input, input3=input3)
    if shapes_differ(batch, input.shape[:-2]) or differ(rows if left else columns, input.shape[-2]):
        raise ShapeError(f"cannot multiply {input3} by the reflectors in {input}")
    return input3


def eigvals(input: Spec) -> Spec:
    return _diagonal(square(input)).with_dtype(promotion.promoted(input.dtype, dtypes.complex64))


def eig(input: Spec) -> tuple[Spec, Spec]:
    values = eigvals(input)
    return values, square(input).with_dtype(values.dtype)


def eigvalsh(input: Spec, UPLO: str = "L") -> Spec:
    require_choice("UPLO", UPLO.upper() if isinstance(UPLO, str) else UPLO, "L", "U")
    return real(_diagonal(square(input)))


def eigh(input: Spec, UPLO: str = "L") -> tuple[Spec, Spec]:
    return eigvalsh(input, UPLO), square(input)


def svdvals(A: Spec, driver: str | None = None) -> Spec:
    if driver is not None:
        require_choice("driver", driver, "gesvd", "gesvdj", "gesvda")
    return real(_diagonal(A))


def svd(A: Spec, full_matrices: bool = True, driver: str | None = None) -> tuple[Spec, Spec, Spec]:
    batch, _, columns = sizes(A)
    u, vh = _factors(A, full_matrices)
    return u, svdvals(A, driver), A.with_shape((*batch, columns, columns)) if full_matrices else vh


def svd_lowrank(
    A: Spec, q: Dim | None = 6, niter: Dim | None = 2, M: Spec | None = None
) -> tuple[Spec, Spec, Spec]:
    batch, rows, columns = sizes(A)
    require_at_least(0, q=() if q is None else q, niter=() if niter is None else niter)
    require_same_dtype(A=A, M=M)
    if M is not None and not stretches_to(M.shape, A.shape):
        raise ShapeError(f"cannot stretch M, {M}, to {A}")
    rank = smaller(6 if q is None else q, smaller(rows, columns))
    u, v = (A.with_shape((*batch, size, rank)) for size in (rows, columns))
    return u, real(A.with_shape((*batch, rank))), v


def pca_lowrank(A: Spec, q: Dim | None = None, niter: Dim = 2) -> tuple[Spec, Spec, Spec]:
    if q is not None and less(_diagonal(A).shape[-1], q):
        raise ShapeError(f"needs q of at most the shorter side of {A}, got {q}")
    return svd_lowrank(A, q, niter)
