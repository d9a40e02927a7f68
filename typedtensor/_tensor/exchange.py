"""Data in from Python and numpy, and back out."""

from __future__ import annotations

from typing import Any

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import DTYPE_OF, Array, converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import conversion as rules
from typedtensor._rules import dtypes
from typedtensor._rules.errors import DTypeError
from typedtensor._tensor.base import Tensor, storage_of, wrap
from typedtensor._tensor.creation import created
from typedtensor._tensor.dispatch import infer, op
from typedtensor._typing import D

__all__ = ["from_numpy", "tensor"]


@op
def tensor(
    data: object, *, dtype: D | None = None, device: DeviceLike = None, requires_grad: bool = False
) -> Tensor[D]:
    """Copy a number, nested lists of numbers or a numpy array into a new tensor."""
    array = from_numpy(np.array(data))._array
    weak: dict[dtypes.DType, dtypes.DType] = {
        dtypes.float64: dtypes.float32,
        dtypes.complex128: dtypes.complex64,
    }
    own = DTYPE_OF[array.dtype]
    natural = own if isinstance(data, np.ndarray | np.generic) else weak.get(own, own)
    return created(converted(array, dtype or natural), device, requires_grad)


@op
def from_numpy(array: Array) -> Tensor:
    """A tensor on the memory of a numpy array."""
    if array.dtype not in DTYPE_OF:
        raise DTypeError(f"cannot take data of dtype {array.dtype}")
    result = wrap(array)
    storage_of(result)
    return result


@op
def numpy(input: Tensor) -> Array:
    """A numpy array on the tensor's memory."""
    if input.requires_grad:
        raise RuntimeError("numpy cannot take a tensor that requires grad; use .detach().numpy()")
    storage_of(input)
    return input._array.view()


@op
def item(input: Tensor) -> Any:
    """The one element, as a Python number."""
    infer(rules.item, input)
    return input._array.item()


@op
def tolist(input: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    return devices.moved(input._array, devices.CPU).tolist()


@op
def truth(input: Tensor) -> bool:
    """Whether the one element is not zero."""
    infer(rules.truth, input)
    return bool(input._array.item())


class ExchangeMethods:
    """The ops above as methods."""

    __slots__ = ()

    item = item
    numpy = numpy
    tolist = tolist
    __bool__ = truth

    # numpy's operators then defer to the tensor's reflected ones.
    __array_priority__ = 1000
