"""Optimizer steps, in place on arrays of one shape and real floating dtype."""

from typing import NamedTuple

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.kernels import kernel


class AdamStep(NamedTuple):
    """The numbers of one Adam step. `number` starts at 1."""

    number: int
    lr: float
    beta1: float
    beta2: float
    eps: float
    coupled_decay: float
    decoupled_decay: float


@kernel
def adam_update(parameter: Array, grad: Array, mean: Array, square: Array, step: AdamStep) -> Array:
    """Move the running moments and the parameter by one step, and return the parameter."""
    grad = widened(grad)
    if step.coupled_decay:
        grad = grad + step.coupled_decay * widened(parameter)
    mean[...] = widened(mean) + (1 - step.beta1) * (grad - widened(mean))
    square[...] = step.beta2 * widened(square) + (1 - step.beta2) * grad * grad
    spread = np.sqrt(widened(square)) / (1 - step.beta2**step.number) ** 0.5 + step.eps
    change = step.lr / (1 - step.beta1**step.number) * widened(mean) / spread
    parameter[...] = widened(parameter) * (1 - step.lr * step.decoupled_decay) - change
    return parameter


class SgdStep(NamedTuple):
    """The numbers of one SGD step. On the `first`, the velocity is set to the gradient."""

    first: bool
    lr: float
    momentum: float
    dampening: float
    weight_decay: float
    nesterov: bool


@kernel
def sgd_update(parameter: Array, grad: Array, velocity: Array | None, step: SgdStep) -> Array:
    """Move the velocity, if any, and the parameter by one step, and return the parameter."""
    grad = widened(grad)
    if step.weight_decay:
        grad = grad + step.weight_decay * widened(parameter)
    if velocity is not None:
        velocity[...] = (
            grad if step.first else step.momentum * widened(velocity) + (1 - step.dampening) * grad
        )
        grad = grad + step.momentum * widened(velocity) if step.nesterov else widened(velocity)
    parameter[...] = widened(parameter) - step.lr * grad
    return parameter
