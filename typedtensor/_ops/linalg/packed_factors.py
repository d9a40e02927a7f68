"""Factors as LAPACK packs them: Householder reflectors, and L and U with their pivots."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from typedtensor._backend import lapack
from typedtensor._ops.linalg.matrices import (
    column_major,
    identity,
    product,
    record_without_gradient,
    row_major,
)
from typedtensor._ops.linalg.solvers import substituted
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.linalg import decompositions as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import FUNCTION, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D, S

_First = TypeVar("_First")
_Second = TypeVar("_Second")
_Third = TypeVar("_Third")


class Reflectors(NamedTuple, Generic[_First, _Second]):
    """R on and above the diagonal with Q's reflectors below it, and the reflectors' factors."""

    a: _First
    tau: _Second


class PLU(NamedTuple, Generic[_First, _Second, _Third]):
    """A permutation, a lower triangle with ones on its diagonal, and an upper triangle."""

    P: _First
    L: _Second
    U: _Third


@op(rules.geqrf, PUBLIC, layout=as_made)
def geqrf(input: Tensor[D, S]) -> Reflectors[Tensor[D, S], Tensor[D]]:
    """The QR decomposition, with Q as Householder reflectors. It has no gradient."""
    infer(rules.geqrf, input)
    transposed, tau = np.linalg.qr(input._array, mode="raw")
    packed = record_without_gradient(transposed.swapaxes(-2, -1), input)
    return Reflectors(column_major(packed), record_without_gradient(tau, input))


def _reflected(packed: Tensor, tau: Tensor, matrices: Tensor, adjoint: bool) -> Tensor:
    """`Q @ matrices`, or `Q.mH @ matrices`. All the reflectors together are `I - V @ T @ V.mH`."""
    # Their products cancel, so single precision would lose digits that LAPACK's loop keeps.
    wide = promotion.promoted(packed.dtype, dtypes.float64)
    count, scales = tau.shape[-1], tau.to(wide).unsqueeze(-1)
    v = packed[..., :count].to(wide).tril(-1) + identity(scales, packed.shape[-2], count)
    overlaps, along = scales * product(v.mH, v), product(v.mH, matrices.to(wide))
    if adjoint:
        weights = scales.conj() * substituted(overlaps.mH, along, upper=False, unit=True)
    else:
        weights = substituted(overlaps, scales * along, upper=True, unit=True)
    return (matrices - product(v, weights)).to(packed.dtype)


@op(rules.orgqr, PUBLIC, layout=as_made)
def orgqr(input: Tensor[D, S], input2: Tensor[D]) -> Tensor[D, S]:
    """The first columns of the Q that `geqrf` gave as reflectors, and their factors `input2`."""
    infer(rules.orgqr, input, input2)
    return column_major(_reflected(input, input2, identity(input, *input.shape[-2:]), False))


@op(rules.ormqr, PUBLIC, layout=as_made)
def ormqr(
    input: Tensor[D],
    input2: Tensor[D],
    input3: Tensor[D, S],
    left: bool = True,
    transpose: bool = False,
) -> Tensor[D, S]:
    """`Q @ input3`, or `input3 @ Q`, for a Q as `orgqr` takes it. `transpose` uses `Q.mH`."""
    infer(rules.ormqr, input, input2, input3, left)
    if left:
        return column_major(_reflected(input, input2, input3, transpose))
    return column_major(_reflected(input, input2, input3.mH, not transpose).conj_physical().mT)


@op(rules.row_order)
def row_order(pivots: Tensor, rows: int) -> Tensor:
    """Which row of a matrix is each row of `L @ U`."""
    return wrap(lapack.row_order(pivots._array, rows))


def triangles(packed: Tensor) -> tuple[Tensor, Tensor]:
    """L and U from the one matrix that holds both."""
    rows, inner = packed.shape[-2], min(packed.shape[-2:])
    lower = packed[..., :inner].tril(-1) + identity(packed, rows, inner)
    return lower, packed[..., :inner, :].triu()


@op(rules.lu_unpack, FUNCTION, layout=as_made)
def lu_unpack(
    LU_data: Tensor[D], LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> PLU[Tensor[D], Tensor[D], Tensor[D]]:
    """P, L and U from what `linalg.lu_factor` returned. Those not asked for are empty."""
    infer(rules.lu_unpack, LU_data, LU_pivots, unpack_data, unpack_pivots)
    rows = LU_data.shape[-2]
    if unpack_pivots:
        permutation = identity(LU_data, rows)[row_order(LU_pivots, rows)].mT
    else:
        permutation = LU_data.new_empty(0)
    factors = triangles(LU_data) if unpack_data else (LU_data.new_empty(0), LU_data.new_empty(0))
    return PLU(row_major(permutation), *map(row_major, factors))
