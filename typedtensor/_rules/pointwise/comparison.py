"""Rules for comparisons, and for choosing by them."""

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Bool
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.pointwise.arithmetic import (
    elementwise,
    of_tensors,
    refuse_bool,
    require_fits,
    require_tensors,
)
from typedtensor._rules.sizes.dims import Unknown
from typedtensor._rules.spec import (
    Operand,
    Spec,
    common_dtype,
    require_dtype,
    require_floating,
    require_real,
    require_same_dtype,
)


def equality(input: Spec, other: Operand) -> Spec:
    require_tensors(input)
    return elementwise(input, other).with_dtype(dtypes.bool_)


def ordering(input: Spec, other: Operand) -> Spec:
    require_real(common_dtype(input, other))
    return equality(input, other)


def isclose(input: Spec, other: Spec) -> Spec:
    require_same_dtype(input=input, other=other)
    return equality(input, other)


def allclose(input: Spec, other: Spec) -> None:
    isclose(input, other)


def equal(input: Spec, other: Spec) -> None:
    require_tensors(input, other)


def extreme(input: Spec, other: Spec) -> Spec:
    result = of_tensors(input, other)
    require_real(result.dtype)
    return result


def clamp(input: Spec, min: Operand | None = None, max: Operand | None = None) -> Spec:
    bounds = [bound for bound in (min, max) if bound is not None]
    if not bounds:
        raise ShapeError("needs min, max or both")
    require_tensors(input)
    result = elementwise(input, *bounds)
    require_real(result.dtype)
    if len(bounds) == 2 or not isinstance(bounds[0], Spec):
        refuse_bool(result)
    for bound in bounds:
        require_fits(bound, result.dtype)
    return result


def clamp_min(input: Spec, min: Operand) -> Spec:
    return clamp(input, min=min)


def clamp_max(input: Spec, max: Operand) -> Spec:
    return clamp(input, max=max)


def where(
    condition: Spec, input: Operand | None = None, other: Operand | None = None
) -> Spec | tuple[Spec, ...]:
    if input is None and other is None:
        return (Spec(dtypes.int64, (Unknown(),)),) * max(condition.ndim, 1)
    if input is None or other is None:
        raise TypeError("where takes a condition alone, or with both input and other")
    require_dtype(
        condition.dtype, (Bool, dtypes.UInt8), "a Bool condition", "convert it with .bool()"
    )
    dtype = common_dtype(input, other)
    for choice in (input, other):
        require_fits(choice, promotion.accumulator(dtype))
    return elementwise(condition, input, other).with_dtype(dtype)


def contains(input: Spec, element: Operand) -> None:
    equality(input, element)


def hardshrink(input: Spec) -> Spec:
    require_floating(input.dtype)
    return input
