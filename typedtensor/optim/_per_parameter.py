"""The step of the optimizers that need one gradient, and treat each parameter alone."""

from collections.abc import Callable
from typing import overload

import numpy as np

from typedtensor._backend.primitives import confirm_indices
from typedtensor._graph.modes import enable_grad, no_grad
from typedtensor._ops.creation.constructors import zeros
from typedtensor._options import require_at_least_zero
from typedtensor._rules.errors import DTypeError
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.optim import _slots
from typedtensor.optim._optimizer import (
    Group,
    Loss,
    Optimizer,
    State,
    StepCount,
    in_numbers,
    require_keys,
)
from typedtensor.optim._updates import fresh_context


class PerParameterOptimizer(Optimizer):
    """An optimizer whose step for a parameter depends on nothing of the others."""

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Update each parameter that has a gradient, after calling `closure` if there is one."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with no_grad():
            fresh_context().run(self._step)
        return loss

    def _step(self) -> None:
        for parameter in self._parameters():  # all first, so that a refusal changes none
            if parameter._grad is not None:
                prepare_write(parameter)
        self._step_groups([in_numbers(group) for group in self.param_groups])

    def _step_groups(self, groups: list[Group]) -> None:
        raise NotImplementedError

    def _check_options(self, options: Group) -> None:
        options = in_numbers(options)
        amounts = ("lr", "weight_decay", "momentum", "lr_decay", "initial_accumulator_value")
        require_at_least_zero(**{name: options[name] for name in amounts if name in options})
        betas = options.get("betas", (0, 0))
        if np.shape(betas) != (2,) or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be two numbers from 0 up to, not at, 1, got {betas}")


class MatrixOptimizer(PerParameterOptimizer):
    """An optimizer of real parameters that looks at their rows and columns, in tensor ops."""

    def _slot_shapes(self, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        """What is kept for a parameter of some shape."""
        raise NotImplementedError

    def _update(self, parameter: Tensor, grad: Tensor, state: State, group: Group) -> None:
        """Change a parameter and its slots in place. `state["step"]` counts from 1."""
        raise NotImplementedError

    def _step_groups(self, groups: list[Group]) -> None:
        for group in groups:
            self._step_group(group)

    def _step_group(self, group: Group) -> None:
        for parameter in group["params"]:
            if parameter._grad is not None and parameter.numel():
                confirm_indices(parameter._array)
                state = self.state[parameter]
                state["step"] = StepCount(state.get("step", 0) + 1)
                for name, shape in self._slot_shapes(parameter.shape).items():
                    held = state[name] if name in state else _blank(parameter, shape)
                    state[name] = _slots.following(held, parameter)
                self._update(parameter, parameter._grad, state, group)

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        if any(each.is_complex() for each in options.get("params", ())):
            raise DTypeError(f"{type(self).__name__} cannot optimize complex parameters")

    def _restored(self, saved: State, parameter: Tensor, number: int) -> State:
        if not saved:
            return {}
        shapes = self._slot_shapes(parameter.shape)
        require_keys(saved, *shapes, owner=self)
        others = {name: value for name, value in saved.items() if name not in shapes}
        state = super()._restored(others, parameter, number) | {
            "step": StepCount(saved.get("step", 0))
        }
        for name, shape in shapes.items():
            like, what = _blank(parameter, shape), f"{name} of parameter {number}"
            state[name] = _slots.restored(saved[name], like, like.dtype, what)
        return state


def _blank(parameter: Tensor, shape: tuple[int, ...]) -> Tensor:
    return zeros(shape, dtype=_slots.dtype_for(parameter), device=parameter.device)
