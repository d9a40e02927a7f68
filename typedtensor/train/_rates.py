"""The learning rate, by step or by epoch."""

from collections.abc import Callable
from typing import TypeAlias

from typedtensor.optim import Optimizer
from typedtensor.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

AnySchedule: TypeAlias = Callable[[int], float] | LRScheduler


class Rates:
    """Follows a function of a count of steps or epochs, or a scheduler, or nothing."""

    def __init__(self, schedule: AnySchedule | None, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        self.scheduler = schedule if isinstance(schedule, LRScheduler) else None
        self.function = None if isinstance(schedule, LRScheduler) else schedule
        if isinstance(schedule, ReduceLROnPlateau):
            raise TypeError(
                "ReduceLROnPlateau needs a metric: put it in a ReduceOnPlateau callback"
            )
        if self.function is not None and not callable(self.function):
            raise TypeError(f"a schedule is a function or a scheduler, got {schedule!r}")
        steered = (optimizer, getattr(optimizer, "inner", None))
        if self.scheduler is not None and self.scheduler.optimizer not in steered:
            raise ValueError("the scheduler belongs to another optimizer than the trainer's")

    def __repr__(self) -> str:
        return type(self.scheduler).__name__ if self.scheduler else repr(self.function)

    def begin(self, count: int) -> None:
        """Set the rate for the step or epoch of a number, from 0."""
        if self.function is not None:
            self._optimizer.lr = self.function(count)

    def end(self) -> None:
        """Note that a step or an epoch is over."""
        if self.scheduler is not None:
            self.scheduler.step()


def rates_of(
    by_step: AnySchedule | None, by_epoch: AnySchedule | None, optimizer: Optimizer
) -> tuple[Rates, Rates]:
    """The rates by step and by epoch."""
    steps, epochs = Rates(by_step, optimizer), Rates(by_epoch, optimizer)
    if by_step and by_epoch and (steps.function or epochs.function):
        raise ValueError("a function sets the whole rate, so it cannot go with another schedule")
    return steps, epochs
