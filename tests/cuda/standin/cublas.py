"""The one cuBLAS call that the backend makes, from NVIDIA's description of it."""

import ctypes

import numpy as np
from cupy.cuda import runtime

from tests.cuda.standin.arrays import BFLOAT16
from tests.cuda.standin.machine import MisuseError, machine

# As in cublas_api.h. CuPy's own module cannot be imported without the library.
CUBLAS_OP_N, CUBLAS_OP_T = 0, 1
CUBLAS_COMPUTE_32F = 68
CUBLAS_GEMM_DEFAULT = -1

_DTYPES = {
    runtime.CUDA_R_32F: np.dtype(np.float32),
    runtime.CUDA_R_16F: np.dtype(np.float16),
    runtime.CUDA_R_16BF: BFLOAT16,
}


def _matrices(pointer, kind, leading, stride, count, rows, columns, operation=CUBLAS_OP_N):
    """`count` column-major matrices in the current GPU's memory, each rows x columns once used."""
    if operation == CUBLAS_OP_T:
        return _matrices(pointer, kind, leading, stride, count, columns, rows).swapaxes(1, 2)
    if operation != CUBLAS_OP_N or leading < max(rows, 1) or stride < 0:
        raise MisuseError("CUBLAS_STATUS_INVALID_VALUE")
    size = _DTYPES[kind].itemsize
    span = ((count - 1) * stride + (columns - 1) * leading + rows) * size
    memory = (ctypes.c_char * span).from_address(pointer)
    steps = (stride * size, size, leading * size)
    return np.ndarray((count, rows, columns), _DTYPES[kind], memory, 0, steps)


def gemmStridedBatchedEx(  # noqa: N802
    handle, transa, transb, m, n, k, alpha,
    a, a_type, lda, stride_a,
    b, b_type, ldb, stride_b, beta,
    c, c_type, ldc, stride_c,
    count, compute_type, algorithm, /,
):  # fmt: skip
    if handle != ("handle", machine.current) or min(m, n, k, count) < 1:
        raise MisuseError("CUBLAS_STATUS_INVALID_VALUE")
    if not (
        (compute_type, algorithm) == (CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)
        and a_type == b_type
        and c_type in (a_type, runtime.CUDA_R_32F)
    ):
        raise MisuseError("CUBLAS_STATUS_NOT_SUPPORTED")
    left = _matrices(a, a_type, lda, stride_a, count, m, k, transa).astype(np.float32)
    right = _matrices(b, b_type, ldb, stride_b, count, k, n, transb).astype(np.float32)
    result = _matrices(c, c_type, ldc, stride_c, count, m, n)
    scale, keep = (ctypes.c_float.from_address(each).value for each in (alpha, beta))
    machine.products.append(_DTYPES[a_type])
    with np.errstate(all="ignore"):
        result[...] = scale * (left @ right) + (keep * result if keep else 0)
