"""Comparisons, and choosing by them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._rules import pointwise as rules
from typedtensor._rules.dtypes import Bool
from typedtensor._rules.spec import Spec, common_dtype
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import compute, operand_array
from typedtensor._tensor.recording import record

__all__ = ["eq", "ge", "gt", "le", "lt", "ne", "where"]


def _compared(
    function: Callable[..., Any], rule: Callable[..., Spec], input: Tensor, other: Tensor | complex
) -> Tensor[Bool]:
    return wrap(compute(function, rule, input, other, dtype=infer(common_dtype, input, other)))


@op
def eq(input: Tensor, other: Tensor | complex) -> Tensor[Bool]:
    """Where `input == other`."""
    return _compared(np.equal, rules.equality, input, other)


@op
def ne(input: Tensor, other: Tensor | complex) -> Tensor[Bool]:
    """Where `input != other`."""
    return _compared(np.not_equal, rules.equality, input, other)


@op
def lt(input: Tensor, other: Tensor | complex) -> Tensor[Bool]:
    """Where `input < other`."""
    return _compared(np.less, rules.ordering, input, other)


@op
def le(input: Tensor, other: Tensor | complex) -> Tensor[Bool]:
    """Where `input <= other`."""
    return _compared(np.less_equal, rules.ordering, input, other)


@op
def gt(input: Tensor, other: Tensor | complex) -> Tensor[Bool]:
    """Where `input > other`."""
    return _compared(np.greater, rules.ordering, input, other)


@op
def ge(input: Tensor, other: Tensor | complex) -> Tensor[Bool]:
    """Where `input >= other`."""
    return _compared(np.greater_equal, rules.ordering, input, other)


@op
def where(condition: Tensor, input: Tensor | complex, other: Tensor | complex) -> Tensor:
    """Elements of `input` where `condition` holds, and of `other` elsewhere."""
    dtype = infer(rules.where, condition, input, other).dtype
    return record(
        np.where(condition._array, operand_array(input, dtype), operand_array(other, dtype)),
        (input, lambda grad: where(condition, grad, 0)),
        (other, lambda grad: where(condition, 0, grad)),
    )


class ComparisonMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    eq = eq
    ne = ne
    lt = lt
    le = le
    gt = gt
    ge = ge
    __lt__ = lt
    __le__ = le
    __gt__ = gt
    __ge__ = ge
    __hash__ = object.__hash__

    def __eq__(self: Tensor, other: object) -> Tensor[Bool]:  # type: ignore[misc, override]
        return eq(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self: Tensor, other: object) -> Tensor[Bool]:  # type: ignore[misc, override]
        return ne(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def where(self: Tensor, condition: Tensor, other: Tensor | complex) -> Tensor:  # type: ignore[misc]
        """This tensor's elements where `condition` holds, and those of `other` elsewhere."""
        return where(condition, self, other)


_COMPARABLE: Any = (Tensor, int, float, complex, np.generic, np.ndarray)
