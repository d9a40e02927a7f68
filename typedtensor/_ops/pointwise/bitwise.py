"""Operations on bits and on truth values."""

from __future__ import annotations

from typing import Any

import numpy as np

from typedtensor._backend.pointwise import left_shift, right_shift
from typedtensor._ops.pointwise.evaluation import compute
from typedtensor._rules.dtypes import Bool
from typedtensor._rules.pointwise import arithmetic as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Integral, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.registry import IN_PLACE, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import like_operands
from typedtensor._typing import D, S


@op(rules.bitwise_not, PUBLIC | IN_PLACE, names="bitwise_not __invert__", layout=like_operands)
def bitwise_not(input: Tensor[D, S]) -> Tensor[D, S]:
    """`~input`: each bit flipped, or each Bool."""
    return wrap(compute(np.invert, rules.bitwise_not, input))


@signatures.promoted
@op(rules.bitwise, PUBLIC | IN_PLACE, names="bitwise_and __and__ __rand__", layout=like_operands)
def bitwise_and(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input & other`."""
    return wrap(compute(np.bitwise_and, rules.bitwise, input, other))


@signatures.promoted
@op(rules.bitwise, PUBLIC | IN_PLACE, names="bitwise_or __or__ __ror__", layout=like_operands)
def bitwise_or(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input | other`."""
    return wrap(compute(np.bitwise_or, rules.bitwise, input, other))


@signatures.promoted
@op(rules.bitwise, PUBLIC | IN_PLACE, names="bitwise_xor __rxor__ __xor__", layout=like_operands)
def bitwise_xor(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input ^ other`."""
    return wrap(compute(np.bitwise_xor, rules.bitwise, input, other))


@signatures.promoted
@op(rules.shift, PUBLIC | IN_PLACE, names="bitwise_left_shift __lshift__", layout=like_operands)
def bitwise_left_shift(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input << other`."""
    return wrap(compute(left_shift, rules.shift, input, other))


@signatures.promoted
@op(rules.shift, METHOD, names="__rlshift__", layout=like_operands)
def rleft_shift(input: Tensor, other: Tensor | Integral) -> Tensor:
    """`other << input`."""
    return wrap(compute(left_shift, rules.shift, other, input))


@signatures.promoted
@op(rules.shift, PUBLIC | IN_PLACE, names="bitwise_right_shift __rshift__", layout=like_operands)
def bitwise_right_shift(input: Tensor | Integral, other: Tensor | Integral) -> Tensor:
    """`input >> other`, which keeps the sign."""
    return wrap(compute(right_shift, rules.shift, input, other))


@signatures.promoted
@op(rules.shift, METHOD, names="__rrshift__", layout=like_operands)
def rright_shift(input: Tensor, other: Tensor | Integral) -> Tensor:
    """`other >> input`."""
    return wrap(compute(right_shift, rules.shift, other, input))


@op(rules.predicate, PUBLIC | IN_PLACE, layout=like_operands)
def logical_not(input: Tensor[Any, S]) -> Tensor[Bool, S]:
    """Where the elements are zero."""
    return wrap(compute(np.logical_not, rules.predicate, input))


@op(rules.logical, PUBLIC | IN_PLACE, layout=like_operands)
def logical_and(input: Tensor, other: Tensor) -> Tensor[Bool]:
    """Where both elements are not zero."""
    return wrap(compute(np.logical_and, rules.logical, input, other))


@op(rules.logical, PUBLIC | IN_PLACE, layout=like_operands)
def logical_or(input: Tensor, other: Tensor) -> Tensor[Bool]:
    """Where either element is not zero."""
    return wrap(compute(np.logical_or, rules.logical, input, other))


@op(rules.logical, PUBLIC | IN_PLACE, layout=like_operands)
def logical_xor(input: Tensor, other: Tensor) -> Tensor[Bool]:
    """Where exactly one of the elements is zero."""
    return wrap(compute(np.logical_xor, rules.logical, input, other))
