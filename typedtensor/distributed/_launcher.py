"""What the program that started this process says of the job, and MPI's own start."""

import contextlib
import faulthandler
import os
import stat
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Final

from typedtensor._extras import require

# MPICH and its kin, Open MPI, MVAPICH, Slurm.
_SIZES: Final = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
# Launchers that give a process its rank, and not always the size.
_RANKS: Final = ("PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID")


def announced_size() -> int | None:
    """How many processes the launcher started: 1 with no launcher, None if only MPI can say."""
    for name in _SIZES:
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    if "mpi4py.MPI" in sys.modules or any(name in os.environ for name in _RANKS):
        return None
    if "TORCHELASTIC_RUN_ID" in os.environ:
        raise RuntimeError("typedtensor's ranks are started by mpiexec, not by torchrun")
    return 1


def line_to_launcher() -> int | None:
    """The socket by which MPICH's launcher knows that this rank is alive, if it has one."""
    with contextlib.suppress(KeyError, ValueError, OSError):
        descriptor = int(os.environ["PMI_FD"])
        if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            return descriptor
    return None


def keep_line_from_children() -> None:
    """A child that held the line open would hide this rank's death from the launcher."""

    def hang_up() -> None:
        if line_to_launcher() == line and os.path.samestat(os.fstat(line), identity):
            os.close(line)

    if (found := line_to_launcher()) is not None:
        line, identity = found, os.fstat(found)
        os.set_inheritable(line, False)
        os.register_at_fork(after_in_child=hang_up)


def started_mpi(seconds: float | None) -> ModuleType:
    """`mpi4py.MPI`, once every rank has come. The process ends if that takes over `seconds`."""
    # Finalizing waits for all ranks, so it must not happen blindly at exit, or in a forked child.
    require("mpi4py", "mpi").rc.finalize = False
    try:
        with contextlib.nullcontext() if seconds is None else _deadline(seconds):
            mpi = require("mpi4py.MPI", "mpi")
            if not mpi.Is_initialized():
                mpi.Init_thread()
    except (ImportError, RuntimeError) as error:
        error.add_note("mpi4py needs an MPI library: load the cluster's, or run pip install mpich")
        raise
    announced, found = announced_size(), mpi.COMM_WORLD.Get_size()
    if announced not in (None, found):
        raise RuntimeError(
            f"the launcher started {announced} processes, but MPI sees {found}; use the mpiexec "
            f"that belongs to the library that mpi4py loaded, {mpi.get_vendor()[0]}"
        )
    return mpi


@contextlib.contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    # MPI starts with the GIL held, and this is the one timer that needs none.
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
