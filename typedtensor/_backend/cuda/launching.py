"""Compiling the `.cu` files on first use, and launching their kernels."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array, address
from typedtensor._backend.windows import Windows
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType

# A wheel carries the sources here. A checkout has them at its root.
_PACKAGED: Final = Path(__file__).parent / "sources"
SOURCES: Final = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "kernels" / "cuda"

# The dtypes that have kernels, and their names in CUDA.
ELEMENTS: Final[dict[DType, str]] = {
    dtypes.float32: "float",
    dtypes.float16: "__half",
    dtypes.bfloat16: "__nv_bfloat16",
}
FLOAT32: Final = NUMPY_DTYPE[dtypes.float32]
INT64: Final = NUMPY_DTYPE[dtypes.int64]

WARP: Final = 32
_THREADS: Final = 256
# Every kernel loops over what its grid does not cover.
MAX_BLOCKS = 1 << 16


class Grid(NamedTuple):
    """How many blocks a launch has, and how many threads each."""

    blocks: int
    threads: int


def over_elements(count: int) -> Grid:
    """A thread for each element."""
    return Grid(-(-count // _THREADS), _THREADS)


def over_rows(rows: int, width: int) -> Grid:
    """A block for each row, with a thread for about every four elements."""
    return Grid(rows, WARP * min(max(width // (4 * WARP), 1), 16))


def source_text(file: str) -> str:
    """A file with our own headers pasted in, since CuPy's cache would not see those change."""
    text = (SOURCES / file).read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"', lambda match: source_text(match[1]), text)


def compiler_options(dtype: DType) -> tuple[str, ...]:
    """What NVRTC is told, to compile a file for a dtype."""
    return ("--std=c++17", f"-DELEMENT={ELEMENTS[dtype]}")


@cache
def _kernel(file: str, name: str, dtype: np.dtype[Any]) -> cupy.RawKernel:
    # CuPy compiles the text once for each GPU, and keeps the result on disk.
    module = cupy.RawModule(code=source_text(file), options=compiler_options(DTYPE_OF[dtype]))
    return module.get_function(name)


class Source(NamedTuple):
    """A file of kernels."""

    file: str

    def launch(self, name: str, dtype: np.dtype[Any], grid: Grid, *args: object) -> None:
        """Start a kernel, and do not wait for it.

        Nothing checks the arguments. An array must be `packed`, None is a null pointer, an int
        is an `Index` and a float is a `float`.
        """
        values = tuple(np.float32(arg) if isinstance(arg, float) else arg for arg in args)
        blocks = min(grid.blocks, MAX_BLOCKS)
        _kernel(self.file, name, dtype)((blocks,), (grid.threads,), values)


def packed(array: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """The array in row-major order with no gaps, and in a dtype. Copied only if it must be."""
    return array.astype(array.dtype if dtype is None else dtype, order="C", copy=False)


def packed_floats(array: Array | None) -> Array | None:
    """An optional vector of parameters as kernels take it."""
    return None if array is None else packed(array, FLOAT32)


def fresh_like(array: Array) -> Array:
    """A packed array of the same shape and dtype, whose elements are not set."""
    return cupy.empty(array.shape, array.dtype)


def struct(fields: Iterable[int], dtype: type[np.signedinteger[Any]]) -> Array:
    """A struct of integers, which CuPy passes by value as a host array of one element."""
    values = np.array(list(fields), dtype)
    return values.view(_struct_dtype(values.dtype, len(values)))


@cache
def _struct_dtype(dtype: np.dtype[Any], count: int) -> np.dtype[Any]:
    return np.dtype([("fields", dtype, count)])


def pointer(array: Array | None) -> int:
    """An optional array as a field of a struct. Keep the array until the kernel is launched."""
    return 0 if array is None else address(array)


@lru_cache(maxsize=1024)
def windows_struct(windows: Windows) -> Array | None:
    """The `Windows` of windows.cuh, or None if that cannot hold them."""
    missing = 3 - len(windows.kernel)
    if missing < 0 or np.prod(windows.padded_size(), dtype=float) * max(windows.stride) >= 2**31:
        return None
    unit = Windows((1,), (1,), (1,), (1,), (0,), (1,))
    spread = [filler * missing + field for filler, field in zip(unit, windows, strict=True)]
    return struct((number for field in spread for number in field), np.int32)
