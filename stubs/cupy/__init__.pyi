# The part of CuPy that typedtensor uses. tests/cuda/test_stubs.py holds it to the installed CuPy.
#
# The code above the backend treats CuPy's arrays as numpy's, so here they are typed as those.

from typing import Any, TypeAlias

import numpy
from numpy.typing import DTypeLike

from cupy import cuda as cuda

_Array: TypeAlias = numpy.ndarray[tuple[Any, ...], numpy.dtype[Any]]

class ndarray(_Array):
    @property
    def device(self) -> cuda.Device: ...  # type: ignore[override]

class ufunc:
    def at(self, a: _Array, indices: tuple[Any, ...], b: _Array) -> None: ...

add: ufunc
maximum: ufunc

def arange(start: int, *, dtype: DTypeLike = ...) -> ndarray: ...
def asarray(a: _Array) -> ndarray: ...
def asnumpy(a: _Array) -> _Array: ...
def empty(shape: tuple[int, ...], dtype: DTypeLike = ...) -> ndarray: ...
def from_dlpack(array: object) -> ndarray: ...
def get_default_memory_pool() -> cuda.MemoryPool: ...
def zeros(shape: tuple[int, ...], dtype: DTypeLike = ...) -> ndarray: ...

class RawKernel:
    def __call__(self, grid: tuple[int], block: tuple[int], args: tuple[object, ...]) -> None: ...

class RawModule:
    def __init__(self, *, code: str, options: tuple[str, ...] = ...) -> None: ...
    def get_function(self, name: str) -> RawKernel: ...
