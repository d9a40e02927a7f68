"""How a tensor prints."""

from __future__ import annotations

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import widened
from typedtensor._rules.dims import show_shape
from typedtensor._rules.dtypes import show_dtype
from typedtensor._tensor.base import Tensor

__all__: list[str] = []


def show(input: Tensor) -> str:
    """The elements, summarised if there are many, with the dtype, shape and device."""
    array = widened(devices.moved(input._array, devices.CPU))
    values = np.array2string(array, precision=4, separator=", ", prefix="tensor(")
    return f"tensor({values}, {show_dtype(input.dtype)}, {show_shape(input.shape)}, {input.device})"


class DisplayMethods:
    """The functions above as special methods."""

    __slots__ = ()

    __repr__ = show
