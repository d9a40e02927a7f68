"""Matrix products."""

from __future__ import annotations

from typedtensor._backend import primitives
from typedtensor._rules import products as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.recording import record
from typedtensor._typing import D

__all__ = ["matmul"]


@op
def matmul(input: Tensor[D], other: Tensor[D]) -> Tensor[D]:
    """The matrix product of the last two dims, broadcast over the rest. Vectors work too."""
    shape = infer(rules.matmul, input, other).shape
    if other.ndim == 1:
        return matmul(input, other.unsqueeze(1)).squeeze(-1)
    if input.ndim == 1:
        return matmul(input.unsqueeze(0), other).squeeze(-2)
    if input.ndim > 2 == other.ndim:  # one large product is faster than many small ones
        return matmul(input.flatten(0, -2), other).reshape(shape)
    return record(
        primitives.matmul(input._array, other._array),
        (input, lambda grad: grad @ other.transpose(-2, -1).conj()),
        (other, lambda grad: input.transpose(-2, -1).conj() @ grad),
    )


class ProductMethods:
    """The ops above as methods and operators."""

    __slots__ = ()

    matmul = matmul
    __matmul__ = matmul
