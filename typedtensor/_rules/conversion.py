"""Rules for ops that change a tensor's dtype, or turn it into a Python value."""

from typedtensor._rules import dtypes
from typedtensor._rules.creation import chosen
from typedtensor._rules.dims import Dim, Dims, Symbolic, product
from typedtensor._rules.dtypes import DType, Inexact
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import (
    Spec,
    axis,
    require_dtype,
    require_real,
    require_same_dtype,
    require_shape,
)


@rule("clone", "detach", "contiguous", "cpu", "cuda", "data")
def unchanged(input: Spec) -> Spec:
    return input


@rule()
def to(input: Spec, target: object = None, dtype: DType | None = None) -> Spec:
    if isinstance(target, Spec):
        return input.with_dtype(target.dtype)
    return input.with_dtype(target if isinstance(target, DType) else chosen(dtype, input.dtype))


@rule()
def type_as(input: Spec, other: Spec) -> Spec:
    return input.with_dtype(other.dtype)


@rule()
def to_type(input: Spec, dtype: DType | None = None) -> Spec | None:
    return input.with_dtype(dtype) if isinstance(dtype, DType) else None


def replaceable(input: Spec, data: Spec) -> None:
    """Refuse new contents that would make a tensor's static type false."""
    require_same_dtype(value=data, tensor=input)
    require_shape(data, input.shape, "a value")


def _conversion_to(dtype: DType) -> None:
    @rule(f"to_{dtype.name}")
    def convert(input: Spec) -> Spec:
        return input.with_dtype(dtype)


for _dtype in dtypes.DTYPES:
    _conversion_to(_dtype)


def require_one_element(input: Spec, fix: str) -> None:
    """Refuse a tensor that cannot be relied on to hold exactly one element."""
    if any(isinstance(size, int | Symbolic) and size != 1 for size in input.shape):
        raise ShapeError(f"needs a tensor of one element, got {input}; {fix}")


@rule()
def item(input: Spec) -> None:
    require_one_element(input, "reduce it first, or use .tolist()")


@rule("as_int", "as_float")
def real_item(input: Spec) -> None:
    item(input)
    require_real(input.dtype)


rule("as_complex")(item)


@rule()
def truth(input: Spec) -> None:
    require_one_element(input, "use .any() or .all()")


@rule()
def backward(input: Spec, gradient: Spec | None = None) -> None:
    require_dtype(input.dtype, Inexact, "a floating or complex tensor, as no other has a history")
    if gradient is None:
        require_one_element(input, "reduce it with .sum() or .mean(), or pass a gradient")
    require_shape(gradient, input.shape, "a gradient")


@rule("size", "shape")
def size(input: Spec, dim: Dim | None = None) -> Dim | Dims:
    if dim is None:
        return input.shape
    if not input.shape:
        raise ShapeError("cannot take a dim of a tensor that has none")
    return input.shape[axis(dim, input)]


@rule()
def numel(input: Spec) -> Dim:
    return product(input.shape)
