"""Processes that load batches ahead of the training loop, as the loader sees them.

Batch n goes to worker n modulo their number, and each answers in the order that it was asked. So
order needs no sorting, and a worker's death shows as the end of its answers.
"""

import contextlib
import multiprocessing
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from multiprocessing.context import BaseContext
from multiprocessing.util import Finalize
from typing import Any

from typedtensor.data._channel import Channel, packed
from typedtensor.data._epoch import Task
from typedtensor.data._iterables import Pull
from typedtensor.data._worker import GRACE_SECONDS, POLL_SECONDS, Failure, Setup, work


class WorkerTraceback(Exception):  # noqa: N818 - it only carries text
    """Where in a worker an error was raised. Shown as the cause of that error."""


def opened(answer: Any) -> Any:
    """The batch that an answer is. A failure is raised."""
    if not isinstance(answer, Failure):
        return answer
    if answer.traceback is None:
        raise answer.error
    raise answer.error from WorkerTraceback(f"\n{answer.traceback}")


@dataclass
class _Request:
    task: Task | Pull
    is_answered: bool = False
    answer: Any = None


class Pool:
    """Workers. They end when this is closed or collected, or the program exits."""

    def __init__(self, setup: Setup, context: BaseContext | str | None) -> None:
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context)
        self._owner, self._workers = os.getpid(), list[_Worker]()
        self._lock = threading.Lock()  # a forked child never takes it: see `is_open`
        # At exit, this runs before multiprocessing terminates its children. A fork ignores it.
        self.close = Finalize(self, _stop, (self._workers,), exitpriority=0)
        try:
            for identity in range(setup.workers):
                self._workers.append(_Worker(context, setup, identity))
        except BaseException:  # such as a dataset that does not pickle
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        """Whether the workers are there for this process to use."""
        return os.getpid() == self._owner and self.close.still_active()

    def __len__(self) -> int:
        return len(self._workers)

    def answers(self, tasks: Iterator[Task | Pull], prefetch: int, timeout: float) -> Iterator[Any]:
        """The answers to some tasks, in order. Several of these may be under way at once."""
        requests = deque(map(_Request, islice(tasks, prefetch * len(self._workers))))
        for request in requests:
            self._exchange(_Worker.ask, request, timeout)
        while requests:
            request = requests.popleft()
            self._exchange(_Worker.wait_for, request, timeout)
            if (task := next(tasks, None)) is not None:
                requests.append(_Request(task))
                self._exchange(_Worker.ask, requests[-1], timeout)
            yield request.answer

    def _exchange(
        self, step: "Callable[[_Worker, _Request, float], None]", request: _Request, timeout: float
    ) -> None:
        if os.getpid() != self._owner:
            raise RuntimeError("a forked process cannot go on with its parent's DataLoader loop")
        try:
            with self._lock:
                step(self._workers[request.task.number % len(self._workers)], request, timeout)
        except BaseException:  # even Ctrl-C, which may have cut a message short
            self.close()
            raise


class _Worker:
    """The loader's end of a worker."""

    def __init__(self, context: Any, setup: Setup, identity: int) -> None:
        near_end, far_end = socket.socketpair()
        near_end.settimeout(POLL_SECONDS)
        far_end.settimeout(None)
        self.channel, self._unanswered = Channel(near_end), deque[_Request]()
        self.process = context.Process(target=work, args=(far_end, setup, identity), daemon=True)
        try:
            self.process.start()
        except BaseException:
            near_end.close()
            raise
        finally:
            far_end.close()

    def ask(self, request: _Request, timeout: float) -> None:
        """Send a task."""
        self._unanswered.append(request)
        with contextlib.suppress(EOFError):  # its death is reported after the answers that it gave
            self.channel.send(packed(request.task), self._patience(timeout))

    def wait_for(self, request: _Request, timeout: float) -> None:
        """Read answers as far as this one. Those before it belong to other loops."""
        while not request.is_answered:
            try:
                answer = self.channel.receive(self._patience(timeout))
            except EOFError:
                raise self._error(self._fate()) from None
            oldest = self._unanswered.popleft()
            oldest.answer, oldest.is_answered = answer, True

    def _patience(self, timeout: float) -> Callable[[], bool]:
        start = time.monotonic()

        def may_wait() -> bool:
            if timeout and time.monotonic() - start > timeout:
                raise self._error("timed out") from None
            # The socket alone will not do: a process that the worker started may keep it open.
            return self.process.exitcode is None

        return may_wait

    def _error(self, fate: str) -> RuntimeError:
        return RuntimeError(f"a DataLoader worker {fate} before it sent {self._unanswered[0].task}")

    def _fate(self) -> str:
        self.process.join(1)
        code = self.process.exitcode
        if code is None or code >= 0:
            return f"exited with code {code}"
        return f"was killed by signal {-code}" + (" (out of memory?)" if code == -9 else "")


def _stop(workers: Sequence[_Worker]) -> None:
    """Let each end its sample, which may be writing a file, and kill those that are stuck."""
    try:
        for worker in workers:
            worker.channel.hang_up()
        deadline = time.monotonic() + GRACE_SECONDS
        for worker in workers:
            # In short waits, as a process that the worker started can hide its end from `join`.
            while worker.process.is_alive() and time.monotonic() < deadline:
                worker.process.join(POLL_SECONDS)
    finally:  # Ctrl-C cuts the wait short
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.join()
