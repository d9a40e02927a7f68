"""Processes that load batches ahead of the training loop.

Each worker is told its share of the epoch when it starts, and only writes from then on. So nothing
can wait in a circle, order needs no sorting, and a worker's death shows as the end of its stream.
"""

import io
import multiprocessing
import os
import pickle
import queue
import signal
import socket
import struct
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.context import BaseContext
from typing import Any, NamedTuple

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._tensor.intake import from_numpy
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._epoch import Epoch, listed, seeded

_SIZE = struct.Struct("<Q")
_POLL_SECONDS = 0.25


class WorkerOptions(NamedTuple):
    """How a loader's workers run."""

    workers: int
    prefetch: int
    timeout: float
    init: Callable[[int], object] | None
    context: BaseContext | str | None


class _Failure(NamedTuple):
    error: BaseException
    traceback: str


class WorkerTraceback(Exception):  # noqa: N818 - it only carries text
    """Where in a worker an error was raised. Shown as the cause of that error."""


def prefetched(epoch: Epoch, numbers: range, options: WorkerOptions) -> Iterator[Any]:
    """The batches with these numbers, in order. The workers end when this does, however it does."""
    count = min(options.workers, len(numbers))
    workers: list[_Worker] = []
    try:
        for identity in range(count):
            workers.append(_Worker(epoch, numbers[identity::count], identity, options))
        for position, number in enumerate(numbers):
            try:
                batch = workers[position % count].receive(options.timeout)
            except (EOFError, TimeoutError) as error:
                samples = listed(epoch.plan.indices(number).tolist())
                raise RuntimeError(
                    f"a DataLoader worker {error} before it sent {samples}"
                ) from None
            if isinstance(batch, _Failure):
                raise batch.error from WorkerTraceback(f"\n{batch.traceback}")
            yield batch
        for worker in workers:
            worker.process.join(_POLL_SECONDS)  # time to flush what it printed
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """The loader's end of a worker."""

    def __init__(self, epoch: Epoch, numbers: range, identity: int, options: WorkerOptions) -> None:
        context: Any = options.context
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context)
        self._owner = os.getpid()
        self._stream, far_end = socket.socketpair()
        self._stream.settimeout(_POLL_SECONDS)
        far_end.settimeout(None)
        arguments = (far_end, epoch, numbers, identity, options._replace(context=None))
        self.process = context.Process(target=_work, args=arguments, daemon=True)
        try:
            self.process.start()
        except BaseException:  # such as a dataset that does not pickle
            self._stream.close()
            raise
        finally:
            far_end.close()

    def receive(self, timeout: float) -> Any:
        """The next batch or failure."""
        deadline = time.monotonic() + timeout if timeout else None
        (count,) = _SIZE.unpack(self._read(_SIZE.size, deadline).data)
        sizes = _SIZE.iter_unpack(self._read(count * _SIZE.size, deadline).data)
        pickled, *buffers = (self._read(size, deadline).data for (size,) in sizes)
        return pickle.loads(pickled, buffers=buffers)

    def stop(self) -> None:
        """End the process at once: it holds nothing that could be lost."""
        if os.getpid() == self._owner:  # a later fork may collect its copy of this object
            self.process.kill()
            self.process.join()
        self._stream.close()

    def _read(self, size: int, deadline: float | None) -> Array:
        buffer = np.empty(size, np.uint8)
        rest = buffer.data
        while rest:
            # Asked first, so that what it sent before it ended is still read. The stream alone
            # will not do: a process that the worker started may keep it open.
            ended = self.process.exitcode is not None
            try:
                received = self._stream.recv_into(rest)
            except ConnectionError:
                received = 0
            except TimeoutError:
                if deadline is not None and time.monotonic() > deadline:
                    raise TimeoutError("timed out") from None
                if not ended:
                    continue
                received = 0
            if not received:
                raise EOFError(self._fate())
            rest = rest[received:]
        return buffer

    def _fate(self) -> str:
        self.process.join(1)
        code = self.process.exitcode
        if code is None or code >= 0:
            return f"exited with code {code}"
        return f"was killed by signal {-code}" + (" (out of memory?)" if code == -9 else "")


def _work(
    stream: socket.socket, epoch: Epoch, numbers: range, identity: int, options: WorkerOptions
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the loader to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    ready: queue.Queue[list[memoryview] | None] = queue.Queue(options.prefetch)
    sender = threading.Thread(target=_send_all, args=(stream, ready), daemon=True)
    sender.start()
    try:
        if options.init is not None:
            with seeded(epoch.seed, 0, identity + 1):
                options.init(identity)
        for number in numbers:
            ready.put(_packed(epoch.batch(number)))
    except Exception as error:
        ready.put(_packed(_Failure(_portable(error), traceback.format_exc())))
    ready.put(None)
    sender.join()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


def _send_all(stream: socket.socket, ready: "queue.Queue[list[memoryview] | None]") -> None:
    try:
        while (parts := ready.get()) is not None:
            stream.sendall(b"".join(map(_SIZE.pack, [len(parts), *map(len, parts)])))
            for part in parts:
                stream.sendall(part)
    except OSError:  # the loader has gone
        os._exit(1)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, Tensor):
            return NotImplemented
        if value.requires_grad:
            raise RuntimeError("a worker cannot send a tensor that requires grad; detach it")
        return from_numpy, (value.cpu()._array,)


def _packed(value: object) -> list[memoryview]:
    """A pickle, and apart from it the memory of its arrays, which the loader reads in place."""
    pickled, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    _Pickler(pickled, protocol=5, buffer_callback=buffers.append).dump(value)
    # Copied, because the dataset may reuse its memory before this is sent.
    return [pickled.getbuffer(), *(memoryview(bytes(buffer.raw())) for buffer in buffers)]


def _portable(error: Exception) -> Exception:
    """The error, or its text in a RuntimeError if it would not survive pickling."""
    try:
        if str(pickle.loads(pickle.dumps(error))) == str(error):
            return error
    except Exception:
        pass
    return RuntimeError("".join(traceback.format_exception_only(error)).strip())
