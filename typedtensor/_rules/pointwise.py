"""Rules for ops that work element by element."""

from collections.abc import Callable

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dims import show_shape
from typedtensor._rules.dtypes import Bool
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.registry import rule
from typedtensor._rules.spec import (
    Operand,
    Spec,
    broadcast,
    common_dtype,
    require_dtype,
    require_real,
    require_storable,
    stretches_to,
)


def elementwise(*operands: Operand) -> Spec:
    """Promote the operands' dtypes and broadcast their shapes."""
    shapes = [operand.shape for operand in operands if isinstance(operand, Spec)]
    return Spec(common_dtype(*operands), broadcast(*shapes))


def _refuse_bool(*operands: Operand) -> None:
    if any(isinstance(common_dtype(operand), Bool) for operand in operands):
        raise DTypeError("cannot take Bool; use ~ to invert a mask, or convert it with .float()")


@rule("add", "mul")
def promoted(input: Operand, other: Operand) -> Spec:
    return elementwise(input, other)


@rule("pow", "rpow")
def pow(input: Operand, exponent: Operand) -> Spec:
    return elementwise(input, exponent)


@rule("sub", "rsub")
def sub(input: Operand, other: Operand) -> Spec:
    _refuse_bool(input, other)
    return elementwise(input, other)


@rule("div", "rdiv")
def division(input: Operand, other: Operand) -> Spec:
    return float_promoted(elementwise(input, other))


@rule("exp", "log", "sqrt", "tanh")
def float_promoted(input: Spec) -> Spec:
    return input.with_dtype(promotion.float_promoted(input.dtype))


@rule()
def neg(input: Spec) -> Spec:
    _refuse_bool(input)
    return input


@rule()
def relu(input: Spec) -> Spec:
    _refuse_bool(input)
    require_real(input.dtype)
    return input


@rule("eq", "ne", "__eq__", "__ne__")
def equality(input: Operand, other: Operand) -> Spec:
    return elementwise(input, other).with_dtype(dtypes.bool_)


@rule("lt", "le", "gt", "ge")
def ordering(input: Operand, other: Operand) -> Spec:
    require_real(common_dtype(input, other))
    return equality(input, other)


@rule()
def where(condition: Spec, input: Operand, other: Operand) -> Spec:
    require_dtype(condition.dtype, Bool, "a Bool condition", "convert it with .bool()")
    return elementwise(condition, input, other).with_dtype(common_dtype(input, other))


def stored(result: Spec, target: Spec) -> Spec:
    """Check that a result can be written over `target`."""
    require_storable(result.dtype, target.dtype)
    if not stretches_to(result.shape, target.shape):
        raise ShapeError(f"cannot write a result of shape {show_shape(result.shape)} into {target}")
    return target


def _in_place(name: str, binary: Callable[[Spec, Operand], Spec]) -> Callable[..., Spec]:
    @rule(name)
    def in_place(input: Spec, other: Operand) -> Spec:
        return stored(binary(input, other), input)

    return in_place


add_ = _in_place("add_", promoted)
sub_ = _in_place("sub_", sub)
mul_ = _in_place("mul_", promoted)
div_ = _in_place("div_", division)


@rule()
def copy_(input: Spec, src: Spec) -> Spec:
    return assignable(src, input)


@rule()
def fill_(input: Spec, value: Operand) -> Spec:
    if isinstance(value, Spec) and value.shape:
        raise ShapeError(f"needs a number or a tensor with no dims, got {value}")
    return assignable(value, input)


def assignable(value: Operand, target: Spec) -> Spec:
    """Check an explicit write. `mask[i] = 1` loses nothing that its author wanted kept."""
    source = value if isinstance(value, Spec) else Spec(common_dtype(value), ())
    if isinstance(target.dtype, Bool) and not isinstance(source.dtype, dtypes.Inexact):
        source = source.with_dtype(target.dtype)
    return stored(source, target)
