"""Rules for ops that make a tensor from sizes and numbers."""

import math
from collections.abc import Sequence

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType, Floating, Inexact, Integer, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.pointwise.arithmetic import require_fits
from typedtensor._rules.shape.views import as_strided
from typedtensor._rules.sizes.dims import Dim, Dims, Opaque, Symbolic, Unknown, less, show_shape
from typedtensor._rules.spec import (
    DimOrDims,
    Operand,
    Spec,
    common_dtype,
    require_at_least,
    require_dtype,
    require_rank,
    shapes_differ,
    unpacked,
)


def chosen(dtype: DType | None, default: DType) -> DType:
    """The dtype that a `dtype=` argument means."""
    if dtype is not None and not isinstance(dtype, DType):
        raise TypeError(f"expected a dtype such as tt.float32, got {dtype!r}")
    return dtype or default


def trackable(input: Spec, requires_grad: bool = True) -> Spec:
    if requires_grad:
        require_dtype(input.dtype, Inexact, "a floating or complex dtype for requires_grad")
    return input


def sized(*size: DimOrDims, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    if not size:
        raise ShapeError("needs a size; write () for a tensor with no dims")
    for each in size[0] if type(size[0]) is tuple else size:
        if isinstance(each, Spec | float):
            kind = "float" if isinstance(each, float) else "tensor"
            raise TypeError(f"a size must be an int, got a {kind}; convert it with int()")
    shape = unpacked(size)
    require_at_least(0, sizes=shape)
    return trackable(Spec(chosen(dtype, dtypes.float32), shape), requires_grad)


def empty_strided(
    size: Sequence[Dim],
    stride: Sequence[Dim],
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    return as_strided(sized(tuple(size), dtype=dtype, requires_grad=requires_grad), size, stride)


def new_sized(
    input: Spec, *size: DimOrDims, dtype: DType | None = None, requires_grad: bool = False
) -> Spec:
    return sized(*size, dtype=dtype or input.dtype, requires_grad=requires_grad)


def like(input: Spec, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    return trackable(input.with_dtype(chosen(dtype, input.dtype)), requires_grad)


def _kind_of(*numbers: Operand) -> DType:
    """The dtype that numbers have on their own. A tensor with no dims counts as a number."""
    for number in numbers:
        if isinstance(number, Spec):
            require_rank(number, 0, name="a number or a tensor")
    category = promotion.category(common_dtype(*numbers))
    return list(promotion.SCALAR_DTYPES.values())[category]


def full(
    size: Sequence[Dim],
    fill_value: Operand,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    result = sized(size, dtype=chosen(dtype, _kind_of(fill_value)), requires_grad=requires_grad)
    require_fits(fill_value, result.dtype)
    return result


def full_like(
    input: Spec, fill_value: Operand, dtype: DType | None = None, requires_grad: bool = False
) -> Spec:
    return full(input.shape, fill_value, dtype or input.dtype, requires_grad)


def new_full(
    input: Spec,
    size: Sequence[Dim],
    fill_value: Operand,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    return full(size, fill_value, dtype or input.dtype, requires_grad)


def eye(
    n: Dim, m: Dim | None = None, dtype: DType | None = None, requires_grad: bool = False
) -> Spec:
    return sized(n, n if m is None else m, dtype=dtype, requires_grad=requires_grad)


def arange(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    start, end = (0, start) if end is None else (start, end)
    kind = _kind_of(start, end, step, 0)
    for each in (kind, chosen(dtype, kind)):
        require_dtype(each, (Integer, Floating), "an integer or floating dtype")
    if dtype is dtypes.int64:  # PyTorch drops the fractions first, for this dtype alone
        start, end, step = map(_without_fraction, (start, end, step))
    return sized(_steps(start, end, step), dtype=dtype or kind, requires_grad=requires_grad)


def _without_fraction(number: Operand) -> Operand:
    return int(number) if isinstance(number, float) and math.isfinite(number) else number


def _steps(start: Operand, end: Operand, step: Operand) -> Dim:
    if (
        isinstance(start, int | float)
        and isinstance(end, int | float)
        and isinstance(step, int | float)
    ):
        span = end - start
        if not step or not math.isfinite(span / step) or span * step < 0:
            raise ShapeError(f"cannot go from {start} to {end} in steps of {step}")
        if isinstance(span, float) or isinstance(step, float):
            return math.ceil(span / step)
    if (
        isinstance(start, int | Symbolic)
        and isinstance(end, int | Symbolic)
        and isinstance(step, int | Symbolic)
    ):
        if isinstance(step, int) and step > 0:
            return (end - start + step - 1) // step  # as a slice writes it
        return -((start - end) // step)
    return Unknown()


def spaced(
    start: Operand,
    end: Operand,
    steps: Dim,
    dtype: DType | None = None,
    requires_grad: bool = False,
) -> Spec:
    natural = _kind_of(start, end, 0.0)
    dtype = chosen(dtype, natural)
    require_dtype(dtype, (Integer, Inexact), "a numeric dtype")
    if natural.is_complex and not dtype.is_complex:
        raise DTypeError(f"needs a complex dtype for complex ends, got {show_dtype(dtype)}")
    return sized(steps, dtype=dtype, requires_grad=requires_grad)


def tensor(data: object, dtype: DType | None = None, requires_grad: bool = False) -> Spec:
    own = data if isinstance(data, Spec) else _literal(data, dtype)
    return like(own, dtype, requires_grad)


def as_tensor(data: object, dtype: DType | None = None) -> Spec:
    return tensor(data, dtype)


def asarray(obj: object, dtype: DType | None = None) -> Spec:
    return tensor(obj, dtype)


def frombuffer(dtype: DType, count: Dim = -1, requires_grad: bool = False) -> Spec:
    return trackable(Spec(dtype, (Unknown() if less(count, 0) else count,)), requires_grad)


def from_numpy(array: Spec) -> Spec:
    return array


def new_tensor(
    input: Spec, data: object, dtype: DType | None = None, requires_grad: bool = False
) -> Spec:
    return tensor(data, dtype or input.dtype, requires_grad)


def _literal(data: object, wanted: DType | None) -> Spec:
    """The dtype and shape of a number or of nested tuples of them."""
    if isinstance(data, Spec):
        require_single(data.shape)
        return data.with_shape(())
    if type(data) is tuple:
        return rows([_literal(row, wanted) for row in data])
    if isinstance(data, str) or (isinstance(data, Opaque) and data.kind is str):
        raise DTypeError("needs numbers, got str")
    own = promotion.scalar_dtype(data)
    require_room(own, wanted or own)
    return Spec(own, ())


def require_room(own: DType, wanted: DType) -> None:
    """Refuse to drop the imaginary part of a number that is written out."""
    if own.is_complex and not wanted.is_complex:
        raise DTypeError(f"cannot hold complex numbers in {show_dtype(wanted)}")


def require_single(shape: Dims) -> None:
    """Refuse a tensor inside a list unless it can stand for one number."""
    if shapes_differ(shape, (1,) * len(shape)):
        raise ShapeError(
            f"cannot take a list that holds a tensor of shape {show_shape(shape)}; use tt.stack"
        )


def rows(items: Sequence[Spec]) -> Spec:
    """The tensor whose rows these are."""
    if not items:
        return Spec(dtypes.float32, (0,))
    first = items[0]
    for item in items:
        if shapes_differ(first.shape, item.shape):
            raise ShapeError(f"needs rows of one shape, got {first} and {item}")
    return Spec(promotion.promoted(*{item.dtype for item in items}), (len(items), *first.shape))
