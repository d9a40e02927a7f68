"""The step of the optimizers that go element by element. Each adds its state and its update."""

from collections.abc import Sequence
from typing import ClassVar

from typedtensor._backend.arrays import Array
from typedtensor._backend.updates import AdamStep, SgdStep
from typedtensor._ops.creation.constructors import full_like
from typedtensor._options import require_at_least_zero
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim import _slots
from typedtensor.optim._bulk import Update, update_on_gpus
from typedtensor.optim._optimizer import Group, State, StepCount
from typedtensor.optim._per_parameter import PerParameterOptimizer
from typedtensor.optim._updates import update_


class ElementwiseOptimizer(PerParameterOptimizer):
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

    def _fused_step(self, number: int, group: Group) -> AdamStep | SgdStep | None:
        """The numbers of a step, if a GPU has one kernel that does all of `_update`."""
        return None

    def _step_groups(self, groups: list[Group]) -> None:
        on_gpus = []
        for group in groups:
            names = [name for name, option in self._SLOTS.items() if not option or group[option]]
            for parameter in group["params"]:
                if (grad := parameter._grad) is None:
                    continue
                slots, number, options = self._prepared(parameter, names, group)
                if parameter.is_cuda:
                    on_gpus.append(Update([parameter, grad, *slots], number, options))
                else:
                    update_(parameter, grad, slots, self._update, number, options)
        if on_gpus:
            update_on_gpus(on_gpus, self._update, self._fused_step)

    def _prepared(
        self, parameter: Tensor, names: list[str], group: Group
    ) -> tuple[list[Tensor], int, Group]:
        """Count a parameter's step, and give its slots, its number and its options."""
        state = self.state[parameter]
        number = int(self._steps_taken(state, group)) + 1
        state["step"] = StepCount(number)
        slots = []
        for name in names:
            if (slot := state.get(name)) is None:
                start = self._slot_start(parameter, group)
                slot = full_like(parameter, start, dtype=_slots.dtype_for(parameter))
            slot = state[name] = _slots.following(slot, parameter)
            slots.append(slot)
        return slots, number, group

    def _steps_taken(self, state: State, group: Group) -> int:
        steps: int = state.get("step", 0)
        return steps

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        require_at_least_zero(eps=options.get("eps", 0))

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
            state["step"] = StepCount(saved["step"])
        for name in self._SLOTS:
            if saved.get(name) is not None:
                dtype, what = _slots.dtype_for(parameter), f"{name} of parameter {number}"
                state[name] = _slots.restored(saved[name], parameter, dtype, what)
        return state
