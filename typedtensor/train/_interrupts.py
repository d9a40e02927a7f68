"""Holding Ctrl-C back until a run can be saved."""

import signal
import threading
import time
from types import FrameType
from typing import Any, Final, Self

# A wrapper such as `make` or `uv run` may pass on a Ctrl-C that the terminal has sent us too.
_ECHO_SECONDS: Final = 0.5


class DeferredInterrupts:
    """A block in which SIGINT and SIGTERM only set `received`, and take effect at its end.

    A second Ctrl-C takes effect at once. Outside the main thread, which alone gets signals, the
    block changes nothing.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self.received = None
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._restore_handlers()
        if self.received is not None and error is None:
            signal.raise_signal(self.received)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._received_at > _ECHO_SECONDS:
            self._restore_handlers()
            signal.raise_signal(number)

    def _restore_handlers(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
