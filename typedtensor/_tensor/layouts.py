"""The orders in which a tensor's elements can lie in memory."""

from __future__ import annotations

import enum
from typing import Final

from typedtensor._backend.arrays import Array
from typedtensor._backend.layouts import copied
from typedtensor._rules.dims import show_shape
from typedtensor._rules.errors import ShapeError

__all__ = [
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "memory_format",
    "preserve_format",
]


class memory_format(enum.Enum):  # noqa: N801 - PyTorch's spelling
    """An order of elements in memory. It changes speed and strides, never a value."""

    preserve_format = enum.auto()
    contiguous_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()

    def __repr__(self) -> str:
        return f"typedtensor.{self.name}"


preserve_format: Final = memory_format.preserve_format
contiguous_format: Final = memory_format.contiguous_format
channels_last: Final = memory_format.channels_last
channels_last_3d: Final = memory_format.channels_last_3d

_RANKS: Final = {channels_last: 4, channels_last_3d: 5}


def has_layout(array: Array, layout: memory_format) -> bool:
    """Whether an array is in a memory format."""
    if layout is contiguous_format:
        return array.flags.c_contiguous
    if layout is preserve_format:
        return True
    if layout not in _RANKS:
        raise TypeError(f"expected a memory format such as tt.channels_last, got {layout!r}")
    return array.ndim == _RANKS[layout] and _channels_to_end(array).flags.c_contiguous


def laid_out(array: Array, layout: memory_format) -> Array:
    """The array in a memory format, or itself if it is in it."""
    if has_layout(array, layout):
        return array
    if layout is contiguous_format:
        return copied(array, "C")
    if array.ndim != _RANKS[layout]:
        raise ShapeError(
            f"needs {_RANKS[layout]} dims for {layout.name}, got {show_shape(array.shape)}"
        )
    return copied(_channels_to_end(array), "C").transpose(0, -1, *range(1, array.ndim - 1))


def _channels_to_end(array: Array) -> Array:
    return array.transpose(0, *range(2, array.ndim), 1)
