"""Ops that write their result into their first argument."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._rules import inplace as rules
from typedtensor._tensor import (
    arithmetic,
    bitwise,
    comparison,
    division,
    elementary,
    parts,
    powers,
    rounding,
    special,
    trigonometry,
)
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import PLAIN, Operand, flat, operand_array, unchanged
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.views import Target, overwrite, prepare_write, record_write, update

__all__ = ["relu_"]


def _updated(input: Target, plain: Callable[..., Any], *args: object, **options: object) -> Target:
    """Write what an op gives over its first argument."""
    infer(rules.OF[plain.__name__], input, *args, **options)
    return update(input, lambda old: plain(old, *args, **options), *args)


def _ready(input: Tensor, other: Operand, name: str) -> Any:
    """`other` as a ufunc takes it, if that can write straight into `input`. Otherwise None."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        return None
    if type(other) is float or type(other) is int:
        return other
    if not isinstance(other, Tensor) or other._dtype is not input._dtype:
        return None
    if other._array.shape != input._array.shape:
        infer(rules.OF[name], input, other)
    return other._array


def _accumulated(input: Target, other: Operand, term: Any, scale: float) -> Target:
    # The gradient of a sum needs none of the values that the write destroys.
    recorded = prepare_write(input, other)
    if scale == -1:
        np.subtract(input._array, term, out=input._array)
    else:
        np.add(input._array, term if scale == 1 else term * scale, out=input._array)
    if recorded:
        to_other = unchanged if scale == 1 else lambda grad: grad * scale
        record_write(input, (input, unchanged), (other, to_other))
    return input


@op
def add_(input: Target, other: Tensor | complex, *, alpha: complex = 1) -> Target:
    """`add`, in place."""
    if (term := _ready(input, other, "add")) is not None and (
        type(alpha) is int or type(alpha) is float
    ):
        return _accumulated(input, other, term, alpha)
    return _updated(input, arithmetic.add, other, alpha=alpha)


@op
def sub_(input: Target, other: Tensor | complex, *, alpha: complex = 1) -> Target:
    """`sub`, in place."""
    if (term := _ready(input, other, "sub")) is not None and (
        type(alpha) is int or type(alpha) is float
    ):
        return _accumulated(input, other, term, -alpha)
    return _updated(input, arithmetic.sub, other, alpha=alpha)


def _scales_directly(input: Tensor, other: Operand) -> bool:
    """Whether the gradient of a product or quotient needs nothing that the write destroys."""
    if not isinstance(other, Tensor) or not tracked(input, other):
        return True
    return not tracked(other) and (other._storage is None or other._storage is not input._storage)


@op
def mul_(input: Target, other: Tensor | complex) -> Target:
    """`mul`, in place."""
    if (factor := _ready(input, other, "mul")) is None or not _scales_directly(input, other):
        return _updated(input, arithmetic.mul, other)
    recorded = prepare_write(input)
    np.multiply(input._array, factor, out=input._array)
    if recorded:
        record_write(input, (input, lambda grad: grad * other))
    return input


@op
def div_(
    input: Target, other: Tensor | complex, *, rounding_mode: division.RoundingMode = None
) -> Target:
    """`div`, in place."""
    if (
        rounding_mode is not None
        or (divisor := _ready(input, other, "div")) is None
        or not _scales_directly(input, other)
    ):
        return _updated(input, division.div, other, rounding_mode=rounding_mode)
    recorded = prepare_write(input)
    np.true_divide(input._array, divisor, out=input._array)
    if recorded:
        record_write(input, (input, lambda grad: grad / other))
    return input


@op
def relu_(input: Target) -> Target:
    """`relu`, in place."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        infer(rules.OF["relu"], input)
    recorded = prepare_write(input)
    np.maximum(input._array, input._array.dtype.type(0), out=input._array)
    if recorded:
        record_write(input, (input, elementary.RELU_GRADIENT))
    return input


@op
def copy_(input: Target, src: Tensor, non_blocking: bool = False) -> Target:
    """Copy `src` in, broadcasting it. It may be on another device."""
    infer(rules.copy_, input, src)
    device = input.device
    return overwrite(
        input, src if src.device is device else src.to(device, non_blocking=non_blocking)
    )


@op
def fill_(input: Target, value: Tensor | complex) -> Target:
    """Set every element to one value."""
    infer(rules.fill_, input, value)
    if isinstance(value, Tensor):
        return copy_(input, value)
    number = operand_array(value, input._dtype)
    recorded = prepare_write(input)
    input._array[...] = number
    if recorded:
        record_write(input, (input, flat))
    return input


@op
def zero_(input: Target) -> Target:
    """Set every element to zero."""
    return fill_(input, 0)


@op
def floor_divide_(input: Target, other: Tensor | float) -> Target:
    """`floor_divide`, in place."""
    return _updated(input, division.floor_divide, other)


@op
def remainder_(input: Target, other: Tensor | float) -> Target:
    """`remainder`, in place."""
    return _updated(input, division.remainder, other)


@op
def fmod_(input: Target, other: Tensor | float) -> Target:
    """`fmod`, in place."""
    return _updated(input, division.fmod, other)


@op
def pow_(input: Target, exponent: Tensor | complex) -> Target:
    """`pow`, in place."""
    return _updated(input, powers.pow, exponent)


@op
def addcmul_(input: Target, tensor1: Tensor, tensor2: Tensor, *, value: complex = 1) -> Target:
    """`addcmul`, in place."""
    return _updated(input, arithmetic.addcmul, tensor1, tensor2, value=value)


@op
def addcdiv_(input: Target, tensor1: Tensor, tensor2: Tensor, *, value: complex = 1) -> Target:
    """`addcdiv`, in place."""
    return _updated(input, arithmetic.addcdiv, tensor1, tensor2, value=value)


@op
def lerp_(input: Target, end: Tensor, weight: Tensor | complex) -> Target:
    """`lerp`, in place."""
    return _updated(input, arithmetic.lerp, end, weight)


@op
def clamp_(
    input: Target, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Target:
    """`clamp`, in place."""
    return _updated(input, comparison.clamp, min, max)


@op
def clamp_min_(input: Target, min: Tensor | float) -> Target:
    """`clamp_min`, in place."""
    return _updated(input, comparison.clamp_min, min)


@op
def clamp_max_(input: Target, max: Tensor | float) -> Target:
    """`clamp_max`, in place."""
    return _updated(input, comparison.clamp_max, max)


@op
def nan_to_num_(
    input: Target, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Target:
    """`nan_to_num`, in place."""
    return update(input, lambda old: comparison.nan_to_num(old, nan, posinf, neginf))


@op
def round_(input: Target, *, decimals: int = 0) -> Target:
    """`round`, in place."""
    return _updated(input, rounding.round, decimals=decimals)


@op
def neg_(input: Target) -> Target:
    """`neg`, in place."""
    return _updated(input, arithmetic.neg)


@op
def abs_(input: Target) -> Target:
    """`abs`, in place."""
    return _updated(input, parts.abs)


@op
def sign_(input: Target) -> Target:
    """`sign`, in place."""
    return _updated(input, parts.sign)


@op
def ceil_(input: Target) -> Target:
    """`ceil`, in place."""
    return _updated(input, rounding.ceil)


@op
def floor_(input: Target) -> Target:
    """`floor`, in place."""
    return _updated(input, rounding.floor)


@op
def trunc_(input: Target) -> Target:
    """`trunc`, in place."""
    return _updated(input, rounding.trunc)


@op
def square_(input: Target) -> Target:
    """`square`, in place."""
    return _updated(input, powers.square)


@op
def reciprocal_(input: Target) -> Target:
    """`reciprocal`, in place."""
    return _updated(input, division.reciprocal)


@op
def sqrt_(input: Target) -> Target:
    """`sqrt`, in place."""
    return _updated(input, elementary.sqrt)


@op
def rsqrt_(input: Target) -> Target:
    """`rsqrt`, in place."""
    return _updated(input, elementary.rsqrt)


@op
def exp_(input: Target) -> Target:
    """`exp`, in place."""
    return _updated(input, elementary.exp)


@op
def log_(input: Target) -> Target:
    """`log`, in place."""
    return _updated(input, elementary.log)


@op
def log1p_(input: Target) -> Target:
    """`log1p`, in place."""
    return _updated(input, elementary.log1p)


@op
def sigmoid_(input: Target) -> Target:
    """`sigmoid`, in place."""
    return _updated(input, elementary.sigmoid)


@op
def tanh_(input: Target) -> Target:
    """`tanh`, in place."""
    return _updated(input, elementary.tanh)


@op
def sin_(input: Target) -> Target:
    """`sin`, in place."""
    return _updated(input, trigonometry.sin)


@op
def cos_(input: Target) -> Target:
    """`cos`, in place."""
    return _updated(input, trigonometry.cos)


@op
def erfinv_(input: Target) -> Target:
    """`erfinv`, in place."""
    return _updated(input, special.erfinv)


@op
def bitwise_not_(input: Target) -> Target:
    """`bitwise_not`, in place."""
    return _updated(input, bitwise.bitwise_not)


@op
def logical_not_(input: Target) -> Target:
    """`logical_not`, in place."""
    return _updated(input, bitwise.logical_not)


@op
def bitwise_and_(input: Target, other: Tensor | int) -> Target:
    """`bitwise_and`, in place."""
    return _updated(input, bitwise.bitwise_and, other)


@op
def bitwise_or_(input: Target, other: Tensor | int) -> Target:
    """`bitwise_or`, in place."""
    return _updated(input, bitwise.bitwise_or, other)


@op
def bitwise_xor_(input: Target, other: Tensor | int) -> Target:
    """`bitwise_xor`, in place."""
    return _updated(input, bitwise.bitwise_xor, other)


@op
def bitwise_left_shift_(input: Target, other: Tensor | int) -> Target:
    """`bitwise_left_shift`, in place."""
    return _updated(input, bitwise.bitwise_left_shift, other)


@op
def bitwise_right_shift_(input: Target, other: Tensor | int) -> Target:
    """`bitwise_right_shift`, in place."""
    return _updated(input, bitwise.bitwise_right_shift, other)


@op
def logical_and_(input: Target, other: Tensor) -> Target:
    """`logical_and`, in place."""
    return _updated(input, bitwise.logical_and, other)


@op
def logical_or_(input: Target, other: Tensor) -> Target:
    """`logical_or`, in place."""
    return _updated(input, bitwise.logical_or, other)


@op
def logical_xor_(input: Target, other: Tensor) -> Target:
    """`logical_xor`, in place."""
    return _updated(input, bitwise.logical_xor, other)


class InPlaceMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    abs_ = abs_
    add_ = add_
    addcdiv_ = addcdiv_
    addcmul_ = addcmul_
    bitwise_and_ = bitwise_and_
    bitwise_left_shift_ = bitwise_left_shift_
    bitwise_not_ = bitwise_not_
    bitwise_or_ = bitwise_or_
    bitwise_right_shift_ = bitwise_right_shift_
    bitwise_xor_ = bitwise_xor_
    ceil_ = ceil_
    clamp_ = clamp_
    clamp_max_ = clamp_max_
    clamp_min_ = clamp_min_
    copy_ = copy_
    cos_ = cos_
    div_ = div_
    erfinv_ = erfinv_
    exp_ = exp_
    fill_ = fill_
    floor_ = floor_
    floor_divide_ = floor_divide_
    fmod_ = fmod_
    lerp_ = lerp_
    log1p_ = log1p_
    log_ = log_
    logical_and_ = logical_and_
    logical_not_ = logical_not_
    logical_or_ = logical_or_
    logical_xor_ = logical_xor_
    mul_ = mul_
    nan_to_num_ = nan_to_num_
    neg_ = neg_
    pow_ = pow_
    reciprocal_ = reciprocal_
    relu_ = relu_
    remainder_ = remainder_
    round_ = round_
    rsqrt_ = rsqrt_
    sigmoid_ = sigmoid_
    sign_ = sign_
    sin_ = sin_
    sqrt_ = sqrt_
    square_ = square_
    sub_ = sub_
    tanh_ = tanh_
    trunc_ = trunc_
    zero_ = zero_
    clip_ = clamp_
    __iadd__ = add_
    __isub__ = sub_
    __imul__ = mul_
    __itruediv__ = div_
    __ifloordiv__ = floor_divide_
    __imod__ = remainder_
    __ipow__ = pow_
    __ilshift__ = bitwise_left_shift_
    __irshift__ = bitwise_right_shift_
    __ixor__ = bitwise_xor_
    __iand__ = bitwise_and_
    __ior__ = bitwise_or_
