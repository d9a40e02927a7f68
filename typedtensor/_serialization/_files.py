"""Opening files to read, and replacing them whole."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from typedtensor._backend import devices, dry
from typedtensor._backend.arrays import Array

_CHUNK = 1 << 24
_FEW = 1 << 20


class Refusal(ValueError):  # noqa: N818 - never seen: `load` words it as a ValueError
    """Why a file cannot be loaded, as a clause that begins with "it"."""


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on the disk, or never."""
    # A pipe or a device must stay one, and `open` has the error for a folder.
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(OSError):  # there may be no old file, or no modes
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    with contextlib.suppress(OSError):  # not every system can sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class Bounded:
    """The rest of a file. It never asks for more than there is, whatever the file claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        start = file.tell()
        self._end = file.seek(0, os.SEEK_END)
        self.size = self._end - start
        file.seek(start)

    def left(self) -> int:
        """How many bytes have not been read."""
        return self._end - self.file.tell()

    def peek(self, count: int) -> bytes:
        """The next bytes, which are then still to be read."""
        found = self.file.read(count)
        self.file.seek(-len(found), os.SEEK_CUR)
        return found

    def read(self, count: int) -> bytes:
        """Exactly so many bytes."""
        if count > 256 and count > self.left():
            raise Refusal(f"it is truncated: {count} more bytes are due, and {self.left()} remain")
        found = self.file.read(count)
        if len(found) != count:
            raise Refusal("it is truncated")
        return found

    def readline(self) -> bytes:
        """The next line."""
        return self.file.readline()


def unread_array(count: int, dtype: np.dtype[np.generic]) -> Array | None:
    """An array without data, in place of one that this thread's dry run has no need to read.

    It reads lone numbers and short runs of integers: the counters and positions of a checkpoint.
    """
    is_needed = count <= 1 or (dtype.kind in "biu" and count <= _FEW)
    return None if is_needed or not dry.is_dry_run() else devices.unknown((count,), dtype)


def read_array(file: IO[bytes], count: int, dtype: np.dtype[np.generic]) -> Array:
    """The next `count` elements of a file, in memory of their own."""
    if (unread := unread_array(count, dtype)) is not None:
        file.seek(unread.nbytes, os.SEEK_CUR)
        return unread
    memory = np.empty(count * dtype.itemsize, np.uint8)
    done = 0
    while done < memory.size:
        chunk = file.read(min(_CHUNK, memory.size - done))
        if not chunk:
            raise Refusal("it is truncated")
        memory.data[done : done + len(chunk)] = chunk
        done += len(chunk)
    if dtype.kind == "b":  # numpy's logic goes wrong on a byte that is neither 0 nor 1
        np.minimum(memory, 1, out=memory)
    return memory.view(dtype)
