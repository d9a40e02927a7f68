"""Copies of a tensor, and changes of dtype or device."""

from __future__ import annotations

from typing import Any, Final, TypeVar, overload

from typedtensor._backend import arrays, devices
from typedtensor._backend.arrays import converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._backend.layouts import copied
from typedtensor._rules import conversion as rules
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import (
    BFloat16,
    Bool,
    Complex64,
    Complex128,
    DType,
    Float16,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
)
from typedtensor._rules.pointwise import require_tensors
from typedtensor._tensor import layouts
from typedtensor._tensor.base import Tensor, alias
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.elementwise import unchanged
from typedtensor._tensor.recording import record
from typedtensor._typing import D, S

__all__ = ["clone", "detach"]

_New = TypeVar("_New", bound=DType)


@op
def clone(
    input: Tensor[D, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[D, S]:
    """A copy with its own memory. Gradients flow back through it."""
    if not isinstance(input, Tensor):
        require_tensors(input)
    array = layouts.laid_out(input._array, memory_format)
    return record(copied(array) if array is input._array else array, (input, unchanged))


@op
def detach(input: Tensor[D, S]) -> Tensor[D, S]:
    """The same memory with no history."""
    if not isinstance(input, Tensor):
        require_tensors(input)
    return alias(input._array, input)


@op
def contiguous(
    input: Tensor[D, S], *, memory_format: layouts.memory_format = layouts.contiguous_format
) -> Tensor[D, S]:
    """The tensor with no gaps, in row-major order or the one named. Copied only if it must be."""
    # Where the kernels chose the layout, PyTorch's view would have had gaps, and been copied.
    if input._view is not None and arrays.is_channels_last(input._view.base._array):
        return clone(input, memory_format=memory_format)
    return _converted(input, input._dtype, memory_format)


def _converted(input: Tensor, dtype: DType, layout: layouts.memory_format) -> Tensor:
    array = layouts.laid_out(converted(input._array, dtype), layout)
    return input if array is input._array else record(array, (input, unchanged))


@overload
def to(
    input: Tensor[Any, S],
    target: _New | Tensor[_New],
    /,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: layouts.memory_format = layouts.preserve_format,
) -> Tensor[_New, S]: ...
@overload
def to(
    input: Tensor[Any, S],
    target: DeviceLike,
    /,
    dtype: _New,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: layouts.memory_format = layouts.preserve_format,
) -> Tensor[_New, S]: ...
@overload
def to(
    input: Tensor[Any, S],
    /,
    *,
    dtype: _New,
    device: DeviceLike = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: layouts.memory_format = layouts.preserve_format,
) -> Tensor[_New, S]: ...
@overload
def to(
    input: Tensor[D, S],
    target: DeviceLike = None,
    /,
    dtype: None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    device: DeviceLike = None,
    memory_format: layouts.memory_format = layouts.preserve_format,
) -> Tensor[D, S]: ...
@op  # type: ignore[misc]  # after a dtype, the flags come one place early
def to(
    input: Tensor,
    target: Any = None,
    /,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    device: DeviceLike = None,
    memory_format: layouts.memory_format = layouts.preserve_format,
) -> Tensor:
    """The tensor in another dtype, on another device, or in those of another tensor.

    If nothing changes this is the tensor itself, unless `copy` is set. `non_blocking` allows a
    transfer to finish later; it never changes a result.
    """
    if isinstance(target, Tensor | DType):
        if isinstance(dtype, bool):  # with no dtype to follow, the flags come one place early
            dtype, copy = None, copy or non_blocking
        if dtype is not None:
            raise TypeError("to was given two dtypes")
        dtype, target = (
            (target, None) if isinstance(target, DType) else (target._dtype, target.device)
        )
    if target is not None and device is not None:
        raise TypeError("to was given two devices")
    if not isinstance(target, str | devices.device | None):
        raise TypeError(
            f"to needs a dtype such as tt.float32, a device or a tensor, got {target!r}"
        )
    if not isinstance(dtype, DType):
        dtype = infer(rules.to, input, None, dtype).dtype
    origin, where = input.device, device if target is None else target
    array = input._array if where is None else devices.moved(input._array, where)
    with devices.working_beside(array):
        array = layouts.laid_out(converted(array, dtype), memory_format)
    if array is input._array:
        return clone(input) if copy else input
    return record(array, (input, unchanged if where is None else lambda grad: grad.to(origin)))


@op
def cpu(input: Tensor[D, S]) -> Tensor[D, S]:
    """The tensor on the CPU."""
    return to(input, devices.CPU)


@op
def cuda(
    input: Tensor[D, S], device: DeviceLike | int = None, non_blocking: bool = False
) -> Tensor[D, S]:
    """The tensor on a GPU: the one named or numbered, or else the current one."""
    where = (
        devices.device("cuda", device)
        if device is None or isinstance(device, int)
        else devices.device(device)
    )
    if where.type != "cuda":
        raise ValueError(f"cuda needs a CUDA device, got {where}")
    return to(input, where, non_blocking=non_blocking)


@op
def type_as(input: Tensor[Any, S], other: Tensor[D]) -> Tensor[D, S]:
    """The tensor in the dtype, and on the device, of another."""
    infer(rules.type_as, input, other)
    return to(input, other)


_TYPE_NAMES: Final = dict(
    zip(
        dtypes.DTYPES,
        [
            "Bool",
            "Byte",
            "Char",
            "Short",
            "Int",
            "Long",
            "Half",
            "BFloat16",
            "Float",
            "Double",
            "ComplexFloat",
            "ComplexDouble",
        ],
        strict=True,
    )
)


@overload
def to_type(input: Tensor) -> str: ...
@overload
def to_type(input: Tensor[Any, S], dtype: _New, non_blocking: bool = False) -> Tensor[_New, S]: ...
@op
def to_type(input: Tensor, dtype: DType | None = None, non_blocking: bool = False) -> Tensor | str:
    """The tensor in another dtype. With no dtype, PyTorch's name for its type."""
    if dtype is None:
        return f"torch.{'cuda.' if input.is_cuda else ''}{_TYPE_NAMES[input._dtype]}Tensor"
    return to(input, dtype=dtype, non_blocking=non_blocking)


@op
def to_bool(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Bool, S]:
    """The tensor as Bool."""
    return _converted(input, dtypes.bool_, memory_format)


@op
def to_uint8(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[UInt8, S]:
    """The tensor as UInt8."""
    return _converted(input, dtypes.uint8, memory_format)


@op
def to_int8(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Int8, S]:
    """The tensor as Int8."""
    return _converted(input, dtypes.int8, memory_format)


@op
def to_int16(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Int16, S]:
    """The tensor as Int16."""
    return _converted(input, dtypes.int16, memory_format)


@op
def to_int32(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Int32, S]:
    """The tensor as Int32."""
    return _converted(input, dtypes.int32, memory_format)


@op
def to_int64(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Int64, S]:
    """The tensor as Int64."""
    return _converted(input, dtypes.int64, memory_format)


@op
def to_float16(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Float16, S]:
    """The tensor as Float16."""
    return _converted(input, dtypes.float16, memory_format)


@op
def to_bfloat16(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[BFloat16, S]:
    """The tensor as BFloat16."""
    return _converted(input, dtypes.bfloat16, memory_format)


@op
def to_float32(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Float32, S]:
    """The tensor as Float32."""
    return _converted(input, dtypes.float32, memory_format)


@op
def to_float64(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Float64, S]:
    """The tensor as Float64."""
    return _converted(input, dtypes.float64, memory_format)


@op
def to_complex64(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Complex64, S]:
    """The tensor as Complex64."""
    return _converted(input, dtypes.complex64, memory_format)


@op
def to_complex128(
    input: Tensor[Any, S], *, memory_format: layouts.memory_format = layouts.preserve_format
) -> Tensor[Complex128, S]:
    """The tensor as Complex128."""
    return _converted(input, dtypes.complex128, memory_format)


class ConversionMethods:
    """The ops above as methods."""

    __slots__ = ()

    clone = clone
    contiguous = contiguous
    cpu = cpu
    cuda = cuda
    detach = detach
    to = to
    type = to_type
    type_as = type_as
    bool = to_bool
    byte = to_uint8
    char = to_int8
    short = to_int16
    int = to_int32
    long = to_int64
    half = to_float16
    bfloat16 = to_bfloat16
    float = to_float32
    double = to_float64
    cfloat = to_complex64
    cdouble = to_complex128
