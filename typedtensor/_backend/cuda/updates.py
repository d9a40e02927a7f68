"""Optimizer steps, in one launch for each parameter."""

from typing import Final

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import Source, over_elements, packed
from typedtensor._backend.cuda.offering import offers
from typedtensor._backend.updates import AdamStep, SgdStep

_SOURCE: Final = Source("updates.cu")


def _update(
    name: str, parameter: Array, grad: Array, state: list[Array | None], *options: float
) -> Array | None:
    written = [parameter, *(each for each in state if each is not None)]
    if not all(each.flags.c_contiguous and each.dtype == grad.dtype for each in written):
        return None
    grid, count = over_elements(parameter.size), parameter.size
    _SOURCE.launch(name, parameter.dtype, grid, parameter, packed(grad), *state, count, *options)
    return parameter


@offers("adam_update")
def adam_update(
    parameter: Array, grad: Array, mean: Array, square: Array, step: AdamStep
) -> Array | None:
    """Adam and AdamW."""
    options = (
        step.lr / (1 - step.beta1**step.number),
        (1 - step.beta2**step.number) ** 0.5,
        1 - step.beta1,
        step.beta2,
        1 - step.beta2,
        step.eps,
        step.coupled_decay,
        1 - step.lr * step.decoupled_decay,
    )
    return _update("adam_update", parameter, grad, [mean, square], *map(float, options))


@offers("sgd_update")
def sgd_update(
    parameter: Array, grad: Array, velocity: Array | None, step: SgdStep
) -> Array | None:
    """SGD, with or without momentum."""
    numbers = map(float, (step.lr, step.momentum, 1 - step.dampening, step.weight_decay))
    options = (bool(step.first), *numbers, bool(step.nesterov))
    return _update("sgd_update", parameter, grad, [velocity], *options)
