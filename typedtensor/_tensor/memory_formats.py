"""The orders in memory that a program can ask for by name."""

from __future__ import annotations

import enum
from typing import Final

from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import show_shape
from typedtensor._tensor.base import Tensor, strides_of
from typedtensor._tensor.layout import strides
from typedtensor._tensor.layout.strides import Shape, Strides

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


def _named_strides(shape: Shape, format: memory_format) -> Strides | None:
    """None if the format is for another number of dims."""
    if format is contiguous_format:
        return strides.row_major(shape)
    if format not in _RANKS:
        raise TypeError(f"expected a memory format such as tt.channels_last, got {format!r}")
    return strides.channels_last(shape) if len(shape) == _RANKS[format] else None


def is_contiguous(tensor: Tensor, format: memory_format) -> bool:
    """Whether a tensor's elements lie with no gaps in a format."""
    if format is preserve_format or format is contiguous_format:
        format = contiguous_format
        if tensor._strides is None:
            return True
    shape = tensor._array.shape
    wanted = _named_strides(shape, format)
    return wanted is not None and strides.agree(shape, strides_of(tensor), wanted)


def resembles(tensor: Tensor, format: memory_format) -> bool:
    """Whether a tensor is near enough to a format, gaps or not, for `to` to leave it alone."""
    if format is preserve_format:
        return True
    shape = tensor._array.shape
    has_channels_last = strides.looks_channels_last(shape, strides_of(tensor))
    return _named_strides(shape, format) is not None and has_channels_last == (format in _RANKS)


def strides_of_copy(tensor: Tensor, format: memory_format) -> Strides | None:
    """The strides of a new tensor that is like another, in a format. None is row-major."""
    shape = tensor._array.shape
    if format is preserve_format:
        return tensor._strides and strides.preserved(shape, tensor._strides)
    if (found := _named_strides(shape, format)) is None:
        raise ShapeError(f"needs {_RANKS[format]} dims for {format.name}, got {show_shape(shape)}")
    return found
