"""One call of `fit`.

A run is saved only between steps. All that follows a step, such as a validation, is decided from
the ledger alone, so a resumed run does just what the saved one had left to do.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Final

from typedtensor._backend.dry import begin_loop, is_dry_run
from typedtensor._options import require_count
from typedtensor._serialization import _random_state
from typedtensor._tensor.generator import Generator
from typedtensor.train._checkpoints import Checkpoints
from typedtensor.train._evaluation import measure, result_of
from typedtensor.train._feeds import Feed
from typedtensor.train._interrupts import DeferredInterrupts
from typedtensor.train._job import Job
from typedtensor.train._metrics import Means
from typedtensor.train._rates import Rates
from typedtensor.train._reports import Reports
from typedtensor.train._state import Ledger, Row
from typedtensor.train._steps import VALIDATION_PREFIX, Weighted
from typedtensor.train._updates import DivergenceError, Updater, require_finite

if TYPE_CHECKING:
    from typedtensor.train._trainer import Trainer

_USUAL_SECONDS_BETWEEN_SAVES: Final = 300


@dataclass(frozen=True)
class Timetable:
    """When a fit ends, validates, logs and saves."""

    epochs: int | None
    steps: int | None
    validate_every: int | None
    log_every: int | None
    save_every: int | timedelta | None

    def __post_init__(self) -> None:
        if self.epochs is None and self.steps is None:
            raise ValueError("fit needs to know when to end: pass epochs, steps or both")
        counts = {name: value for name, value in vars(self).items() if value is not None}
        if isinstance(self.save_every, timedelta):
            del counts["save_every"]
        require_count(1, **counts)

    @property
    def limits(self) -> tuple[int | None, int | None]:
        """The epochs and the steps."""
        return self.epochs, self.steps


@dataclass
class Run:
    """What a trainer keeps from one fit to the next."""

    job: Job
    ledger: Ledger
    checkpoints: Checkpoints
    reports: Reports
    update: Updater
    step_rates: Rates
    epoch_rates: Rates
    accumulate: int
    wants_stop: bool = False


class Loop:
    """Takes a trainer from its present state to the end of a timetable, or to an interruption."""

    def __init__(
        self,
        trainer: Trainer,
        run: Run,
        feed: Feed,
        validation: Feed | None,
        timetable: Timetable,
    ) -> None:
        self._trainer, self._run, self._timetable = trainer, run, timetable
        self._feed, self._validation = feed, validation
        self._job, self._checkpoints, self._reports = run.job, run.checkpoints, run.reports
        self._ledger, self._state = run.ledger, run.ledger.state
        self._generator: Generator | None = getattr(
            validation and validation.source, "generator", None
        )
        self._infinite = set(self._not_finite())  # on purpose, as a CRF's forbidden moves are
        self._interrupts = DeferredInterrupts()
        self._is_interrupted = False  # as all the ranks have agreed, unlike the signal itself
        self._is_saved, self._wants_save, self._saved_at = True, False, time.monotonic()
        # Those that the script has put in evaluation mode, such as a frozen backbone, stay so.
        modules = trainer.model.modules() if trainer.model.training else ()
        self._frozen = [each for each in modules if not each.training]

    def run(self, parts: dict[str, Any]) -> None:
        """Open the run's files, and train."""
        trainer, checkpoints = self._trainer, self._checkpoints
        parts = parts | {"loader": self._feed, "validation generator": self._generator}
        with self._interrupts, self._job.replicating(trainer.ema), checkpoints.opened(parts):
            if self._ledger.stopped_under != self._timetable.limits:
                self._ledger.stopped_under = None
            self._enter_training_mode()
            self._call("on_start")
            if checkpoints.was_loaded:
                self._reports.say(f"resumed at step {self._state.step}")
            totals = self._timetable.epochs, self._total_steps()
            with self._reports.opened(self._state, *totals, checkpoints.exists):
                self._train()
            if not self._is_interrupted:
                self._call("on_end")

    def _train(self) -> None:
        self._agree()
        self._follow_up()
        is_in_budget = begin_loop()
        while not self._is_interrupted and not self._is_finished():
            if is_in_budget():
                self._advance()
            else:
                self._trainer.stop()
            self._agree()
            self._follow_up()
            if self._wants_save:
                self._save()
        if not self._is_interrupted:
            self._follow_up()  # of a stop that was asked for in the last one
        self._require_finite_weights()
        self._save()

    def _is_finished(self) -> bool:
        epochs, steps = self._timetable.limits
        return (
            self._ledger.stopped_under is not None
            or self._state.step >= (steps or math.inf)
            or self._state.epoch + self._ledger.epoch_is_ending >= (epochs or math.inf)
        )

    def _advance(self) -> None:
        """Take a step, or find that the epoch has no more."""
        group, is_over = self._feed.take(self._run.accumulate, self._state.epoch)
        self._is_saved, self._ledger.epoch_is_ending = False, is_over
        total = self._job.total_weight(sum([weight for _, weight in group]), bool(group), is_over)
        if group:
            self._step(group, total)

    def _step(self, group: list[Weighted], total: float) -> None:
        trainer, ledger, state = self._trainer, self._ledger, self._state
        if not trainer.model.training:  # a callback has changed that
            self._enter_training_mode()
        self._run.epoch_rates.begin(state.epoch)
        self._run.step_rates.begin(state.step)
        ledger.step_epoch, ledger.rate = state.epoch + 1, trainer.optimizer.lr
        with self._job.own_noise(state.step):
            means = self._run.update(group, total, state.step + 1)
        self._run.step_rates.end()
        state.step += 1
        ledger.unlogged.merge(means)
        metrics = means.result()
        self._reports.show_step(state.step, ledger.step_epoch, metrics)
        self._call("on_step", metrics)

    def _follow_up(self) -> None:
        """Validate, log and end the epoch, as far as each is due."""
        ledger, step, every = self._ledger, self._state.step, self._timetable.validate_every
        is_time = step % every == 0 if every else ledger.epoch_is_ending
        is_new = step > ledger.validated and ledger.step_epoch > 0  # taken by a trainer
        if is_new and (is_time or self._is_finished()):
            if not self._validate():
                return
        elif ledger.unlogged and step % (self._timetable.log_every or math.inf) == 0:
            self._claim_files()
            self._log(self._new_row())
        if ledger.epoch_is_ending:
            self._end_epoch()

    def _validate(self) -> bool:
        """False if an interruption came first. The validation is then still due."""
        self._claim_files()
        if (scores := self._scores()) is None:
            return False
        require_finite("the validation loss", scores.get("loss", 0.0), self._state.step)
        row = self._new_row() | {VALIDATION_PREFIX + name: scores[name] for name in scores}
        self._ledger.validated = self._state.step
        self._call("on_validation", row)
        self._reports.show_validation(row)
        self._wants_save |= self._timetable.save_every is None
        self._log(row)
        return True

    def _scores(self) -> dict[str, float] | None:
        if self._validation is None:
            return {}
        if self._is_interrupted:
            return None
        generator, random_state = self._generator, _random_state.get()
        generator_state = generator and generator.get_state()
        with self._trainer.evaluating():
            means = measure(self._run.update.objective, self._until_signal(self._validation))
        self._agree()
        if not self._is_interrupted:
            return result_of(self._job.merged(means))
        _random_state.put(random_state)
        if generator is not None and generator_state is not None:
            generator.set_state(generator_state)
        return None

    def _until_signal(self, feed: Feed) -> Iterator[Weighted]:
        return takewhile(lambda _: self._interrupts.received is None, feed.whole_pass())

    def _new_row(self) -> Row:
        ledger, history = self._ledger, self._state.history
        means, ledger.unlogged = ledger.unlogged, Means()
        # A stream shows its end only after its last step, which may have a row by then.
        if history and history[-1].get("step") == self._state.step:
            return dict(history.pop())
        counts = {"step": self._state.step, "epoch": ledger.step_epoch, "lr": ledger.rate}
        return counts | means.result()

    def _log(self, row: Row) -> None:
        self._is_saved = False
        self._state.history.append({name: _plain(value) for name, value in row.items()})
        self._reports.show_history(self._state)
        self._call("on_log", row)
        self._agree()

    def _end_epoch(self) -> None:
        self._is_saved, self._ledger.epoch_is_ending = False, False
        self._state.epoch += 1
        self._run.epoch_rates.end()
        self._call("on_epoch_end")
        self._agree()

    def _agree(self) -> None:
        """Have all the ranks stop, save or be interrupted if any is."""
        signal, stops, saves = self._job.greatest(
            self._interrupts.received or 0, self._run.wants_stop, self._is_time_to_save()
        )
        if signal:
            self._interrupts.received, self._is_interrupted = signal, True
        if stops and self._ledger.stopped_under is None:
            self._ledger.stopped_under = self._timetable.limits
        self._wants_save |= bool(saves)

    def _is_time_to_save(self) -> bool:
        every = self._timetable.save_every
        if every is None or isinstance(every, timedelta):
            interval = _USUAL_SECONDS_BETWEEN_SAVES if every is None else every.total_seconds()
            return time.monotonic() - self._saved_at >= interval
        return not self._is_saved and self._state.step % every == 0

    def _claim_files(self) -> None:
        """Save before the first log is written: the checkpoint says whose the other files are."""
        if not self._checkpoints.exists:
            self._write_checkpoint()

    def _save(self) -> None:
        if not self._is_saved:
            self._write_checkpoint()
        self._is_saved, self._wants_save, self._saved_at = True, False, time.monotonic()

    def _write_checkpoint(self) -> None:
        if self._checkpoints.are_kept:
            self._require_finite_weights()
            self._checkpoints.save()

    def _require_finite_weights(self) -> None:
        """A finite loss may have a gradient that is not, which only the next loss would show."""
        if ruined := [name for name in self._not_finite() if name not in self._infinite]:
            raise DivergenceError(f"the parameter {ruined[0]} is not finite", self._state.step)

    def _not_finite(self) -> list[str]:
        named = () if is_dry_run() else self._trainer.model.named_parameters()
        return [name for name, each in named if not each.isfinite().all()]

    def _enter_training_mode(self) -> None:
        self._trainer.model.train()
        for module in self._frozen:
            module.training = False

    def _total_steps(self) -> int | None:
        epochs, steps = self._timetable.limits
        if epochs is None or (batches := self._feed.length) is None:
            return steps
        by_epochs = epochs * math.ceil(batches / self._run.accumulate)
        return max(self._state.step, min(by_epochs, steps or by_epochs))

    def _call(self, hook: str, *arguments: object) -> None:
        for callback in self._trainer.callbacks:
            getattr(callback, hook)(self._trainer, *arguments)


def _plain(value: float) -> float:
    """A callback may have added a tensor, or one of numpy's numbers."""
    return value if type(value) is int else float(value)
