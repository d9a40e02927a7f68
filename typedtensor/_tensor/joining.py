"""Joining tensors, and splitting them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from typedtensor._backend.arrays import converted
from typedtensor._rules import shaping as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.recording import record

__all__ = ["cat", "stack"]


@op
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dim that they have."""
    result = infer(rules.cat, tensors, dim)
    position = dim % result.ndim
    parts = [tensor for tensor in tensors if tensor.ndim == result.ndim]
    bounds = itertools.accumulate((part.shape[position] for part in parts), initial=0)

    def piece(start: int, stop: int) -> Callable[[Tensor], Tensor]:
        return lambda grad: grad[(*[slice(None)] * position, slice(start, stop))]

    return record(
        np.concatenate([converted(part._array, result.dtype) for part in parts], position),
        *zip(parts, itertools.starmap(piece, itertools.pairwise(bounds)), strict=True),
    )


@op
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dim."""
    infer(rules.stack, tensors, dim)
    return cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


class JoiningMethods:
    """The ops above as methods."""

    __slots__ = ()
