"""Schedulers whose rate rises and falls, while the momentum does the opposite (Smith, 2018)."""

from collections.abc import Callable, Sequence
from typing import Any, Final, Literal, TypeAlias

from typedtensor._options import (
    require_above_zero,
    require_at_least_zero,
    require_count,
    require_fraction,
    require_one_of,
)
from typedtensor.optim._optimizer import Group, Optimizer, set_option
from typedtensor.optim.lr_scheduler._base import LRScheduler
from typedtensor.optim.lr_scheduler._cosine import height

PerGroup: TypeAlias = float | Sequence[float]

# The options of a group that hold its rate and its momentum, at each of OneCycleLR's turns.
_START: Final = ("initial_lr", "max_momentum")
_PEAK: Final = ("max_lr", "base_momentum")
_END: Final = ("min_lr", "max_momentum")


class _Cycling(LRScheduler):
    def _amounts(self, name: str, option: PerGroup) -> list[float]:
        amounts: list[float] = self._for_each_group(name, option)
        for amount in amounts:
            require_at_least_zero(**{name: amount})
        return amounts

    def _momentums(self, base: PerGroup, peak: PerGroup) -> tuple[list[float], list[float]]:
        defaults = self.optimizer.defaults
        if "momentum" not in defaults and "betas" not in defaults:
            raise ValueError(
                f"{type(self.optimizer).__name__} has no momentum; pass cycle_momentum=False"
            )
        return self._amounts("base_momentum", base), self._amounts("max_momentum", peak)

    def _put_in_groups(self, **options: Sequence[float]) -> None:
        for name, values in options.items():
            for group, value in zip(self.optimizer.param_groups, values, strict=True):
                set_option(group, name, value)

    def _set_momentum(self, group: Group, momentum: float) -> None:
        if "betas" in self.optimizer.defaults:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_Cycling):
    """A line from `base_lr` to `max_lr` in `step_size_up` steps, and back, again and again.

    The mode "triangular2" halves each cycle's height, and "exp_range" scales it by `gamma ** step`.
    A `scale_fn` does so in their place, from the cycle's number or the step, as `scale_mode` says.
    With `cycle_momentum`, the momentum, or Adam's first beta, falls as the rate rises.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        require_above_zero(step_size_up=step_size_up)
        require_at_least_zero(step_size_down=down, gamma=gamma)
        if scale_fn is None:
            require_one_of("triangular", "triangular2", "exp_range", mode=mode)
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        require_one_of("cycle", "iterations", scale_mode=scale_mode)
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.cycle_momentum = mode, gamma, cycle_momentum
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        base_lrs, self.max_lrs = self._amounts("base_lr", base_lr), self._amounts("max_lr", max_lr)
        if cycle_momentum:
            self.base_momentums, self.max_momentums = self._momentums(base_momentum, max_momentum)
        if last_epoch == -1:
            self._put_in_groups(lr=base_lrs)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs  # an earlier scheduler may have left another initial_lr

    def scale_fn(self, x: float) -> float:
        """The share of the full height at a cycle, counted from 1, or at a step."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "triangular":
            return 1.0
        return float(self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1))

    def get_lr(self) -> list[float]:
        """Each group's rate for step `last_epoch`. It also sets their momentum."""
        cycles, rest = divmod(self.last_epoch, self.total_size)
        place, top = rest / self.total_size, self.step_ratio
        rise = place / top if place <= top else (1 - place) / (1 - top)
        rise *= self.scale_fn(int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            bounds = self.base_momentums, self.max_momentums
            for group, low, high in zip(self.optimizer.param_groups, *bounds, strict=False):
                self._set_momentum(group, high - (high - low) * rise)
        pairs = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * rise for low, high in pairs]


class OneCycleLR(_Cycling):
    """From `max_lr / div_factor` up to `max_lr`, then down to that start over `final_div_factor`.

    It lasts `total_steps`, or `epochs * steps_per_epoch`, and rises for the share `pct_start`. With
    `three_phase` it first comes back to its start as fast as it rose. With `cycle_momentum`, the
    momentum, or Adam's first beta, falls as the rate rises.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch")
            require_count(1, epochs=epochs, steps_per_epoch=steps_per_epoch)
            total_steps = epochs * steps_per_epoch
        require_count(1, total_steps=total_steps)
        require_fraction(pct_start=pct_start)
        require_above_zero(div_factor=div_factor, final_div_factor=final_div_factor)
        require_one_of("cos", "linear", anneal_strategy=anneal_strategy)
        self.total_steps, self.cycle_momentum = total_steps, cycle_momentum
        self._anneal_func_type = anneal_strategy
        top, last = pct_start * total_steps - 1, total_steps - 1
        self._schedule_phases = [_phase(_START, _PEAK, top)]
        if three_phase:
            self._schedule_phases += [_phase(_PEAK, _START, 2 * top), _phase(_START, _END, last)]
        else:
            self._schedule_phases += [_phase(_PEAK, _END, last)]
        peaks = self._amounts("max_lr", max_lr)
        starts = [peak / div_factor for peak in peaks]
        ends = [start / final_div_factor for start in starts]
        options = {"initial_lr": starts, "max_lr": peaks, "min_lr": ends}
        if cycle_momentum:
            lows, highs = self._momentums(base_momentum, max_momentum)
            options |= {"base_momentum": lows, "max_momentum": highs}
        if last_epoch == -1:
            self._put_in_groups(**options)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Each group's rate for step `last_epoch`. It also sets their momentum."""
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR was made for {self.total_steps} steps, and this is step "
                f"{self.last_epoch}"
            )
        phase, done = self._place(self.last_epoch)
        left = height(done) if self._anneal_func_type == "cos" else 1 - done

        def between(group: Group, what: str) -> float:
            start, end = group[phase[f"start_{what}"]], group[phase[f"end_{what}"]]
            return float(end + (start - end) * left)

        groups = self.optimizer.param_groups[: len(self.base_lrs)]
        if self.cycle_momentum:
            for group in groups:
                self._set_momentum(group, between(group, "momentum"))
        return [between(group, "lr") for group in groups]

    def _place(self, step: int) -> tuple[dict[str, Any], float]:
        """The phase that a step is in, and how much of that is done."""
        start = 0.0
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        return phase, (step - start) / length if length else 1


def _phase(start: tuple[str, str], end: tuple[str, str], end_step: float) -> dict[str, Any]:
    names = ("start_lr", "start_momentum", "end_lr", "end_momentum")
    return {"end_step": end_step, **dict(zip(names, start + end, strict=True))}
