"""What a trainer shows and logs. Only rank 0 does, and never in a dry run."""

import math
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Final

from typedtensor._extras import require
from typedtensor.train import _folder
from typedtensor.train._logs import CsvLog, TensorBoardLog
from typedtensor.train._plot import plot_curves
from typedtensor.train._state import State
from typedtensor.train._steps import VALIDATION_PREFIX

_SECONDS_BETWEEN_FRAMES: Final = 0.25
_SECONDS_BETWEEN_PLOTS: Final = 10


class Reports:
    """A progress bar, and the logs and the plot in a folder. With no arguments, nothing."""

    def __init__(
        self,
        folder: Path | None = None,
        progress: bool = False,
        tensorboard: bool = False,
        plot: bool = False,
    ) -> None:
        self._tqdm = import_module("tqdm.auto").tqdm if progress else None
        self._bar: Any = None
        self._epochs: int | None = None
        self._latest: tuple[int, int, Mapping[str, float]] | None = None  # step, epoch and metrics
        self._validation: dict[str, float] = {}
        self._next_frame = -math.inf
        self._csv = CsvLog(folder / _folder.LOG) if folder else None
        self._board = TensorBoardLog(folder / _folder.EVENTS) if folder and tensorboard else None
        self._plot = folder / _folder.PLOT if folder and plot else None
        self._plotted_at, self._is_plotted = -math.inf, True
        if self._plot:
            require("matplotlib", "train")  # now, and not after the first epoch

    @contextmanager
    def opened(
        self, state: State, epochs: int | None, steps: int | None, has_files: bool
    ) -> Iterator[None]:
        """Report on a fit. The files of a resumed run lose the rows after its checkpoint."""
        with ExitStack() as stack:
            if self._board:
                stack.enter_context(closing(self._board))
            if has_files:
                self.show_history(state)
            if self._tqdm:
                bar = self._tqdm(total=steps, initial=state.step, unit="step", miniters=1)
                self._bar, self._epochs, self._latest = stack.enter_context(bar), epochs, None
                stack.callback(self._redraw)
            stack.callback(self._replot, state)
            yield

    def say(self, message: str) -> None:
        """Write a line above the bar."""
        if self._tqdm:
            self._tqdm.write(message, file=sys.stderr)

    def show_step(self, step: int, epoch: int, metrics: Mapping[str, float]) -> None:
        """Move the bar on."""
        self._latest = step, epoch, metrics
        if time.monotonic() >= self._next_frame:
            self._redraw()

    def show_validation(self, row: Mapping[str, float]) -> None:
        """Keep a row's validation metrics in the bar."""
        self._validation = {name: row[name] for name in row if name.startswith(VALIDATION_PREFIX)}

    def _redraw(self) -> None:
        self._next_frame = time.monotonic() + _SECONDS_BETWEEN_FRAMES
        if self._bar is not None and self._latest is not None:
            step, epoch, metrics = self._latest
            shown = (
                f"{name} {value:.4g}" for name, value in {**metrics, **self._validation}.items()
            )
            title = f"epoch {epoch}/{self._epochs}" if self._epochs else ""
            self._bar.set_description_str(title, refresh=False)
            self._bar.set_postfix_str(", ".join(shown), refresh=False)
            self._bar.update(step - self._bar.n)

    def show_history(self, state: State) -> None:
        """Bring the logs up to date, and the plot unless it is recent."""
        for log in (self._csv, self._board):
            if log:
                log.write(state.history)
        self._is_plotted = False
        if time.monotonic() - self._plotted_at > _SECONDS_BETWEEN_PLOTS:
            self._replot(state)

    def _replot(self, state: State) -> None:
        if self._plot and state.history and not self._is_plotted:
            plot_curves(state.history, self._plot)
            self._plotted_at, self._is_plotted = time.monotonic(), True
