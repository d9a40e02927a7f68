"""Noticing that a model draws from Python's global generator, or from numpy's."""

import pickle
import random
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Final

import numpy as np

from typedtensor._tensor.observers import Call
from typedtensor._tensor.tensor import SHAPE
from typedtensor.onnx._errors import is_the_users
from typedtensor.onnx._tracer import Tracer
from typedtensor.onnx._watching import Watcher

_DRAWING_IDS: Final = frozenset(
    id(each)
    for module in (random, np.random)
    for each in (module, *(getattr(module, name) for name in module.__all__))
)


class Draws(Watcher):
    """An observer that refuses a draw at the next op.

    Other threads move these generators too. Beside them, the model is blamed only if its code has
    named something that draws.
    """

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._start = tracer, _states()
        self._is_suspect = threading.active_count() == 1

    def entered(self, frame: FrameType) -> None:
        if not self._is_suspect and is_the_users(frame):
            self._is_suspect = _names_a_draw(frame)

    def __call__(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        if self._tracer.is_listening and call.op is not SHAPE:
            self.require_none()
        return carry_out(call)

    def require_none(self) -> None:
        """Refuse if there has been a draw."""
        if self._is_suspect and _states() != self._start:
            raise self._tracer.log.refusing(
                "cannot export a draw from `random` or `numpy.random`, as the file would keep it; "
                "pass the numbers in as an input. It is made at or just before this line:"
            )


def _names_a_draw(frame: FrameType) -> bool:
    """Whether code names one of the two modules, or something that was imported from them."""
    names = frame.f_code.co_names
    imported = (id(frame.f_globals.get(name)) for name in names)
    return "random" in names or not _DRAWING_IDS.isdisjoint(imported)


def _states() -> object:
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))
