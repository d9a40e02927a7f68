"""Lion (Chen et al., 2023)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.updates import average_in
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._elementwise import ElementwiseOptimizer
from typedtensor.optim._optimizer import Group, Params


class Lion(ElementwiseOptimizer):
    """Steps by the sign of a blend of the gradient and its running mean. Decay is decoupled."""

    _SLOTS: ClassVar = {"exp_avg": None}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-4,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0,
        *,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(params, options)

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        (mean,), (blend, keep), lr = slots, group["betas"], group["lr"]
        direction = np.sign(blend * widened(mean) + (1 - blend) * widened(grad))
        parameter[...] = widened(parameter) * (1 - lr * group["weight_decay"]) - lr * direction
        average_in(mean, grad, keep)
