"""File objects of every kind: those that move only a part, must be awaited, or cannot seek."""

import contextlib
import errno
import io
import os
import selectors
from collections.abc import Iterator
from typing import IO, Any, Final, Protocol

_CHUNK: Final = 1 << 20


class Readable(Protocol):
    """A binary file that is open for reading."""

    def read(self, count: int, /) -> bytes | None:
        """At most so many bytes: none at the end, and None if none are ready."""


class Writable(Protocol):
    """A binary file that is open for writing."""

    def write(self, data: bytes, /) -> object:
        """Take the bytes. A count that is returned says how many were taken."""


def write(file: Writable, data: memoryview) -> None:
    """Write all the bytes."""
    while data:
        chunk = bytes(data[:_CHUNK])  # a copy, as the file may keep it while the tensor changes
        try:
            taken = file.write(chunk)
        except BlockingIOError as error:
            taken = getattr(error, "characters_written", 0)
            _wait_for(file, writing=True)
        else:
            if taken is None and isinstance(file, io.RawIOBase):  # from those, it means "not now"
                taken = 0
                _wait_for(file, writing=True)
            elif type(taken) is not int:
                taken = len(chunk)
            elif taken <= 0:
                raise OSError(errno.EIO, f"the file's write took {taken} of {len(chunk)} bytes")
        data = data[min(taken, len(chunk)) :]


def flush(file: object) -> None:
    """Empty a file's buffer, if it has one."""
    while hasattr(file, "flush"):
        try:
            file.flush()
        except BlockingIOError:
            _wait_for(file, writing=True)
        else:
            return


@contextlib.contextmanager
def seekable(file: Any) -> Iterator[IO[bytes]]:
    """The rest of a file, as one that can seek and that reads as much as it is asked to."""
    can_seek = hasattr(file, "seek") and hasattr(file, "tell")
    if can_seek and (not hasattr(file, "seekable") or file.seekable()):
        yield file if isinstance(file, io.BufferedIOBase) else io.BufferedReader(_Raw(file))  # type: ignore[misc]
        return
    import shutil
    import tempfile

    with tempfile.SpooledTemporaryFile(64 * _CHUNK) as copy:
        shutil.copyfileobj(_Raw(file), copy, _CHUNK)
        copy.seek(0)
        yield copy


class _Raw(io.RawIOBase):
    """Any readable object as a raw file that waits for data. Closing it leaves the object open."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readinto(self, buffer: Any) -> int:
        while (data := self._file.read(len(buffer))) is None:
            _wait_for(self._file, writing=False)
        if isinstance(data, str):
            raise TypeError('a checkpoint is binary; open the file with "rb"')
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._file.tell())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def _wait_for(file: Any, writing: bool) -> None:
    try:
        descriptor = file.fileno()
        would_block = not os.get_blocking(descriptor)
    except (AttributeError, OSError):
        would_block = False
    if not would_block:
        method = "write" if writing else "read"
        raise BlockingIOError(
            errno.EAGAIN, f"the file's {method} says that it is not ready, and it cannot be awaited"
        )
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, selectors.EVENT_WRITE if writing else selectors.EVENT_READ)
        selector.select()
