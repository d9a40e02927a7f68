"""The everyday in-place ops, which write straight into their first argument where they can."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._backend.pointwise import apply_in_place, rectify_in_place
from typedtensor._rules import inplace as rules
from typedtensor._tensor import arithmetic, division, elementary
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import PLAIN, Operand, flat, operand_array, unchanged
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.views import Target, overwrite, prepare_write, record_write, update

__all__ = ["relu_"]


def updated(input: Target, plain: Callable[..., Any], *args: object, **options: object) -> Target:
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
        apply_in_place(input._array, np.subtract, term)
    else:
        apply_in_place(input._array, np.add, term if scale == 1 else term * scale)
    if recorded:
        to_other = unchanged if scale == 1 else lambda grad: grad * scale
        record_write(input, (input, unchanged), (other, to_other))
    return input


@op
def add_(input: Target, other: Tensor | Number, *, alpha: Number = 1) -> Target:
    """`add`, in place."""
    if (term := _ready(input, other, "add")) is not None and (
        type(alpha) is int or type(alpha) is float
    ):
        return _accumulated(input, other, term, alpha)
    return updated(input, arithmetic.add, other, alpha=alpha)


@op
def sub_(input: Target, other: Tensor | Number, *, alpha: Number = 1) -> Target:
    """`sub`, in place."""
    if (term := _ready(input, other, "sub")) is not None and (
        type(alpha) is int or type(alpha) is float
    ):
        return _accumulated(input, other, term, -alpha)
    return updated(input, arithmetic.sub, other, alpha=alpha)


def _scales_directly(input: Tensor, other: Operand) -> bool:
    """Whether the gradient of a product or quotient needs nothing that the write destroys."""
    if not isinstance(other, Tensor) or not tracked(input, other):
        return True
    return not tracked(other) and (other._storage is None or other._storage is not input._storage)


@op
def mul_(input: Target, other: Tensor | Number) -> Target:
    """`mul`, in place."""
    if (factor := _ready(input, other, "mul")) is None or not _scales_directly(input, other):
        return updated(input, arithmetic.mul, other)
    recorded = prepare_write(input)
    apply_in_place(input._array, np.multiply, factor)
    if recorded:
        record_write(input, (input, lambda grad: grad * other))
    return input


@op
def div_(
    input: Target, other: Tensor | Number, *, rounding_mode: division.RoundingMode = None
) -> Target:
    """`div`, in place."""
    if (
        rounding_mode is not None
        or (divisor := _ready(input, other, "div")) is None
        or not _scales_directly(input, other)
    ):
        return updated(input, division.div, other, rounding_mode=rounding_mode)
    recorded = prepare_write(input)
    apply_in_place(input._array, np.true_divide, divisor)
    if recorded:
        record_write(input, (input, lambda grad: grad / other))
    return input


@op
def relu_(input: Target) -> Target:
    """`relu`, in place."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        infer(rules.OF["relu"], input)
    recorded = prepare_write(input)
    rectify_in_place(input._array)
    if recorded:
        record_write(input, (input, elementary.RELU_GRADIENT))
    return input


@op
def copy_(input: Target, src: Tensor, non_blocking: bool = False) -> Target:
    """Copy `src` in, broadcasting it. It may be on another device."""
    if not (
        isinstance(input, Tensor)
        and isinstance(src, Tensor)
        and src._dtype is input._dtype
        and src._array.shape == input._array.shape
    ):
        infer(rules.copy_, input, src)
    device = input.device
    return overwrite(
        input, src if src.device is device else src.to(device, non_blocking=non_blocking)
    )


@op
def fill_(input: Target, value: Tensor | Number) -> Target:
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
def fill_diagonal_(input: Target, fill_value: Number) -> Target:
    """Set every element on the main diagonal of a matrix to one value."""
    infer(rules.fill_diagonal_, input, fill_value)
    fill_(input.diagonal(), fill_value)
    return input


@op
def detach_(input: Target) -> Target:
    """Cut this tensor itself from its history, so that it no longer requires grad."""
    if input.is_leaf:
        input.requires_grad_(False)
    input._node = input._view = None
    return input


class InPlaceMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    add_ = add_
    copy_ = copy_
    detach_ = detach_
    div_ = div_
    fill_ = fill_
    fill_diagonal_ = fill_diagonal_
    mul_ = mul_
    relu_ = relu_
    sub_ = sub_
    zero_ = zero_
    __iadd__ = add_
    __isub__ = sub_
    __imul__ = mul_
    __itruediv__ = div_
