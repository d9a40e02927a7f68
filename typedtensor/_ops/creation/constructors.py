"""Tensors made from sizes and numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from typing_extensions import TypeVar

from typedtensor._backend import devices
from typedtensor._backend.arrays import NUMPY_DTYPE, Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._backend.layouts import assign
from typedtensor._ops.pointwise.evaluation import operand_array
from typedtensor._rules.creation import constructors as rules
from typedtensor._rules.dtypes import DType, Integer, float32
from typedtensor._tensor import memory_formats
from typedtensor._tensor.base import Number, Real, Tensor, lay_out, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED, FROM_DATA, FUNCTION, METHOD, UNSET
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import Chosen, D, S

# The dtype that a `dtype=` argument asks for, where leaving it out means the input's.
Like = TypeVar("Like", bound=DType, default=D)


def created(array: Array, device: DeviceLike, requires_grad: bool) -> Tensor:
    """A new leaf of a fresh array, on the device asked for."""
    tensor = wrap(array if device is None else devices.moved(array, device))
    return tensor.requires_grad_() if requires_grad else tensor


def _number(value: Any) -> Any:
    """A Python number for a numpy scalar, or for a tensor with no dims."""
    return value.item() if isinstance(value, np.generic | Tensor) and not value.ndim else value


def _set_to(array: Array, value: Number | None, dtype: DType) -> Tensor:
    if value is not None:
        with devices.working_on(devices.device_of(array)):
            assign(array, operand_array(value, dtype))
    return wrap(array)


def _filled(spec: Any, value: Number | None, device: DeviceLike, requires_grad: bool) -> Tensor:
    tensor = _set_to(devices.allocate(spec.shape, spec.dtype, device), value, spec.dtype)
    return tensor.requires_grad_() if requires_grad else tensor


def _filled_like(
    input: Tensor,
    spec: Any,
    value: Number | None,
    device: DeviceLike,
    requires_grad: bool,
    format: memory_formats.memory_format,
) -> Tensor:
    if device is None or devices.resolved(device) is input.device:
        array = np.empty_like(input._array, NUMPY_DTYPE[spec.dtype])  # keeps the layout
    else:
        array = devices.allocate(spec.shape, spec.dtype, device)
    tensor = lay_out(
        _set_to(array, value, spec.dtype), memory_formats.strides_of_copy(input, format)
    )
    return tensor.requires_grad_() if requires_grad else tensor


@overload
def empty(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.contiguous_format,
) -> Tensor[Chosen]: ...
@overload
def empty(
    *,
    size: Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.contiguous_format,
) -> Tensor[Chosen]: ...
@op(rules.sized, FUNCTION | UNSET)  # type: ignore[misc]  # `op` moves `size=` into place
def empty(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.contiguous_format,
) -> Tensor[Chosen]:
    """A tensor whose elements are not set."""
    tensor = _filled(infer(rules.sized, *size, dtype=dtype), None, device, requires_grad)
    return lay_out(tensor, memory_formats.strides_of_copy(tensor, memory_format))


@op(rules.empty_strided, FUNCTION | COMPOSED, layout=as_made)
def empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]:
    """A tensor with these strides, whose elements are not set."""
    infer(rules.empty_strided, size, stride, dtype, requires_grad)
    reach = sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    memory: Tensor = empty(reach + 1 if all(size) else 0, dtype=dtype, device=device)
    return memory.as_strided(size, stride).detach().requires_grad_(requires_grad)


@overload
def zeros(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@overload
def zeros(
    *,
    size: Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@op(rules.sized, FUNCTION)  # type: ignore[misc]  # `op` moves `size=` into place
def zeros(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]:
    """A tensor of zeros."""
    return _filled(infer(rules.sized, *size, dtype=dtype), 0, device, requires_grad)


@overload
def ones(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@overload
def ones(
    *,
    size: Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@op(rules.sized, FUNCTION)  # type: ignore[misc]  # `op` moves `size=` into place
def ones(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]:
    """A tensor of ones."""
    return _filled(infer(rules.sized, *size, dtype=dtype), 1, device, requires_grad)


@op(rules.full, FUNCTION)
def full(
    size: Sequence[int],
    fill_value: Tensor | Number,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]:
    """A tensor of one value, whose kind gives the dtype unless one is named."""
    value = _number(fill_value)
    return _filled(infer(rules.full, size, value, dtype), value, device, requires_grad)


@op(rules.like, FUNCTION | UNSET, layout=as_made)
def empty_like(
    input: Tensor[D, S],
    *,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """Elements that are not set, in the shape of `input`, and by default its dtype and device."""
    return _filled_like(
        input, infer(rules.like, input, dtype), None, device, requires_grad, memory_format
    )


@op(rules.like, FUNCTION, layout=as_made)
def zeros_like(
    input: Tensor[D, S],
    *,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """Zeros in the shape of `input`, and by default its dtype and device."""
    return _filled_like(
        input, infer(rules.like, input, dtype), 0, device, requires_grad, memory_format
    )


@op(rules.like, FUNCTION, layout=as_made)
def ones_like(
    input: Tensor[D, S],
    *,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """Ones in the shape of `input`, and by default its dtype and device."""
    return _filled_like(
        input, infer(rules.like, input, dtype), 1, device, requires_grad, memory_format
    )


@op(rules.full_like, FUNCTION, layout=as_made)
def full_like(
    input: Tensor[D, S],
    fill_value: Tensor | Number,
    *,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """One value in the shape of `input`, and by default its dtype and device."""
    value = _number(fill_value)
    return _filled_like(
        input,
        infer(rules.full_like, input, value, dtype),
        value,
        device,
        requires_grad,
        memory_format,
    )


@overload
def new_empty(
    input: Tensor[D],
    *size: int | Sequence[int],
    dtype: None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@overload
def new_empty(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: D | None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@op(rules.new_sized, METHOD | UNSET)
def new_empty(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Unset elements of any shape, by default in the dtype and on the device of `input`."""
    spec = infer(rules.new_sized, input, *size, dtype=dtype)
    return _filled(spec, None, devices.given_or(device, input._array), requires_grad)


@overload
def new_zeros(
    input: Tensor[D],
    *size: int | Sequence[int],
    dtype: None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@overload
def new_zeros(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: D | None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@op(rules.new_sized, METHOD)
def new_zeros(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Zeros of any shape, by default in the dtype and on the device of `input`."""
    spec = infer(rules.new_sized, input, *size, dtype=dtype)
    return _filled(spec, 0, devices.given_or(device, input._array), requires_grad)


@overload
def new_ones(
    input: Tensor[D],
    *size: int | Sequence[int],
    dtype: None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@overload
def new_ones(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: D | None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@op(rules.new_sized, METHOD)
def new_ones(
    input: Tensor,
    *size: int | Sequence[int],
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones of any shape, by default in the dtype and on the device of `input`."""
    spec = infer(rules.new_sized, input, *size, dtype=dtype)
    return _filled(spec, 1, devices.given_or(device, input._array), requires_grad)


@overload
def new_full(
    input: Tensor[D],
    size: Sequence[int],
    fill_value: Tensor | Number,
    *,
    dtype: None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@overload
def new_full(
    input: Tensor,
    size: Sequence[int],
    fill_value: Tensor | Number,
    *,
    dtype: D | None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]: ...
@op(rules.new_full, METHOD)
def new_full(
    input: Tensor,
    size: Sequence[int],
    fill_value: Tensor | Number,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """One value in any shape, by default in the dtype and on the device of `input`."""
    value = _number(fill_value)
    spec = infer(rules.new_full, input, size, value, dtype)
    return _filled(spec, value, devices.given_or(device, input._array), requires_grad)


@op(rules.eye, FUNCTION | FROM_DATA)
def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """A matrix of `n` rows, and `m` or as many columns, with ones on the diagonal."""
    spec = infer(rules.eye, n, m, dtype)
    return created(np.eye(*spec.shape, dtype=NUMPY_DTYPE[spec.dtype]), device, requires_grad)


@op(rules.arange, FUNCTION | FROM_DATA)
def arange(
    start: Tensor | Real = 0,
    end: Tensor | Real | None = None,
    step: Tensor | Real = 1,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[D]:
    """Numbers from `start` up to `end`, without it. One argument is the end, from 0."""
    first, last, stride = map(_number, (start, end, step))
    spec = infer(rules.arange, first, last, stride, dtype)
    first = 0 if last is None else first
    if isinstance(spec.dtype, Integer):
        first, stride = int(first), int(stride)
    values = np.arange(spec.shape[0])
    if first != 0 or stride != 1:
        values = first + values * stride
    return created(converted(values, spec.dtype), device, requires_grad)


def _evenly_spaced(start: Any, end: Any, steps: int) -> Array:
    """Counted from the nearer end, so that both ends are exact. The step has their precision."""
    if steps == 1:
        return np.array([start])
    step, half = (end - start) / (steps - 1), steps // 2
    distances = np.arange(steps - half, dtype=np.float64) * step
    return np.concatenate([start + distances[:half], end - distances[::-1]])


@op(rules.spaced, FUNCTION | FROM_DATA)
def linspace(
    start: Tensor | Number,
    end: Tensor | Number,
    steps: int,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[D]:
    """`steps` evenly spaced numbers from `start` to `end`, with both."""
    first, last = _number(start), _number(end)
    result = infer(rules.spaced, first, last, steps, dtype).dtype
    if isinstance(result, Integer):
        first, last = int(first), int(last)
    elif result is float32:  # PyTorch's last bits, which decide what `.long()` makes of a schedule
        first, last = np.float32(first), np.float32(last)
    return created(converted(_evenly_spaced(first, last, steps), result), device, requires_grad)


@op(rules.spaced, FUNCTION | FROM_DATA)
def logspace(
    start: Tensor | Number,
    end: Tensor | Number,
    steps: int,
    base: float = 10.0,
    *,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[D]:
    """`base` to the power of each number in `linspace(start, end, steps)`."""
    first, last = _number(start), _number(end)
    result = infer(rules.spaced, first, last, steps, dtype).dtype
    if isinstance(result, Integer) and steps > 1:
        first, last = int(first), int(last)
    values = np.power(float(base), _evenly_spaced(first, last, steps))
    return created(converted(values, result), device, requires_grad)
