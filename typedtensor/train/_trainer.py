"""The trainer as users meet it."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, Final, Generic, get_args

from typedtensor._backend.devices import DeviceLike
from typedtensor._backend.dry import is_dry_run
from typedtensor._options import require_above_zero, require_count, require_one_of
from typedtensor._serialization import load, save
from typedtensor._serialization._parts import Part, is_stateful
from typedtensor.distributed._checkpoints import unwrapped
from typedtensor.nn import Module
from typedtensor.optim import Ema, Optimizer
from typedtensor.train import _folder, _identity
from typedtensor.train._callbacks import Callback
from typedtensor.train._checkpoints import Checkpoints, IfExists
from typedtensor.train._evaluation import evaluating, measure, result_of
from typedtensor.train._feeds import Feed, apart_from
from typedtensor.train._job import Job
from typedtensor.train._loop import Loop, Run, Timetable
from typedtensor.train._rates import AnySchedule, rates_of
from typedtensor.train._reports import Reports
from typedtensor.train._samples import count_samples
from typedtensor.train._state import Ledger, State
from typedtensor.train._steps import Batch, Count, Model, Objective, Step
from typedtensor.train._updates import Updater, parameters_of

# What `save_training` and a job call their own arguments and parts, and what a trainer does.
_TAKEN_NAMES: Final = {"f", "model", "optimizer", "step", "strict", "ranks"} | {
    "trainer",
    "history",
    "loader",
    "ema",
    "schedule",
    "epoch_schedule",
}


class Trainer(Generic[Model, Batch]):
    """Trains a model by a function `step(model, batch)`, which gives a loss or `(loss, metrics)`.

    Each step of the optimizer is on the mean loss of `accumulate` batches, weighted by `count`,
    with the gradients' norm clipped to `clip_norm`. `schedule` sets the rate by the step, and
    `epoch_schedule` by the epoch. An `ema` is updated after each step, and evaluated in the model's
    place. Batches are moved to `device`, by default the model's. Under `mpiexec` the ranks train
    together, unless `distributed` is False.

    A `folder` gets the checkpoint and a CSV log, and on request events for `tensorboard` and a
    `plot`. `checkpoint` names a single file instead. The checkpoint includes any other `parts`, as
    `save_training` takes them. A run that is already there goes on if it is this one, which
    `config` helps to tell; `if_exists` chooses otherwise.
    """

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer,
        step: Step[Model, Batch],
        *,
        device: DeviceLike = None,
        accumulate: int = 1,
        count: Count[Batch] = count_samples,
        clip_norm: float | None = None,
        mixed_precision: bool = False,
        schedule: AnySchedule | None = None,
        epoch_schedule: AnySchedule | None = None,
        ema: Ema | None = None,
        callbacks: Iterable[Callback] = (),
        folder: str | os.PathLike[str] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        if_exists: IfExists = "resume_same",
        config: Mapping[str, object] | None = None,
        parts: Mapping[str, Part] | None = None,
        progress: bool = True,
        tensorboard: bool = False,
        plot: bool = False,
        distributed: bool = True,
    ) -> None:
        self.model, self.optimizer, self.ema = model, optimizer, ema
        self.callbacks: Sequence[Callback] = tuple(callbacks)
        self.folder = None if folder is None else Path(folder)
        self._count, self._other_parts = count, dict(parts or {})
        self._config = {f"config[{name!r}]": value for name, value in (config or {}).items()}
        self._check_objects(step)
        require_count(1, accumulate=accumulate)
        require_above_zero(clip_norm=math.inf if clip_norm is None else clip_norm)
        require_one_of(*get_args(IfExists), if_exists=if_exists)
        if folder is None and (tensorboard or plot):
            raise ValueError("tensorboard and plot need a folder to write in")
        files, rates = (
            _files(self.folder, checkpoint),
            rates_of(schedule, epoch_schedule, optimizer),
        )

        self._job = job = Job(model, distributed)
        if device is not None:
            model.to(job.own_device(device))
        self._objective = Objective(model, step, mixed_precision)
        ledger, is_quiet = Ledger(), is_dry_run() or not self.is_main
        self._run = Run(
            job,
            ledger,
            Checkpoints(None if is_dry_run() else files, if_exists, model, optimizer, ledger, job),
            Reports() if is_quiet else Reports(self.folder, progress, tensorboard, plot),
            Updater(self._objective, optimizer, job, clip_norm, ema),
            *rates,
            accumulate,
        )
        self._feed: Feed | None = None
        self._is_evaluating = False

    @property
    def state(self) -> State:
        """The step, the epoch and the history."""
        return self._run.ledger.state

    @property
    def is_main(self) -> bool:
        """Whether this process is the one that should print and write: rank 0, or the only one."""
        return self._job.rank == 0

    def fit(
        self,
        loader: Iterable[Batch],
        validation: Iterable[Batch] | None = None,
        *,
        epochs: int | None = None,
        steps: int | None = None,
        validate_every: int | None = None,
        log_every: int | None = None,
        save_every: int | timedelta | None = None,
    ) -> list[dict[str, float]]:
        """Train until `epochs` or `steps` are complete, earlier ones included. Returns the history.

        It validates after each epoch, or each `validate_every` steps, and at the end. It logs a row
        then, and each `log_every` steps. It saves after each validation and every five minutes, or
        each `save_every` steps or time; and at the end, or on Ctrl-C.
        """
        timetable = Timetable(epochs, steps, validate_every, log_every, save_every)
        self._require_own_parameters()
        if self._feed is None or self._feed.source is not loader:
            self._feed = Feed(loader, self._count, self._job)
        held_out = None if validation is None else self._feed_of(validation)
        if self._run.checkpoints.are_kept and not self._run.ledger.description:
            self._run.ledger.description = self._described(loader)
        self._run.wants_stop = False
        try:
            Loop(self, self._run, self._feed, held_out, timetable).run(self._parts())
        finally:
            self._feed.pause()
        return self.state.history

    def evaluate(self, loader: Iterable[Batch]) -> dict[str, float]:
        """The means of the "loss" and the metrics over a loader. Every rank must call it."""
        with self.evaluating():
            means = measure(self._objective, self._feed_of(loader).whole_pass())
        return result_of(self._job.merged(means))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """The model as it is validated: `train.evaluating`, with any `Ema`'s weights."""
        was_evaluating, self._is_evaluating = self._is_evaluating, True
        averaged = self.ema.averaged() if self.ema and not was_evaluating else nullcontext()
        try:
            with evaluating(self.model), averaged:
                yield
        finally:
            self._is_evaluating = was_evaluating

    def stop(self) -> None:
        """From a callback, finish the run after this step. A restart will find it finished."""
        self._run.wants_stop = True

    def load_best(self) -> None:
        """Give the model, and any `Ema`, the weights that a `BestCheckpoint` kept."""
        if self.folder is None:
            raise ValueError("load_best needs a trainer with a folder, and a BestCheckpoint")
        if is_dry_run():
            return
        model, path = unwrapped(self.model), self.folder / _folder.BEST
        self._job.on_first_rank("loading weights", lambda: model.load_state_dict(load(path, "cpu")))
        self._job.copy_from_first_rank(model.state_dict().values())
        if self.ema is not None:
            self.ema.reset()

    def _save_best(self) -> None:
        if self.folder is not None and not is_dry_run():
            path, model = self.folder / _folder.BEST, unwrapped(self.model)
            with self.evaluating():
                self._job.on_first_rank("saving weights", lambda: save(model.state_dict(), path))

    def _feed_of(self, loader: Iterable[Batch]) -> Feed:
        return Feed(apart_from(self._feed, loader), self._count, self._job)

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {
            "ema": self.ema,
            "schedule": self._run.step_rates.scheduler,
            "epoch_schedule": self._run.epoch_rates.scheduler,
        }
        seen = Counter[str]()
        for callback in filter(is_stateful, self.callbacks):
            seen[name := type(callback).__name__] += 1
            parts[f"callback {name} {seen[name]}"] = callback
        return parts | self._other_parts

    def _described(self, loader: object) -> dict[str, Any]:
        settings = {
            "the step function": getattr(self._objective.step, "__name__", None),
            "accumulate": self._run.accumulate,
            "clip_norm": self._run.update.clip_norm,
            "mixed_precision": self._objective.mixed_precision,
            "schedule": self._run.step_rates,
            "epoch_schedule": self._run.epoch_rates,
            _identity.EMA_DECAY: self.ema and self.ema.decay,
            "the set of parts": {name for name, part in self._parts().items() if part is not None},
        }
        model = unwrapped(self.model)
        return _identity.described(model, self.optimizer, loader, settings | self._config)

    def _check_objects(self, step: object) -> None:
        kinds = (
            isinstance(self.model, Module),
            isinstance(self.optimizer, Optimizer),
            callable(step),
        )
        if not all(kinds):
            given = ", ".join(type(each).__name__ for each in (self.model, self.optimizer, step))
            raise TypeError(f"Trainer takes a model, an optimizer and a step function, got {given}")
        if not isinstance(self.ema, Ema | None):
            raise TypeError(f"ema must be an Ema, such as optim.Ema(model), got {self.ema!r}")
        for callback in self.callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(f"callbacks must be instances of Callback, got {callback!r}")
        if taken := sorted(self._other_parts.keys() & _TAKEN_NAMES):
            raise ValueError(f"{taken[0]!r} cannot name a part: the trainer uses that name itself")

    def _require_own_parameters(self) -> None:
        own = set(self.model.parameters())
        belongs = [each in own for each in parameters_of(self.optimizer)]
        if not any(belongs):
            raise ValueError("the optimizer has none of the model's parameters")
        if self._job.is_automatic and not all(belongs):
            raise ValueError(
                "the ranks average only the model's gradients, and the optimizer has other "
                "parameters too; make them part of the model"
            )


def _files(
    folder: Path | None, checkpoint: str | os.PathLike[str] | None
) -> _folder.RunFiles | None:
    if folder is None:
        return None if checkpoint is None else _folder.RunFiles(Path(checkpoint), None)
    if checkpoint is not None:
        raise ValueError("a folder has its own checkpoint, so pass folder or checkpoint, not both")
    return _folder.RunFiles(folder / _folder.CHECKPOINT, folder)
