"""Files that mirror a history. Each is given the whole of it, so no row is lost or doubled."""

import csv
import io
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Final, TypeAlias

from typedtensor._backend.dry import is_dry_run
from typedtensor._extras import require
from typedtensor._serialization._files import replacing
from typedtensor.train._steps import VALIDATION_PREFIX

Rows: TypeAlias = Sequence[Mapping[str, float]]

EVENT_FILES: Final = "events.out.tfevents.*"


class _Mirror:
    def __init__(self) -> None:
        self._written: list[dict[str, float]] | None = None

    def write(self, rows: Rows) -> None:
        """Make the log hold just these rows: by adding the new ones, or else by replacing it."""
        if is_dry_run():
            return
        written, self._written = self._written, None  # unknown, if this fails
        if written is None or not self._continues(written, rows):
            written = []
            self._replace(rows)
        else:
            self._append(rows[len(written) :])
        self._written = written + [dict(row) for row in rows[len(written) :]]

    def _continues(self, written: list[dict[str, float]], rows: Rows) -> bool:
        return list(rows[: len(written)]) == written

    def _replace(self, rows: Rows) -> None:
        raise NotImplementedError

    def _append(self, rows: Rows) -> None:
        raise NotImplementedError


class CsvLog(_Mirror):
    """A CSV file in UTF-8, with a column for each name. A cell is empty where a row lacks one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self.path = Path(path)
        self._columns: list[str] = []

    def _continues(self, written: list[dict[str, float]], rows: Rows) -> bool:
        fits = {*self._columns}.issuperset(names_in(rows[len(written) :]))
        return fits and self.path.exists() and super()._continues(written, rows)

    def _replace(self, rows: Rows) -> None:
        self._columns = names_in(rows)
        # A spreadsheet would take these for formulas.
        header = [f"'{name}" if name[:1] in "=+-@\t\r" else name for name in self._columns]
        with replacing(self.path) as file:
            file.write(_lines([header] if header else []) + _lines(self._cells(rows)))

    def _append(self, rows: Rows) -> None:
        with self.path.open("ab") as file:
            file.write(_lines(self._cells(rows)))

    def _cells(self, rows: Rows) -> list[list[float | None]]:
        return [[row.get(name) for name in self._columns] for row in rows]


class TensorBoardLog(_Mirror):
    """A folder of TensorBoard's events, from rows that each have a "step". Needs its extra.

    A row's "loss" has the tag `train/loss`, and its "val_loss" `validation/loss`. Call `close`
    when you are done.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__()
        self.folder = Path(folder)
        self._events = require("tensorboard.compat.proto.event_pb2", "tensorboard")
        self._writer: Any = None
        self._times: dict[int, float] = {}  # when each step was first logged

    def close(self) -> None:
        """Close the file. A later `write` starts another."""
        writer, self._writer, self._written = self._writer, None, None
        if writer is not None:
            writer.close()

    def _replace(self, rows: Rows) -> None:
        self.close()
        reading = require("tensorboard.backend.event_processing.event_file_loader", "tensorboard")
        writing = require("tensorboard.summary.writer.event_file_writer", "tensorboard")
        old, steps = sorted(self.folder.glob(EVENT_FILES)), {row["step"] for row in rows}
        for path in old:
            events = reading.LegacyEventFileLoader(str(path)).Load()
            self._times |= {each.step: each.wall_time for each in events if each.step in steps}
        self._writer = writing.EventFileWriter(str(self.folder.absolute()))
        self._append(rows)
        for path in old:
            path.unlink()

    def _append(self, rows: Rows) -> None:
        for row in rows:
            step = int(row["step"])
            event = self._events.Event(step=step, wall_time=self._times.get(step, time.time()))
            for name, value in row.items():
                if name != "step":
                    event.summary.value.add(tag=_tag(name), simple_value=value)
            self._writer.add_event(event)
        self._writer.flush()


def names_in(rows: Rows) -> list[str]:
    """Every name of some rows, in the order of first use."""
    return list(dict.fromkeys(name for row in rows for name in row))


def _lines(cells: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(cells)
    return text.getvalue().encode()


def _tag(name: str) -> str:
    bare = name.removeprefix(VALIDATION_PREFIX)
    return f"train/{name}" if bare == name else f"validation/{bare}"
