"""Callbacks that follow one metric."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from typedtensor._options import require_at_least_zero, require_count, require_one_of
from typedtensor.optim.lr_scheduler import ReduceLROnPlateau
from typedtensor.train._callbacks import Callback

if TYPE_CHECKING:
    from typedtensor.train._trainer import Trainer


class _Monitor(Callback):
    def __init__(self, monitor: str, mode: Literal["min", "max"] | None, min_delta: float) -> None:
        if mode is None and not monitor.endswith("loss"):
            raise ValueError(f'say which way {monitor!r} improves: mode="min" or mode="max"')
        self.monitor, self.mode, self.min_delta = monitor, mode or "min", min_delta
        require_one_of("min", "max", mode=self.mode)
        require_at_least_zero(min_delta=min_delta)
        self.best = math.inf if self.mode == "min" else -math.inf
        self.since_best = 0

    def update(self, value: float) -> bool:
        """Take note of the metric's latest value, and say whether it is the best so far."""
        gain = self.best - value if self.mode == "min" else value - self.best
        if gain > self.min_delta:
            self.best, self.since_best = value, 0
            return True
        self.since_best += 1
        return False

    def state_dict(self) -> dict[str, Any]:
        """The best value, and how many have come since."""
        return {"of": (self.monitor, self.mode), "best": self.best, "since_best": self.since_best}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. That of another metric, or mode, is of no use and ignored."""
        if state_dict["of"] == (self.monitor, self.mode):
            self.best, self.since_best = state_dict["best"], state_dict["since_best"]


class EarlyStopping(_Monitor):
    """Stops a run after `patience` validations in a row that did not gain more than `min_delta`.

    `mode` says whether the metric should fall or rise. Only a loss can do without it.
    """

    def __init__(
        self,
        monitor: str = "val_loss",
        mode: Literal["min", "max"] | None = None,
        *,
        patience: int = 3,
        min_delta: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode, min_delta)
        require_count(1, patience=patience)
        self.patience = patience

    @property
    def should_stop(self) -> bool:
        """Whether its patience has run out."""
        return self.since_best >= self.patience

    def on_start(self, trainer: Trainer) -> None:
        """Keep a run stopped that had run out of patience."""
        if self.should_stop:
            trainer.stop()

    def on_validation(self, trainer: Trainer, row: dict[str, float]) -> None:
        """Stop the run if it is time."""
        self.update(_value(self.monitor, row))
        if self.should_stop:
            trainer.stop()


class BestCheckpoint(_Monitor):
    """Keeps the weights that validated best as `best.safetensors` in the trainer's folder.

    The file is the model's state dict, with the averaged weights if there is an `Ema`. `mode` says
    whether the metric should fall or rise. Only a loss can do without it.
    """

    def __init__(
        self, monitor: str = "val_loss", mode: Literal["min", "max"] | None = None
    ) -> None:
        super().__init__(monitor, mode, 0.0)

    def on_start(self, trainer: Trainer) -> None:
        """Refuse a trainer that has no place for the file."""
        if trainer.folder is None:
            raise ValueError("BestCheckpoint needs a trainer with a folder")
        if sum(isinstance(each, BestCheckpoint) for each in trainer.callbacks) > 1:
            raise ValueError("a trainer keeps one best checkpoint, and was given several")

    def on_validation(self, trainer: Trainer, row: dict[str, float]) -> None:
        """Save the weights if they are the best so far."""
        if self.update(_value(self.monitor, row)):
            trainer._save_best()


class ReduceOnPlateau(Callback):
    """Steps a `ReduceLROnPlateau` with a metric, at each validation."""

    def __init__(self, scheduler: ReduceLROnPlateau, monitor: str = "val_loss") -> None:
        self.scheduler, self.monitor = scheduler, monitor

    def on_validation(self, trainer: Trainer, row: dict[str, float]) -> None:
        """Step the scheduler."""
        self.scheduler.step(_value(self.monitor, row))

    def state_dict(self) -> dict[str, Any]:
        """The scheduler's state."""
        return self.scheduler.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Give the scheduler its state."""
        self.scheduler.load_state_dict(state_dict)


def _value(monitor: str, row: Mapping[str, float]) -> float:
    if monitor not in row:
        raise ValueError(
            f"cannot monitor {monitor!r}: the log has only {', '.join(row)}. The names that start "
            "with val_ come from a validation loader"
        )
    return row[monitor]
