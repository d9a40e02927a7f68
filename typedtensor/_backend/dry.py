"""Whether a thread is in a dry run, and what that run keeps count of."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from types import FrameType
from typing import Any, Final, NamedTuple

__all__ = ["is_dry_run"]

_PACKAGE: Final = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY: Final = os.path.dirname(threading.__file__) + os.sep


class Site(NamedTuple):
    """A line of a program."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{shortened(self.file)}:{self.line}"


def shortened(path: str) -> str:
    """A path as it is from the working directory, if it is beneath that."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))


class Guess(NamedTuple):
    """A size that only data could tell, and the line that asked for it."""

    size: int
    site: Site


@dataclass
class Run:
    """One dry run."""

    flops: int = 0
    # Bytes by device: those that tensors would hold, and the most since `peak` was last cleared.
    held: Counter[Any] = field(default_factory=Counter)
    peak: Counter[Any] = field(default_factory=Counter)
    # The lines that have branched on a placeholder, and how often.
    branches: Counter[Site] = field(default_factory=Counter)
    guesses: list[Guess] = field(default_factory=list)
    doubted: Exception | None = None  # the latest error that a guess may have caused
    # By name, the files that were not written, with what `load` is to find in each.
    unwritten: dict[str, Any] = field(default_factory=dict)
    # Puts back, as the run ends, what it changed in objects that are older than itself.
    undo: ExitStack = field(default_factory=ExitStack)
    # Begins a training loop of the library's own. The result says whether to take another turn.
    begin_loop: Callable[[], Callable[[], bool]] = lambda: lambda: True


class _Thread(threading.local):
    run: Run | None = None


thread: Final = _Thread()


def is_dry_run() -> bool:
    """Whether this thread is in a dry run, where tensors have no data and nothing is saved."""
    return thread.run is not None


def begin_loop() -> Callable[[], bool]:
    """What a loop asks before each turn: whether this thread's dry run, if any, has budget left."""
    return (thread.run or Run()).begin_loop()


def spares(path: str | os.PathLike[str]) -> bool:
    """Whether a file is to be left unwritten, as this is a dry run. If so, that is noted."""
    if thread.run is not None:
        thread.run.unwritten[os.path.abspath(path)] = None
    return thread.run is not None


@contextmanager
def uncounted() -> Iterator[None]:
    """For a while, leave what this thread's dry run does out of its memory and its FLOPs."""
    run, thread.run = thread.run, Run()
    try:
        yield
    finally:
        thread.run = run


def is_ours(frame: FrameType) -> bool:
    """Whether a frame runs the library's code."""
    return frame.f_code.co_filename.startswith(_PACKAGE)


@cache
def is_installed(file: str) -> bool:
    """Whether a file is a library's or Python's, and not of the user's project."""
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return in_packages or file.startswith((_PACKAGE, _STANDARD_LIBRARY, "<frozen"))


def caller() -> Site:
    """The line of the user's own code that this thread is carrying out."""
    frame = sys._getframe()
    while is_installed(frame.f_code.co_filename) and frame.f_back is not None:
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)
