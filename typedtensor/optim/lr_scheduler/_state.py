"""A scheduler's attributes as plain values. Its functions are not saved, and stay as they are."""

from collections.abc import Mapping
from inspect import isclass, isroutine
from typing import Any

from typedtensor.optim import _slots
from typedtensor.optim._optimizer import Optimizer


def attributes(owner: object) -> dict[str, Any]:
    """A copy of the attributes of a scheduler, or of a callable object that it holds."""
    own = getattr(owner, "__dict__", {})
    return {name: _plain(value) for name, value in own.items() if not isinstance(value, Optimizer)}


def put_attributes(owner: object, saved: Mapping[str, Any]) -> None:
    """Take on what `attributes` gave."""
    for name, value in saved.items():
        vars(owner)[name] = _merged(vars(owner).get(name), value)


def _plain(value: Any) -> Any:
    if isroutine(value) or isclass(value):
        return None
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if callable(value):
        return attributes(value)
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return dict(value) if type(value) is dict else value


def _merged(live: Any, saved: Any) -> Any:
    if hasattr(live, "load_state_dict") and isinstance(saved, Mapping):
        live.load_state_dict(saved)
    elif callable(live):
        if isinstance(saved, Mapping) and not isroutine(live):
            put_attributes(live, saved)
    elif type(live) in (list, tuple) and type(saved) in (list, tuple) and len(live) == len(saved):
        return type(live)(map(_merged, live, saved))
    else:
        return _slots.copied(saved)
    return live
