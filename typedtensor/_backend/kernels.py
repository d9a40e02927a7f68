"""The table through which a device's fast code stands in for a numpy form."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Final, ParamSpec, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    from typedtensor._backend.arrays import Array

FastForm: TypeAlias = Callable[..., Any]
_FastT = TypeVar("_FastT", bound=FastForm)
_P = ParamSpec("_P")
_R = TypeVar("_R")

# From this many elements on, a device is asked whether it can do better than numpy's plain loops.
LARGE: Final = 1 << 15
# The same, for where numpy's loop is slow, or where it would take several.
SIZABLE: Final = 1 << 11
# From this many on, an array outgrows the cache, and one pass more or less over it counts.
HUGE: Final = 1 << 18

FAST_FORMS: dict[str, dict[str, FastForm]] = {"cpu": {}, "cuda": {}, "meta": {}}


class Symbolic:
    """What takes the place of an array on the host while a function is traced."""


_ON_HOST = (np.ndarray, np.generic, Symbolic)


class _Thread(threading.local):
    set_aside: frozenset[str] = frozenset()  # the device types whose fast code it is not to use


_thread: Final = _Thread()


def accelerates(name: str, device_type: str) -> Callable[[_FastT], _FastT]:
    """Offer a function in place of the `kernel` or `fusable` of that name.

    It takes the same arguments, and returns None for those that it does not handle.
    """

    def register(function: _FastT) -> _FastT:
        FAST_FORMS[device_type][name] = function
        return function

    return register


@cache
def _loaded(device_type: str) -> dict[str, FastForm]:
    importlib.import_module(f"{__package__}.{device_type}")
    return FAST_FORMS[device_type]


def fast_form(name: str, array: Array) -> FastForm | None:
    """What the device of `array` offers under a name."""
    if isinstance(array, _ON_HOST):
        device_type = "cpu"
    else:  # only CuPy's devices have an `id`
        device_type = "cuda" if hasattr(array.device, "id") else "meta"
    return None if device_type in _thread.set_aside else _loaded(device_type).get(name)


def kernel(
    numpy_form: Callable[Concatenate[Array, _P], _R],
) -> Callable[Concatenate[Array, _P], _R]:
    """Let devices stand in for a function on arrays, which is their fallback and reference."""
    name = numpy_form.__name__

    @wraps(numpy_form)
    def run(array: Array, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        fast = fast_form(name, array)
        result: _R | None = None if fast is None else fast(array, *args, **kwargs)
        return numpy_form(array, *args, **kwargs) if result is None else result

    return run


@contextmanager
def numpy_forms_only(device_type: str = "cpu") -> Iterator[None]:
    """Set a device's fast code aside in this thread, so that its references run."""
    outer = _thread.set_aside
    _thread.set_aside = outer | {device_type}
    try:
        yield
    finally:
        _thread.set_aside = outer
