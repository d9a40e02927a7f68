"""What runs in a worker: it loads the batches that it is asked for, in turn, until told to stop.

Other threads read and write the socket, so the loader and a worker never wait for each other.
"""

import contextlib
import multiprocessing
import os
import pickle
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Final, NamedTuple

from typedtensor._tensor.generator import initial_seed
from typedtensor.data._channel import Channel, Message, packed
from typedtensor.data._epoch import Recipe, Task
from typedtensor.data._iterables import IterableRecipe, Pull, Reader
from typedtensor.data._streams import STREAMS, Stream, left_unseeded_by, reseed

GRACE_SECONDS: Final = 5.0  # for a worker to end its sample, before it counts as stuck
POLL_SECONDS: Final = 0.25


class WorkerInfo(NamedTuple):
    """A worker's number, how many there are, its first seed, and its copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`. Elsewhere, None."""
    return _info


class Setup(NamedTuple):
    """What all the workers of a loader start with."""

    recipe: Recipe | IterableRecipe
    workers: int
    init: Callable[[int], object] | None
    seed: int


class Failure(NamedTuple):
    """What a worker sends in place of a batch."""

    error: BaseException
    traceback: str | None  # None if the error is this process's own


class _Stopped(BaseException):
    """Unwinds a worker between two samples."""


class _Inbox:
    """The tasks that a worker has been given, and whether they are still wanted."""

    def __init__(self) -> None:
        self._tasks, self._is_closed = SimpleQueue[Task | Pull | None](), False

    def fill_from(self, channel: Channel) -> None:
        with contextlib.suppress(EOFError):
            while True:
                self._tasks.put(channel.receive())
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._tasks.put(None)

    def take(self) -> Task | Pull:
        if (task := self._tasks.get()) is None:
            raise _Stopped
        return task

    def stop_if_closed(self) -> None:
        if self._is_closed:
            raise _Stopped


def work(end: socket.socket, setup: Setup, identity: int) -> None:
    """The whole life of a worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the loader to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    channel, inbox, outbox = Channel(end), _Inbox(), SimpleQueue[Message]()
    threading.Thread(target=inbox.fill_from, args=(channel,), daemon=True).start()
    threading.Thread(target=_send_all, args=(outbox, channel), daemon=True).start()
    threading.Thread(target=_end_with_parent, args=(inbox, os.getppid()), daemon=True).start()
    with contextlib.suppress(_Stopped):
        try:
            streams = _start(setup, identity)
        except Exception as error:
            while inbox.take():
                outbox.put(_packed_failure(error))
        maker = _Maker(setup.recipe, identity, streams, inbox.stop_if_closed)
        while task := inbox.take():
            try:
                outbox.put(packed(maker.batch(task)))
            except Exception as error:
                outbox.put(_packed_failure(error))


@dataclass
class _Maker:
    """Makes a worker's batches, and keeps its place in an iterable dataset."""

    recipe: Recipe | IterableRecipe
    identity: int
    streams: Collection[Stream]
    before_sample: Callable[[], None]
    reader: Reader | None = None
    loop: int = -1

    def batch(self, task: Task | Pull) -> Any:
        if isinstance(task, Task):
            assert isinstance(self.recipe, Recipe)
            reseed(self.streams, *task.entropy)
            return self.recipe.batch(task.indices, self.before_sample)
        assert isinstance(self.recipe, IterableRecipe)
        if task.number == self.identity:  # its first of the loop
            reseed(self.streams, task.epoch_seed, 1, self.identity + 1)
            self.reader, self.loop = Reader(self.recipe, self.identity), task.loop
        if self.reader is None or task.loop != self.loop:
            raise RuntimeError(
                "persistent workers read an iterable dataset for one loop at a time, and a later "
                "loop has begun"
            )
        return self.reader.batch(self.before_sample)


def _start(setup: Setup, identity: int) -> Collection[Stream]:
    """Call `worker_init_fn`, and return the streams that it leaves for each batch to seed."""
    global _info
    reseed(STREAMS, setup.seed, 0, identity + 1)
    _info = WorkerInfo(identity, setup.workers, initial_seed(), setup.recipe.dataset)
    init = setup.init
    return STREAMS if init is None else left_unseeded_by(lambda: init(identity))


def _send_all(outbox: SimpleQueue[Message], channel: Channel) -> None:
    with contextlib.suppress(EOFError):
        while True:
            channel.send(outbox.get())


def _end_with_parent(inbox: _Inbox, first_parent: int) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    # Processes that the parent forked later can make it seem alive, so look for adoption too.
    while parent.is_alive() and os.getppid() == first_parent:
        parent.join(POLL_SECONDS)
    inbox.close()
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _packed_failure(error: Exception) -> Message:
    where = "".join(traceback.format_exception(error))
    with contextlib.suppress(Exception):
        if str(pickle.loads(pickle.dumps(error))) == str(error):
            return packed(Failure(error, where))
    # It would not survive pickling, so send its text.
    text = "".join(traceback.format_exception_only(error)).strip()
    return packed(Failure(RuntimeError(text), where))
