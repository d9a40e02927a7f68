"""Joining a job, and seeing to it that no way of leaving one hangs the rest."""

import atexit
import multiprocessing.util  # now, so that at exit we leave the job before it waits for children
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from types import TracebackType
from typing import Final, Literal, NoReturn

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.resources import default_thread_count
from typedtensor._config import get_num_threads, set_num_threads
from typedtensor.distributed import _launcher
from typedtensor.distributed._group import Group, MpiGroup
from typedtensor.nn._layers import sync_batch_norm

_DEFAULT_TIMEOUT: Final = timedelta(minutes=30)

_group: Group | None = None


def init_process_group(
    backend: Literal["mpi"] | None = None, *, timeout: timedelta | None = None
) -> None:
    """Join the processes that `mpiexec` started. With no launcher, this process is the one rank.

    From here on, losing a rank ends the job, as does waiting for one longer than `timeout`, by
    default 30 minutes. The ranks on a host divide its cores, unless you chose a number of threads.
    Calling this again changes nothing.
    """
    global _group
    if backend not in (None, "mpi"):
        raise ValueError(f'the only backend is "mpi", which also serves GPUs; got {backend!r}')
    if not isinstance(timeout, timedelta | None):
        raise TypeError(f"timeout must be a datetime.timedelta, got {type(timeout).__name__}")
    seconds = (_DEFAULT_TIMEOUT if timeout is None else timeout).total_seconds()
    if seconds <= 0:
        raise ValueError(f"timeout must be positive, got {seconds:g} s")
    if _group is not None:
        return
    if _launcher.is_alone():
        _group = Group()
        return
    group = MpiGroup(_launcher.started_mpi(seconds), seconds)
    _launcher.keep_line_from_children()
    _watch_exits(group)
    with group.together("in init_process_group"):
        _share_cores(group)
    _group = group
    if group.size > 1:
        sync_batch_norm.add_up = partial(_add_up_statistics, group)


def destroy_process_group() -> None:
    """Do nothing but check that there is a group. A process leaves its job when it exits."""
    current_group()


def _add_up_statistics(group: Group, values: Array) -> None:
    with group.together("in SyncBatchNorm", [f"{values.size} statistics as {values.dtype}"]):
        group.reduce(values, "SUM")


def current_group() -> Group:
    """The job that this process has joined."""
    if _group is None:
        raise RuntimeError("call typedtensor.distributed.init_process_group() first")
    return _group


def is_available() -> bool:
    """Always True: a process that no launcher started is a group of one."""
    return True


def is_initialized() -> bool:
    """Whether `init_process_group` has been called."""
    return _group is not None


def get_rank() -> int:
    """The number of this process in the job, from 0."""
    return current_group().rank


def get_local_rank() -> int:
    """The number of this process among those on its host, from 0: the GPU that it should use."""
    return current_group().local_rank


def get_world_size() -> int:
    """How many processes the job has."""
    return current_group().size


def _watch_exits(group: MpiGroup) -> None:
    report, exit_at_once = sys.excepthook, os._exit

    def report_and_abort(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        try:
            report(kind, error, traceback)
        finally:
            if group.is_this_process:
                group.abort(f"rank {group.rank} raised {kind.__name__}")

    def exit_as_a_failure(status: int) -> NoReturn:
        # MPICH's launcher kills the other ranks, and then reports this one's status as the job's.
        exit_at_once(1 if group.is_this_process and status % 256 == 0 else status)

    sys.excepthook, os._exit = report_and_abort, exit_as_a_failure
    atexit.register(group.leave)


def _share_cores(group: Group) -> None:
    usable = default_thread_count()
    cores = set(
        os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    )
    neighbours = group.gathered_on_host(cores)
    if not os.environ.get("OMP_NUM_THREADS") and get_num_threads() == usable:
        set_num_threads(share_of(cores, usable, neighbours))


def share_of(cores: set[int], usable: int, neighbours: Sequence[set[int]]) -> int:
    """The threads for a rank that may run on `cores`, of which a quota leaves it `usable`.

    `neighbours` has the cores of each rank on the host. A launcher may have bound them apart.
    """
    rivals = sum(not cores.isdisjoint(theirs) for theirs in neighbours)
    return max(1, usable // (len(neighbours) if usable < len(cores) else rivals))


def _leave_unjoined(process: int) -> None:
    """MPICH's launcher overlooks a rank that exits before it joins, and the rest would wait."""
    is_rank = os.getpid() == process and multiprocessing.parent_process() is None
    if is_rank and "mpi4py.MPI" not in sys.modules:
        # One that has finished may have long to wait, in a job that never meant to join.
        seconds = _DEFAULT_TIMEOUT.total_seconds() if hasattr(sys, "last_value") else None
        with suppress(ImportError, RuntimeError):  # then the others cannot join either
            MpiGroup(_launcher.started_mpi(seconds), None).leave()


if _launcher.line_to_launcher() is not None and os.environ.get("PMI_SIZE") != "1":
    atexit.register(_leave_unjoined, os.getpid())
