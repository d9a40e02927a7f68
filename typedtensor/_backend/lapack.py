"""Factorizations and solvers for batches of matrices.

numpy's routines serve where there is one: they loop in C, and hand CuPy's arrays on to CuPy. The
rest are SciPy's, on the host. An `info` has an Int32 for each matrix, as in LAPACK: zero, or the
step at which the factorization failed, counted from 1.
"""

import importlib
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, Final

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu import resources
from typedtensor._backend.kernels import kernel
from typedtensor._rules import dtypes
from typedtensor._rules.errors import LinAlgError, OutOfRangeError

_SMALL: Final = 8


@cache
def _scipy() -> Any:
    module = importlib.import_module("scipy.linalg")
    resources.level_blas_threads()
    return module


def _routine(name: str, matrices: Array) -> Any:
    return _scipy().get_lapack_funcs(name, dtype=matrices.dtype)


def _each_of(matrices: Array) -> Iterable[tuple[int, ...]]:
    """The index of each matrix, unless they are empty, which LAPACK's wrappers refuse."""
    return np.ndindex(matrices.shape[:-2]) if matrices.size else ()


def _in_double(array: Array) -> Array:
    """The array in the precision that numpy's routines work in."""
    return array.astype(np.promote_types(array.dtype, np.float64), copy=False)


def _raising(array: Array) -> AbstractContextManager[object]:
    """Have a failure raise numpy's LinAlgError. Unless asked, CuPy returns garbage."""
    if not devices.is_cupy(array):
        return nullcontext()
    cupyx = importlib.import_module("cupyx")
    strict: AbstractContextManager[object] = cupyx.errstate(linalg="raise")
    return strict


def _no_failures(matrices: Array) -> Array:
    info = devices.allocate(matrices.shape[:-2], dtypes.int32, devices.device_of(matrices))
    info[...] = 0
    return info


@kernel
def first_on_diagonal(matrices: Array, test: Callable[[Array], Array]) -> Array:
    """An `info` for the first element of each diagonal that passes a test."""
    if not matrices.size:
        return _no_failures(matrices)
    found = test(matrices.diagonal(0, -2, -1))
    return np.where(found.any(-1), found.argmax(-1) + 1, 0).astype(np.int32)


def _is_zero(values: Array) -> Any:
    return values == 0


def zero_pivots(factors: Array) -> Array:
    """The `info` of triangular factors: where each has its first zero on the diagonal."""
    return first_on_diagonal(factors, _is_zero)


# Factorizations


def cholesky(matrices: Array) -> Sequence[Array]:
    """The lower factor, from the lower triangle, and `info`."""
    try:
        with _raising(matrices):
            factors = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return devices.through_host(_cholesky_of_each, matrices)
    return factors, first_on_diagonal(factors, np.isnan)  # OpenBLAS lets NaN pass


def _cholesky_of_each(matrices: Array) -> Sequence[Array]:
    wide = _in_double(matrices)
    potrf = _routine("potrf", wide)
    factors, info = np.empty(matrices.shape, matrices.dtype), _no_failures(matrices)
    for at in _each_of(matrices):
        factors[at], info[at] = potrf(wide[at], lower=True)
    return factors, np.where(info, info, first_on_diagonal(factors, np.isnan))


@kernel
def lu_factor(matrices: Array, pivot: bool) -> Sequence[Array]:
    """L and U in one matrix, the row that each row was swapped with counted from 1, and `info`."""
    return devices.through_host(_pivoted_lu if pivot else _unpivoted_lu, matrices)


def _pivoted_lu(matrices: Array) -> Sequence[Array]:
    getrf = _routine("getrf", matrices)
    packed, info = np.empty(matrices.shape, matrices.dtype), _no_failures(matrices)
    pivots = np.empty((*info.shape, min(matrices.shape[-2:])), np.int32)
    for at in _each_of(matrices):
        packed[at], pivots[at], info[at] = getrf(matrices[at])
    return packed, pivots + 1, info


def _unpivoted_lu(matrices: Array) -> Sequence[Array]:
    """LAPACK always pivots."""
    packed, steps = matrices.copy(), min(matrices.shape[-2:])
    for step in range(steps):
        here, rest = slice(step, step + 1), slice(step + 1, None)
        packed[..., rest, here] /= packed[..., here, here]
        packed[..., rest, rest] -= packed[..., rest, here] * packed[..., here, rest]
    pivots = np.tile(np.arange(1, steps + 1, dtype=np.int32), (*matrices.shape[:-2], 1))
    return packed, pivots, zero_pivots(packed)


def det(matrices: Array) -> Any:
    """The determinants. numpy's come through a logarithm, which costs double precision digits."""
    if not isinstance(matrices, np.ndarray) or matrices.real.dtype == np.float32:
        return np.linalg.det(matrices)
    packed, pivots, _ = _pivoted_lu(matrices)
    is_swapped = pivots != np.arange(1, matrices.shape[-1] + 1)
    diagonal = packed.diagonal(0, -2, -1)
    return np.where(is_swapped, -diagonal, diagonal).prod(-1)


@kernel
def row_order(pivots: Array, rows: int) -> Array:
    """Which row of a matrix ends up in each place after the swaps of `lu_factor`."""

    def swapped(pivots: Array) -> Sequence[Array]:
        if ((pivots < 1) | (pivots > rows)).any():
            raise OutOfRangeError(f"needs pivots from 1 to {rows}, as lu_factor gives them")
        count = math.prod(pivots.shape[:-1])
        order, each = np.tile(np.arange(rows), (count, 1)), np.arange(count)
        for step, other in enumerate(pivots.reshape(count, pivots.shape[-1]).T - 1):
            order[each, step], order[each, other] = order[each, other], order[each, step]
        return [order.reshape(*pivots.shape[:-1], rows)]

    return devices.through_host(swapped, pivots)[0]


def _symmetric_routine(step: str, matrices: Array, hermitian: bool) -> Any:
    return _routine(("he" if hermitian and matrices.dtype.kind == "c" else "sy") + step, matrices)


@kernel
def ldl_factor(matrices: Array, hermitian: bool) -> Sequence[Array]:
    """L and D in one matrix, from the lower triangle, then LAPACK's pivots and `info`."""

    def factored(matrices: Array) -> Sequence[Array]:
        factor = _symmetric_routine("trf", matrices, hermitian)
        packed, info = np.empty(matrices.shape, matrices.dtype), _no_failures(matrices)
        pivots = np.empty(matrices.shape[:-1], np.int32)
        for at in _each_of(matrices):
            packed[at], pivots[at], info[at] = factor(matrices[at], lower=True)
        return np.tril(packed), pivots, info

    return devices.through_host(factored, matrices)


def converged(routine: Callable[..., Any], matrices: Array, **options: object) -> Any:
    """Call one of numpy's iterative routines, such as `svd`."""
    if not np.isfinite(matrices).all():
        raise LinAlgError("needs a matrix of finite values, got one with NaN or an infinity")
    try:
        with _raising(matrices):
            return routine(matrices, **options)
    except np.linalg.LinAlgError:
        raise LinAlgError("failed to converge; the matrix may be ill-conditioned") from None


@kernel
def eig(matrices: Array, with_vectors: bool) -> Sequence[Array]:
    """Complex eigenvalues, and perhaps eigenvectors. CuPy's need a recent cuSOLVER."""

    def decomposed(matrices: Array) -> Sequence[Array]:
        found = converged(np.linalg.eig if with_vectors else np.linalg.eigvals, matrices)
        dtype = np.promote_types(matrices.dtype, np.complex64)
        return [each.astype(dtype) for each in (found if with_vectors else [found])]

    return devices.through_host(decomposed, matrices)


@kernel
def exponential(matrices: Array) -> Array:
    """The exponential of each matrix, in double precision. One that is not finite gives NaN."""

    def raised(matrices: Array) -> Sequence[Array]:
        is_finite = np.isfinite(matrices).all((-2, -1), keepdims=True)
        powers = _scipy().expm(np.where(is_finite, _in_double(matrices), 0))
        return [np.where(is_finite, powers, np.nan)]

    return devices.through_host(raised, matrices)[0] if matrices.size else matrices.copy()


# Solvers


def _broadcasting(solver: Callable[[Array, Array], Array], left: Array, right: Array) -> Array:
    """Give a solver two equal batches that are not empty."""
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    right = np.broadcast_to(right, (*batch, *right.shape[-2:]))
    if not right.size:
        return right.copy()
    if batch and math.prod(left.shape[:-2]) == 1:  # then all the columns make one problem
        columns = np.moveaxis(right, -2, 0)
        found = solver(left.reshape(left.shape[-2:]), columns.reshape(len(columns), -1))
        return np.moveaxis(found.reshape(columns.shape), 0, -2)
    return solver(np.broadcast_to(left, (*batch, *left.shape[-2:])), right)


def solve(matrices: Array, right: Array) -> Sequence[Array]:
    """The X of `matrices @ X = right`, and `info`."""
    try:
        with _raising(matrices):
            return _broadcasting(np.linalg.solve, matrices, right), _no_failures(matrices)
    except np.linalg.LinAlgError:
        return devices.through_host(_solve_though_singular, matrices, right)


def _solve_though_singular(matrices: Array, right: Array) -> Sequence[Array]:
    packed, pivots, info = _pivoted_lu(_in_double(matrices))
    batch = np.broadcast_shapes(info.shape, right.shape[:-2])
    order = np.broadcast_to(row_order(pivots, right.shape[-2]), (*batch, right.shape[-2]))
    swapped = np.take_along_axis(
        np.broadcast_to(_in_double(right), (*batch, *right.shape[-2:])), order[..., None], -2
    )
    halfway = solve_triangular(packed, swapped, upper=False, unit=True)
    return solve_triangular(packed, halfway, upper=True, unit=False).astype(right.dtype), info


@kernel
def solve_triangular(matrices: Array, right: Array, upper: bool, unit: bool) -> Array:
    """`solve`, reading one triangle. A zero on the diagonal gives infinities or NaN."""
    if isinstance(matrices, np.ndarray):
        solver = _substitute
    else:
        solver = importlib.import_module("cupyx.scipy.linalg").solve_triangular
    return _broadcasting(partial(solver, lower=not upper, unit_diagonal=unit), matrices, right)


def _substitute(matrices: Array, right: Array, lower: bool, unit_diagonal: bool) -> Array:
    size = matrices.shape[-1]
    if size <= _SMALL < matrices.size // size**3:
        return _substitute_in_step(matrices, right, lower, unit_diagonal)
    trsm = _scipy().get_blas_funcs("trsm", dtype=matrices.dtype)
    found = np.empty(right.shape, right.dtype)
    for at in _each_of(matrices):
        found[at] = trsm(1, matrices[at], right[at], lower=lower, diag=unit_diagonal)
    return found


def _substitute_in_step(matrices: Array, right: Array, lower: bool, unit_diagonal: bool) -> Array:
    """A row of every system at a time, since for many small ones a call for each costs more."""
    found, size = right.copy(), matrices.shape[-1]
    for row in range(size) if lower else reversed(range(size)):
        known = slice(row) if lower else slice(row + 1, None)
        found[..., row, :] -= np.einsum(
            "...i,...ij", matrices[..., row, known], found[..., known, :]
        )
        if not unit_diagonal:
            found[..., row, :] /= matrices[..., row, row, None]
    return found


@kernel
def ldl_solve(packed: Array, pivots: Array, right: Array, hermitian: bool) -> Array:
    """`solve`, given what `ldl_factor` returned."""

    def solved(packed: Array, pivots: Array, right: Array) -> Sequence[Array]:
        routine = _symmetric_routine("trs", packed, hermitian)
        batch = np.broadcast_shapes(packed.shape[:-2], right.shape[:-2])
        packed = np.broadcast_to(packed, (*batch, *packed.shape[-2:]))
        pivots = np.broadcast_to(pivots, packed.shape[:-1])
        found = np.broadcast_to(right, (*batch, *right.shape[-2:])).copy()
        for at in _each_of(found):
            _require_block_pivots(pivots[at])
            found[at], _ = routine(packed[at], pivots[at], found[at], lower=True)
        return [found]

    return devices.through_host(solved, packed, pivots, right)[0]


def _require_block_pivots(pivots: Array) -> None:
    """LAPACK would follow others out of the matrix. A block of two rows has two negative ones."""
    in_blocks = np.flatnonzero(pivots < 0)
    are_paired = np.array_equal(in_blocks[::2] + 1, in_blocks[1::2])
    if not are_paired or not np.isin(np.abs(pivots), range(1, len(pivots) + 1)).all():
        raise OutOfRangeError(f"needs pivots as ldl_factor gives them, got {pivots.tolist()}")
