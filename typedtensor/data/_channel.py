"""Values between a loader and a worker, over a socket, with arrays read in place."""

import contextlib
import io
import pickle
import socket
import struct
from collections.abc import Callable
from typing import Any, Final, TypeAlias

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._tensor.tensor import Tensor

Message: TypeAlias = list[memoryview]

_SIZE: Final = struct.Struct("<Q")
_NO_SIGPIPE: Final[int] = getattr(socket, "MSG_NOSIGNAL", 0)


def _always() -> bool:
    return True


class Channel:
    """One end of a connection. It raises EOFError once the other has gone.

    Whenever the socket times out, `may_wait` is asked whether to go on.
    """

    def __init__(self, end: socket.socket) -> None:
        self._end = end

    def send(self, message: Message, may_wait: Callable[[], bool] = _always) -> None:
        """Send a value that `packed` has made ready."""
        header = b"".join(map(_SIZE.pack, [len(message), *map(len, message)]))
        for part in (memoryview(header), *message):
            _move(part, lambda rest: self._end.send(rest, _NO_SIGPIPE), may_wait)

    def receive(self, may_wait: Callable[[], bool] = _always) -> Any:
        """The next value."""

        def read(size: int) -> memoryview:
            buffer = np.empty(size, np.uint8).data
            _move(buffer, self._end.recv_into, may_wait)
            return buffer

        (count,) = _SIZE.unpack(read(_SIZE.size))
        pickled, *buffers = (read(size) for (size,) in _SIZE.iter_unpack(read(count * _SIZE.size)))
        return pickle.loads(pickled, buffers=buffers)

    def hang_up(self) -> None:
        """End the connection, even if forked processes hold copies of this end."""
        with contextlib.suppress(OSError):  # the other end may have gone first
            self._end.shutdown(socket.SHUT_RDWR)
        self._end.close()


def _move(
    rest: memoryview, move: Callable[[memoryview], int], may_wait: Callable[[], bool]
) -> None:
    is_last_try = False
    while rest:
        try:
            moved = move(rest)
        except TimeoutError:
            if is_last_try:
                raise EOFError from None
            is_last_try = not may_wait()  # one more, for what was sent just before the end
            continue
        except OSError:
            raise EOFError from None
        if not moved:
            raise EOFError
        rest = rest[moved:]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, Tensor):
            return NotImplemented
        if value.requires_grad:
            raise RuntimeError("a worker cannot send a tensor that requires grad; detach it")
        if value._is_immutable:
            return _immutable, (value.clone(),)
        array = value.numpy(force=True)
        # numpy's pickle would put permuted dims back in order, so they travel in that of memory.
        steps = np.array(array.strides)
        order = np.argsort(-steps, kind="stable") if steps.all() else np.arange(array.ndim)
        is_dense = array.size and array.transpose(order).flags.c_contiguous
        strides = array.strides if is_dense else None
        return _permuted, (array.transpose(order), np.argsort(order).tolist(), strides)


def _immutable(sent: Tensor) -> Tensor:
    return sent.immutable()


def _permuted(sent: Array, dims: list[int], strides: tuple[int, ...] | None) -> Tensor:
    if strides is None:
        return from_numpy(sent.transpose(dims))
    return from_numpy(np.ndarray(sent.transpose(dims).shape, sent.dtype, sent, strides=strides))


def packed(value: object) -> Message:
    """A pickle, and apart from it the memory of its arrays, which the other end reads in place."""
    pickled, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    _Pickler(pickled, protocol=5, buffer_callback=buffers.append).dump(value)
    # Copied, because the dataset may reuse its memory before this is sent.
    return [pickled.getbuffer(), *(memoryview(bytes(buffer.raw())) for buffer in buffers)]
