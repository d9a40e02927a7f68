"""Asking which dtype or shape an op on some operands would give."""

from __future__ import annotations

from collections.abc import Sequence

from typedtensor._rules import conversion as rules
from typedtensor._rules.dtypes import DType
from typedtensor._size import Size
from typedtensor._tensor.base import Number, Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, FUNCTION


@op(rules.result_type, FUNCTION | COMPOSED, anywhere="other")
def result_type(tensor: Tensor | Number, other: Tensor | Number) -> DType:
    """The dtype of `tensor + other`."""
    dtype: DType = infer(rules.result_type, tensor, other)
    return dtype


@op(rules.promote_types, FUNCTION | COMPOSED)
def promote_types(type1: DType, type2: DType) -> DType:
    """The dtype of a sum of tensors with these two."""
    return rules.promote_types(type1, type2)


@op(rules.can_cast, FUNCTION | COMPOSED)
def can_cast(from_: DType, to: DType) -> bool:
    """Whether an in-place op may store a result of one dtype in a tensor of another."""
    return rules.can_cast(from_, to)


@op(rules.broadcast_shapes, FUNCTION | COMPOSED)
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    return Size(infer(rules.broadcast_shapes, *shapes))
