"""Memory that is counted, and seldom allocated."""

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from typedtensor._backend import dry
from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import META, device

# The most elements whose values a dry run computes. Whole numbers decide sizes, so they get more.
_FEW_FLOATS: Final = 1 << 16
_FEW_INTEGERS: Final = 1 << 20

# More bytes than any machine has. Views of it have true strides, and must never be read.
_NOWHERE: Final = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), (1 << 62,), (1,))


class Ghost(np.ndarray[Any, Any]):
    """An array on no memory, with which numpy works out the shapes and strides of views."""

    def __repr__(self) -> str:  # a debugger that showed the elements would crash
        return f"Ghost({self.shape}, {self.dtype})"

    __str__ = __repr__


def ghost(shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int] | None) -> Array:
    """A new `Ghost`, which is row-major unless it is given strides."""
    return Ghost(shape, dtype, _NOWHERE, 0, strides)


def is_small(shape: Sequence[int], dtype: np.dtype[Any]) -> bool:
    """Whether the values of such an array are worth computing."""
    return math.prod(shape) <= (_FEW_INTEGERS if dtype.kind in "biu" else _FEW_FLOATS)


class Block:
    """The memory that an array shares with its views.

    Its values are known while they follow from a program's constants and data alone. Otherwise one
    `typical` value stands for them all.
    """

    __slots__ = ("_run", "_size", "device", "is_borrowed", "is_known", "typical")

    def __init__(self, size: int, where: device, typical: complex, is_known: bool) -> None:
        self.device, self.typical, self.is_known = where, typical, is_known
        self.is_borrowed = False  # then its values are somebody else's, and are never written
        self._size, self._run = size, None if where is META else dry.thread.run
        if (run := self._run) is not None:
            held = run.held[where] = run.held[where] + size
            if held > run.peak[where]:
                run.peak[where] = held

    def __del__(self) -> None:
        if self._run is not None:
            self._run.held[self.device] -= self._size
