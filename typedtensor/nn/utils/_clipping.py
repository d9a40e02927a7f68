"""Clipping gradients. `foreach` chooses among PyTorch's kernels, and changes nothing here."""

import math
from collections.abc import Iterable
from typing import Any

from typedtensor._graph.modes import no_grad
from typedtensor._ops.bulk import merged
from typedtensor._ops.creation.constructors import zeros
from typedtensor._ops.shape.joining import stack
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Shape
from typedtensor.nn.functional._precision import rounded, wide


def _listed(tensors: Tensor | Iterable[Tensor]) -> Iterable[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else tensors


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    # A tied weight may be listed twice, and has one gradient.
    return list({id(p): p.grad for p in _listed(parameters) if p.grad is not None}.values())


def _require_limit(caller: str, name: str, limit: float) -> None:
    if not limit >= 0:
        raise ValueError(f"{caller} needs a {name} of at least 0, got {limit}")


def _wide_norm(tensors: list[Tensor], norm_type: float, error_if_nonfinite: bool) -> Tensor:
    tensors = [each for each in tensors if each.numel()]
    if not tensors:
        return zeros(())
    order, device = float(norm_type), tensors[0].device
    parts = merged(tensors) if order else tensors  # the 0-norm of the norms counts tensors
    total = stack([wide(each).norm(order).to(device) for each in parts]).norm(order)
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(f"error_if_nonfinite found gradients whose norm is {total.item()}")
    return total


def _in_dtype_of(tensors: list[Tensor], total: Tensor) -> Tensor:
    alike = len({each.dtype for each in tensors}) == 1
    return rounded(total, tensors[0]) if alike and tensors[0].dtype.is_floating_point else total


def _scale(gradients: list[Tensor], max_norm: float, total: Tensor) -> None:
    factor = (max_norm / (total + 1e-6)).clamp(max=1.0)
    # Looking at the factor would make a GPU wait. On the CPU it often saves a pass.
    if not factor.is_cpu or factor.item() != 1:
        for grad in merged(gradients, writes=True):
            grad.mul_(factor.to(grad.device))


@no_grad()
def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor[Any, Shape[()]]:
    """The norm of all the elements of some tensors, as if they were one vector."""
    tensors = list(_listed(tensors))
    return _in_dtype_of(tensors, _wide_norm(tensors, norm_type, error_if_nonfinite))


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    total_norm: Tensor,
    foreach: bool | None = None,
) -> None:
    """Scale all gradients by `max_norm / total_norm`, if that is less than 1."""
    _require_limit("clip_grads_with_norm_", "max_norm", max_norm)
    _scale(_gradients(parameters), max_norm, wide(total_norm))


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor[Any, Shape[()]]:
    """Scale all gradients by one factor, so that their joint norm is at most `max_norm`.

    Returns the norm before clipping. If that is not finite, `error_if_nonfinite` raises and leaves
    the gradients alone.
    """
    _require_limit("clip_grad_norm_", "max_norm", max_norm)
    gradients = _gradients(parameters)
    total = _wide_norm(gradients, norm_type, error_if_nonfinite)
    _scale(gradients, max_norm, total)
    return _in_dtype_of(gradients, total)


@no_grad()
def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Hold every element of the gradients between `-clip_value` and `clip_value`."""
    _require_limit("clip_grad_value_", "clip_value", clip_value)
    for grad in merged(_gradients(parameters), writes=True):
        grad.clamp_(-clip_value, clip_value)
