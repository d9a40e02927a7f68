"""Adam and its variants."""

from collections.abc import Sequence
from typing import ClassVar

from typedtensor._backend.arrays import Array
from typedtensor._backend.updates import AdamStep, adam_update, amsgrad_update, radam_update
from typedtensor.optim._elementwise import ElementwiseOptimizer
from typedtensor.optim._optimizer import Group, Params


class Adam(ElementwiseOptimizer):
    """Steps along the gradient's running mean, divided by the root of its running square."""

    _SLOTS: ClassVar = {"exp_avg": None, "exp_avg_sq": None, "max_exp_avg_sq": "amsgrad"}

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        options = _options(lr, betas, eps, weight_decay, decoupled_weight_decay, maximize)
        super().__init__(params, options | {"amsgrad": amsgrad})

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        if group["amsgrad"]:
            amsgrad_update(parameter, grad, slots[0], slots[1], slots[2], _step(number, group))
        else:
            adam_update(parameter, grad, slots[0], slots[1], _step(number, group))


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, apart from the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            maximize=maximize,
            decoupled_weight_decay=True,
        )

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        options["decoupled_weight_decay"] = True  # also in a group that Adam saved


class RAdam(ElementwiseOptimizer):
    """Adam that takes plain momentum steps until it has seen enough to estimate the variance."""

    _SLOTS: ClassVar = {"exp_avg": None, "exp_avg_sq": None}

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
    ) -> None:
        options = _options(lr, betas, eps, weight_decay, decoupled_weight_decay, maximize)
        super().__init__(params, options)

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        radam_update(parameter, grad, slots[0], slots[1], _step(number, group))


def _options(
    lr: float, betas: tuple[float, float], eps: float, decay: float, decoupled: bool, maximize: bool
) -> Group:
    return {
        "lr": lr,
        "betas": betas,
        "eps": eps,
        "weight_decay": decay,
        "decoupled_weight_decay": decoupled,
        "maximize": maximize,
    }


def _step(number: int, group: Group) -> AdamStep:
    beta1, beta2 = group["betas"]
    decay = group["weight_decay"]
    coupled, decoupled = (0.0, decay) if group["decoupled_weight_decay"] else (decay, 0.0)
    return AdamStep(number, group["lr"], beta1, beta2, group["eps"], coupled, decoupled)
