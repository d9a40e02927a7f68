"""Whether ops are being recorded. Each thread has its own setting."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import ClassVar, ParamSpec, TypeVar

__all__ = ["enable_grad", "is_grad_enabled", "no_grad"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _Mode(threading.local):
    recording = True

    def __init__(self) -> None:
        self.outer: list[bool] = []


mode = _Mode()


def is_grad_enabled() -> bool:
    """Whether ops in this thread are being recorded for `backward`."""
    return mode.recording


class _Switch:
    _recording: ClassVar[bool]

    def __enter__(self) -> None:
        mode.outer.append(mode.recording)
        mode.recording = self._recording

    def __exit__(self, *_: object) -> None:
        mode.recording = mode.outer.pop()

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        @wraps(function)
        def switched(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with self:
                return function(*args, **kwargs)

        return switched


class no_grad(_Switch):  # noqa: N801 - PyTorch's spelling
    """Stop recording ops in this thread. A context manager and a decorator."""

    _recording = False


class enable_grad(_Switch):  # noqa: N801 - PyTorch's spelling
    """Record ops again inside `no_grad`. A context manager and a decorator."""

    _recording = True
