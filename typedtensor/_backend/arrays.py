"""Arrays, and their dtypes in numpy's terms."""

from typing import Any, Final, TypeAlias

import ml_dtypes
import numpy as np

from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DTYPES, DType

Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]

NUMPY_DTYPE: Final[dict[DType, np.dtype[Any]]] = {
    dtype: np.dtype(ml_dtypes.bfloat16 if dtype is dtypes.bfloat16 else dtype.name)
    for dtype in DTYPES
}
DTYPE_OF: Final[dict[np.dtype[Any], DType]] = {numpy: dtype for dtype, numpy in NUMPY_DTYPE.items()}


def converted(array: Array, dtype: DType) -> Array:
    """The array in another dtype, or itself if it has that one."""
    wanted = NUMPY_DTYPE[dtype]
    if array.dtype == wanted:
        return array
    if array.dtype.kind == "c" and wanted.kind not in "cb":
        array = array.real
    return array.astype(wanted)


def widened(array: Array) -> Array:
    """The array in the dtype that arithmetic is done in: float32 for the 16-bit floats."""
    return converted(array, promotion.accumulator(DTYPE_OF[array.dtype]))


def address(array: Array) -> int:
    """Where the first element is in its device's memory."""
    interface = getattr(array, "__cuda_array_interface__", None) or array.__array_interface__
    return int(interface["data"][0])


def overlaps_itself(array: Array) -> bool:
    """Whether several elements are one in memory, as after `expand`."""
    return (
        0 in array.strides
        and array.size > 0
        and any(
            stride == 0 and size > 1
            for size, stride in zip(array.shape, array.strides, strict=True)
        )
    )


def is_channels_last(array: Array) -> bool:
    """Whether dim 1 is the innermost in memory, as the kernels leave images."""
    return array.ndim > 2 and not array.flags.c_contiguous and array.strides[1] == array.itemsize


def positions_in(base: Array, view: Array) -> Array:
    """For each element of a view, its index in the flattened base. The result is on the host."""
    if not view.size:
        return np.zeros(view.shape, np.int64)
    reaches = [
        (n - 1) * (step // base.itemsize) for n, step in zip(base.shape, base.strides, strict=True)
    ]
    first = -sum(reach for reach in reaches if reach < 0)
    labels = np.empty(sum(map(abs, reaches)) + 1, np.int64)

    def laid_out_like(array: Array) -> Array:
        start = first + (address(array) - address(base)) // base.itemsize
        strides = [step // base.itemsize * labels.itemsize for step in array.strides]
        return np.ndarray(array.shape, np.int64, labels, start * labels.itemsize, strides)

    laid_out_like(base)[...] = np.arange(base.size).reshape(base.shape)
    return laid_out_like(view).copy()
