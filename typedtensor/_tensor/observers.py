"""Watching the ops of one thread, as export and anomaly detection do."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Final, NamedTuple, TypeAlias

from typedtensor._tensor.registry import Op


class Call(NamedTuple):
    """An op and its arguments, as an observer sees them."""

    op: Op
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


# An observer is given each call and a way to carry it out, and returns the result. While it
# carries one out, it sees the ops that this one is composed of.
Observer: TypeAlias = Callable[[Call, Callable[[Call], Any]], Any]


class _Thread(threading.local):
    observers: tuple[Observer, ...] = ()


_thread: Final = _Thread()
# Those of every thread. Testing this first spares ops the cost of asking their own.
observers: Final[list[Observer]] = []


def is_observed() -> bool:
    """Whether anybody is watching this thread."""
    return bool(_thread.observers)


def observed(call: Call, carry_out: Callable[[Call], Any]) -> Any:
    """Pass a call through this thread's observers, the newest first."""
    for observer in _thread.observers:
        carry_out = partial(_through, observer, carry_out)
    return carry_out(call)


def _through(observer: Observer, carry_out: Callable[[Call], Any], call: Call) -> Any:
    return observer(call, carry_out)


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Show every op of this thread to `observer` for a while."""
    observers.append(observer)
    _thread.observers = (*_thread.observers, observer)
    try:
        yield
    finally:  # the blocks of two coroutines may end in either order
        _thread.observers = tuple(each for each in _thread.observers if each is not observer)
        observers.remove(observer)


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide this thread's ops from its observers, while they are the insides of a kernel."""
    outer, _thread.observers = _thread.observers, ()
    try:
        yield
    finally:
        _thread.observers = outer
