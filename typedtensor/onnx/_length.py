"""Letting `len(x)` follow a dynamic axis, in the code that one thread runs.

The built-in `len` makes a plain int of any answer, so traced code must find another under that
name. Every namespace in which it looks is shared with other threads, but each running call has its
own pointer to the built-ins. That pointer is turned to a copy of them for as long as the call
lasts. Python offers only a way to read it, so it is set through ctypes.

Wherever this does not reach, the built-in `len` takes a plain number, and export refuses that.
"""

import builtins
import ctypes
import sys
from types import FrameType
from typing import Any, Final

from typedtensor._tensor.base import Tensor
from typedtensor.onnx._watching import Watcher

# In these, a frame object begins with `f_back` and `f_frame`. Among the first words that `f_frame`
# points to are the globals and then the built-ins, and the frame owns a reference to neither.
_KNOWS_FRAMES: Final = sys.implementation.name == "cpython" and sys.version_info < (3, 15)
_F_FRAME: Final = object.__basicsize__ + ctypes.sizeof(ctypes.c_void_p)
_WORDS: Final = 6

_REAL: Final = vars(builtins)
_COPY: Final[dict[str, Any]] = {}  # outlives every frame that points to it


class LengthAsSize(Watcher):
    """Has `len` give a tensor's first dim as `shape` does."""

    def __init__(self) -> None:
        _COPY.update(_REAL | {"len": _length})

    def entered(self, frame: FrameType) -> None:
        if "len" in frame.f_code.co_names and _KNOWS_FRAMES:
            _repoint(frame, _REAL, _COPY)

    def left(self, frame: FrameType, result: object) -> None:
        if frame.f_builtins is _COPY:
            _repoint(frame, _COPY, _REAL)


def _length(sized: Any, /) -> int:
    return sized.__len__() if isinstance(sized, Tensor) else builtins.len(sized)


def _repoint(frame: FrameType, old: dict[str, Any], new: dict[str, Any]) -> None:
    """Give a frame the `new` built-ins, if it is seen to have the `old`."""
    start = ctypes.c_size_t.from_address(id(frame) + _F_FRAME).value
    words = (ctypes.c_size_t * _WORDS).from_address(start)
    for place in range(1, _WORDS):
        if (words[place - 1], words[place]) == (id(frame.f_globals), id(old)):
            words[place] = id(new)
            return
