"""Refusals, and finding the user's line to blame."""

import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Final, NamedTuple

_LIBRARY: Final = "typedtensor"
# Code that only passes a call along, and so is never to blame.
_GO_BETWEENS: Final = frozenset(
    {"contextlib", "copy", "einops", "functools", "numpy", "statistics"}
)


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


def warn(doubt: str, place: Place | None = None) -> None:
    """Warn at a line, by default the one that called `export`."""
    file, line = place or current_place() or Place("<unknown>", 0)
    warnings.warn_explicit(doubt, UserWarning, file, line)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_the_users(frame: FrameType) -> bool:
    """Whether a frame runs code that may be to blame."""
    return (package := _package(frame)) != _LIBRARY and package not in _GO_BETWEENS


def _first_of_the_users(lines: Iterable[tuple[FrameType, int]]) -> Place | None:
    for frame, line in lines:
        if is_the_users(frame):
            return Place(frame.f_code.co_filename, line)
    return None


def _callers() -> Iterator[tuple[FrameType, int]]:
    return traceback.walk_stack(sys._getframe())


def frames_of_the_model() -> Iterator[FrameType]:
    """The user's code that is running within `export`, innermost first."""
    for frame, _ in _callers():
        if frame.f_globals.get("__name__") == __package__:
            return
        if is_the_users(frame):
            yield frame


def current_place() -> Place | None:
    """The innermost line that is running outside this library."""
    return _first_of_the_users(_callers())


def place_of(error: BaseException) -> Place | None:
    """The innermost line outside this library that an error came through."""
    return _first_of_the_users(reversed([*traceback.walk_tb(error.__traceback__)]))


def is_asked_by_user(module: str) -> bool:
    """Whether the running code of a module was called by the user's, and not by this library's."""
    for frame, _ in _callers():
        is_inner = frame.f_globals.get("__name__") in (module, __name__)
        if not is_inner and _package(frame) not in _GO_BETWEENS:
            return _package(frame) != _LIBRARY
    return False
