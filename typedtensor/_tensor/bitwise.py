"""Operations on bits and on truth values."""

from __future__ import annotations

from typing import Any

import numpy as np

from typedtensor._backend.pointwise import left_shift, right_shift
from typedtensor._rules import pointwise as rules
from typedtensor._rules.dtypes import Bool
from typedtensor._tensor.base import Integral, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import (
    compute,
)
from typedtensor._tensor.signatures import promoted_op
from typedtensor._typing import D, S

__all__ = [
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
]


@op
def bitwise_not(input: Tensor[D, S]) -> Tensor[D, S]:
    """`~input`: each bit flipped, or each Bool."""
    return wrap(compute(np.invert, rules.bitwise_not, input))


@promoted_op
def bitwise_and(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input & other`."""
    return wrap(compute(np.bitwise_and, rules.bitwise, input, other))


@promoted_op
def bitwise_or(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input | other`."""
    return wrap(compute(np.bitwise_or, rules.bitwise, input, other))


@promoted_op
def bitwise_xor(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input ^ other`."""
    return wrap(compute(np.bitwise_xor, rules.bitwise, input, other))


@promoted_op
def bitwise_left_shift(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input << other`."""
    return wrap(compute(left_shift, rules.shift, input, other))


@promoted_op
def rleft_shift(input: Tensor, other: Tensor | Integral) -> Tensor:
    """`other << input`."""
    return wrap(compute(left_shift, rules.shift, other, input))


@promoted_op
def bitwise_right_shift(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input >> other`, which keeps the sign."""
    return wrap(compute(right_shift, rules.shift, input, other))


@promoted_op
def rright_shift(input: Tensor, other: Tensor | Integral) -> Tensor:
    """`other >> input`."""
    return wrap(compute(right_shift, rules.shift, other, input))


@op
def logical_not(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are zero."""
    return wrap(compute(np.logical_not, rules.predicate, input))


@op
def logical_and(input: Tensor, other: Tensor) -> Tensor[Bool]:
    """Where both elements are not zero."""
    return wrap(compute(np.logical_and, rules.logical, input, other))


@op
def logical_or(input: Tensor, other: Tensor) -> Tensor[Bool]:
    """Where either element is not zero."""
    return wrap(compute(np.logical_or, rules.logical, input, other))


@op
def logical_xor(input: Tensor, other: Tensor) -> Tensor[Bool]:
    """Where exactly one of the elements is zero."""
    return wrap(compute(np.logical_xor, rules.logical, input, other))


class BitwiseMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    bitwise_and = bitwise_and
    bitwise_left_shift = bitwise_left_shift
    bitwise_not = bitwise_not
    bitwise_or = bitwise_or
    bitwise_right_shift = bitwise_right_shift
    bitwise_xor = bitwise_xor
    logical_and = logical_and
    logical_not = logical_not
    logical_or = logical_or
    logical_xor = logical_xor
    __invert__ = bitwise_not
    __and__ = bitwise_and
    __rand__ = bitwise_and
    __or__ = bitwise_or
    __ror__ = bitwise_or
    __xor__ = bitwise_xor
    __rxor__ = bitwise_xor
    __lshift__ = bitwise_left_shift
    __rlshift__ = rleft_shift
    __rshift__ = bitwise_right_shift
    __rrshift__ = rright_shift
