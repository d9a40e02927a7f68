"""Copies of a tensor, and changes of dtype or device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, Protocol, TypeVar, cast, overload, runtime_checkable

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._backend.layouts import copied
from typedtensor._ops.pointwise.evaluation import unchanged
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
from typedtensor._rules.memory import ALWAYS, IF_POSSIBLE, IF_SAME_DTYPE
from typedtensor._rules.pointwise.arithmetic import require_tensors
from typedtensor._tensor import memory_formats
from typedtensor._tensor.base import Immutable, Tensor, alias, lay_out
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.disguise import in_order
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, METHOD, PUBLIC
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.views import frozen, is_frozen
from typedtensor._typing import D, S

_New = TypeVar("_New", bound=DType)
_Held_co = TypeVar("_Held_co", bound=DType, covariant=True)


@runtime_checkable
class _TensorType(Protocol[_Held_co]):
    """`FloatTensor` or one of its like."""

    @property
    def _held(self) -> _Held_co: ...


@op(rules.unchanged, PUBLIC, layout=as_made)
def clone(
    input: Tensor[D, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[D, S]:
    """A copy with its own memory. Gradients flow back through it."""
    if not isinstance(input, Tensor):
        require_tensors(input)
    return _copy(input, input._array, memory_format, unchanged)


def _copy(
    input: Tensor,
    array: Array,
    format: memory_formats.memory_format,
    gradient: Callable[[Tensor], Tensor],
) -> Tensor:
    """A new tensor in a format, given the array of `input`, or a fresh one with its elements."""
    strides = memory_formats.strides_of_copy(input, format)
    if format is not memory_formats.preserve_format:  # whoever names a format wants it in truth
        array = in_order(array, strides)
    elif array is input._array:
        array = copied(array)
    return lay_out(record(array, (input, gradient)), strides)


@op(rules.unchanged, PUBLIC, layout=as_made, view=ALWAYS)
def detach(input: Tensor[D, S]) -> Tensor[D, S]:
    """The same memory with no history."""
    if not isinstance(input, Tensor):
        require_tensors(input)
    return alias(input)


@op(rules.unchanged, METHOD | COMPOSED, layout=as_made, view=IF_POSSIBLE)
def immutable(input: Tensor[D, S]) -> Immutable[D, S]:
    """A copy whose values never change, or the tensor itself if it is one. Gradients flow back."""
    if not isinstance(input, Tensor):
        require_tensors(input)
    return cast("Immutable[D, S]", input if is_frozen(input) else frozen(clone(input)))


@op(rules.unchanged, METHOD, layout=as_made, view=IF_POSSIBLE)
def contiguous(
    input: Tensor[D, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.contiguous_format,
) -> Tensor[D, S]:
    """The tensor with no gaps, in row-major order or the one named. Copied only if it must be."""
    if memory_formats.is_contiguous(input, memory_format):
        return input
    if memory_format is memory_formats.preserve_format:
        raise ValueError("contiguous cannot preserve a format; name one, or use .clone()")
    return _copy(input, input._array, memory_format, unchanged)


def _converted(input: Tensor, dtype: DType, format: memory_formats.memory_format) -> Tensor:
    if dtype is input._dtype and memory_formats.resembles(input, format):
        return input
    return _copy(input, converted(input._array, dtype), format, unchanged)


@overload
def to(
    input: Tensor[Any, S],
    target: _New | Tensor[_New],
    /,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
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
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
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
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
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
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[D, S]: ...
@op(rules.to, METHOD, layout=as_made, view=IF_SAME_DTYPE, anywhere="target")  # type: ignore[misc]  # after a dtype, the flags come one place early
def to(
    input: Tensor,
    target: Any = None,
    /,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    device: DeviceLike = None,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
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
    if not isinstance(target, str | int | devices.device | None) or isinstance(target, bool):
        raise TypeError(
            f"to needs a dtype such as tt.float32, a device or a tensor, got {target!r}"
        )
    if not isinstance(dtype, DType):
        dtype = infer(rules.to, input, None, dtype).dtype
    origin, where = input.device, device if target is None else target
    array = input._array if where is None else devices.moved(input._array, where)
    if array is input._array and not copy:
        return _converted(input, dtype, memory_format)
    gradient = unchanged if where is None else lambda grad: grad.to(origin)
    with devices.working_beside(array):
        return _copy(input, converted(array, dtype), memory_format, gradient)


@op(rules.unchanged, METHOD, layout=as_made, view=IF_POSSIBLE)
def cpu(
    input: Tensor[D, S],
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[D, S]:
    """The tensor on the CPU."""
    return to(input, devices.CPU, memory_format=memory_format)


@op(rules.unchanged, METHOD, layout=as_made, view=IF_POSSIBLE)
def cuda(
    input: Tensor[D, S],
    device: DeviceLike = None,
    non_blocking: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[D, S]:
    """The tensor on a GPU: the one named or numbered, or else the current one."""
    where = (
        devices.device("cuda", device)
        if device is None or isinstance(device, int)
        else devices.device(device)
    )
    if where.type != "cuda":
        raise ValueError(f"cuda needs a CUDA device, got {where}")
    return to(input, where, non_blocking=non_blocking, memory_format=memory_format)


@op(rules.type_as, METHOD, layout=as_made, view=IF_SAME_DTYPE, anywhere="other")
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
def to_type(
    input: Tensor[Any, S], dtype: _New | _TensorType[_New], non_blocking: bool = False
) -> Tensor[_New, S]: ...
@op(rules.to_type, METHOD, names="type", layout=as_made, view=IF_SAME_DTYPE)
def to_type(
    input: Tensor, dtype: DType | _TensorType[DType] | None = None, non_blocking: bool = False
) -> Tensor | str:
    """The tensor in another dtype. With no dtype, PyTorch's name for its type."""
    if dtype is None:
        return f"torch.{'cuda.' if input.is_cuda else ''}{_TYPE_NAMES[input._dtype]}Tensor"
    if isinstance(dtype, _TensorType):
        return to(input, devices.CPU, dtype._held, non_blocking)
    return to(input, dtype=dtype, non_blocking=non_blocking)


@op(rules.CAST["bool"], METHOD, names="bool", layout=as_made, view=IF_SAME_DTYPE)
def to_bool(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Bool, S]:
    """The tensor as Bool."""
    return _converted(input, dtypes.bool_, memory_format)


@op(rules.CAST["uint8"], METHOD, names="byte", layout=as_made, view=IF_SAME_DTYPE)
def to_uint8(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[UInt8, S]:
    """The tensor as UInt8."""
    return _converted(input, dtypes.uint8, memory_format)


@op(rules.CAST["int8"], METHOD, names="char", layout=as_made, view=IF_SAME_DTYPE)
def to_int8(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Int8, S]:
    """The tensor as Int8."""
    return _converted(input, dtypes.int8, memory_format)


@op(rules.CAST["int16"], METHOD, names="short", layout=as_made, view=IF_SAME_DTYPE)
def to_int16(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Int16, S]:
    """The tensor as Int16."""
    return _converted(input, dtypes.int16, memory_format)


@op(rules.CAST["int32"], METHOD, names="int", layout=as_made, view=IF_SAME_DTYPE)
def to_int32(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Int32, S]:
    """The tensor as Int32."""
    return _converted(input, dtypes.int32, memory_format)


@op(rules.CAST["int64"], METHOD, names="long", layout=as_made, view=IF_SAME_DTYPE)
def to_int64(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Int64, S]:
    """The tensor as Int64."""
    return _converted(input, dtypes.int64, memory_format)


@op(rules.CAST["float16"], METHOD, names="half", layout=as_made, view=IF_SAME_DTYPE)
def to_float16(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Float16, S]:
    """The tensor as Float16."""
    return _converted(input, dtypes.float16, memory_format)


@op(rules.CAST["bfloat16"], METHOD, names="bfloat16", layout=as_made, view=IF_SAME_DTYPE)
def to_bfloat16(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[BFloat16, S]:
    """The tensor as BFloat16."""
    return _converted(input, dtypes.bfloat16, memory_format)


@op(rules.CAST["float32"], METHOD, names="float", layout=as_made, view=IF_SAME_DTYPE)
def to_float32(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Float32, S]:
    """The tensor as Float32."""
    return _converted(input, dtypes.float32, memory_format)


@op(rules.CAST["float64"], METHOD, names="double", layout=as_made, view=IF_SAME_DTYPE)
def to_float64(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Float64, S]:
    """The tensor as Float64."""
    return _converted(input, dtypes.float64, memory_format)


@op(rules.CAST["complex64"], METHOD, names="cfloat", layout=as_made, view=IF_SAME_DTYPE)
def to_complex64(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Complex64, S]:
    """The tensor as Complex64."""
    return _converted(input, dtypes.complex64, memory_format)


@op(rules.CAST["complex128"], METHOD, names="cdouble", layout=as_made, view=IF_SAME_DTYPE)
def to_complex128(
    input: Tensor[Any, S],
    *,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Complex128, S]:
    """The tensor as Complex128."""
    return _converted(input, dtypes.complex128, memory_format)
