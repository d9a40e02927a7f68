"""Whether ops are being recorded. Each thread has its own setting."""

import inspect
import threading
from collections.abc import Callable, Generator
from functools import partial, wraps
from typing import Any, TypeVar, cast, overload

__all__ = [
    "enable_grad",
    "inference_mode",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "no_grad",
    "set_grad_enabled",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Mode(threading.local):
    def __init__(self) -> None:
        self.recording = True
        self.inference = False
        self.batches: tuple[Any, ...] = ()  # the calls of `vmap` under way, outermost first


mode = _Mode()


def is_grad_enabled() -> bool:
    """Whether ops in this thread are being recorded for `backward`."""
    return mode.recording


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return mode.inference


class GradMode:
    """A change of mode for a `with` block, or for each call of the function that it decorates."""

    __slots__ = ("_inference", "_outer", "_recording")

    def __init__(self, recording: bool, inference: bool | None = None) -> None:
        self._recording, self._inference = recording, inference
        self._outer: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._outer.append((mode.recording, mode.inference))
        if self._inference is not None:
            mode.inference = self._inference
        mode.recording = self._recording and not mode.inference

    def __exit__(self, *_: object) -> None:
        mode.recording, mode.inference = self._outer.pop()

    def __call__(self, function: _Function) -> _Function:
        """Decorate a function. A generator's body runs in this mode, and its caller does not."""
        if inspect.isclass(function) or not callable(function):
            raise TypeError(f"a grad mode decorates a function, not {function!r}")
        switch = partial(GradMode, self._recording, self._inference)  # one for each thread

        def call(*args: Any, **kwargs: Any) -> Any:
            with switch():
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            return (yield from _resumed_in(switch(), function(*args, **kwargs)))

        decorated = generate if inspect.isgeneratorfunction(function) else call
        return cast("_Function", wraps(function)(decorated))


def _resumed_in(switch: GradMode, body: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    resume: Callable[[], Any] = body.__next__
    while True:
        try:
            with switch:
                value = resume()
        except StopIteration as stop:
            return stop.value
        try:
            resume = partial(body.send, (yield value))
        except BaseException as error:  # GeneratorExit too, so that `finally` runs in the mode
            resume = partial(body.throw, error)


@overload
def no_grad() -> GradMode: ...
@overload
def no_grad(function: _Function, /) -> _Function: ...
def no_grad(function: _Function | None = None, /) -> GradMode | _Function:
    """Stop recording ops in this thread. A context manager and a decorator."""
    return GradMode(False) if function is None else GradMode(False)(function)


@overload
def enable_grad() -> GradMode: ...
@overload
def enable_grad(function: _Function, /) -> _Function: ...
def enable_grad(function: _Function | None = None, /) -> GradMode | _Function:
    """Record ops again inside `no_grad`. A context manager and a decorator."""
    return GradMode(True) if function is None else GradMode(True)(function)


@overload
def inference_mode(mode: bool = True) -> GradMode: ...
@overload
def inference_mode(mode: _Function) -> _Function: ...
def inference_mode(mode: bool | _Function = True) -> GradMode | _Function:
    """Like `no_grad`, but `enable_grad` does not undo it. Its results are ordinary tensors."""
    if isinstance(mode, bool):
        return GradMode(not mode, inference=mode)
    return GradMode(False, inference=True)(mode)


class set_grad_enabled(GradMode):  # noqa: N801 - PyTorch's spelling
    """Turn recording on or off in this thread: from now on, for a block, or as a decorator."""

    __slots__ = ()

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled needs True or False, got {type(mode).__name__}")
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self._outer:  # the first time, the constructor has done it
            super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        """Decorate a function, leaving the present mode as it was."""
        if self._outer:
            self.__exit__()
        return super().__call__(function)
