"""Matrix products, straight from cuBLAS.

CuPy's own `matmul` copies transposed batches, widens batches of float16 and mishandles those of
bfloat16. Here 16-bit operands go to the tensor cores as they are, and every result is float32.
"""

import math
from typing import Any, Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend import precision
from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array, address
from typedtensor._backend.cuda.launching import FLOAT32
from typedtensor._backend.cuda.offering import offers
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import DeviceError

_DATA_TYPES: Final[dict[DType, int]] = {
    dtypes.float32: cupy.cuda.runtime.CUDA_R_32F,
    dtypes.float16: cupy.cuda.runtime.CUDA_R_16F,
    dtypes.bfloat16: cupy.cuda.runtime.CUDA_R_16BF,
}


def operand_dtype(array: Array) -> np.dtype[Any]:
    """The dtype in which an array enters a product, which `mixed_precision` narrows."""
    is_narrowed = precision.is_mixed() and array.dtype == FLOAT32
    return NUMPY_DTYPE[dtypes.bfloat16] if is_narrowed else array.dtype


class _Matrices(NamedTuple):
    """A batch (B, rows, columns) as cuBLAS addresses it. Steps are in elements."""

    array: Array
    transposed: bool
    line_step: int
    batch_step: int


def _as_matrices(array: Array) -> _Matrices:
    _, rows, columns = array.shape
    batch_step, row_step, column_step = (step // array.itemsize for step in array.strides)
    if batch_step >= 0:
        if (columns == 1 or column_step == 1) and (rows == 1 or row_step >= columns):
            return _Matrices(array, False, columns if rows == 1 else row_step, batch_step)
        if (rows == 1 or row_step == 1) and (columns == 1 or column_step >= rows):
            return _Matrices(array, True, rows if columns == 1 else column_step, batch_step)
    return _Matrices(array.copy("C"), False, columns, rows * columns)


def product(
    left: Array,
    right: Array,
    *,
    scale: float = 1.0,
    onto: Array | None = None,
    into: Array | None = None,
) -> Array:
    """`scale * left @ right` in float32: added `onto` an array, written `into` one, or else new.

    The operands have elements, one dtype, and the same batch dims if any. A result that is given
    is packed, or is some rows of each matrix of a packed (B, rows, columns).
    """
    try:
        cublas = cupy.cuda.cublas
    except ImportError as error:
        raise DeviceError(f"needs cuBLAS, which CuPy cannot load: {error}") from error
    *batch, rows, depth = left.shape
    columns, count = right.shape[-1], math.prod(batch)
    result = into if onto is None else onto
    if result is None:
        result = cupy.empty((*batch, rows, columns), FLOAT32)
    result_step = (
        rows * columns if result.flags.c_contiguous else result.strides[0] // result.itemsize
    )
    # cuBLAS is column-major, so it is asked for the transpose, which is right.T @ left.T.
    first = _as_matrices(right.reshape(count, depth, columns))
    second = _as_matrices(left.reshape(count, rows, depth))
    alpha, beta = np.array(scale, FLOAT32), np.array(onto is not None, FLOAT32)
    kind = _DATA_TYPES[DTYPE_OF[left.dtype]]
    cublas.gemmStridedBatchedEx(
        cupy.cuda.Device().cublas_handle,
        cublas.CUBLAS_OP_T if first.transposed else cublas.CUBLAS_OP_N,
        cublas.CUBLAS_OP_T if second.transposed else cublas.CUBLAS_OP_N,
        *(columns, rows, depth),
        alpha.ctypes.data,
        *(address(first.array), kind, first.line_step, first.batch_step),
        *(address(second.array), kind, second.line_step, second.batch_step),
        beta.ctypes.data,
        *(address(result), _DATA_TYPES[dtypes.float32], columns, result_step),
        count,
        cublas.CUBLAS_COMPUTE_32F,
        cublas.CUBLAS_GEMM_DEFAULT,
    )
    return result


@offers("matmul")
def matmul(left: Array, right: Array) -> Array | None:
    """One call to cuBLAS, whatever the batch dims."""
    if right.dtype != left.dtype or not right.size:
        return None
    dtype, narrow = left.dtype, operand_dtype(left)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = (*batch, *left.shape[-2:-1], *right.shape[-1:][: right.ndim - 1])
    left, right = left.astype(narrow, copy=False), right.astype(narrow, copy=False)
    if right.ndim <= 2:
        left, right = left.reshape(-1, len(right)), right.reshape(len(right), -1)
    else:
        left = np.broadcast_to(left, batch + (1, *left.shape)[-2:])
        right = np.broadcast_to(right, batch + right.shape[-2:])
    return product(left, right).reshape(shape).astype(dtype, copy=False)
