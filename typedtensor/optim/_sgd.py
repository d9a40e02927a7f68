"""Stochastic gradient descent."""

from collections.abc import Sequence
from typing import ClassVar

from typedtensor._backend.arrays import Array
from typedtensor._backend.updates import SgdStep, sgd_update
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._elementwise import ElementwiseOptimizer
from typedtensor.optim._optimizer import Group, Params, State


class SGD(ElementwiseOptimizer):
    """Steps against the gradient, or against its running sum if there is `momentum`.

    Here and in the other optimizers, `foreach`, `fused` and `capturable` pick among PyTorch's
    implementations of one formula. They are accepted so that code ports; the fastest one is always
    used. `lr` may be a tensor of one number, which is read at each step.
    """

    _SLOTS: ClassVar = {"momentum_buffer": "momentum"}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        options = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, options | {"weight_decay": weight_decay, "maximize": maximize})

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        if options["nesterov"] and (not options["momentum"] or options["dampening"]):
            raise ValueError("nesterov needs a momentum above 0 and no dampening")

    def _steps_taken(self, state: State, group: Group) -> int:
        # Counted from when the velocity began, as momentum may be switched on late.
        return state.get("step", 1) if "momentum_buffer" in state else 0

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        sgd_update(parameter, grad, slots[0] if slots else None, self._fused_step(number, group))

    def _fused_step(self, number: int, group: Group) -> SgdStep:
        return SgdStep(
            number == 1,
            group["lr"],
            group["momentum"],
            group["dampening"],
            group["weight_decay"],
            group["nesterov"],
        )
