"""Rules for inverses, and for the solutions of linear systems."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.linalg.decompositions import require_pivots, svdvals
from typedtensor._rules.linalg.matrices import info, nothing, real, require_precise, sizes, square
from typedtensor._rules.options import require_choice
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Undecided,
    Unknown,
    differ,
    less,
    literal,
    most_precise,
    product,
    show_shape,
)
from typedtensor._rules.spec import (
    Operand,
    Spec,
    axes,
    broadcast,
    common_dtype,
    require_at_least,
    require_matrices,
    require_real,
    require_same_dtype,
    shapes_differ,
    stretches_to,
)


def inv(A: Spec) -> Spec:
    return square(A)


def inv_ex(A: Spec) -> tuple[Spec, Spec]:
    return square(A), info(A)


def _batch_of_system(A: Spec, B: Spec, equations: Dim, batch: Dims) -> Dims:
    """The batch dims of a solution, given how many equations B has, and its own batch dims."""
    require_same_dtype(A=A, B=B)
    if differ(A.shape[-2], equations):
        raise ShapeError(f"cannot solve {A} against {B}: {A.shape[-2]} is not {equations}")
    try:
        return broadcast(A.shape[:-2], batch)
    except ShapeError:
        raise ShapeError(f"cannot solve {A} against {B}: the batch dims differ") from None


def solution(A: Spec, B: Spec, left: bool = True) -> Spec:
    """The X of `A @ X = B`, or of `X @ A = B`, where B holds matrices."""
    size = square(A).shape[-1]
    require_matrices(B)
    position = -2 if left else -1
    result = B.with_shape((*_batch_of_system(A, B, B.shape[position], B.shape[:-2]), *B.shape[-2:]))
    return result.with_size(result.ndim + position, most_precise(size, B.shape[position]))


def solved(A: Spec, B: Spec) -> tuple[Spec, Spec]:
    return solution(A, B), info(A)


def holds_vectors(A: Spec, B: Spec) -> bool:
    """Whether B is one vector, or one for each matrix of A."""
    if B.ndim == 1:
        return True
    if shapes_differ(A.shape[:-1], B.shape):
        return False
    if any(isinstance(size, Unknown) for size in (*A.shape[:-1], *B.shape)):
        raise Undecided(None)
    return True


def solve(A: Spec, B: Spec, left: bool = True) -> Spec:
    size = square(A).shape[-1]
    if not holds_vectors(A, B):
        return solution(A, B, left)
    if not left:
        raise ShapeError(f"needs matrices in B when left is False, got {B}; use B.unsqueeze(-2)")
    batch = _batch_of_system(A, B, B.shape[-1], B.shape[:-1])
    return B.with_shape((*batch, most_precise(size, B.shape[-1])))


def solve_ex(A: Spec, B: Spec, left: bool = True) -> tuple[Spec, Spec]:
    return solve(A, B, left), info(A)


def solve_triangular(input: Spec, B: Spec, left: bool = True) -> Spec:
    return solution(input, B, left)


def cholesky_solve(input: Spec, input2: Spec) -> Spec:
    return solution(input2, input)


def lu_solve(LU: Spec, pivots: Spec, B: Spec, left: bool = True) -> Spec:
    require_pivots(pivots, square(LU))
    return solution(LU, B, left)


def ldl_solve(LD: Spec, pivots: Spec, B: Spec) -> Spec:
    return lu_solve(LD, pivots, B)


def _require_tolerances(input: Spec, **tolerances: Operand | None) -> None:
    """The first is the older way to say what `atol` and `rtol` do."""
    older, *_ = tolerances
    given = {name: each for name, each in tolerances.items() if each is not None}
    if older in given and len(given) > 1:
        raise TypeError(f"expected {older}, or atol and rtol, but not both")
    for name, each in given.items():
        require_real(common_dtype(each))
        if isinstance(each, Spec) and not stretches_to(each.shape, input.shape[:-2]):
            raise ShapeError(f"needs at most one {name} for each matrix of {input}, got {each}")


def pinv(
    input: Spec,
    rcond: Operand | None = None,
    hermitian: bool = False,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Spec:
    batch, rows, columns = sizes(square(input) if hermitian else input)
    _require_tolerances(input, rcond=rcond, atol=atol, rtol=rtol)
    return input.with_shape((*batch, columns, rows))


def pinverse(input: Spec) -> Spec:
    return pinv(input)


def matrix_rank(
    input: Spec,
    tol: Operand | None = None,
    hermitian: bool = False,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Spec:
    batch, _, _ = sizes(square(input) if hermitian else input)
    _require_tolerances(input, tol=tol, atol=atol, rtol=rtol)
    return Spec(dtypes.int64, batch)


def lstsq(input: Spec, b: Spec, driver: str | None = None) -> tuple[Spec, Spec, Spec, Spec]:
    own_batch, rows, columns = sizes(input)
    if driver is not None:
        require_choice("driver", driver, "gels", "gelsy", "gelsd", "gelss")
    is_vector = holds_vectors(input, b)
    if b.ndim != input.ndim - is_vector:
        raise ShapeError(f"needs a matrix or a vector for each matrix of {input}, got {b}")
    *others, equations, count = (*b.shape, 1) if is_vector else b.shape
    batch = _batch_of_system(input, b, equations, tuple(others))
    result = b.with_shape((*batch, columns) if is_vector else (*batch, columns, count))
    residuals, rank = real(b.with_shape((*batch, count))), Spec(dtypes.int64, own_batch)
    has_residuals = driver not in (None, "gelsy") and literal(rows - columns) > 0
    return (
        result,
        residuals if has_residuals else nothing(residuals),
        nothing(rank) if driver == "gels" else rank,
        svdvals(input) if driver in ("gelsd", "gelss") else nothing(residuals),
    )


def _require_as_many(input: Spec, rows: Dims, columns: Dims) -> None:
    require_precise(input)
    if differ(product(rows), product(columns)):
        raise ShapeError(
            f"needs as many elements in {show_shape(rows)} as in {show_shape(columns)}, "
            f"for {input} to be a square matrix"
        )


def tensorinv(input: Spec, ind: Dim = 2) -> Spec:
    require_at_least(1, ind=ind)
    if less(input.ndim, ind):
        raise ShapeError(f"needs ind of at most {input.ndim} for {input}, got {ind}")
    rows, columns = input.shape[: literal(ind)], input.shape[literal(ind) :]
    _require_as_many(input, rows, columns)
    return input.with_shape((*columns, *rows))


def tensorsolve_order(input: Spec, dims: Sequence[Dim] | None) -> tuple[int, ...]:
    """The dims of `input`, with those named at the end."""
    last = axes(dims or (), input)
    return (*[dim for dim in range(input.ndim) if dim not in last], *last)


def tensorsolve(input: Spec, other: Spec, dims: Sequence[Dim] | None = None) -> Spec:
    require_same_dtype(input=input, other=other)
    shape = tuple(input.shape[dim] for dim in tensorsolve_order(input, dims))
    rows, columns = shape[: other.ndim], shape[other.ndim :]
    _require_as_many(input, rows, columns)
    if differ(product(rows), product(other.shape)):
        raise ShapeError(f"needs other of shape {show_shape(rows)}, got {other}")
    return input.with_shape(columns)
