"""How many threads and how much memory this process should use."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Final

MOST_THREADS: Final = 1024

_CGROUPS: Final = Path("/sys/fs/cgroup")
_MEMBERSHIP: Final = Path("/proc/self/cgroup")

_BLAS_THREAD_SETTERS: Final = (
    "scipy_openblas_set_num_threads64_",
    "scipy_openblas_set_num_threads",
    "openblas_set_num_threads64_",
    "openblas_set_num_threads",
    "MKL_Set_Num_Threads",
)


def default_thread_count() -> int:
    """`OMP_NUM_THREADS`, or else the cores that affinity and container quotas leave to us."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return min(int(asked), MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([cores or 1, *map(math.ceil, _cpu_quotas())]))


def cache_limit() -> int:
    """How many bytes of freed memory to keep for reuse: an eighth of all, and at most 2 GiB."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders():
        sizes += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(min(sizes) // 8, 2 << 30)


def set_blas_threads(count: int) -> None:
    """Limit numpy's BLAS, which does the products that the kernels leave, if it can be told."""
    with suppress(OSError, ImportError):
        # A library's handle also finds the symbols of those that it is linked to.
        library = ctypes.CDLL(import_module("numpy._core._multiarray_umath").__file__)
        for name in _BLAS_THREAD_SETTERS:
            if hasattr(library, name):
                getattr(library, name)(count)
                return


def _cpu_quotas() -> Iterator[float]:
    for folder in _cgroup_folders():
        numbers = _numbers(folder / "cpu.max") or (
            _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        )
        if len(numbers) == 2:  # with no limit, the quota is "max" or -1
            yield numbers[0] / numbers[1]


def _cgroup_folders() -> Iterator[Path]:
    """The control groups of this process and all above them, in either version's layout."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
            own = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / each for each in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
