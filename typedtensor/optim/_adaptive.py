"""Optimizers that divide each gradient by the size of its past values."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.updates import average_in, decayed
from typedtensor._options import require_at_least_zero, require_fraction
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._elementwise import ElementwiseOptimizer
from typedtensor.optim._optimizer import Group, Params


class RMSprop(ElementwiseOptimizer):
    """Divides by the root of the running square, or of the running variance if `centered`."""

    _SLOTS: ClassVar = {"square_avg": None, "grad_avg": "centered", "momentum_buffer": "momentum"}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
    ) -> None:
        options = {"lr": lr, "alpha": alpha, "eps": eps, "momentum": momentum, "centered": centered}
        super().__init__(params, options | {"weight_decay": weight_decay, "maximize": maximize})

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        require_at_least_zero(alpha=options["alpha"])

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        grad = decayed(grad, parameter, group["weight_decay"])
        square = average_in(slots[0], grad * grad, group["alpha"])
        if group["centered"]:
            square = square - average_in(slots[1], grad, group["alpha"]) ** 2
        direction = grad / (np.sqrt(square) + group["eps"])
        if group["momentum"]:
            slots[-1][...] = direction = group["momentum"] * widened(slots[-1]) + direction
        parameter[...] = widened(parameter) - group["lr"] * direction


class Adagrad(ElementwiseOptimizer):
    """Divides by the root of the sum of all squared gradients so far."""

    _SLOTS: ClassVar = {"sum": None}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        fused: bool | None = None,
    ) -> None:
        options = {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        options["initial_accumulator_value"] = initial_accumulator_value
        super().__init__(params, options | {"maximize": maximize})

    def _slot_start(self, parameter: Tensor, group: Group) -> complex:
        start: float = group["initial_accumulator_value"]
        return complex(start, start) if parameter.is_complex() else start

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        grad = decayed(grad, parameter, group["weight_decay"])
        slots[0][...] = total = widened(slots[0]) + grad * grad
        lr = group["lr"] / (1 + (number - 1) * group["lr_decay"])
        parameter[...] = widened(parameter) - lr * grad / (np.sqrt(total) + group["eps"])


class Adadelta(ElementwiseOptimizer):
    """Scales each gradient by the size of recent steps over the size of recent gradients."""

    _SLOTS: ClassVar = {"square_avg": None, "acc_delta": None}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        capturable: bool = False,
    ) -> None:
        options = {"lr": lr, "rho": rho, "eps": eps}
        super().__init__(params, options | {"weight_decay": weight_decay, "maximize": maximize})

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        require_fraction(rho=options["rho"])

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        (grad_square, delta_square), eps = slots, group["eps"]
        grad = decayed(grad, parameter, group["weight_decay"])
        spread = np.sqrt(average_in(grad_square, grad * grad, group["rho"]) + eps)
        delta = np.sqrt(widened(delta_square) + eps) / spread * grad
        average_in(delta_square, delta * delta, group["rho"])
        parameter[...] = widened(parameter) - group["lr"] * delta
