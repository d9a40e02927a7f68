"""Optimizer steps."""

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import native
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.updates import AdamStep, SgdStep


@accelerates("adam_update", "cpu")
def _adam_update(
    parameter: Array, grad: Array, mean: Array, square: Array, step: AdamStep
) -> Array | None:
    number, lr, beta1, beta2, eps, coupled_decay, decoupled_decay = step
    is_done = native.adam_update(
        parameter,
        grad,
        mean,
        square,
        lr / (1 - beta1**number),
        1 - beta1,
        1 - beta2,
        (1 - beta2**number) ** -0.5,
        eps,
        coupled_decay,
        1 - lr * decoupled_decay,
    )
    return parameter if is_done else None


@accelerates("sgd_update", "cpu")
def _sgd_update(
    parameter: Array, grad: Array, velocity: Array | None, step: SgdStep
) -> Array | None:
    return parameter if native.sgd_update(parameter, grad, velocity, *step) else None
