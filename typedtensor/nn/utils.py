"""Clipping gradients."""

import math
from collections.abc import Iterable
from typing import Any

from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.constructors import zeros
from typedtensor._ops.shape.joining import stack
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Shape
from typedtensor.nn.functional._precision import rounded, wide

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = [parameters] if isinstance(parameters, Tensor) else parameters
    # A tied weight may be listed twice, and has one gradient.
    return list({id(each): each.grad for each in tensors if each.grad is not None}.values())


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor[Any, Shape[()]]:
    """Scale all gradients by one factor, so that their joint norm is at most `max_norm`.

    Returns the norm before clipping. If that is not finite, `error_if_nonfinite` raises and leaves
    the gradients alone.
    """
    if not max_norm >= 0:
        raise ValueError(f"clip_grad_norm_ needs a max_norm of at least 0, got {max_norm}")
    gradients = [grad for grad in _gradients(parameters) if grad.numel()]
    if not gradients:
        return zeros(())
    order, device = float(norm_type), gradients[0].device
    total = stack([wide(grad).norm(order).to(device) for grad in gradients]).norm(order)
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(f"clip_grad_norm_ found gradients whose norm is {total.item()}")
    factor = (max_norm / (total + 1e-6)).clamp(max=1.0)
    # Looking at the factor would make a GPU wait. On the CPU it often saves a pass.
    if device.type != "cpu" or factor.item() != 1:
        for grad in gradients:
            grad.mul_(factor.to(grad.device))
    alike = all(grad.dtype is gradients[0].dtype for grad in gradients)
    return rounded(total, gradients[0]) if alike and gradients[0].dtype.is_floating_point else total


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Hold every element of the gradients between `-clip_value` and `clip_value`."""
    if not clip_value >= 0:
        raise ValueError(f"clip_grad_value_ needs a clip_value of at least 0, got {clip_value}")
    for grad in _gradients(parameters):
        grad.clamp_(-clip_value, clip_value)
