"""`with tt.device(...)`: where a thread's tensors are made when no device is named."""

import threading
from contextlib import ExitStack
from functools import cache
from typing import Any, Final

from typedtensor._backend.devices import CPU, device
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.observers import Call, observing
from typedtensor._tensor.registry import Op


class _Thread(threading.local):
    def __init__(self) -> None:
        self.devices: list[device] = []
        self.watching = ExitStack()
        self.is_in_an_op = False


_thread: Final = _Thread()


def current() -> device:
    """The device of this thread's innermost block."""
    return _thread.devices[-1] if _thread.devices else CPU


def enter(where: device) -> None:
    """Begin a block."""
    if not _thread.devices:
        _thread.watching.enter_context(observing(_naming_the_device))
    _thread.devices.append(where)


def leave() -> None:
    """End the innermost block."""
    _thread.devices.pop()
    if not _thread.devices:
        _thread.watching.close()


@cache
def _takes_a_device(op: Op) -> bool:
    return "device" in op.signature.parameters


def _naming_the_device(call: Call, carry_out: Any) -> Any:
    if _thread.is_in_an_op:  # what an op makes for itself goes beside its arguments
        return carry_out(call)
    if _takes_a_device(call.op):
        call = _with_the_device(call)
    _thread.is_in_an_op = True
    try:
        return carry_out(call)
    finally:
        _thread.is_in_an_op = False


def _with_the_device(call: Call) -> Call:
    bound = call.op.signature.bind(*call.args, **call.kwargs)
    follows_a_tensor = any(isinstance(each, Tensor) and each.ndim for each in call.args)
    if follows_a_tensor or "input" in bound.arguments or bound.arguments.get("device") is not None:
        return call
    bound.arguments["device"] = current()
    return call._replace(args=bound.args, kwargs=bound.kwargs)
