"""GPUs and their memory, through CuPy. `gpus.Runtime` describes these functions."""

from contextlib import AbstractContextManager
from typing import Any

import cupy
import numpy as np

from typedtensor._backend.arrays import Array


def working_on(index: int) -> AbstractContextManager[object]:
    return cupy.cuda.Device(index)


def switch_to(index: int) -> None:
    cupy.cuda.Device(index).use()


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], index: int) -> Array:
    with working_on(index):
        return cupy.empty(shape, dtype)


def to_gpu(array: Array, index: int) -> Array:
    if not isinstance(array, cupy.ndarray):
        with working_on(index):
            return cupy.asarray(array)
    # Each GPU runs ahead on its own. Waiting keeps the copy after the writes to its source, and
    # before that memory is reused.
    with array.device:
        source = array.astype(array.dtype, order="C", copy=False)
    array.device.synchronize()
    with working_on(index):
        copy = source.copy()
    synchronize(index)
    return copy


def to_host(array: Array) -> Array:
    return cupy.asnumpy(array)


def from_dlpack(source: object) -> Array:
    return cupy.from_dlpack(source)


def name(index: int) -> str:
    model: bytes = cupy.cuda.runtime.getDeviceProperties(index)["name"]
    return model.decode()


def synchronize(index: int) -> None:
    cupy.cuda.Device(index).synchronize()


def memory_allocated(index: int) -> int:
    with working_on(index):
        return cupy.get_default_memory_pool().used_bytes()


def memory_reserved(index: int) -> int:
    with working_on(index):
        return cupy.get_default_memory_pool().total_bytes()


def empty_cache(index: int) -> None:
    with working_on(index):
        cupy.get_default_memory_pool().free_all_blocks()
