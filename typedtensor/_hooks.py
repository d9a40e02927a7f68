"""Functions that a module or an optimizer calls around its work, and how they are put on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

Event: TypeAlias = Literal[
    "before forward",
    "after forward",
    "before backward",
    "after backward",
    "before step",
    "after step",
    "before saving",
    "after saving",
    "before loading",
    "after loading",
    "after moving",
]


@dataclass(frozen=True, eq=False)
class Hook:
    """A function, and when and how it is to be called."""

    event: Event
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


class HasHooks:
    """Something that hooks can be put on."""

    _hooks: Sequence[Hook] = ()


class HookHandle:
    """Keeps a hook in place until `remove`, or until the end of a `with` block."""

    def __init__(self, owner: HasHooks, hook: Hook, prepend: bool = False) -> None:
        # The list and not its owner, so that a handle keeps no model alive, and copies with one.
        self._hooks, self._hook = own_list(owner), hook
        require_callable(hook.function)
        self._hooks.insert(0 if prepend else len(self._hooks), hook)

    @property
    def id(self) -> int:
        """The hook's key in `_forward_hooks` or its like."""
        return id(self._hook)

    def remove(self) -> None:
        """Take the hook off, if it is still on."""
        if self._hook in self._hooks:
            self._hooks.remove(self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def hooks_for(owner: HasHooks, event: Event) -> list[Hook]:
    """The hooks for one event, in the order in which they run."""
    return [hook for hook in owner._hooks if hook.event == event]


def remove_hooks(owner: HasHooks, test: Callable[[Hook], bool]) -> None:
    """Take off the hooks that pass a test."""
    own_list(owner)[:] = [hook for hook in owner._hooks if not test(hook)]


def own_list(owner: HasHooks) -> list[Hook]:
    """All of its hooks, to be changed in place."""
    hooks: list[Hook] = vars(owner).setdefault("_hooks", [])
    return hooks


def require_callable(function: object) -> None:
    """Refuse a hook that cannot be called."""
    if not callable(function):
        raise TypeError(f"a hook must be a function, got {type(function).__name__}")
