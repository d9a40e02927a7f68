"""What distributions share, for those who write their own."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from typedtensor._graph.modes import enable_grad
from typedtensor._limits import finfo
from typedtensor._ops import functions as tt
from typedtensor._tensor.tensor import Tensor

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]

_T = TypeVar("_T")


class lazy_property(cached_property[_T]):  # noqa: N801 - PyTorch's name
    """A property that is computed once, with its gradient even if first read under `no_grad`."""

    if not TYPE_CHECKING:

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            with enable_grad():
                return super().__get__(instance, owner)


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers get the dtype and device of the first tensor."""
    like = next((each for each in values if isinstance(each, Tensor)), tt.zeros(()))
    return tt.broadcast_tensors(
        *(
            each
            if isinstance(each, Tensor)
            else tt.tensor(each, dtype=like.dtype, device=like.device)
            for each in values
        )
    )


def clamp_probs(probs: Tensor) -> Tensor:
    """Probabilities, kept the dtype's precision away from 0 and 1."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """The probabilities of classes along the last dim, or if `is_binary` of each element."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The reverse of `logits_to_probs`, which is finite because of `clamp_probs`."""
    clamped = clamp_probs(probs)
    return clamped.log() - (-clamped).log1p() if is_binary else clamped.log()


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    """The sum over so many last dims. Code that was written for PyTorch imports it by this name."""
    return value.sum(tuple(range(-dim, 0))) if dim else value
