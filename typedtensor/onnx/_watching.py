"""Hearing of the Python calls that one thread makes, which no other thread can notice."""

import cProfile
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from typedtensor.onnx._errors import ExportError


class Watcher:
    """Is told of each call. It must not raise, as Python would then stop telling."""

    def entered(self, frame: FrameType) -> None:
        """A call has begun, or a generator has resumed."""

    def left(self, frame: FrameType, result: object) -> None:
        """A call has returned, yielded or raised."""


@contextmanager
def watching(*watchers: Watcher) -> Iterator[None]:
    """Tell the watchers of this thread's calls for a while.

    This takes the thread's profile function. Debuggers and coverage tools use its trace function.
    """
    profiler: Any = sys.getprofile()
    is_cprofile = isinstance(profiler, cProfile.Profile)
    if not (profiler is None or is_cprofile or callable(profiler)):
        raise ExportError("cannot export under this profiler, as it could not be put back; stop it")

    def on_event(frame: FrameType, event: str, argument: object) -> None:
        is_the_exporters = frame.f_globals.get("__package__") == __package__  # most calls are
        if event == "call" and not is_the_exporters:
            for watcher in watchers:
                watcher.entered(frame)
        elif event == "return" and not is_the_exporters:
            for watcher in watchers:
                watcher.left(frame, argument)
        if callable(profiler):
            profiler(frame, event, argument)

    sys.setprofile(on_event)
    try:
        yield
    finally:
        if is_cprofile:
            profiler.enable()
        else:
            sys.setprofile(profiler)
