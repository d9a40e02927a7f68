"""GPUs and their memory, through CuPy. `gpus.Runtime` describes these functions."""

from contextlib import AbstractContextManager
from typing import Any, Final

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda import faults

# CuPy stages an upload in page-locked memory, which it rounds up to a power of two and keeps.
# That saves a wait, and is worth it up to this many bytes.
STAGED_BYTES: Final = 4 << 20

# The GPUs that have been made current. Doing so gives the process a context on a GPU, which takes
# hundreds of MiB there and fails if another process has it in exclusive mode.
_used: Final[set[int]] = set()


def working_on(index: int) -> AbstractContextManager[object]:
    # A thread starts on GPU 0, and CuPy makes the earlier GPU current again after a block and after
    # many calls. So leave for good a GPU that neither we nor another library has used.
    if cupy.cuda.Device().id not in _used and not _thread_has_context():
        switch_to(index)
    _used.add(index)
    return cupy.cuda.Device(index)


def _thread_has_context() -> bool:
    try:
        return bool(cupy.cuda.driver.ctxGetCurrent())
    except RuntimeError:  # the driver has not started
        return False


def switch_to(index: int) -> None:
    cupy.cuda.Device(index).use()
    _used.add(index)


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], index: int) -> Array:
    with working_on(index):
        return cupy.empty(shape, dtype)


def to_gpu(array: Array, index: int) -> Array:
    if not isinstance(array, cupy.ndarray):
        with working_on(index):
            return _uploaded(array)
    # Each GPU runs ahead on its own. Waiting keeps the copy after the writes to its source, and
    # before that memory is reused.
    with working_on(array.device.id):
        source = array.astype(array.dtype, order="C", copy=False)
    synchronize(array.device.id)
    with working_on(index):
        copy = source.copy()
    synchronize(index)
    return copy


def _uploaded(array: Array) -> Array:
    """A copy on the current GPU. The caller may write to the array as soon as this returns."""
    if array.nbytes <= STAGED_BYTES:
        # CuPy does not stage memory that is page-locked already, and reads it after it returns.
        return cupy.asarray(array.copy("A"))
    order: Final = "F" if array.flags.fnc else "C"
    source, result = np.asarray(array, order=order), cupy.empty(array.shape, array.dtype, order)
    result.set(source)
    result.device.synchronize()
    return result


def to_host(array: Array) -> Array:
    assert isinstance(array, cupy.ndarray)
    with working_on(array.device.id):
        faults.raise_any()
        return cupy.asnumpy(array)


def from_dlpack(source: object, index: int) -> Array:
    with working_on(index):
        return cupy.from_dlpack(source)


def name(index: int) -> str:
    model: bytes = cupy.cuda.runtime.getDeviceProperties(index)["name"]
    return model.decode()


def synchronize(index: int) -> None:
    with working_on(index):
        cupy.cuda.Device(index).synchronize()
        faults.raise_any()


def memory_allocated(index: int) -> int:
    if index not in _used:
        return 0
    with working_on(index):
        return cupy.get_default_memory_pool().used_bytes()


def memory_reserved(index: int) -> int:
    if index not in _used:
        return 0
    with working_on(index):
        return cupy.get_default_memory_pool().total_bytes()


def empty_cache() -> None:
    for index in sorted(_used):
        with working_on(index):
            synchronize(index)
            cupy.get_default_memory_pool().free_all_blocks()
            # CuPy takes back the staging memory of finished uploads only when asked for more.
            cupy.cuda.alloc_pinned_memory(0)
            cupy.get_default_pinned_memory_pool().free_all_blocks()
