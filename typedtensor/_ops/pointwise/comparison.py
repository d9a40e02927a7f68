"""Comparisons, and choosing by them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.kernels import LARGE
from typedtensor._backend.primitives import apply, apply_large, choose
from typedtensor._limits import finfo
from typedtensor._ops.pointwise.evaluation import PLAIN, Operand, binary, operand_array
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import Bool, DType, Inexact, Int64
from typedtensor._rules.pointwise import arithmetic
from typedtensor._rules.pointwise import comparison as rules
from typedtensor._rules.spec import Spec, common_dtype
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Number, Real, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, IN_PLACE, METHOD, PUBLIC, READS_VALUES
from typedtensor._tensor.result_layouts import like_operands, like_tensors
from typedtensor._typing import D, S


def _compared(
    function: np.ufunc, rule: Callable[..., Spec], input: Tensor, other: Operand
) -> Tensor[Bool]:
    if (
        (type(other) is float or type(other) is int)
        and isinstance(input, Tensor)
        and input._dtype in PLAIN
    ):
        array = input._array
        return wrap(
            function(array, other) if array.size < LARGE else apply_large(array, function, other)
        )
    infer(rule, input, other)
    # A number is rounded to the tensor's dtype first, so that a half's 0.1 equals 0.1.
    dtype = infer(common_dtype, input, other)
    return wrap(apply(function, operand_array(input, dtype), operand_array(other, dtype)))


@op(rules.equality, PUBLIC | IN_PLACE, names="eq __eq__", layout=like_operands)
def eq(input: Tensor, other: Tensor | Number) -> Tensor[Bool]:
    """Where `input == other`."""
    return _compared(np.equal, rules.equality, input, other)


@op(rules.equality, PUBLIC | IN_PLACE, names="ne not_equal __ne__", layout=like_operands)
def ne(input: Tensor, other: Tensor | Number) -> Tensor[Bool]:
    """Where `input != other`."""
    return _compared(np.not_equal, rules.equality, input, other)


@op(rules.ordering, PUBLIC | IN_PLACE, names="lt less __lt__", layout=like_operands)
def lt(input: Tensor, other: Tensor | Number) -> Tensor[Bool]:
    """Where `input < other`."""
    return _compared(np.less, rules.ordering, input, other)


@op(rules.ordering, PUBLIC | IN_PLACE, names="le less_equal __le__", layout=like_operands)
def le(input: Tensor, other: Tensor | Number) -> Tensor[Bool]:
    """Where `input <= other`."""
    return _compared(np.less_equal, rules.ordering, input, other)


@op(rules.ordering, PUBLIC | IN_PLACE, names="gt greater __gt__", layout=like_operands)
def gt(input: Tensor, other: Tensor | Number) -> Tensor[Bool]:
    """Where `input > other`."""
    return _compared(np.greater, rules.ordering, input, other)


@op(rules.ordering, PUBLIC | IN_PLACE, names="ge greater_equal __ge__", layout=like_operands)
def ge(input: Tensor, other: Tensor | Number) -> Tensor[Bool]:
    """Where `input >= other`."""
    return _compared(np.greater_equal, rules.ordering, input, other)


@op(arithmetic.predicate, PUBLIC, layout=like_operands)
def isnan(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are NaN."""
    infer(arithmetic.predicate, input)
    return wrap(apply(np.isnan, input._array))


@op(arithmetic.predicate, PUBLIC, layout=like_operands)
def isinf(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are infinite."""
    infer(arithmetic.predicate, input)
    return wrap(apply(np.isinf, input._array))


@op(arithmetic.real_predicate, PUBLIC, layout=like_operands)
def isposinf(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are positive infinity."""
    infer(arithmetic.real_predicate, input)
    return wrap(apply(lambda array: np.isinf(array) & (array > 0), input._array))


@op(arithmetic.real_predicate, PUBLIC, layout=like_operands)
def isneginf(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are negative infinity."""
    infer(arithmetic.real_predicate, input)
    return wrap(apply(lambda array: np.isinf(array) & (array < 0), input._array))


@op(arithmetic.predicate, PUBLIC, layout=like_operands)
def isfinite(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are neither infinite nor NaN."""
    infer(arithmetic.predicate, input)
    return wrap(apply(np.isfinite, input._array))


@op(arithmetic.predicate, PUBLIC | COMPOSED, layout=like_operands)
def isreal(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements have no imaginary part."""
    infer(arithmetic.predicate, input)
    if input.is_complex():
        return eq(input.imag, 0)
    return input.new_ones(input.shape, dtype=dtypes.bool_)


@op(rules.equal, PUBLIC | READS_VALUES)
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements. NaN equals nothing."""
    infer(rules.equal, input, other)
    return input._array.shape == other._array.shape and bool(eq(input, other)._array.all())


@op(rules.isclose, PUBLIC, layout=like_tensors)
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor[Bool]:
    """Where `abs(input - other) <= atol + rtol * abs(other)`, or the two are one infinity."""
    infer(rules.isclose, input, other)
    if rtol < 0 or atol < 0:
        raise ValueError(f"tolerances cannot be negative, got rtol={rtol} and atol={atol}")
    return fused(_closeness, input.detach(), other.detach(), rtol, atol, equal_nan)


def _closeness(
    input: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool
) -> Tensor[Bool]:
    close = eq(input, other)
    if equal_nan:
        close = close | (isnan(input) & isnan(other))
    if not (rtol or atol):
        return close
    dtype = promotion.float_promoted(input._dtype)
    actual, expected = input.to(dtype), other.to(dtype)
    error = (actual - expected).abs()
    within: Tensor[Bool] = close | (isfinite(error) & (error <= atol + (rtol * expected).abs()))
    return within


@op(rules.allclose, PUBLIC | READS_VALUES)
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan)._array.all())


@op(rules.contains, METHOD | READS_VALUES, names="__contains__")
def contains(input: Tensor, element: Tensor | Number) -> bool:
    """Whether any element equals `element`."""
    return bool(eq(input, element)._array.any())


@overload
def where(condition: Tensor, input: Tensor | Number, other: Tensor | Number) -> Tensor: ...
@overload
def where(condition: Tensor) -> tuple[Tensor[Int64], ...]: ...
@op(rules.where, PUBLIC, layout=like_operands)
def where(condition: Tensor, input: Any = None, other: Any = None) -> Tensor | tuple[Tensor, ...]:
    """Elements of `input` where `condition` holds, and of `other` elsewhere.

    With a condition alone, the indices at which it holds: one tensor for each dim.
    """
    spec = infer(rules.where, condition, input, other)
    if input is None:
        return condition.nonzero(as_tuple=True)
    dtype = spec.dtype
    return record(
        choose(condition._array, operand_array(input, dtype), operand_array(other, dtype)),
        (input, lambda grad: where(condition, grad, 0)),
        (other, lambda grad: where(condition, 0, grad)),
    )


def _extreme(function: np.ufunc, input: Tensor, other: Tensor) -> Array:
    infer(rules.extreme, input, other)
    return binary(function, rules.extreme, input, other)


def _share(grad: Tensor, own: Tensor, rival: Tensor, loses: Callable[..., Tensor]) -> Tensor:
    def share(grad: Tensor, own: Tensor, rival: Tensor) -> Tensor:
        return where(loses(own, rival), 0, where(eq(own, rival), grad / 2, grad))

    return fused(share, grad, own.detach(), rival.detach())


@signatures.promoted
@op(rules.extreme, PUBLIC, layout=like_operands)
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair of elements. NaN wins, and a tie shares the gradient."""
    return record(
        _extreme(np.maximum, input, other),
        (input, lambda grad: _share(grad, input, other, lt)),
        (other, lambda grad: _share(grad, other, input, lt)),
    )


@signatures.promoted
@op(rules.extreme, PUBLIC, layout=like_operands)
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair of elements. NaN wins, and a tie shares the gradient."""
    return record(
        _extreme(np.minimum, input, other),
        (input, lambda grad: _share(grad, input, other, gt)),
        (other, lambda grad: _share(grad, other, input, gt)),
    )


@signatures.promoted
@op(rules.extreme, PUBLIC | COMPOSED, layout=like_operands)
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Like `maximum`, but a number wins over NaN, and `input` wins a tie."""
    infer(rules.extreme, input, other)
    return where(ge(input, other) | isnan(other), input, other)


@signatures.promoted
@op(rules.extreme, PUBLIC | COMPOSED, layout=like_operands)
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Like `minimum`, but a number wins over NaN, and `input` wins a tie."""
    infer(rules.extreme, input, other)
    return where(le(input, other) | isnan(other), input, other)


@op(arithmetic.heaviside, PUBLIC | IN_PLACE | COMPOSED, layout=like_operands)
def heaviside(input: Tensor[D], values: Tensor[D]) -> Tensor[D]:
    """0 where `input` is negative, 1 where positive, and `values` where zero. No gradient."""
    infer(arithmetic.heaviside, input, values)
    return where(eq(input, 0), values.detach(), gt(input, 0))


@op(rules.clamp, PUBLIC | IN_PLACE, names="clamp clip", layout=like_tensors)
def clamp(
    input: Tensor, min: Tensor | Real | None = None, max: Tensor | Real | None = None
) -> Tensor:
    """Each element raised to at least `min`, then lowered to at most `max`."""
    return clamped(input, min, max, infer(rules.clamp, input, min, max).dtype)


def _between(array: Array, low: Array, high: Array) -> Any:
    return np.minimum(np.maximum(array, low), high)


@fusable
def clamped(
    input: Tensor, min: Tensor | Real | None, max: Tensor | Real | None, dtype: DType
) -> Tensor:
    """`clamp`, in the dtype that its rule says."""
    values = operand_array(input, dtype)
    if min is not None and max is not None:
        values = apply(_between, values, operand_array(min, dtype), operand_array(max, dtype))
    elif min is not None:
        values = apply(np.maximum, values, operand_array(min, dtype))
    elif max is not None:
        values = apply(np.minimum, values, operand_array(max, dtype))

    def to_input(grad: Tensor) -> Tensor:
        if min is not None:
            grad = where(ge(input, min), grad, 0)
        return grad if max is None else where(le(input, max), grad, 0)

    def to_min(grad: Tensor) -> Tensor:
        assert isinstance(min, Tensor)
        return where(gt(min, input) if max is None else gt(min, input) & lt(min, max), grad, 0)

    def to_max(grad: Tensor) -> Tensor:
        assert isinstance(max, Tensor)
        return where(lt(max, input) if min is None else lt(max, input) | lt(max, min), grad, 0)

    return record(values, (input, to_input), (min, to_min), (max, to_max))


@op(rules.clamp_min, PUBLIC | IN_PLACE, layout=like_tensors)
def clamp_min(input: Tensor, min: Tensor | Real) -> Tensor:
    """Each element raised to at least `min`."""
    return clamp(input, min=min)


@op(rules.clamp_max, PUBLIC | IN_PLACE, layout=like_tensors)
def clamp_max(input: Tensor, max: Tensor | Real) -> Tensor:
    """Each element lowered to at most `max`."""
    return clamp(input, max=max)


@op(arithmetic.same, PUBLIC | IN_PLACE, layout=like_tensors)
def nan_to_num(
    input: Tensor[D, S],
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor[D, S]:
    """Numbers in place of NaN and the infinities: by default zero and the dtype's extremes."""
    if not isinstance(infer(arithmetic.same, input).dtype, Inexact):
        return input.clone()
    part = promotion.real_part(input._dtype)
    largest = finfo(part).max

    def mended(array: Array) -> Array:
        for found, given, default in (
            (np.isnan(array), nan, 0.0),
            (array == math.inf, posinf, largest),
            (array == -math.inf, neginf, -largest),
        ):
            array = choose(found, operand_array(default if given is None else given, part), array)
        return array

    if part is input._dtype:
        values = apply(mended, input._array)
    else:
        values = np.empty_like(input._array)
        values.real, values.imag = mended(input._array.real), mended(input._array.imag)
    return record(
        values,
        (input, lambda grad: fused(lambda grad, x: grad * isfinite(x), grad, input.detach())),
    )


@op(rules.hardshrink, PUBLIC | COMPOSED, layout=like_tensors)
def hardshrink(input: Tensor[D, S], lambd: float = 0.5) -> Tensor[D, S]:
    """Each element, or zero if it is within `lambd` of zero."""
    infer(rules.hardshrink, input)
    return fused(lambda x: x.masked_fill(x.abs() <= lambd, 0), input)
