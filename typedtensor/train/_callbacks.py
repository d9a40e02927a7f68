"""Code that a trainer calls as it goes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typedtensor.train._trainer import Trainer


class Callback:
    """The base of callbacks. Override the methods that you need; every rank calls them.

    One that has `state_dict` and `load_state_dict` is saved and restored with the run.
    """

    def on_start(self, trainer: Trainer) -> None:
        """Called as `fit` begins, after any checkpoint has been loaded."""

    def on_step(self, trainer: Trainer, metrics: dict[str, float]) -> None:
        """Called after each step of the optimizer. The parameters still have their gradients."""

    def on_validation(self, trainer: Trainer, row: dict[str, float]) -> None:
        """Called where validation is due, even with no loader for it. It may add to the row."""

    def on_log(self, trainer: Trainer, row: dict[str, float]) -> None:
        """Called once a row is in the history and the logs."""

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Called after an epoch's last step, and any validation that follows it."""

    def on_end(self, trainer: Trainer) -> None:
        """Called when the run is finished and saved; not after an error or an interruption."""
