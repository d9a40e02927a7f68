"""The shapes of products and factorizations."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from typedtensor._backend.kernels import accelerates
from typedtensor._backend.meta.array import MetaArray, blank, count_flops, device_among, foretells

_Function: TypeAlias = Callable[..., Any]
_INT32: Final = np.dtype(np.int32)


def _batch_of(matrices: MetaArray, *sizes: int, dtype: Any = None, typical: int = 0) -> Any:
    """An array of some sizes for each matrix."""
    dtype = matrices.dtype if dtype is None else dtype
    return blank((*matrices.shape[:-2], *sizes), dtype, matrices.device, typical)


def _solution(matrices: Any, right: Any) -> Any:
    batch = np.broadcast_shapes(matrices.shape[:-2], right.shape[:-2])
    return blank((*batch, *right.shape[-2:]), right.dtype, device_among(matrices, right))


@foretells(np.matmul)
def _product(_: _Function, left: Any, right: Any) -> Any:
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = (*batch, *left.shape[-2:-1], *right.shape[1:][-1:])
    count_flops(2 * math.prod(shape) * left.shape[-1])
    return blank(shape, left.dtype, device_among(left, right))


@accelerates("matmul", "meta")
def _matmul(left: Any, right: Any) -> Any:
    return np.matmul(left, right).astype(left.dtype, copy=False)


@foretells(np.linalg.cholesky)
def _cholesky(_: _Function, matrices: MetaArray) -> Any:
    return _batch_of(matrices, *matrices.shape[-2:])


@foretells(np.linalg.solve)
def _solve(_: _Function, matrices: Any, right: Any) -> Any:
    return _solution(matrices, right)


@foretells(np.linalg.det)
def _det(_: _Function, matrices: MetaArray) -> Any:
    return _batch_of(matrices)


@foretells(np.linalg.slogdet)
def _slogdet(_: _Function, matrices: MetaArray) -> Any:
    return _batch_of(matrices), _batch_of(matrices, dtype=matrices.real.dtype)


@foretells(np.linalg.eigvalsh)
def _eigvalsh(_: _Function, matrices: MetaArray, **options: Any) -> Any:
    return _batch_of(matrices, matrices.shape[-1], dtype=matrices.real.dtype)


@foretells(np.linalg.eigh)
def _eigh(function: _Function, matrices: MetaArray, **options: Any) -> Any:
    return _eigvalsh(function, matrices), _batch_of(matrices, *matrices.shape[-2:])


@foretells(np.linalg.qr)
def _qr(_: _Function, matrices: MetaArray, mode: str = "reduced") -> Any:
    rows, columns = matrices.shape[-2:]
    inner = rows if mode == "complete" else min(rows, columns)
    if mode == "raw":
        return _batch_of(matrices, columns, rows), _batch_of(matrices, inner)
    upper = _batch_of(matrices, inner, columns)
    return upper if mode == "r" else (_batch_of(matrices, rows, inner), upper)


@foretells(np.linalg.svd)
def _svd(
    _: _Function, matrices: MetaArray, full_matrices: bool = True, compute_uv: bool = True
) -> Any:
    rows, columns = matrices.shape[-2:]
    rank = min(rows, columns)
    values = _batch_of(matrices, rank, dtype=matrices.real.dtype)
    if not compute_uv:
        return values
    left = _batch_of(matrices, rows, rows if full_matrices else rank)
    return left, values, _batch_of(matrices, columns if full_matrices else rank, columns)


# The routines that SciPy runs on the host


def _factored(matrices: MetaArray, steps: int) -> Sequence[Any]:
    pivots = _batch_of(matrices, steps, dtype=_INT32, typical=1)
    return _batch_of(matrices, *matrices.shape[-2:]), pivots, _batch_of(matrices, dtype=_INT32)


@accelerates("lu_factor", "meta")
def _lu_factor(matrices: MetaArray, pivot: bool) -> Sequence[Any]:
    return _factored(matrices, min(matrices.shape[-2:]))


@accelerates("ldl_factor", "meta")
def _ldl_factor(matrices: MetaArray, hermitian: bool) -> Sequence[Any]:
    return _factored(matrices, matrices.shape[-1])


@accelerates("row_order", "meta")
def _row_order(pivots: MetaArray, rows: int) -> Any:
    return blank((*pivots.shape[:-1], rows), np.dtype(np.int64), pivots.device)


@accelerates("eig", "meta")
def _eig(matrices: MetaArray, with_vectors: bool) -> Sequence[Any]:
    size, dtype = matrices.shape[-1], np.promote_types(matrices.dtype, np.complex64)
    values = _batch_of(matrices, size, dtype=dtype)
    return [values, _batch_of(matrices, size, size, dtype=dtype)] if with_vectors else [values]


@accelerates("exponential", "meta")
def _exponential(matrices: MetaArray) -> Any:
    dtype = np.promote_types(matrices.dtype, np.float64)
    return _batch_of(matrices, *matrices.shape[-2:], dtype=dtype)


@accelerates("solve_triangular", "meta")
def _solve_triangular(matrices: MetaArray, right: MetaArray, upper: bool, unit: bool) -> Any:
    return _solution(matrices, right)


@accelerates("ldl_solve", "meta")
def _ldl_solve(packed: MetaArray, pivots: MetaArray, right: MetaArray, hermitian: bool) -> Any:
    return _solution(packed, right)


@accelerates("first_on_diagonal", "meta")
def _no_failures(matrices: MetaArray, test: object) -> Any:
    return None if matrices.block.is_known else _batch_of(matrices, dtype=_INT32)
