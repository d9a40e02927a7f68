"""The hollow driver, filled: every kernel that the installed CuPy launches runs on the CPU.

So values are real too. numpy does the work of cuBLAS and of Thrust's sorts, and CUB is off. Each
program that CuPy generates takes a call of g++, which is too slow for CI. To run a device's tests:

pytest -p tests.cuda.emulating_driver --device cuda
"""

import ctypes
import hashlib
import math
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
from cupy_backends.cuda.api import runtime

import typedtensor as tt
from tests.cuda import hollow_driver
from tests.cuda.sources import kernel_names
from typedtensor._backend.arrays import NUMPY_DTYPE

_INCLUDE = Path(__file__).parent / "standin" / "include"
_HEADERS = [path.read_text() for path in sorted(_INCLUDE.iterdir())]
_BUILT = Path(__file__).parents[2] / "build" / "emulator"
_FLAGS = ["-std=c++17", "-w", "-fpermissive", "-fwrapv", "-fPIC", "-fvisibility=hidden"]
_ENTRY_POINT = """
extern "C" [[gnu::visibility("default")]]
bool launch_{}(const emulator::Dims* shapes, void** arguments) {{
  return emulator::launch_shaped<{}>(shapes, arguments);
}}
"""
_DTYPES = {
    runtime.CUDA_R_16F: tt.float16,
    runtime.CUDA_R_16BF: tt.bfloat16,
    runtime.CUDA_R_32F: tt.float32,
    runtime.CUDA_R_64F: tt.float64,
    runtime.CUDA_C_32F: tt.complex64,
    runtime.CUDA_C_64F: tt.complex128,
}
# A module's handle is its place here.
_modules = [None]


def _built(text, suffix, *options):
    """The file that g++ makes of a text, which is kept for later runs."""
    import cupy

    name = hashlib.sha256(repr((text, options, _HEADERS)).encode()).hexdigest()[:16]
    if not (path := _BUILT / f"{name}{suffix}").exists():
        _BUILT.mkdir(parents=True, exist_ok=True)
        source, partial = _BUILT / f"{name}.cpp", _BUILT / f"{name}.{os.getpid()}"
        source.write_text(text)
        theirs = Path(cupy.__file__).parent / "_core" / "include"
        folders = [_INCLUDE, theirs, theirs / "cupy/_cccl/thrust", theirs / "cupy/_cccl/libcudacxx"]
        flags = [*_FLAGS, *(f"-I{each}" for each in folders), *options]
        subprocess.run(["g++", *flags, source, "-o", partial], check=True)
        partial.replace(path)
    return path


@cache
def _prelude():
    """The headers that every program starts with, compiled once."""
    return _built('#include "cupy_prelude.h"', ".h.gch", "-xc++-header").with_suffix("")


def _load(source, options, names):
    names = names or kernel_names(source)
    text = re.sub(r"extern __shared__ (.+?)\[\]", r"static \1[8192]", source)
    text = re.sub(r"#include <cupy/(complex|carray|atomics|math_constants)\.\w+>", "", text)
    text += "".join(map(_ENTRY_POINT.format, range(len(names)), names))
    defines = [option for option in options if option.startswith("-D")]
    linking = ("-shared", "-fuse-ld=gold")
    library = ctypes.CDLL(str(_built(text, ".so", *defines, f"-include{_prelude()}", *linking)))
    entries = (library[f"launch_{number}"] for number in range(len(names)))
    addresses = (ctypes.cast(entry, ctypes.c_void_p).value for entry in entries)
    _modules.append(dict(zip(names, addresses, strict=True)))
    return len(_modules) - 1


def _launch(function, *given):
    *shapes, _, _, arguments, _ = given
    entry = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)(function)
    assert entry((ctypes.c_uint * 6)(*shapes), arguments), "only some threads reach a barrier"


def _at(address, dtype, shape):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address))


def _matrix(address, kind, leading, rows, columns, transposed=False):
    if transposed:
        return _matrix(address, kind, leading, columns, rows).T
    assert leading >= rows, "CUBLAS_STATUS_INVALID_VALUE"
    return _at(address, NUMPY_DTYPE[_DTYPES[kind]], (columns, leading)).T[:rows]


def _gemm(
    _, transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, *__
):
    result = _matrix(c, c_type, ldc, m, n)
    wide = np.promote_types(result.dtype, np.float32)
    left = _matrix(a, a_type, lda, m, k, transa).astype(wide)
    right = _matrix(b, b_type, ldb, k, n, transb).astype(wide)
    scale, keep = _at(alpha, wide, ()), _at(beta, wide, ())
    with np.errstate(all="ignore"):
        product = left @ right
        result[...] = (product if scale == 1 else scale * product) + (keep * result if keep else 0)


def _gemm_strided(*given):
    head, left, right, beta, result = given[:7], given[7:11], given[11:15], given[15], given[16:20]

    def member(number, address, kind, leading, stride):
        return address + number * stride * NUMPY_DTYPE[_DTYPES[kind]].itemsize, kind, leading

    for number in range(given[20]):
        _gemm(
            *head, *member(number, *left), *member(number, *right), beta, *member(number, *result)
        )


def _gemm_listed(kind):
    def run(*given):
        *head, a, lda, b, ldb, beta, c, ldc, count = given
        lists = (_at(each, np.uintp, (count,)).tolist() for each in (a, b, c))
        for a, b, c in zip(*lists, strict=True):
            _gemm(*head, a, kind, lda, b, kind, ldb, beta, c, kind, ldc)

    return run


def _sort(dtype, data, _, shape):
    _at(data, dtype, shape).sort()


def _argsort(dtype, order, data, _, shape):
    _at(order, np.intp, shape)[...] = _at(data, dtype, shape).argsort(kind="stable")


def _lexsort(dtype, order, keys, count, length):
    _at(order, np.intp, (length,))[...] = np.lexsort(_at(keys, dtype, (count, length)))


def install():
    driver = {
        "launchKernel": _launch,
        "moduleGetFunction": lambda module, name: _modules[module][name],
    }
    hollow_driver.install(driver, _load)

    import cupy

    vars(cupy.cuda.thrust).update(sort=_sort, argsort=_argsort, lexsort=_lexsort)
    vars(cupy.cuda.cublas).update(
        CUBLAS_OP_T=1,
        gemmEx=_gemm,
        gemmStridedBatchedEx=_gemm_strided,
        dgemmBatched=_gemm_listed(runtime.CUDA_R_64F),
        cgemmBatched=_gemm_listed(runtime.CUDA_C_32F),
        zgemmBatched=_gemm_listed(runtime.CUDA_C_64F),
    )
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
    cupy._core.set_reduction_accelerators([])
    cupy.cuda.Device(0).use()  # it stays current, so CuPy refuses work that strays there


install()
