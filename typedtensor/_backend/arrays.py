"""Arrays, and their dtypes in numpy's terms."""

from typing import Any, Final, Literal, TypeAlias

import numpy as np

from typedtensor._backend.kernels import SIZABLE, kernel
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DTYPES, DType

Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]


# bfloat16 comes from ml_dtypes, which takes longer to import than all the rest together. So it
# joins these two tables when it is first asked for.
class _NumpyDTypes(dict[DType, np.dtype[Any]]):
    def __missing__(self, dtype: DType) -> np.dtype[Any]:
        if dtype is not dtypes.bfloat16:
            raise KeyError(dtype)
        import ml_dtypes

        return self.setdefault(dtype, np.dtype(ml_dtypes.bfloat16))


class _DTypes(dict[np.dtype[Any], DType]):
    def __missing__(self, dtype: np.dtype[Any]) -> DType:
        if not is_bfloat16(dtype):
            raise KeyError(dtype)
        return self.setdefault(dtype, dtypes.bfloat16)

    def __contains__(self, dtype: Any) -> bool:
        return super().__contains__(dtype) or is_bfloat16(dtype)


NUMPY_DTYPE: Final = _NumpyDTypes(
    {dtype: np.dtype(dtype.name) for dtype in DTYPES if dtype is not dtypes.bfloat16}
)
DTYPE_OF: Final = _DTypes({numpy: dtype for dtype, numpy in NUMPY_DTYPE.items()})


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """Whether a numpy dtype is bfloat16. Imports nothing if it is not."""
    return dtype.type.__name__ == "bfloat16" and dtype == NUMPY_DTYPE[dtypes.bfloat16]


def converted(array: Array, dtype: DType) -> Array:
    """The array in another dtype, or itself if it has that one."""
    wanted = NUMPY_DTYPE[dtype]
    if array.dtype == wanted:
        return array
    if array.dtype.kind == "c" and wanted.kind not in "cb":
        array = array.real
    return array.astype(wanted) if array.size < SIZABLE else convert_large(array, wanted)


@kernel
def convert_large(array: Array, dtype: np.dtype[Any]) -> Array:
    """A copy in another dtype, of an array big enough to share out."""
    return array.astype(dtype)


def widened(array: Array) -> Array:
    """The array in the dtype that arithmetic is done in: float32 for the 16-bit floats."""
    return converted(array, promotion.accumulator(DTYPE_OF[array.dtype]))


def address(array: Array) -> int:
    """Where the first element is in its device's memory."""
    if hasattr(array, "address"):  # it has no data, and so no interface through which to read it
        return int(array.address)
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


def apart_from(target: Array, source: Array) -> Array:
    """A source that is safe to write over a target. numpy minds an overlap, but CuPy may not."""
    is_at_risk = not isinstance(source, np.ndarray) and np.may_share_memory(target, source)
    return source.copy() if is_at_risk else source


def is_channels_last(array: Array) -> bool:
    """Whether dim 1 is the innermost in memory, as the kernels leave images."""
    return array.ndim > 2 and not array.flags.c_contiguous and array.strides[1] == array.itemsize


def order_after(array: Array) -> Literal["C", "K"]:
    """The order for a result along one axis. CuPy would leave that axis innermost in memory."""
    return "C" if array.flags.c_contiguous else "K"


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
