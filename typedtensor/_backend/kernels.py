"""The table through which a device's fast code stands in for a numpy form."""

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, Concatenate, Final, ParamSpec, TypeAlias, TypeVar

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import has_data

FastForm: TypeAlias = Callable[..., Any]
_FastT = TypeVar("_FastT", bound=FastForm)
_P = ParamSpec("_P")
_R = TypeVar("_R")

# From this many elements on, a device is asked whether it can do better than numpy's plain loops.
LARGE: Final = 1 << 15

FAST_FORMS: dict[str, dict[str, FastForm]] = {"cpu": {}, "cuda": {}, "meta": {}}
_ON_HOST = (np.ndarray, np.generic)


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
    device_type = "cpu" if isinstance(array, _ON_HOST) else "cuda" if has_data(array) else "meta"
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
