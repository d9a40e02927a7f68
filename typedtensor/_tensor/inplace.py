"""Ops that write their result into their first argument."""

from __future__ import annotations

import numpy as np

from typedtensor._rules import pointwise as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import operand_array
from typedtensor._tensor.views import Target, overwrite, prepare_write, record_write, update

__all__: list[str] = []


@op
def add_(input: Target, other: Tensor | complex) -> Target:
    """Add in place."""
    infer(rules.add_, input, other)
    if not isinstance(other, Tensor) or other._dtype is not input._dtype:
        return overwrite(input, input + other)
    recorded = prepare_write(input, other)
    np.add(input._array, other._array, out=input._array)
    if recorded:
        record_write(input, (input, lambda grad: grad), (other, lambda grad: grad))
    return input


@op
def sub_(input: Target, other: Tensor | complex) -> Target:
    """Subtract in place."""
    infer(rules.sub_, input, other)
    return overwrite(input, input - other)


@op
def mul_(input: Target, other: Tensor | complex) -> Target:
    """Multiply in place."""
    infer(rules.mul_, input, other)
    return update(input, lambda old: old * other, other)


@op
def div_(input: Target, other: Tensor | complex) -> Target:
    """Divide in place."""
    infer(rules.div_, input, other)
    return update(input, lambda old: old / other, other)


@op
def copy_(input: Target, src: Tensor) -> Target:
    """Copy `src` in, broadcasting it. It may be on another device."""
    infer(rules.copy_, input, src)
    return overwrite(input, src.to(input.device))


@op
def fill_(input: Target, value: Tensor | complex) -> Target:
    """Set every element to one value."""
    infer(rules.fill_, input, value)
    if isinstance(value, Tensor):
        return overwrite(input, value)
    number = operand_array(value, input._dtype)
    recorded = prepare_write(input)
    input._array[...] = number
    if recorded:
        record_write(input, (input, lambda grad: grad.new_zeros(grad.shape)))
    return input


@op
def zero_(input: Target) -> Target:
    """Set every element to zero."""
    return fill_(input, 0)


class InPlaceMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    add_ = add_
    sub_ = sub_
    mul_ = mul_
    div_ = div_
    copy_ = copy_
    fill_ = fill_
    zero_ = zero_
    __iadd__ = add_
    __isub__ = sub_
    __imul__ = mul_
    __itruediv__ = div_
