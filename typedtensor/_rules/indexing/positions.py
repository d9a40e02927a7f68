"""Rules for ops that work out indices."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation.constructors import chosen
from typedtensor._rules.dtypes import DType, Floating, Int32, Int64, Integer
from typedtensor._rules.errors import OptionError, ShapeError
from typedtensor._rules.sizes.dims import Dim, Unknown
from typedtensor._rules.spec import (
    DimOrDims,
    Operand,
    Spec,
    as_dim,
    as_dims,
    common_dtype,
    require_at_least,
    require_dtype,
    require_rank,
    require_real,
    require_shape,
    shapes_differ,
    sized_axis,
)


def _shape_of(operand: Operand) -> tuple[Dim, ...]:
    return operand.shape if isinstance(operand, Spec) else ()


def searchsorted(
    sorted_sequence: Spec,
    input: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Spec | None = None,
) -> Spec:
    require_real(common_dtype(sorted_sequence, input))
    sized_axis(-1, sorted_sequence)
    batch, shape = sorted_sequence.shape[:-1], _shape_of(input)
    if batch and shapes_differ(batch, shape[:-1]):
        raise ShapeError(
            f"needs one sequence, or one for each row of the values, got {sorted_sequence} "
            f"for {sorted_sequence.with_shape(shape)}"
        )
    if isinstance(side, str) and side not in ("left", "right"):
        raise OptionError(f'needs side to be "left" or "right", got {side!r}')
    if isinstance(side, str) and side == "left" and right:
        raise OptionError('cannot take both side="left" and right=True')
    if sorter is not None:
        require_dtype(sorter.dtype, Int64, "an Int64 sorter")
        require_shape(sorter, sorted_sequence.shape, "a sorter")
    return Spec(dtypes.int32 if out_int32 else dtypes.int64, shape)


def bucketize(input: Operand, boundaries: Spec, out_int32: bool = False) -> Spec:
    require_rank(boundaries, 1, name="boundaries")
    return searchsorted(boundaries, input, out_int32)


def isin(elements: Operand, test_elements: Operand) -> Spec:
    if not isinstance(elements, Spec) and not isinstance(test_elements, Spec):
        raise TypeError(f"expected a tensor, got {promotion.show_type(elements)}")
    for operand in (elements, test_elements):
        require_dtype(common_dtype(operand), (Integer, Floating), "integer or floating values")
    return Spec(dtypes.bool_, _shape_of(elements))


def unravel_index(indices: Spec, shape: DimOrDims) -> tuple[Spec, ...]:
    require_dtype(indices.dtype, Integer, "integer indices")
    require_at_least(0, sizes=shape)
    return (indices.with_dtype(dtypes.int64),) * len(as_dims(shape))


def _lower_triangle_size(row: Dim, col: Dim, offset: Dim) -> Dim:
    if isinstance(row, int) and isinstance(col, int) and isinstance(offset, int):
        return sum(min(max(each + 1 + offset, 0), col) for each in range(row))
    if row == col and offset in (0, -1):
        return row * (row + 1 + 2 * offset) // 2
    return Unknown()


def tril_indices(row: Dim, col: Dim, offset: Dim = 0, dtype: DType | None = None) -> Spec:
    require_at_least(0, row=row, col=col)
    dtype = chosen(dtype, dtypes.int64)
    require_dtype(dtype, (Int32, Int64), "Int64 or Int32 as the dtype")
    return Spec(dtype, (2, _lower_triangle_size(as_dim(row), as_dim(col), as_dim(offset))))


def triu_indices(row: Dim, col: Dim, offset: Dim = 0, dtype: DType | None = None) -> Spec:
    require_at_least(0, row=row, col=col)
    return tril_indices(col, row, -as_dim(offset), dtype)
