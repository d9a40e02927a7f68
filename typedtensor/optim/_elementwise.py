"""The step that all the built-in optimizers share. Each adds only its state and its update."""

from collections.abc import Callable, Sequence
from typing import ClassVar, overload

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import working_beside
from typedtensor._graph.modes import enable_grad, no_grad
from typedtensor._ops.creation.constructors import full_like
from typedtensor._options import require_at_least_zero
from typedtensor._rules.dtypes import DType, float16, float32
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.optim import _slots
from typedtensor.optim._optimizer import Group, Loss, Optimizer, State
from typedtensor.optim._updates import fresh_context, update_


class ElementwiseOptimizer(Optimizer):
    """An optimizer that treats each real number of each parameter alone."""

    # Each slot's name, and the option that must be on for it to be kept, if there is one.
    _SLOTS: ClassVar[dict[str, str | None]]

    def _update(
        self, parameter: Array, grad: Array, slots: Sequence[Array], number: int, group: Group
    ) -> None:
        """Change a parameter and the slots in use, in place. `number` counts steps from 1."""
        raise NotImplementedError

    def _slot_start(self, parameter: Tensor, group: Group) -> complex:
        return 0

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
        for group in self.param_groups:
            names = [name for name, option in self._SLOTS.items() if not option or group[option]]
            for parameter in group["params"]:
                if parameter._grad is not None:
                    with working_beside(parameter._array):
                        self._step_one(parameter, parameter._grad, names, group)

    def _step_one(self, parameter: Tensor, grad: Tensor, names: list[str], group: Group) -> None:
        state = self.state[parameter]
        number = state["step"] = self._steps_taken(state, group) + 1
        slots = []
        for name in names:
            if (slot := state.get(name)) is None:
                start = self._slot_start(parameter, group)
                slot = full_like(parameter, start, dtype=_slot_dtype(parameter))
            slot = state[name] = _slots.following(slot, parameter)
            slots.append(slot)
        update_(parameter, grad, slots, self._update, number, group)

    def _steps_taken(self, state: State, group: Group) -> int:
        steps: int = state.get("step", 0)
        return steps

    def _check_options(self, options: Group) -> None:
        amounts = ("lr", "eps", "weight_decay", "momentum", "lr_decay", "initial_accumulator_value")
        require_at_least_zero(**{name: options[name] for name in amounts if name in options})
        betas = options.get("betas", (0, 0))
        if np.shape(betas) != (2,) or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be two numbers from 0 up to, not at, 1, got {betas}")

    def _restored(self, saved: State, parameter: Tensor, number: int) -> State:
        foreign = sorted(saved.keys() - {"step", *self._SLOTS})
        is_built_in = type(self).__module__.startswith(f"{__package__}.")
        if foreign and is_built_in:  # a user's subclass may add some
            raise ValueError(
                f"this is not the state of {type(self).__name__}: it has {', '.join(foreign)}"
            )
        required = [name for name, option in self._SLOTS.items() if not option]
        if saved and (missing := [name for name in required if saved.get(name) is None]):
            raise ValueError(f"the saved state of parameter {number} lacks {', '.join(missing)}")
        state = super()._restored({name: saved[name] for name in foreign}, parameter, number)
        if "step" in saved:  # PyTorch counts in a tensor
            state["step"] = int(saved["step"])
        for name in self._SLOTS:
            if saved.get(name) is not None:
                what = f"{name} of parameter {number}"
                state[name] = _slots.restored(saved[name], parameter, _slot_dtype(parameter), what)
        return state


def _slot_dtype(parameter: Tensor) -> DType:
    # In Float16 the square of an ordinary gradient is zero, and a step would divide by it.
    dtype: DType = parameter._dtype
    return float32 if dtype is float16 else dtype
