"""Saving a run, and deciding what to do with one that is already there."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from typedtensor import distributed
from typedtensor._serialization import load, load_training, save_training
from typedtensor._serialization._training import OWN_KEY
from typedtensor.distributed import _checkpoints as of_jobs
from typedtensor.nn import Module
from typedtensor.optim import Optimizer
from typedtensor.train import _identity
from typedtensor.train._folder import RunFiles
from typedtensor.train._job import Job
from typedtensor.train._state import Ledger, require_known_version
from typedtensor.train._updates import DivergenceError

IfExists: TypeAlias = Literal["resume_same", "resume", "overwrite", "fail"]

_LEDGER: Final = "trainer"
_ELSEWHERE: Final = 'Choose another place, or pass if_exists="overwrite" to replace it'


class _Summary(NamedTuple):
    """What a checkpoint holds."""

    parts: frozenset[str]
    ranks: int | None  # None if no job saved it
    description: dict[str, Any] | None  # None if no trainer did
    loader_epoch: int


class Checkpoints:
    """The checkpoint of one trainer. With no `files`, nothing is kept."""

    def __init__(
        self,
        files: RunFiles | None,
        if_exists: IfExists,
        model: Module,
        optimizer: Optimizer,
        ledger: Ledger,
        job: Job,
    ) -> None:
        self._files, self._if_exists = files, if_exists
        self._model, self._optimizer, self._ledger, self._job = model, optimizer, ledger, job
        self._parts: dict[str, Any] = {}
        self._left_as: tuple[int, ...] | None = None  # the file's stamp, if memory agrees with it
        self.are_kept = files is not None
        self.exists = False
        self.was_loaded = False

    @contextmanager
    def opened(self, parts: Mapping[str, Any]) -> Iterator[None]:
        """Hold the run's files for a fit, and restore the run if they have one to go on with."""
        own = {_LEDGER: self._ledger, "history": self._ledger.state.history}
        self._parts = {name: part for name, part in {**parts, **own}.items() if part is not None}
        if (files := self._files) is None:
            yield
            return
        with ExitStack() as stack:
            summary = self._job.on_first_rank("opening a run", lambda: self._claim(files, stack))
            self._left_as, self.was_loaded = None, summary is not None
            if summary is not None:
                self._load(files, summary)
            self.exists = self._job.on_first_rank("opening a run", files.checkpoint.exists)
            try:
                yield
            except DivergenceError as error:
                if self.exists:
                    error.add_note(f"{files.checkpoint} is from before that")
                raise
            self._left_as = files.stamp()

    def save(self) -> None:
        """Replace the checkpoint."""
        if self._files is None:
            return
        path, step = self._files.checkpoint, self._ledger.state.step
        if self._job.size == 1:
            model = of_jobs.unwrapped(self._model)
            save_training(path, model, self._optimizer, step=step, **self._parts)
        else:
            # With rank 0's own parts in the open too, it reads like the file of one process.
            common, own = of_jobs.common_and_own(self._parts)
            of_jobs.save_job(path, self._model, self._optimizer, step, common | own, own)
        self.exists = True

    def _claim(self, files: RunFiles, stack: ExitStack) -> _Summary | None:
        """Lock the files, and say what there is to load."""
        stack.enter_context(files.locked())
        if_exists = self._if_exists
        if self.exists and if_exists in ("overwrite", "fail"):  # a later fit meets our own run
            if_exists = "resume_same"
        summary = None
        if if_exists == "overwrite":
            files.remove()
        elif files.stamp() is None:
            if others := files.others():
                raise FileExistsError(f"{others[0]} is from another run. {_ELSEWHERE}")
        elif if_exists == "fail":
            raise FileExistsError(f"{files.checkpoint} exists. {_ELSEWHERE}")
        elif files.stamp() != self._left_as:
            summary = _summary(files)
            self._require_fit(files, summary, must_be_same=if_exists == "resume_same")
        files.remove_drafts()
        return summary

    def _require_fit(self, files: RunFiles, summary: _Summary, must_be_same: bool) -> None:
        if (size := summary.ranks or 1) != self._job.size:
            raise ValueError(
                f"cannot resume from {files.checkpoint}: it is from a job of size {size}, and "
                f"this one has size {self._job.size}"
            )
        changes = (
            self._changes(summary).values() if summary.description else ["no trainer saved it"]
        )
        if must_be_same and changes:
            raise FileExistsError(
                f"{files.checkpoint} is from another run: {'; '.join(changes)}. {_ELSEWHERE}, or "
                'if_exists="resume" to go on from it'
            )

    def _changes(self, summary: _Summary) -> dict[str, str]:
        saved = summary.description
        return _identity.differences(saved, self._ledger.description) if saved else {}

    def _load(self, files: RunFiles, summary: _Summary) -> None:
        changes, ema = self._changes(summary), self._parts.get("ema")
        options, decay = self._changed_options(changes), ema and ema.decay
        parts = {name: part for name, part in self._parts.items() if name in summary.parts}
        model, path, ledger = of_jobs.unwrapped(self._model), files.checkpoint, self._ledger
        if summary.ranks is None:
            step = load_training(path, model, self._optimizer, strict=False, **parts)
        else:
            distributed.init_process_group()
            step = distributed.load_training(path, model, self._optimizer, strict=False, **parts)
        ledger.state.step = step
        if summary.description is None:
            ledger.state.epoch = summary.loader_epoch
        for group, changed in zip(self._optimizer.param_groups, options, strict=True):
            group.update(changed)
        if ema and _identity.EMA_DECAY in changes:
            ema.decay = decay
        if ema and "ema" not in parts:
            ema.reset()

    def _changed_options(self, changes: Mapping[str, str]) -> list[dict[str, Any]]:
        """For each group, the options that the script has changed. They outrank the saved ones."""
        options = [
            {key: group[key] for key in group if _identity.option_name(number, key) in changes}
            for number, group in enumerate(self._optimizer.param_groups)
        ]
        if any("initial_lr" in each for each in options):
            raise ValueError(
                "a run with a scheduler cannot resume at another learning rate, since the "
                "scheduler goes on from its saved rates; give the schedule as a function instead"
            )
        return options


def _summary(files: RunFiles) -> _Summary:
    saved = load(files.checkpoint, map_location="cpu")
    if not isinstance(saved, dict) or OWN_KEY not in saved:
        raise FileExistsError(f"{files.checkpoint} is no checkpoint of a run. {_ELSEWHERE}")
    ranks = len(saved[of_jobs.RANKS]) if of_jobs.RANKS in saved else None
    if ranks is not None:
        saved = of_jobs.first_ranks_own(saved) | saved
    description = None
    if _LEDGER in saved:
        require_known_version(saved[_LEDGER])
        description = saved[_LEDGER]["description"]
    return _Summary(frozenset(saved), ranks, description, saved.get("loader", {}).get("epoch", 0))
