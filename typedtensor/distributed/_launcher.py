"""What the program that started this process says of the job, and MPI's own start.

A launcher's variables outlive it: `srun --pty bash` leaves a size of 1 to every job that is started
from that shell. So no one of them is believed. If any hints at other ranks, MPI is asked.
"""

import contextlib
import faulthandler
import os
import stat
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Final

from typedtensor._extras import require

# MPICH and its kin (for the job, and for this host), Open MPI, MVAPICH.
_SIZES: Final = ("PMI_SIZE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
# Each variable that holds a rank, and the one that its launcher puts the size in, if any does.
_RANKS: Final = {
    "PMI_RANK": "PMI_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_RANK": "MV2_COMM_WORLD_SIZE",
    "PMI_ID": None,
    "PMIX_RANK": None,
    "PALS_RANKID": None,
}
_SLURM_SIZE: Final = "SLURM_STEP_NUM_TASKS"
_IF_LEFT_OVER: Final = "If that is left over from another job, unset it to run as one rank"


def is_alone() -> bool:
    """Whether this process is the whole job, so surely that MPI need not be asked."""
    if _signs_of_company() or _ranks_without_size():
        return False
    _refuse_torchrun()
    return "mpi4py.MPI" not in sys.modules


def _signs_of_company() -> list[str]:
    """The variables which say that there are other ranks."""
    # A launcher that is on the line is nearer than the Slurm step that it runs in.
    sizes = _SIZES if line_to_launcher() is not None else (*_SIZES, _SLURM_SIZE)
    return [name for name in sizes if _number(name) > 1] + [
        name for name in _RANKS if _number(name)
    ]


def _ranks_without_size() -> list[str]:
    """The variables of launchers that leave it to MPI to say how many ranks there are."""
    sizes = dict(_RANKS)
    if _has_slurms_pmix():
        sizes["PMIX_RANK"] = _SLURM_SIZE
    return [
        rank for rank, size in sizes.items() if rank in os.environ and not (size and _number(size))
    ]


def _has_slurms_pmix() -> bool:
    return os.environ.get("PMIX_NAMESPACE", "").startswith("slurm.pmix.")


def _drop_leftovers() -> None:
    """Unset the variables that are surely left over, and that MPICH would fail on."""
    is_on_line = line_to_launcher() is not None
    if not is_on_line:
        os.environ.pop("PMI_FD", None)  # it would write to whatever now has that number
    if _has_slurms_pmix() and (is_on_line or "PMI_ID" in os.environ):  # `mpiexec` within `srun`
        for name in [name for name in os.environ if name.startswith("PMIX_")]:
            del os.environ[name]


def _refuse_torchrun() -> None:
    signs = [name for name in ("TORCHELASTIC_RUN_ID", "WORLD_SIZE") if name in os.environ]
    if "TORCHELASTIC_RUN_ID" in signs or _number("WORLD_SIZE") > 1:
        raise RuntimeError(
            "typedtensor's ranks are started by mpiexec, not by torchrun or its like, and the "
            f"environment has {_shown(signs)}. {_IF_LEFT_OVER}"
        )


def _number(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 0


def _shown(names: list[str]) -> str:
    return " and ".join(f"{name}={os.environ[name]}" for name in names)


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
    _drop_leftovers()
    company = _signs_of_company()
    try:
        mpi = _initialized(seconds)
    except (ImportError, RuntimeError) as error:
        if signs := company or _ranks_without_size():
            error.add_note(f"MPI is needed as the environment has {_shown(signs)}. {_IF_LEFT_OVER}")
        raise
    if mpi.COMM_WORLD.Get_size() == 1:
        _refuse_torchrun()
        if company:
            size = max(_number(name) + (name in _RANKS) for name in company)
            raise RuntimeError(
                f"the launcher started {size} processes, but MPI sees 1; use the mpiexec that "
                f"belongs to the library that mpi4py loaded, {mpi.get_vendor()[0]}. The count is "
                f"from {_shown(company)}. {_IF_LEFT_OVER}"
            )
    return mpi


def _initialized(seconds: float | None) -> ModuleType:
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
    return mpi


@contextlib.contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    # MPI starts with the GIL held, and this is the one timer that needs none.
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
