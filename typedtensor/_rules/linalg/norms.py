"""Rules for the norms of vectors and matrices."""

import math
from collections.abc import Sequence
from typing import Final

from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import OptionError, ShapeError
from typedtensor._rules.linalg.matrices import real, require_precise, sizes, square
from typedtensor._rules.reductions import totals
from typedtensor._rules.sizes.dims import Dim, Opaque
from typedtensor._rules.spec import DimOrDims, Number, Spec, as_dims, axes, require_matrices

_MATRIX_ORDERS: Final = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _is_known(order: Number | str | None) -> bool:
    return isinstance(order, int | float | complex | str)


def _is_name(order: Number | str | None) -> bool:
    return isinstance(order, str) or (isinstance(order, Opaque) and order.kind is str)


def _require_matrix_order(name: str, order: Number | str | None) -> None:
    if _is_known(order) and order not in _MATRIX_ORDERS:
        raise OptionError(
            f"needs {name} to be 'fro', 'nuc', or 1, 2 or inf with either sign, got {order!r}"
        )


def vector_norm(
    input: Spec,
    ord: Number = 2,
    dim: DimOrDims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Spec:
    if isinstance(ord, str | complex):
        raise OptionError(f"needs a real number as the order of a vector norm, got {ord!r}")
    return totals.norm(input, ord, dim, keepdim, dtype)


def matrix_norm(
    input: Spec,
    ord: Number | str = "fro",
    dim: Sequence[Dim] = (-2, -1),
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Spec:
    require_matrices(input)
    if len(as_dims(dim)) != 2:
        raise ShapeError(f"needs two dims, got {dim}")
    _require_matrix_order("ord", ord)
    result = totals.norm(input, 2, dim, keepdim, dtype)
    if _is_known(ord) and ord in ("nuc", 2, -2):
        require_precise(result)
    if isinstance(ord, int | float) and ord < 0:
        rows, columns = axes(dim, input)
        totals.require_elements(input, dim if ord == -2 else columns if ord == -1 else rows)
    return result


def is_of_matrices(input: Spec, ord: Number | str | None, dim: DimOrDims | None) -> bool:
    """Whether `norm` is a matrix norm. With no order, it is that of the elements either way."""
    count = input.ndim if dim is None else len(as_dims(dim))
    if dim is not None and count not in (1, 2):
        raise ShapeError(f"needs one dim or two, got {dim}; use vector_norm for more")
    if ord is not None and count not in (1, 2):
        raise ShapeError(f"needs a vector or a matrix when given ord and no dim, got {input}")
    return ord is not None and (count == 2 or _is_name(ord))


def norm(
    input: Spec,
    ord: Number | str | None = None,
    dim: DimOrDims | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Spec:
    if is_of_matrices(input, ord, dim) and ord is not None:
        return matrix_norm(input, ord, (-2, -1) if dim is None else as_dims(dim), keepdim, dtype)
    return totals.norm(input, 2 if ord is None else ord, dim, keepdim, dtype)


def cond(input: Spec, p: Number | str | None = None) -> Spec:
    _require_matrix_order("p", p)
    batch, _, _ = sizes(square(input) if _is_known(p) and p not in (2, -2) else input)
    return real(input.with_shape(batch))
