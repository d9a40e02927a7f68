"""The in-place forms of ops that compute their result first, and then write it."""

from __future__ import annotations

from typedtensor._tensor import (
    arithmetic,
    bitwise,
    comparison,
    division,
    elementary,
    parts,
    powers,
    rearranging,
    rounding,
    special,
    trigonometry,
)
from typedtensor._tensor.base import Integral, Number, Real, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inplace import updated
from typedtensor._tensor.views import Target, update

__all__: list[str] = []


@op
def floor_divide_(input: Target, other: Tensor | Real) -> Target:
    """`floor_divide`, in place."""
    return updated(input, division.floor_divide, other)


@op
def remainder_(input: Target, other: Tensor | Real) -> Target:
    """`remainder`, in place."""
    return updated(input, division.remainder, other)


@op
def fmod_(input: Target, other: Tensor | Real) -> Target:
    """`fmod`, in place."""
    return updated(input, division.fmod, other)


@op
def pow_(input: Target, exponent: Tensor | Number) -> Target:
    """`pow`, in place."""
    return updated(input, powers.pow, exponent)


@op
def addcmul_(input: Target, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Target:
    """`addcmul`, in place."""
    return updated(input, arithmetic.addcmul, tensor1, tensor2, value=value)


@op
def addcdiv_(input: Target, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Target:
    """`addcdiv`, in place."""
    return updated(input, arithmetic.addcdiv, tensor1, tensor2, value=value)


@op
def lerp_(input: Target, end: Tensor, weight: Tensor | Number) -> Target:
    """`lerp`, in place."""
    return updated(input, arithmetic.lerp, end, weight)


@op
def clamp_(
    input: Target, min: Tensor | Real | None = None, max: Tensor | Real | None = None
) -> Target:
    """`clamp`, in place."""
    return updated(input, comparison.clamp, min, max)


@op
def clamp_min_(input: Target, min: Tensor | Real) -> Target:
    """`clamp_min`, in place."""
    return updated(input, comparison.clamp_min, min)


@op
def clamp_max_(input: Target, max: Tensor | Real) -> Target:
    """`clamp_max`, in place."""
    return updated(input, comparison.clamp_max, max)


@op
def nan_to_num_(
    input: Target, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Target:
    """`nan_to_num`, in place."""
    return update(input, lambda old: comparison.nan_to_num(old, nan, posinf, neginf))


@op
def round_(input: Target, *, decimals: int = 0) -> Target:
    """`round`, in place."""
    return updated(input, rounding.round, decimals=decimals)


@op
def neg_(input: Target) -> Target:
    """`neg`, in place."""
    return updated(input, arithmetic.neg)


@op
def abs_(input: Target) -> Target:
    """`abs`, in place."""
    return updated(input, parts.abs)


@op
def sign_(input: Target) -> Target:
    """`sign`, in place."""
    return updated(input, parts.sign)


@op
def ceil_(input: Target) -> Target:
    """`ceil`, in place."""
    return updated(input, rounding.ceil)


@op
def floor_(input: Target) -> Target:
    """`floor`, in place."""
    return updated(input, rounding.floor)


@op
def trunc_(input: Target) -> Target:
    """`trunc`, in place."""
    return updated(input, rounding.trunc)


@op
def square_(input: Target) -> Target:
    """`square`, in place."""
    return updated(input, powers.square)


@op
def reciprocal_(input: Target) -> Target:
    """`reciprocal`, in place."""
    return updated(input, division.reciprocal)


@op
def sqrt_(input: Target) -> Target:
    """`sqrt`, in place."""
    return updated(input, elementary.sqrt)


@op
def rsqrt_(input: Target) -> Target:
    """`rsqrt`, in place."""
    return updated(input, elementary.rsqrt)


@op
def exp_(input: Target) -> Target:
    """`exp`, in place."""
    return updated(input, elementary.exp)


@op
def log_(input: Target) -> Target:
    """`log`, in place."""
    return updated(input, elementary.log)


@op
def log1p_(input: Target) -> Target:
    """`log1p`, in place."""
    return updated(input, elementary.log1p)


@op
def sigmoid_(input: Target) -> Target:
    """`sigmoid`, in place."""
    return updated(input, elementary.sigmoid)


@op
def tanh_(input: Target) -> Target:
    """`tanh`, in place."""
    return updated(input, elementary.tanh)


@op
def sin_(input: Target) -> Target:
    """`sin`, in place."""
    return updated(input, trigonometry.sin)


@op
def cos_(input: Target) -> Target:
    """`cos`, in place."""
    return updated(input, trigonometry.cos)


@op
def erfinv_(input: Target) -> Target:
    """`erfinv`, in place."""
    return updated(input, special.erfinv)


@op
def bitwise_not_(input: Target) -> Target:
    """`bitwise_not`, in place."""
    return updated(input, bitwise.bitwise_not)


@op
def logical_not_(input: Target) -> Target:
    """`logical_not`, in place."""
    return updated(input, bitwise.logical_not)


@op
def bitwise_and_(input: Target, other: Tensor | Integral) -> Target:
    """`bitwise_and`, in place."""
    return updated(input, bitwise.bitwise_and, other)


@op
def bitwise_or_(input: Target, other: Tensor | Integral) -> Target:
    """`bitwise_or`, in place."""
    return updated(input, bitwise.bitwise_or, other)


@op
def bitwise_xor_(input: Target, other: Tensor | Integral) -> Target:
    """`bitwise_xor`, in place."""
    return updated(input, bitwise.bitwise_xor, other)


@op
def bitwise_left_shift_(input: Target, other: Tensor | Integral) -> Target:
    """`bitwise_left_shift`, in place."""
    return updated(input, bitwise.bitwise_left_shift, other)


@op
def bitwise_right_shift_(input: Target, other: Tensor | Integral) -> Target:
    """`bitwise_right_shift`, in place."""
    return updated(input, bitwise.bitwise_right_shift, other)


@op
def logical_and_(input: Target, other: Tensor) -> Target:
    """`logical_and`, in place."""
    return updated(input, bitwise.logical_and, other)


@op
def logical_or_(input: Target, other: Tensor) -> Target:
    """`logical_or`, in place."""
    return updated(input, bitwise.logical_or, other)


@op
def logical_xor_(input: Target, other: Tensor) -> Target:
    """`logical_xor`, in place."""
    return updated(input, bitwise.logical_xor, other)


@op
def tril_(input: Target, diagonal: int = 0) -> Target:
    """`tril`, in place."""
    return updated(input, rearranging.tril, diagonal)


@op
def triu_(input: Target, diagonal: int = 0) -> Target:
    """`triu`, in place."""
    return updated(input, rearranging.triu, diagonal)


class InPlaceFormMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    abs_ = abs_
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
    cos_ = cos_
    erfinv_ = erfinv_
    exp_ = exp_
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
    nan_to_num_ = nan_to_num_
    neg_ = neg_
    pow_ = pow_
    reciprocal_ = reciprocal_
    remainder_ = remainder_
    round_ = round_
    rsqrt_ = rsqrt_
    sigmoid_ = sigmoid_
    sign_ = sign_
    sin_ = sin_
    sqrt_ = sqrt_
    square_ = square_
    tanh_ = tanh_
    tril_ = tril_
    triu_ = triu_
    trunc_ = trunc_
    clip_ = clamp_
    __ifloordiv__ = floor_divide_
    __imod__ = remainder_
    __ipow__ = pow_
    __ilshift__ = bitwise_left_shift_
    __irshift__ = bitwise_right_shift_
    __ixor__ = bitwise_xor_
    __iand__ = bitwise_and_
    __ior__ = bitwise_or_
