"""Whether there is a GPU, and the way to the code that drives it.

That code imports CuPy, which takes a second to load and has no types. It is reached by name from
here, so neither `import typedtensor` nor a user's type checker ever meets it.
"""

import importlib
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from typedtensor._backend import dry
from typedtensor._backend.arrays import Array
from typedtensor._forking import fork_safe_lock
from typedtensor._rules.errors import DeviceError


class Runtime(Protocol):
    """What `_backend.cuda.runtime` offers. A GPU is known by its index."""

    def working_on(self, index: int) -> AbstractContextManager[object]:
        """Send CuPy's work to a GPU for a while."""

    def switch_to(self, index: int) -> None:
        """Send CuPy's work to a GPU from now on."""

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], index: int) -> Array:
        """An array whose elements are not set."""

    def to_gpu(self, array: Array, index: int) -> Array:
        """A copy of an array from the host or from another GPU. Later writes do not reach it."""

    def to_host(self, array: Array) -> Array:
        """A numpy copy of an array. Waits for the GPU, and raises if it has met a bad index."""

    def from_dlpack(self, source: object, index: int) -> Array:
        """An array on the memory of another library's."""

    def name(self, index: int) -> str:
        """The GPU's model."""

    def synchronize(self, index: int) -> None:
        """Wait for all that a GPU has been given, and raise if it has met a bad index."""

    def memory_allocated(self, index: int) -> int:
        """Bytes that arrays hold."""

    def memory_reserved(self, index: int) -> int:
        """Bytes that arrays hold, or that are kept for reuse."""

    def empty_cache(self) -> None:
        """Give back the memory that is kept for reuse, on the host and on each GPU in use."""


class Survey(NamedTuple):
    """How many GPUs can be used, and why if none."""

    gpu_count: int
    obstacle: str = ""


@cache
def survey() -> Survey:
    """Ask CuPy and the driver, once."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return Survey(
                0,
                "CuPy is not installed; it comes with typedtensor's 'cuda12' and 'cuda13' extras: "
                'run pip install ".[cuda13]" in a clone of typedtensor',
            )
        return Survey(0, f"CuPy is installed but does not load: {error}")
    if int(cupy.__version__.partition(".")[0]) < 14:
        return Survey(0, f"CuPy {cupy.__version__} is too old; install version 14 or later")
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if not cupy.cuda.runtime.driverGetVersion():
            return Survey(0, "CuPy is installed, but there is no NVIDIA driver")
        return Survey(0, f"the NVIDIA driver offers CuPy no GPU ({error})")
    return Survey(count) if count else Survey(0, "the NVIDIA driver finds no GPU")


_runtime: Runtime | None = None
_starting = fork_safe_lock()


def count() -> int:
    """How many GPUs can be used. A dry run pretends to have one."""
    return 1 if dry.is_dry_run() else survey().gpu_count


def is_started() -> bool:
    """Whether a GPU has been used."""
    return _runtime is not None or dry.is_dry_run()


def runtime() -> Runtime:
    """The code that drives the GPUs, which in a dry run only pretends to."""
    if dry.thread.run is not None:
        pretended: Runtime = importlib.import_module(f"{__package__}.meta").PretendedGpus()
        return pretended
    return true_runtime()


def true_runtime() -> Runtime:
    """The code that drives the GPUs, or a DeviceError that says what is missing."""
    global _runtime
    if _runtime is None:
        if obstacle := survey().obstacle:
            raise DeviceError(f"cannot use CUDA: {obstacle}")
        with _starting:
            if _runtime is None:
                loaded: Runtime = importlib.import_module(f"{__package__}.cuda").RUNTIME
                _runtime = loaded
    return _runtime
