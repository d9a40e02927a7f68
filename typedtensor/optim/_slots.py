"""Tensors that are kept for a parameter, one number for each of its elements."""

import copy
from typing import Any

import numpy as np

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import empty_like
from typedtensor._ops.creation.from_data import from_dlpack
from typedtensor._rules.dtypes import DType, float16, float32
from typedtensor._tensor.tensor import Tensor


def dtype_for(parameter: Tensor) -> DType:
    """The dtype of a parameter's slots."""
    # In Float16 the square of an ordinary gradient is zero, and a step would divide by it.
    dtype: DType = parameter._dtype
    return float32 if dtype is float16 else dtype


def following(slot: Tensor, parameter: Tensor) -> Tensor:
    """The slot, or a copy of it if its parameter has moved to another device."""
    is_beside = type(slot._array) is type(parameter._array) is np.ndarray
    return slot if is_beside or slot.device is parameter.device else slot.to(parameter.device)


def as_ours(value: Any) -> Any:
    """Another library's tensor as one of ours on the same memory. Anything else is itself."""
    if isinstance(value, Tensor | np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    return from_dlpack(value.detach() if hasattr(value, "detach") else value)


def copied(value: Any, device: DeviceLike = None) -> Any:
    """A deep copy of saved state, whose tensors are ours and on `device` if there is one."""
    if isinstance(value := as_ours(value), Tensor):
        return value.detach().to(value.device if device is None else device, copy=True)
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
    return empty_like(parameter, dtype=dtype).copy_(saved.detach())
