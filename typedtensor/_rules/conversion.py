"""Rules for ops that change a tensor's dtype, or turn it into a Python value."""

from collections.abc import Callable
from typing import Final

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation.constructors import chosen
from typedtensor._rules.dtypes import DType, Inexact
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import Dim, Dims, product
from typedtensor._rules.spec import (
    DimOrDims,
    Operand,
    Spec,
    as_dims,
    axis,
    broadcast,
    common_dtype,
    require_at_least,
    require_dtype,
    require_one_element,
    require_real,
    require_same_dtype,
    require_shape,
)


def unchanged(input: Spec) -> Spec:
    return input


def to(input: Spec, target: object = None, dtype: DType | None = None) -> Spec:
    if isinstance(target, Spec):
        return input.with_dtype(target.dtype)
    return input.with_dtype(target if isinstance(target, DType) else chosen(dtype, input.dtype))


def type_as(input: Spec, other: Spec) -> Spec:
    return input.with_dtype(other.dtype)


def to_type(input: Spec, dtype: DType | None = None) -> Spec | None:
    return input.with_dtype(dtype) if isinstance(dtype, DType) else None


def replaceable(input: Spec, data: Spec) -> None:
    """Refuse new contents that would make a tensor's static type false."""
    require_same_dtype(value=data, tensor=input)
    require_shape(data, input.shape, "a value")


def _cast_to(dtype: DType) -> Callable[[Spec], Spec]:
    def convert(input: Spec) -> Spec:
        return input.with_dtype(dtype)

    return convert


CAST: Final = {dtype.name: _cast_to(dtype) for dtype in dtypes.DTYPES}


def item(input: Spec) -> None:
    require_one_element(input, "reduce it first, or use .tolist()")


def real_item(input: Spec) -> None:
    item(input)
    require_real(input.dtype)


def truth(input: Spec) -> None:
    require_one_element(input, "use .any() or .all()")


def backward(input: Spec, gradient: Spec | None = None) -> None:
    require_dtype(input.dtype, Inexact, "a floating or complex tensor, as no other has a history")
    if gradient is None:
        require_one_element(input, "reduce it with .sum() or .mean(), or pass a gradient")
    require_shape(gradient, input.shape, "a gradient")


def size(input: Spec, dim: Dim | None = None) -> Dim | Dims:
    if dim is None:
        return input.shape
    if not input.shape:
        raise ShapeError("cannot take a dim of a tensor that has none")
    return input.shape[axis(dim, input)]


def numel(input: Spec) -> Dim:
    return product(input.shape)


def result_type(tensor: Operand, other: Operand) -> DType:
    return common_dtype(tensor, other)


def promote_types(type1: DType, type2: DType) -> DType:
    return promotion.promoted(chosen(type1, type1), chosen(type2, type2))


def can_cast(from_: DType, to: DType) -> bool:
    return promotion.category(chosen(from_, from_)) <= promotion.category(chosen(to, to))


def broadcast_shapes(*shapes: DimOrDims) -> Dims:
    for shape in shapes:
        require_at_least(0, sizes=shape)
    return broadcast(*map(as_dims, shapes))
