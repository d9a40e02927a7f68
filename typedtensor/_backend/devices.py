"""Devices, and moving arrays between them."""

import re
from dataclasses import dataclass
from typing import Final, TypeAlias

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE, Array
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import DeviceError


@dataclass(frozen=True, init=False, repr=False)
class device:  # noqa: N801 - PyTorch's spelling
    """Where a tensor lives: `device("cpu")`, `device("cuda")` or `device("cuda:1")`."""

    type: str
    index: int | None

    def __init__(self, type: "str | device", index: int | None = None) -> None:
        name = str(type) if index is None else f"{type}:{index}"
        if not (match := re.fullmatch(r"(cpu)(?::0)?|(cuda)(?::(\d+))?", name)):
            raise DeviceError(f'expected "cpu", "cuda" or "cuda:N" as a device, got {name!r}')
        object.__setattr__(self, "type", match[1] or match[2])
        object.__setattr__(self, "index", match[3] and int(match[3]))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device({str(self)!r})"


DeviceLike: TypeAlias = device | str | None

CPU: Final = device("cpu")


def resolved(where: DeviceLike) -> device:
    """The device that a `device=` argument means, which must be available."""
    if where is None or where is CPU or device(where) == CPU:
        return CPU
    raise DeviceError(f"cannot use {where}: only the CPU is supported")


def device_of(array: Array) -> device:
    """The device that holds an array."""
    return CPU


def moved(array: Array, where: DeviceLike) -> Array:
    """The array on a device, or itself if it is there."""
    resolved(where)
    return array


def allocate(shape: tuple[int, ...], dtype: DType, where: DeviceLike) -> Array:
    """An array whose elements are not set."""
    resolved(where)
    return np.empty(shape, NUMPY_DTYPE[dtype])
