"""The ranks of a job, and the one way in which they talk.

MPI waits for ever if ranks make different calls. So each exchange begins with a roll call, which is
the same MPI call whatever follows, and in which each rank says what it is about to do. A rank that
exits answers one too. Data moves only once all have said the same.
"""

import contextlib
import hashlib
import itertools
import os
import stat
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, Final, NoReturn, TypeVar

import numpy as np

from typedtensor._backend.arrays import Array

_Value = TypeVar("_Value")

_EXITING: Final = "exiting"
_LARGEST_MESSAGE: Final = 1 << 30  # bytes; before MPI 4, counts have 32 bits
_BUSY_SECONDS: Final = 0.002
_LONGEST_NAP: Final = 0.02


class Group:
    """A job of one rank, which needs no MPI."""

    rank = 0
    size = 1
    local_rank = 0

    @contextlib.contextmanager
    def together(self, doing: str, details: Sequence[str] = ()) -> Iterator[None]:
        """Wait for every rank, and raise on all unless each gave the same words.

        The other methods are for use in the block. An error there ends the job, since the other
        ranks could not be told.
        """
        yield

    def reduce(self, array: Array, op: str) -> None:
        """Combine a flat host array with the other ranks', in place, by the MPI op of a name."""

    def broadcast(self, array: Array, source: int) -> None:
        """Overwrite a flat host array with that of one rank."""

    def gathered(self, value: _Value) -> list[_Value]:
        """A small value from each rank."""
        return [value]

    def gathered_on_host(self, value: _Value) -> list[_Value]:
        """A small value from each rank on this host."""
        return [value]


class MpiGroup(Group):
    """The processes that a launcher started."""

    def __init__(self, mpi: ModuleType, timeout: float | None) -> None:
        self._mpi, self._timeout, self._process = mpi, timeout, os.getpid()
        self._world = mpi.COMM_WORLD.Dup()  # apart from any messages of the user's own
        self._host = self._world.Split_type(mpi.COMM_TYPE_SHARED)
        self.rank, self.size = self._world.Get_rank(), self._world.Get_size()
        self.local_rank = self._host.Get_rank()

    @property
    def is_this_process(self) -> bool:
        """False in a process that the rank forked."""
        return os.getpid() == self._process

    @contextlib.contextmanager
    def together(self, doing: str, details: Sequence[str] = ()) -> Iterator[None]:
        if not self.is_this_process:
            raise RuntimeError(
                f"only a rank can be {doing}, and this is a child of one, such as a loader's worker"
            )
        try:
            if (disagreement := self._roll_call(doing, details, self._timeout)) is None:
                yield
        except BaseException:
            self.abort(f"{traceback.format_exc()}rank {self.rank} failed while {doing}")
        if disagreement is not None:
            raise RuntimeError(disagreement)

    def reduce(self, array: Array, op: str) -> None:
        for piece in _pieces(array):
            self._move(self._world.Iallreduce(self._mpi.IN_PLACE, piece, getattr(self._mpi, op)))

    def broadcast(self, array: Array, source: int) -> None:
        for piece in _pieces(array.view(np.uint8)):
            self._move(self._world.Ibcast(piece, source))

    def gathered(self, value: _Value) -> list[_Value]:
        return list(self._world.allgather(value))

    def gathered_on_host(self, value: _Value) -> list[_Value]:
        return list(self._host.allgather(value))

    def leave(self) -> None:
        """Wait for the others to exit too, however long they work. If they need us, end the job."""
        if not self.is_this_process or self._mpi.Is_finalized():
            return
        _flush()
        try:
            disagreement = self._roll_call(_EXITING, (), None)
        except BaseException:
            self.abort(f"rank {self.rank} was interrupted while it waited for the others to exit")
        if disagreement is not None:
            self.abort(disagreement)
        self._mpi.Finalize()

    def abort(self, reason: str) -> NoReturn:
        """End every rank at once, with status 1."""
        try:
            print(f"{reason}\ntypedtensor: rank {self.rank} is ending the job", file=sys.stderr)
            _flush()
            _await_launcher()
        finally:
            self._mpi.COMM_WORLD.Abort(1)
            os._exit(1)  # MPI may return before the launcher has acted

    def _roll_call(self, doing: str, details: Sequence[str], timeout: float | None) -> str | None:
        """How the ranks disagree, if they do."""
        words = "\n".join([doing, *details]).encode(errors="replace")
        digest = int.from_bytes(hashlib.blake2b(words, digest_size=7).digest())
        extremes = np.array([digest, -digest], np.int64)
        request = self._world.Iallreduce(self._mpi.IN_PLACE, extremes, self._mpi.MAX)
        for waited in self._waiting(request, doing, timeout):
            if waited > _BUSY_SECONDS:  # leave the core to the rank that is late
                time.sleep(min(waited / 50, _LONGEST_NAP))
        if extremes[0] == -extremes[1]:
            return None
        return _disagreement(self.gathered((doing, list(details))))

    def _move(self, request: Any) -> None:
        for _ in self._waiting(request, "exchanging data", self._timeout):
            pass  # no naps, as the data moves only while MPI is asked about it

    def _waiting(self, request: Any, doing: str, timeout: float | None) -> Iterator[float]:
        """The seconds waited, until a request is done. MPI's own wait heeds no limit or Ctrl-C."""
        start = time.monotonic()
        while not request.Test():
            waited = time.monotonic() - start
            if timeout is not None and waited > timeout:
                self.abort(
                    f"rank {self.rank} waited {timeout:g} s for the others while {doing}; if they "
                    "are only slow, give init_process_group a longer timeout"
                )
            yield waited


def _pieces(array: Array) -> Iterator[Array]:
    length = _LARGEST_MESSAGE // array.itemsize
    return (array[start : start + length] for start in range(0, array.size, length))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # absent, broken or closed
            stream.flush()


def _await_launcher() -> None:
    """An abort drops what output the launcher has not passed on, and it may be slow to run."""
    for _ in range(50):
        is_read = not _unread_errors()
        time.sleep(0.1)
        if is_read:
            return


def _unread_errors() -> int:
    """How many bytes wait in the pipe that is stderr, if the system can say."""
    with contextlib.suppress(ImportError, OSError):
        import fcntl
        import termios

        if stat.S_ISFIFO(os.fstat(2).st_mode):
            return int.from_bytes(fcntl.ioctl(2, termios.FIONREAD, bytes(4)), sys.byteorder)
    return 0


def _disagreement(answers: Sequence[tuple[str, list[str]]]) -> str:
    doing, details = answers[0]
    for rank, (other, _) in enumerate(answers):
        if other != doing:
            return (
                f"the ranks are out of step: rank 0 is {doing}, but rank {rank} is {other}. All "
                "must make the same collective calls in the same order, and so run the same number "
                "of batches"
            )
    return next(
        f"the ranks differ while {doing}: rank 0 has {ours}, but rank {rank} has {theirs}"
        for rank, (_, others) in enumerate(answers)
        for ours, theirs in itertools.zip_longest(details, others, fillvalue="nothing more")
        if ours != theirs
    )
