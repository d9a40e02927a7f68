"""Refusals, and finding the user's line to blame."""

import os
import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_LIBRARY = f"{Path(__file__).parents[1]}{os.sep}"


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        entry = traceback.FrameSummary(self.file, self.line, "")
        return f'  File "{self.file}", line {self.line}\n    {entry.line}'.rstrip()


class ExportError(RuntimeError):
    """A model cannot be exported. The message gives the cause and, where it can, the line."""


class Unsupported(Exception):  # noqa: N818 - becomes an ExportError that names the user's op
    """An op has no ONNX form for these arguments. The message completes "cannot export op"."""


def refusal(problem: str, place: Place | None) -> ExportError:
    """An error that points at a line."""
    return ExportError(problem if place is None else f"{problem}\n{place}")


def _is_the_users(file: str) -> bool:
    return not file.startswith(_LIBRARY)


def current_place() -> Place | None:
    """The innermost line that is running outside this library."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not _is_the_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame and Place(frame.f_code.co_filename, frame.f_lineno)


def place_of(error: BaseException) -> Place | None:
    """The innermost line outside this library that an error came through."""
    places = [Place(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
    return next((place for place in reversed(places) if _is_the_users(place.file)), None)
