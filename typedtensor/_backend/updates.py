"""Optimizer steps, in place on arrays of one shape and real floating dtype."""

from collections.abc import Sequence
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


class FusedUpdate(NamedTuple):
    """One parameter's step. The arrays are its own, its gradient's and then its slots'."""

    arrays: Sequence[Array]
    step: AdamStep | SgdStep
    maximize: bool


@kernel
def update_together(first: Array, updates: Sequence[FusedUpdate]) -> bool:
    """Take the steps of a bundle at once if the device can, and say whether it has."""
    return False


@kernel
def blend(average: Array, fresh: Array, taken: float, kept: float) -> Array:
    """Set an array to `kept` times itself plus `taken` times another, and return it."""
    blended = fresh * taken
    blended += average.astype(blended.dtype, copy=False) * kept
    average[...] = blended
    return average


def amsgrad_update(
    parameter: Array, grad: Array, mean: Array, square: Array, peak: Array, step: AdamStep
) -> None:
    """Like `adam_update`, but divide by the largest second moment so far."""
    _move_moments(parameter, grad, mean, square, step)
    peak[...] = np.maximum(widened(peak), widened(square))
    spread = np.sqrt(widened(peak)) / (1 - step.beta2**step.number) ** 0.5 + step.eps
    _move_along(parameter, widened(mean) / spread, step)


def radam_update(parameter: Array, grad: Array, mean: Array, square: Array, step: AdamStep) -> None:
    """Like `adam_update`, but trust the second moment only as far as its sample size allows."""
    _move_moments(parameter, grad, mean, square, step)
    faded = step.beta2**step.number
    longest = 2 / (1 - step.beta2) - 1
    length = longest - 2 * step.number * faded / (1 - faded)
    direction = widened(mean)
    if length > 5:
        trust = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        direction = direction * (trust * (1 - faded)) ** 0.5 / (np.sqrt(widened(square)) + step.eps)
    _move_along(parameter, direction, step)


def nadam_update(
    parameter: Array,
    grad: Array,
    mean: Array,
    square: Array,
    step: AdamStep,
    weights: tuple[float, float],
) -> None:
    """Like `adam_update`, but along a blend, by `weights`, of the gradient and its mean."""
    grad = decayed(grad, parameter, step.coupled_decay)
    blend = weights[0] * grad + weights[1] * average_in(mean, grad, step.beta1)
    variance = average_in(square, grad * grad, step.beta2) / (1 - step.beta2**step.number)
    change = step.lr * blend / (np.sqrt(variance) + step.eps)
    parameter[...] = widened(parameter) * (1 - step.lr * step.decoupled_decay) - change


def adamax_update(parameter: Array, grad: Array, mean: Array, peak: Array, step: AdamStep) -> None:
    """Like `adam_update`, but divide by a fading maximum of the gradient's size."""
    grad = decayed(grad, parameter, step.coupled_decay)
    peak[...] = largest = np.maximum(step.beta2 * widened(peak), np.abs(grad) + step.eps)
    _move_along(parameter, average_in(mean, grad, step.beta1) / largest, step)


def _move_moments(
    parameter: Array, grad: Array, mean: Array, square: Array, step: AdamStep
) -> None:
    grad = decayed(grad, parameter, step.coupled_decay)
    average_in(mean, grad, step.beta1)
    average_in(square, grad * grad, step.beta2)


def _move_along(parameter: Array, direction: Array, step: AdamStep) -> None:
    change = step.lr / (1 - step.beta1**step.number) * direction
    parameter[...] = widened(parameter) * (1 - step.lr * step.decoupled_decay) - change


def decayed(grad: Array, parameter: Array, weight_decay: float) -> Array:
    """The widened gradient plus that of an L2 penalty."""
    return widened(grad) + weight_decay * widened(parameter) if weight_decay else widened(grad)


def average_in(average: Array, value: Array, keep: float) -> Array:
    """Move a running average towards a value, keeping a share of it. Returns it widened."""
    old = widened(average)
    moved: Array = old + (1 - keep) * (widened(value) - old)
    average[...] = moved
    return moved
