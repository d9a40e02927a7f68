"""Inverses, and the solutions of square systems."""

import math
from collections.abc import Sequence

from typedtensor._backend import lapack
from typedtensor._ops.linalg.matrices import (
    column_major,
    record_without_gradient,
    require_success,
    row_major,
)
from typedtensor._ops.linalg.solvers import (
    SINGULAR,
    inverse,
    inverted,
    solved,
    substituted,
    substituted_on_right,
)
from typedtensor._rules.dtypes import Int32
from typedtensor._rules.linalg import solvers as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.linalg._results import (
    InverseInfo,
    ResultInfo,
)


@op(rules.inv, layout=as_made)
def inv(A: Tensor[D, S]) -> Tensor[D, S]:
    """The inverse of each square matrix. A singular one raises `LinAlgError`."""
    return inverse(A)


@op(rules.inv_ex, layout=as_made)
def inv_ex(
    A: Tensor[D, S], *, check_errors: bool = False
) -> InverseInfo[Tensor[D, S], Tensor[Int32]]:
    """`inv`, which reports a singular matrix in `info`."""
    infer(rules.inv_ex, A)
    result, info = inverted(A)
    if check_errors:
        require_success(info, SINGULAR)
    return InverseInfo(column_major(result), info)


@op(rules.solve_ex, layout=as_made)
def solve_ex(
    A: Tensor[D], B: Tensor[D], *, left: bool = True, check_errors: bool = False
) -> ResultInfo[Tensor[D], Tensor[Int32]]:
    """`solve`, which reports a singular matrix in `info`."""
    infer(rules.solve_ex, A, B, left)
    if infer(rules.holds_vectors, A, B):
        columns, info = solved(A, B.unsqueeze(-1))
        result = column_major(columns.squeeze(-1))
    elif left:
        result, info = solved(A, B)
        column_major(result)
    else:
        transposed, info = solved(A.mT, B.mT)
        result = row_major(transposed.mT)
    if check_errors:
        require_success(info, SINGULAR)
    return ResultInfo(result, info)


@op(rules.solve, layout=as_made)
def solve(A: Tensor[D], B: Tensor[D], *, left: bool = True) -> Tensor[D]:
    """The X of `A @ X = B`, or of `X @ A = B`. A singular A raises `LinAlgError`.

    B holds vectors if it has one dim, or the shape of A without its last dim.
    """
    return solve_ex(A, B, left=left, check_errors=True).result


@op(rules.solve_triangular, layout=as_made)
def solve_triangular(
    input: Tensor[D], B: Tensor[D], *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor[D]:
    """`solve`, reading one triangle. `unitriangular` takes its diagonal to be ones."""
    infer(rules.solve_triangular, input, B, left)
    solver = substituted if left else substituted_on_right
    return column_major(solver(input, B, upper, unitriangular))


@op(rules.ldl_solve, layout=as_made)
def ldl_solve(LD: Tensor[D], pivots: Tensor, B: Tensor[D], *, hermitian: bool = False) -> Tensor[D]:
    """The X of `A @ X = B`, given `ldl_factor(A)`. It has no gradient."""
    infer(rules.ldl_solve, LD, pivots, B)
    solution = lapack.ldl_solve(LD._array, pivots._array, B._array, hermitian)
    return column_major(record_without_gradient(solution, LD, B))


@op(rules.tensorinv, layout=as_made)
def tensorinv(input: Tensor[D], ind: int = 2) -> Tensor[D]:
    """The inverse of a tensor as a matrix, whose rows are its first `ind` dims."""
    shape = infer(rules.tensorinv, input, ind).shape
    size = math.prod(input.shape[:ind])
    return inverse(input.reshape(size, size)).reshape(shape)


@op(rules.tensorsolve)
def tensorsolve(input: Tensor[D], other: Tensor[D], dims: Sequence[int] | None = None) -> Tensor[D]:
    """The X whose product with the last dims of `input` is `other`. `dims` go to the end first."""
    shape = infer(rules.tensorsolve, input, other, dims).shape
    size = other.numel()
    matrix = input.permute(infer(rules.tensorsolve_order, input, dims)).reshape(size, size)
    return solve(matrix, other.flatten()).reshape(shape)
