"""Arrays that are kept for a parameter, one number for each of its elements."""

import copy
from typing import Any

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.dtypes import DType
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import current_op, numpy_context
from typedtensor._tensor.intake import from_dlpack
from typedtensor._tensor.tensor import Tensor

# Updates run in copies of this context: numpy is silent, and a refused write names its cause.
quietly = numpy_context.copy()
quietly.run(current_op.set, "an optimizer")


def copied_like(values: Array, like: Array, dtype: DType) -> Tensor:
    """A copy of `values` with the device and the memory layout of `like`."""
    with devices.working_beside(like):
        values = converted(devices.moved(values, devices.device_of(like)), dtype)
        array = np.empty_like(like, dtype=values.dtype)
        array[...] = values
    return wrap(array)


def following(slot: Tensor, like: Array) -> Tensor:
    """The slot, or a copy of it if its parameter has moved to another device."""
    if devices.device_of(slot._array) is devices.device_of(like):
        return slot
    return copied_like(slot._array, like, slot._dtype)


def as_ours(value: Any) -> Any:
    """Another library's tensor as one of ours on the same memory. Anything else is itself."""
    if isinstance(value, Tensor | np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    return from_dlpack(value.detach() if hasattr(value, "detach") else value)


def copied(value: Any, device: DeviceLike = None) -> Any:
    """A deep copy of saved state, whose tensors are ours and on `device` if there is one."""
    if isinstance(value := as_ours(value), Tensor):
        return value.detach().to(device or value.device, copy=True)
    if type(value) in (list, tuple):
        return type(value)(copied(item, device) for item in value)
    if isinstance(value, dict):
        result = copy.copy(value)
        for key, item in value.items():
            result[key] = copied(item, device)
        return result
    return copy.deepcopy(value)


def restored(saved: object, parameter: Tensor, dtype: DType, name: str) -> Tensor:
    """A slot for a parameter, filled from a saved one that must fit it."""
    saved = as_ours(saved)
    if not isinstance(saved, Tensor):
        raise ValueError(f"the saved {name} must be a tensor, got {type(saved).__name__}")
    if saved.shape != parameter.shape or saved.dtype.is_complex != dtype.is_complex:
        raise ValueError(
            f"the saved {name} is {saved.dtype.name} of shape {saved.shape}, and the parameter is "
            f"{parameter.dtype.name} of shape {parameter.shape}"
        )
    return copied_like(saved._array, parameter._array, dtype)
