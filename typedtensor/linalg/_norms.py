"""The norms of vectors and matrices."""

import math
from collections.abc import Sequence

from typedtensor._ops.linalg.solvers import inverted
from typedtensor._rules.dtypes import DType
from typedtensor._rules.linalg import norms as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor.linalg._singular_values import svdvals


@op(rules.vector_norm, COMPOSED)
def vector_norm(
    input: Tensor,
    ord: float = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The `ord`-norm of the elements over some dims, or all. Order 0 counts those not zero."""
    infer(rules.vector_norm, input, ord, dim, keepdim, dtype)
    return input.norm(ord, dim, keepdim, dtype=dtype)


@op(rules.matrix_norm, COMPOSED, layout=as_made)
def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """A norm of each matrix, whose rows and columns are `dim`.

    "fro" is the 2-norm of the elements, and "nuc" the sum of the singular values. 2 is the largest
    singular value, 1 the largest sum of magnitudes in a column, and inf that in a row. A negative
    order takes the smallest.
    """
    infer(rules.matrix_norm, input, ord, dim, keepdim, dtype)
    if ord == "fro" or not input.numel():
        return input.norm(2, dim, keepdim, dtype=dtype)
    matrices, (rows, columns) = input.to(dtype or input.dtype), dim
    if isinstance(ord, str) or abs(ord) == 2:
        values = svdvals(matrices.movedim((rows, columns), (-2, -1)))
        norms = values.sum(-1) if isinstance(ord, str) else _extreme(values, ord, -1)
        return norms[..., None, None].movedim((-2, -1), (rows, columns)) if keepdim else norms
    sums = matrices.norm(1, rows if abs(ord) == 1 else columns, keepdim=True)
    return _extreme(sums, ord, dim, keepdim)


def _extreme(sizes: Tensor, ord: float, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    return sizes.amax(dim, keepdim) if ord > 0 else sizes.amin(dim, keepdim)


@op(rules.norm, COMPOSED, layout=as_made)
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`vector_norm` over one dim, or `matrix_norm` over two. By default the elements' 2-norm."""
    infer(rules.norm, input, ord, dim, keepdim, dtype)
    if ord is None:
        return input.norm(2, dim, keepdim, dtype=dtype)
    if isinstance(ord, str) or infer(rules.is_of_matrices, input, ord, dim):
        dims = dim if isinstance(dim, Sequence) else (-2, -1)
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    return input.norm(ord, dim, keepdim, dtype=dtype)


@op(rules.cond)
def cond(input: Tensor, p: float | str | None = None) -> Tensor:
    """The `matrix_norm` of each matrix times that of its inverse. The default order is 2."""
    infer(rules.cond, input, p)
    if not input.numel():
        return matrix_norm(input)
    if p is None or p in (2, -2):
        values = svdvals(input)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    if p == "nuc":
        values = svdvals(input)
        result = values.sum(-1) * values.reciprocal().sum(-1)
    else:
        result = matrix_norm(input, p) * matrix_norm(inverted(input)[0], p)
    return result.masked_fill(result.isnan(), math.inf)
