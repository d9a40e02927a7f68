"""Rules for ops that work element by element."""

import math
import numbers
from typing import Final

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Bool, Complex, DType, Integer, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.sizes.dims import Dim, less, show_shape
from typedtensor._rules.spec import (
    Number,
    Operand,
    Spec,
    as_dim,
    broadcast,
    common_dtype,
    require_dtype,
    require_floating,
    require_inexact,
    require_real,
    require_same_dtype,
    require_storable,
    stretches_to,
)


def elementwise(*operands: Operand) -> Spec:
    """Promote the operands' dtypes and broadcast their shapes."""
    shapes = [operand.shape for operand in operands if isinstance(operand, Spec)]
    return Spec(common_dtype(*operands), broadcast(*shapes))


def require_tensors(*operands: object) -> None:
    """Refuse numbers, where the op takes none."""
    for operand in operands:
        if not isinstance(operand, Spec):
            raise TypeError(f"expected a tensor, got {type(operand).__name__}")


def of_tensors(*operands: Spec) -> Spec:
    """`elementwise`, for an op that takes no numbers."""
    require_tensors(*operands)
    return elementwise(*operands)


def _of_any_tensor(input: Operand, other: Operand) -> Spec:
    if not isinstance(other, Spec):
        require_tensors(input)
    return elementwise(input, other)


def stored(result: Spec, target: Spec) -> Spec:
    """Check that a result can be written over `target`."""
    require_storable(result.dtype, target.dtype)
    if not stretches_to(result.shape, target.shape):
        raise ShapeError(f"cannot write a result of shape {show_shape(result.shape)} into {target}")
    return target


def assignable(value: Operand, target: Spec) -> Spec:
    """Check an explicit write. `mask[i] = 1` loses nothing that its author wanted kept."""
    source = value if isinstance(value, Spec) else Spec(common_dtype(value), ())
    if isinstance(target.dtype, Bool) and not isinstance(source.dtype, dtypes.Inexact):
        source = source.with_dtype(target.dtype)
    return stored(source, target)


_LARGEST: Final[dict[DType, float]] = {
    dtypes.float16: 65504.0,
    dtypes.bfloat16: float.fromhex("0x1.fep127"),
    dtypes.float32: float.fromhex("0x1.fffffep127"),
}


def require_fits(value: Operand | None, dtype: DType) -> None:
    """Refuse a number that is to be stored as it is, and is beyond the dtype's range."""
    if not isinstance(value, int | float | complex | numbers.Complex) or isinstance(dtype, Bool):
        return
    if isinstance(dtype, Integer):
        count = 256**dtype.itemsize
        # As in C, a small negative number counts down from the top of UInt8.
        low, high = (1 - count, count) if dtype is dtypes.uint8 else (-count // 2, count // 2)
        fits = low <= value.real < high
    else:
        largest = _LARGEST.get(promotion.real_part(dtype), math.inf)
        fits = not any(largest < abs(part) < math.inf for part in (value.real, value.imag))
    if not fits or (value.imag and not isinstance(dtype, Complex)):
        raise DTypeError(f"cannot hold {value} in {show_dtype(dtype)} without overflow")


def refuse_bool(*operands: Operand) -> None:
    """Refuse truth values, which have no sign."""
    if any(isinstance(common_dtype(operand), Bool) for operand in operands):
        raise DTypeError("cannot take Bool; use ~ to invert a mask, or convert it with .float()")


def _require_factor(name: str, factor: Number, dtype: DType) -> None:
    """Refuse a scaling number of a higher kind than the tensors that it scales."""
    kind = common_dtype(factor)
    if promotion.category(kind) > max(promotion.category(dtype), 1):
        raise DTypeError(
            f"cannot scale {show_dtype(dtype)} tensors by a {show_dtype(kind)} {name}; "
            "convert them first"
        )
    require_fits(factor, promotion.accumulator(dtype))


# One tensor


def neg(input: Spec) -> Spec:
    require_tensors(input)
    refuse_bool(input)
    return input


def real_number(input: Spec) -> Spec:
    require_real(neg(input).dtype)
    return input


def relu(input: Spec) -> Spec:
    return real_number(input)


def rounded(input: Spec, decimals: Dim = 0) -> Spec:
    if less(as_dim(decimals), 0) or less(0, decimals):
        require_floating(input.dtype)
    return real_number(input)


def floating(input: Spec) -> Spec:
    require_floating(input.dtype)
    return input


def sign(input: Spec) -> Spec:
    require_tensors(input)
    if isinstance(input.dtype, Complex):
        raise DTypeError(f"needs a real tensor, got {show_dtype(input.dtype)}; use sgn")
    return input


def same(input: Spec) -> Spec:
    require_tensors(input)
    return input


def square(input: Spec) -> Spec:
    return _of_any_tensor(input, 2)


def float_promoted(input: Spec) -> Spec:
    return input.with_dtype(promotion.float_promoted(input.dtype))


def real_function(input: Spec) -> Spec:
    require_real(input.dtype)
    return float_promoted(input)


def polygamma(n: Dim, input: Spec) -> Spec:
    if less(as_dim(n), 0):
        raise ShapeError(f"needs n of at least 0, got {n}")
    return real_function(input)


def mvlgamma(input: Spec, p: Dim) -> Spec:
    if less(as_dim(p), 1):
        raise ShapeError(f"needs p of at least 1, got {p}")
    refuse_bool(input)
    return real_function(input)


def magnitude(input: Spec) -> Spec:
    refuse_bool(input)
    return real(input)


def real(input: Spec) -> Spec:
    return input.with_dtype(promotion.real_part(input.dtype))


def imag(input: Spec) -> Spec:
    require_dtype(input.dtype, Complex, "a complex tensor")
    return real(input)


def angle(input: Spec) -> Spec:
    return real(float_promoted(input))


def frexp(input: Spec) -> tuple[Spec, Spec]:
    return floating(input), input.with_dtype(dtypes.int32)


def predicate(input: Spec) -> Spec:
    return input.with_dtype(dtypes.bool_)


def real_predicate(input: Spec) -> Spec:
    require_real(input.dtype)
    return predicate(input)


# Arithmetic


def promoted(input: Operand, other: Operand) -> Spec:
    return elementwise(input, other)


def add(input: Operand, other: Operand, alpha: Number = 1) -> Spec:
    result = elementwise(input, other)
    if isinstance(alpha, bool) and not isinstance(result.dtype, Bool):
        raise DTypeError(f"takes a bool alpha only for Bool, got {show_dtype(result.dtype)}")
    _require_factor("alpha", alpha, result.dtype)
    return result


def sub(input: Operand, other: Operand, alpha: Number = 1) -> Spec:
    refuse_bool(input, other)
    return add(input, other, alpha)


def rsub(input: Spec, other: Operand, alpha: Number = 1) -> Spec:
    require_tensors(input)
    return sub(other, input, alpha)


def division(input: Operand, other: Operand) -> Spec:
    return float_promoted(elementwise(input, other))


def whole_division(input: Operand, other: Operand) -> Spec:
    return real_number(elementwise(input, other))


def remainder(input: Operand, other: Operand) -> Spec:
    return real_number(_of_any_tensor(input, other))


def fmod(input: Spec, other: Operand) -> Spec:
    require_tensors(input)
    return remainder(input, other)


def div(input: Operand, other: Operand, rounding_mode: str | None = None) -> Spec:
    return division(input, other) if rounding_mode is None else whole_division(input, other)


def pow(input: Operand, exponent: Operand) -> Spec:
    result = _of_any_tensor(input, exponent)
    if isinstance(input, Spec) and isinstance(exponent, Spec):
        refuse_bool(result)
    if isinstance(result.dtype, Integer) and isinstance(exponent, int | numbers.Integral):
        if exponent < 0:
            raise DTypeError(
                f"cannot raise {show_dtype(result.dtype)} to the negative power {exponent}; "
                "convert it with .float()"
            )
        require_fits(exponent, result.dtype)
    return result


def rpow(input: Spec, other: Operand) -> Spec:
    return pow(other, input)


def float_power(input: Operand, exponent: Operand) -> Spec:
    result = _of_any_tensor(input, exponent)
    return result.with_dtype(promotion.promoted(result.dtype, dtypes.float64))


def addcmul(input: Spec, tensor1: Spec, tensor2: Spec, value: Number = 1) -> Spec:
    result = neg(of_tensors(input, tensor1, tensor2))
    _require_factor("value", value, result.dtype)
    return result


def addcdiv(input: Spec, tensor1: Spec, tensor2: Spec, value: Number = 1) -> Spec:
    require_inexact(common_dtype(tensor1, tensor2))
    return addcmul(input, tensor1, tensor2, value)


def lerp(input: Spec, end: Spec, weight: Operand) -> Spec:
    require_inexact(input.dtype)
    require_same_dtype(end=end, input=input)
    if isinstance(weight, Spec):
        require_dtype(weight.dtype, dtypes.Inexact, "a floating or complex weight")
        if weight.shape:
            require_same_dtype(weight=weight, input=input)
    require_storable(common_dtype(weight), input.dtype)
    return elementwise(input, end, weight).with_dtype(input.dtype)


def atan2(input: Spec, other: Spec) -> Spec:
    return real_function(of_tensors(input, other))


def xlogy(input: Operand, other: Operand) -> Spec:
    return real_function(_of_any_tensor(input, other))


def polynomial(input: Operand, n: Operand) -> Spec:
    return xlogy(input, n)


def copysign(input: Spec, other: Operand) -> Spec:
    require_tensors(input)
    return xlogy(input, other)


def floating_pair(input: Spec, other: Spec) -> Spec:
    return floating(of_tensors(input, other))


def logaddexp(input: Spec, other: Spec) -> Spec:
    result = of_tensors(input, other)
    require_inexact(result.dtype)
    return result


def ldexp(input: Spec, other: Spec) -> Spec:
    return float_promoted(of_tensors(input, other))


def of_integers(input: Spec, other: Spec) -> Spec:
    require_tensors(input, other)
    return shift(input, other)


def heaviside(input: Spec, values: Spec) -> Spec:
    require_same_dtype(input=input, values=values)
    require_real(input.dtype)
    return of_tensors(input, values)


# Bits


def bitwise_not(input: Spec) -> Spec:
    require_dtype(
        input.dtype, (Bool, Integer), "a Bool or integer tensor", "for a mask, use .bool()"
    )
    return input


def bitwise(input: Operand, other: Operand) -> Spec:
    return bitwise_not(_of_any_tensor(input, other))


def shift(input: Operand, other: Operand) -> Spec:
    result = _of_any_tensor(input, other)
    require_dtype(result.dtype, Integer, "an integer tensor")
    return result


def logical(input: Spec, other: Spec) -> Spec:
    return predicate(of_tensors(input, other))
