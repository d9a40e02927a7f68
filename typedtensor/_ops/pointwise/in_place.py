"""The everyday in-place ops, which write straight into their first argument where they can."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.kernels import LARGE
from typedtensor._backend.layouts import assign
from typedtensor._backend.pointwise import apply_in_place, rectify_in_place
from typedtensor._ops.pointwise import arithmetic, division, exponentials, powers, special
from typedtensor._ops.pointwise.evaluation import PLAIN, Operand, flat, operand_array, unchanged
from typedtensor._rules.pointwise import arithmetic as plain_rules
from typedtensor._rules.pointwise import in_place as rules
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused_update
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.registry import METHOD, PUBLIC, WRITES_INPUT, Rule
from typedtensor._tensor.views import (
    Target,
    overwrite,
    prepare_write,
    record_write,
    updated,
)


def _ready(input: Tensor, other: Operand, rule: Rule) -> Any:
    """`other` as a ufunc takes it, if that can write straight into `input`. Otherwise None."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        return None
    if type(other) is float or type(other) is int:
        return other
    if not isinstance(other, Tensor) or other._dtype is not input._dtype:
        return None
    if other._array.shape != input._array.shape:
        infer(rules.of(rule), input, other)
    return other._array


def _plus_scaled(array: Array, term: Array, scale: Array) -> Any:
    return array + term * scale


def _accumulated(input: Target, other: Operand, term: Any, scale: float) -> Target:
    # The gradient of a sum needs none of the values that the write destroys.
    recorded = prepare_write(input, other)
    if scale == -1:
        apply_in_place(input._array, np.subtract, term)
    elif scale == 1 or input._array.size < LARGE or type(term) is not np.ndarray:
        apply_in_place(input._array, np.add, term if scale == 1 else term * scale)
    else:
        apply_in_place(input._array, _plus_scaled, term, scale)
    if recorded:
        to_other = unchanged if scale == 1 else lambda grad: grad * scale
        record_write(input, (input, unchanged), (other, to_other))
    return input


@op(rules.of(plain_rules.add), METHOD | WRITES_INPUT, names="add_ __iadd__")
def add_(input: Target, other: Tensor | Number, *, alpha: Number = 1) -> Target:
    """`add`, in place."""
    if (term := _ready(input, other, plain_rules.add)) is not None and (
        type(alpha) is int or type(alpha) is float
    ):
        return _accumulated(input, other, term, alpha)
    return fused_update(input, arithmetic.add, other, alpha=alpha)


@op(rules.of(plain_rules.sub), METHOD | WRITES_INPUT, names="sub_ subtract_ __isub__")
def sub_(input: Target, other: Tensor | Number, *, alpha: Number = 1) -> Target:
    """`sub`, in place."""
    if (term := _ready(input, other, plain_rules.sub)) is not None and (
        type(alpha) is int or type(alpha) is float
    ):
        return _accumulated(input, other, term, -alpha)
    return fused_update(input, arithmetic.sub, other, alpha=alpha)


def _scales_directly(input: Tensor, other: Operand) -> bool:
    """Whether the gradient of a product or quotient needs nothing that the write destroys."""
    if not isinstance(other, Tensor) or not tracked(input, other):
        return True
    return not tracked(other) and (other._storage is None or other._storage is not input._storage)


@op(rules.of(plain_rules.promoted), METHOD | WRITES_INPUT, names="mul_ multiply_ __imul__")
def mul_(input: Target, other: Tensor | Number) -> Target:
    """`mul`, in place."""
    if (factor := _ready(input, other, plain_rules.promoted)) is None or not _scales_directly(
        input, other
    ):
        return fused_update(input, arithmetic.mul, other)
    recorded = prepare_write(input)
    apply_in_place(input._array, np.multiply, factor)
    if recorded:
        record_write(input, (input, lambda grad: grad * other))
    return input


@op(
    rules.of(plain_rules.div), METHOD | WRITES_INPUT, names="div_ divide_ true_divide_ __itruediv__"
)
def div_(
    input: Target, other: Tensor | Number, *, rounding_mode: division.RoundingMode = None
) -> Target:
    """`div`, in place."""
    if (
        rounding_mode is not None
        or (divisor := _ready(input, other, plain_rules.div)) is None
        or not _scales_directly(input, other)
    ):
        return fused_update(input, division.div, other, rounding_mode=rounding_mode)
    recorded = prepare_write(input)
    apply_in_place(input._array, np.true_divide, divisor)
    if recorded:
        record_write(input, (input, lambda grad: grad / other))
    return input


@op(rules.of(plain_rules.relu), PUBLIC | WRITES_INPUT)
def relu_(input: Target) -> Target:
    """`relu`, in place."""
    if not isinstance(input, Tensor) or input._dtype not in PLAIN:
        infer(plain_rules.relu, input)
    recorded = prepare_write(input)
    rectify_in_place(input._array)
    if recorded:
        record_write(input, (input, exponentials.RELU_GRADIENT))
    return input


@op(rules.copy_, METHOD | WRITES_INPUT, anywhere="src")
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


@op(rules.fill_, METHOD | WRITES_INPUT)
def fill_(input: Target, value: Tensor | Number) -> Target:
    """Set every element to one value."""
    infer(rules.fill_, input, value)
    if isinstance(value, Tensor):
        return copy_(input, value)
    number = operand_array(value, input._dtype)
    recorded = prepare_write(input)
    assign(input._array, number)
    if recorded:
        record_write(input, (input, flat))
    return input


@op(plain_rules.same, METHOD | WRITES_INPUT)
def zero_(input: Target) -> Target:
    """Set every element to zero."""
    return fill_(input, 0)


@op(rules.fill_diagonal_, METHOD | WRITES_INPUT)
def fill_diagonal_(input: Target, fill_value: Number, wrap: bool = False) -> Target:
    """Set every element whose indices are all equal to one value.

    With `wrap`, the diagonal of a tall matrix starts again one row after each end.
    """
    infer(rules.fill_diagonal_, input, fill_value)
    rows, columns = input._array.shape[:2]
    for start in range(0, rows, columns + 1) if wrap else (0,):
        line: Tensor = input[start:]
        while line.ndim > 1:
            line = line.diagonal()
        fill_(line, fill_value)
    return input


@op(rules.float_power_, METHOD | WRITES_INPUT)
def float_power_(input: Target, exponent: Tensor | Number) -> Target:
    """`float_power`, in place. The tensor must be Float64 or Complex128 already."""
    infer(rules.float_power_, input, exponent)
    return updated(input, powers.float_power, exponent)


@op(rules.polygamma_, METHOD | WRITES_INPUT)
def polygamma_(input: Target, n: int) -> Target:
    """`polygamma`, in place."""
    return updated(input, lambda old: special.polygamma(n, old))


def _mapped(input: Target, function: Callable[..., Number], *others: Tensor) -> Target:
    operands: list[Tensor] = [input, *[other.expand_as(input) for other in others]]
    if any(each.requires_grad for each in operands):
        raise RuntimeError("gradients cannot follow a Python function; use .detach()")
    elements = zip(*[each.flatten().tolist() for each in operands], strict=True)
    results = input.new_tensor(list(itertools.starmap(function, elements)))
    return overwrite(input, results.reshape(input.shape))


@op(plain_rules.same, METHOD | WRITES_INPUT)
def apply_(input: Target, callable: Callable[[Any], Number]) -> Target:
    """Replace each element by what a Python function makes of it. This is slow."""
    infer(plain_rules.same, input)
    return _mapped(input, callable)


@op(rules.map_, METHOD | WRITES_INPUT)
def map_(input: Target, tensor: Tensor, callable: Callable[[Any, Any], Number]) -> Target:
    """Like `apply_`, but the function is also given the matching element of `tensor`."""
    infer(rules.map_, input, tensor)
    return _mapped(input, callable, tensor)


@op(plain_rules.same, METHOD | WRITES_INPUT)
def detach_(input: Target) -> Target:
    """Cut this tensor itself from its history, so that it no longer requires grad."""
    if input.is_leaf:
        input.requires_grad_(False)
    input._node = input._view = None
    return input
