"""Tensors from Python's lists, numpy's arrays and other libraries' memory."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Protocol, TypeGuard, overload

import numpy as np
from typing_extensions import Buffer

from typedtensor._backend import devices, dlpack
from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import created
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation import constructors as rules
from typedtensor._rules.dtypes import (
    Bool,
    Complex64,
    DType,
    Float16,
    Float32,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    UInt8,
)
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.memory import IF_SAME_DTYPE
from typedtensor._rules.pointwise.arithmetic import require_fits
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import Tensor, alias, borrowing, lay_out
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.memory_formats import preserve_format, strides_of_copy
from typedtensor._tensor.registry import BORROWS, FROM_DATA, FUNCTION, METHOD
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import D

if TYPE_CHECKING:
    from numpy.typing import NDArray


_MOST_DIMS: Final = 64


class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...


class _Read(NamedTuple):
    """Data that has been read: its values at full precision, and the dtype that it asks for."""

    values: Array
    dtype: DType


def is_tensor(obj: object, /) -> TypeGuard[Tensor]:
    """Whether something is a tensor."""
    return isinstance(obj, Tensor)


def _is_foreign(data: object) -> TypeGuard[_SupportsDLPack]:
    return hasattr(data, "__dlpack__") and not isinstance(data, Tensor | np.ndarray)


def _usable(array: Array) -> Array:
    """A plain view of a numpy array, or a copy if its elements cannot be used where they lie."""
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if native not in DTYPE_OF:
        fix = "; convert it with .astype" if native.kind in "uifc" else ""
        raise DTypeError(f"cannot take data of dtype {native}{fix}")
    if native is not array.dtype or any(stride % array.itemsize for stride in array.strides):
        return np.array(array, native)
    return array.view(np.ndarray)


def _read(data: object, wanted: DType | None, depth: int = 0) -> _Read:
    if isinstance(data, np.ndarray | np.generic):
        if wanted is not None and data.dtype.kind in "uf" and data.dtype not in DTYPE_OF:
            data = data.astype(NUMPY_DTYPE[wanted])
        array = _usable(np.asarray(data))
        return _Read(array, DTYPE_OF[array.dtype])
    if isinstance(data, Tensor):
        rules.require_single(data._array.shape)
        return _Read(devices.on_host(data._array).reshape(()), data._dtype)
    if isinstance(data, int | float | complex):
        return _numbers([data], (), promotion.scalar_dtype(data), wanted)
    if not isinstance(data, Sequence) or isinstance(data, str | bytes):
        raise DTypeError(f"needs numbers, got {promotion.show_type(data)}")
    if depth == _MOST_DIMS:
        raise ShapeError(f"cannot take lists nested more than {_MOST_DIMS} deep")
    return _regular(data, wanted) or _row_by_row(data, wanted, depth)


def _regular(data: Sequence[object], wanted: DType | None) -> _Read | None:
    """Read nested lists of Python's own numbers a level at a time, which is fast."""
    shape: list[int] = [len(data)]
    level: Sequence[Any] = data
    firsts: set[int] = set()  # one that comes round again is a list that holds itself
    while (kinds := set(map(type, level))) and kinds <= {list, tuple}:
        lengths = set(map(len, level))
        if len(lengths) > 1 or id(level[0]) in firsts:
            return None
        firsts.add(id(level[0]))
        shape += lengths
        level = list(chain.from_iterable(level))
    if not kinds <= promotion.SCALAR_DTYPES.keys():
        return None
    dtype = promotion.promoted(*[promotion.SCALAR_DTYPES[kind] for kind in kinds or [float]])
    return _numbers(level, tuple(shape), dtype, wanted)


def _row_by_row(data: Sequence[object], wanted: DType | None, depth: int) -> _Read:
    rows = [_read(row, wanted, depth + 1) for row in data]
    dtype = rules.rows([Spec(row.dtype, row.values.shape) for row in rows]).dtype
    return _Read(np.stack([converted(row.values, wanted or dtype) for row in rows]), dtype)


def _numbers(
    numbers: Sequence[Any], shape: tuple[int, ...], own: DType, wanted: DType | None
) -> _Read:
    dtype = wanted or own
    if own.is_complex and not dtype.is_complex:
        raise DTypeError(f"cannot hold complex numbers in {dtypes.show_dtype(dtype)}")
    try:
        values = np.array(numbers, NUMPY_DTYPE[_widest(dtype)])
    except (OverflowError, ValueError) as error:
        raise DTypeError(
            f"cannot hold these numbers in {dtypes.show_dtype(dtype)}: {error}"
        ) from None
    if isinstance(dtype, Integer) and dtype is not dtypes.int64 and values.size:
        require_fits(int(values.min()), dtype)
        require_fits(int(values.max()), dtype)
    return _Read(values.reshape(shape), own)


def _widest(dtype: DType) -> DType:
    return (dtypes.bool_, dtypes.int64, dtypes.float64, dtypes.complex128)[
        promotion.category(dtype)
    ]


@op(rules.tensor, FUNCTION | FROM_DATA, layout=as_made)
def tensor(
    data: object,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]:
    """Copy a number, nested lists of numbers, a numpy array or a tensor into a new tensor.

    Python's floats give Float32 and its integers Int64. Arrays and tensors keep their dtype. A
    tensor may be PyTorch's, or anything else that `from_dlpack` takes.
    """
    wanted = dtype and rules.chosen(dtype, dtype)
    data = from_dlpack(data) if _is_foreign(data) else data
    values, own = (data._array, data._dtype) if isinstance(data, Tensor) else _read(data, wanted)
    array = converted(values, wanted or own)
    borrowed = array is values and not isinstance(data, Sequence)
    result = created(array.copy("K") if borrowed else array, device, False)
    if isinstance(data, Tensor | np.ndarray):  # the copy keeps their order of dims
        model = data if isinstance(data, Tensor) else borrowing(values)
        lay_out(result, strides_of_copy(model, preserve_format))
    return result.requires_grad_() if requires_grad else result


@overload
def new_tensor(
    input: Tensor[D],
    data: object,
    *,
    dtype: None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@overload
def new_tensor(
    input: Tensor,
    data: object,
    *,
    dtype: D | None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@op(rules.new_tensor, METHOD, layout=as_made, anywhere="data")
def new_tensor(
    input: Tensor,
    data: object,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`tensor(data)`, by default in the dtype and on the device of `input`."""
    return tensor(
        data,
        dtype=dtype or input._dtype,
        device=devices.given_or(device, input._array),
        requires_grad=requires_grad,
    )


@op(rules.as_tensor, FUNCTION | FROM_DATA | BORROWS, layout=as_made, view=IF_SAME_DTYPE)
def as_tensor(data: object, dtype: D | None = None, device: DeviceLike = None) -> Tensor[D]:
    """Like `tensor`, but it shares the memory of an array or tensor, and its history, if it can."""
    if isinstance(data, np.ndarray) and data.dtype in DTYPE_OF:
        data = from_numpy(data)
    elif _is_foreign(data):
        data = from_dlpack(data)
    if isinstance(data, Tensor):
        return data.to(device, dtype or data._dtype)
    return tensor(data, dtype=dtype, device=device)


@op(rules.asarray, FUNCTION | FROM_DATA | BORROWS, layout=as_made, view=IF_SAME_DTYPE)
def asarray(
    obj: object,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor[D]:
    """`as_tensor`, where `copy` can demand a copy or forbid one."""
    own: Tensor | None = (
        as_tensor(obj) if isinstance(obj, Tensor | np.ndarray) or _is_foreign(obj) else None
    )
    result = as_tensor(obj if own is None else own, dtype, device)
    if copy is False and result is not own:
        raise ValueError("asarray cannot share memory with this data, and copy is False")
    if copy and result is own:
        result = result.clone()
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.detach().requires_grad_(requires_grad)


# numpy's stubs call float32 arithmetic float64, so the two widest dtypes are left unknown.
@overload
def from_numpy(array: NDArray[np.bool_], /) -> Tensor[Bool]: ...
@overload
def from_numpy(array: NDArray[np.uint8], /) -> Tensor[UInt8]: ...
@overload
def from_numpy(array: NDArray[np.int8], /) -> Tensor[Int8]: ...  # type: ignore[overload-overlap]
@overload
def from_numpy(array: NDArray[np.int16], /) -> Tensor[Int16]: ...  # type: ignore[overload-overlap]
@overload
def from_numpy(array: NDArray[np.int32], /) -> Tensor[Int32]: ...  # type: ignore[overload-overlap]
@overload
def from_numpy(array: NDArray[np.int64], /) -> Tensor[Int64]: ...
@overload
def from_numpy(array: NDArray[np.float16], /) -> Tensor[Float16]: ...  # type: ignore[overload-overlap]
@overload
def from_numpy(array: NDArray[np.float32], /) -> Tensor[Float32]: ...
@overload
def from_numpy(array: NDArray[np.complex64], /) -> Tensor[Complex64]: ...
@overload
def from_numpy(array: Array, /) -> Tensor: ...
@op(rules.from_numpy, FUNCTION | FROM_DATA | BORROWS, layout=as_made)
def from_numpy(array: Array, /) -> Tensor:
    """A tensor on the memory of a numpy array, which cannot be written if the array cannot.

    An array in the other byte order, or one field of packed records, is copied.
    """
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy needs a numpy array, got {type(array).__name__}")
    return borrowing(_usable(array))


@op(None, FUNCTION | FROM_DATA | BORROWS, layout=as_made)
def from_dlpack(ext_tensor: _SupportsDLPack) -> Tensor:
    """A tensor on the memory of another library's, such as PyTorch's or CuPy's."""
    if isinstance(ext_tensor, Tensor):
        return alias(ext_tensor)
    if not hasattr(ext_tensor, "__dlpack__"):
        raise TypeError(
            f"from_dlpack needs an object with __dlpack__, got {type(ext_tensor).__name__}"
        )
    array = dlpack.imported(ext_tensor)
    if array.dtype not in DTYPE_OF:
        raise DTypeError(f"cannot take data of dtype {array.dtype}")
    return borrowing(array)


@op(rules.frombuffer, FUNCTION | FROM_DATA | BORROWS, layout=as_made)
def frombuffer(
    buffer: Buffer, *, dtype: D, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor[D]:
    """A tensor of one dim on raw bytes: `count` elements, or all, from `offset` bytes in."""
    size, available = rules.chosen(dtype, dtype).itemsize, memoryview(buffer).nbytes - offset
    if offset < 0 or available <= 0 or count == 0:
        raise ValueError(
            f"frombuffer has nothing to read, with offset={offset}, count={count} "
            f"and {available + offset} bytes"
        )
    if available % size if count < 0 else count * size > available:
        wanted = "whole" if count < 0 else count
        raise ValueError(
            f"frombuffer cannot read {available} bytes as {wanted} elements of {size} bytes"
        )
    array = np.frombuffer(memoryview(buffer), NUMPY_DTYPE[dtype], max(count, -1), offset)
    return borrowing(array).requires_grad_(requires_grad)
