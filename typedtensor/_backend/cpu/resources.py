"""How many threads and how much memory this process should use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

MOST_THREADS: Final = 1024

_CGROUPS: Final = Path("/sys/fs/cgroup")
_MEMBERSHIP: Final = Path("/proc/self/cgroup")

# Besides OMP_NUM_THREADS, what each BLAS reads its number of threads from.
_BLAS_VARIABLES: Final = {
    "openblas": ("OPENBLAS_NUM_THREADS", "OPENBLAS_DEFAULT_NUM_THREADS", "GOTO_NUM_THREADS"),
    "mkl": ("MKL_NUM_THREADS", "MKL_DOMAIN_NUM_THREADS"),
    "blis": ("BLIS_NUM_THREADS",),
}


def default_thread_count() -> int:
    """`OMP_NUM_THREADS`, or else the cores that affinity and container quotas leave to us."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return min(int(asked), MOST_THREADS)
    return max(1, min([_cores(), *map(math.ceil, _cpu_quotas())]))


def cache_limit() -> int:
    """How many bytes of freed memory to keep for reuse: an eighth of all, and at most 2 GiB."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders():
        sizes += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(min(sizes) // 8, 2 << 30)


def set_blas_threads(count: int) -> None:
    """Limit numpy's BLAS, which does the products that the kernels leave."""
    ThreadpoolController().limit(limits=count, user_api="blas")


def keep_blas_within_default() -> None:
    """Lower BLAS's threads to the default, since it reads no quota. The user's own choice stays."""
    if (count := default_thread_count()) >= _cores():
        return
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        is_chosen = any(map(os.environ.get, _BLAS_VARIABLES.get(library.internal_api, ())))
        if not is_chosen and (library.num_threads or 0) > count:
            library.set_num_threads(count)


def level_blas_threads() -> None:
    """Hold a BLAS that has just been loaded, such as SciPy's own, to the limit of the others."""
    libraries = ThreadpoolController().select(user_api="blas")
    if counts := [each.num_threads for each in libraries.lib_controllers if each.num_threads]:
        libraries.limit(limits=min(counts))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
        names, own = controllers.split(","), Path(path.lstrip("/"))
        if wanted := {"", "cpu", "memory"} & set(names):
            # Controllers that share a mount may be listed in another order than its name has.
            for mount in {*wanted, controllers, ",".join(sorted(names))}:
                yield from (_CGROUPS / mount / each for each in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
