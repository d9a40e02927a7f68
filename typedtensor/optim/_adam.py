"""Adam and its variants."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.updates import (
    AdamStep,
    adam_update,
    adamax_update,
    amsgrad_update,
    nadam_update,
    radam_update,
)
from typedtensor._options import require_at_least_zero
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._elementwise import ElementwiseOptimizer
from typedtensor.optim._optimizer import Group, Params, State, require_keys


class Adam(ElementwiseOptimizer):
    """Steps along the gradient's running mean, divided by the root of its running square."""

    _SLOTS: ClassVar = {"exp_avg": None, "exp_avg_sq": None, "max_exp_avg_sq": "amsgrad"}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        capturable: bool = False,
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

    def _fused_step(self, number: int, group: Group) -> AdamStep:
        return _step(number, group)


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, apart from the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        capturable: bool = False,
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
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
    ) -> None:
        options = _options(lr, betas, eps, weight_decay, decoupled_weight_decay, maximize)
        super().__init__(params, options)

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        radam_update(parameter, grad, slots[0], slots[1], _step(number, group))


class NAdam(ElementwiseOptimizer):
    """Adam with Nesterov's momentum, which grows to `betas[0]` at a pace of `momentum_decay`."""

    _SLOTS: ClassVar = {"exp_avg": None, "exp_avg_sq": None}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
    ) -> None:
        options = _options(lr, betas, eps, weight_decay, decoupled_weight_decay, maximize)
        super().__init__(params, options | {"momentum_decay": momentum_decay})

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        require_at_least_zero(momentum_decay=options["momentum_decay"])

    def _prepared(
        self, parameter: Tensor, names: list[str], group: Group
    ) -> tuple[list[Tensor], int, Group]:
        state = self.state[parameter]
        number = self._steps_taken(state, group) + 1
        now, upcoming = (
            group["betas"][0] * (1 - 0.96 ** (each * group["momentum_decay"]) / 2)
            for each in (number, number + 1)
        )
        with np.errstate(under="ignore"):  # in Float32, as in PyTorch, whatever the parameter is
            product = float(np.float32(state.get("mu_product", 1)) * np.float32(now))
        state["mu_product"] = product
        weights = (1 - now) / (1 - product), upcoming / (1 - product * upcoming)
        return super()._prepared(parameter, names, group | {"weights": weights})

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        nadam_update(parameter, grad, slots[0], slots[1], _step(number, group), group["weights"])

    def _restored(self, saved: State, parameter: Tensor, number: int) -> State:
        if not saved:
            return {}
        require_keys(saved, "mu_product", owner=self)
        slots = dict(saved)
        product = float(slots.pop("mu_product"))
        return super()._restored(slots, parameter, number) | {"mu_product": product}


class Adamax(ElementwiseOptimizer):
    """Adam that divides by a fading maximum of the gradient's size."""

    _SLOTS: ClassVar = {"exp_avg": None, "exp_inf": None}

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        capturable: bool = False,
    ) -> None:
        options = {"lr": lr, "betas": betas, "eps": eps}
        super().__init__(params, options | {"weight_decay": weight_decay, "maximize": maximize})

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        adamax_update(parameter, grad, slots[0], slots[1], _step(number, group))


def _options(
    lr: float | Tensor,
    betas: tuple[float, float],
    eps: float,
    decay: float,
    decoupled: bool,
    maximize: bool,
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
    coupled, decoupled = (0.0, decay) if group.get("decoupled_weight_decay") else (decay, 0.0)
    return AdamStep(number, group["lr"], beta1, beta2, group["eps"], coupled, decoupled)
