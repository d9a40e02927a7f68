"""Functions that a module calls as it runs, saves and loads, and how they are put on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self, TypeAlias

from typedtensor.nn._registries import Registry

Event: TypeAlias = Literal[
    "before forward",
    "after forward",
    "before backward",
    "after backward",
    "before saving",
    "after saving",
    "before loading",
    "after loading",
    "after moving",
]
_Function: TypeAlias = Callable[..., object]


@dataclass(frozen=True, eq=False)
class Hook:
    """A function, and when and how it is to be called."""

    event: Event
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


class HookHandle:
    """Keeps a hook on a module until `remove`, or until the end of a `with` block."""

    def __init__(self, module: Hookable, hook: Hook, prepend: bool = False) -> None:
        # The list and not the module, so that a handle keeps no model alive, and copies with one.
        self._hooks, self._hook = _own_list(module), hook
        _require_callable(hook.function)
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


def hooks_for(module: Hookable, event: Event) -> list[Hook]:
    """A module's hooks for one event, in the order in which they run."""
    return [hook for hook in module._hooks if hook.event == event]


def remove_hooks(module: Hookable, test: Callable[[Hook], bool]) -> None:
    """Take off the hooks that pass a test."""
    _own_list(module)[:] = [hook for hook in module._hooks if not test(hook)]


def _own_list(module: Hookable) -> list[Hook]:
    hooks: list[Hook] = vars(module).setdefault("_hooks", [])
    return hooks


def _require_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"a hook must be a function, got {type(function).__name__}")


def _registry(event: Event) -> Registry[int, Callable[..., Any]]:
    def read(module: Hookable) -> dict[int, Callable[..., Any]]:
        return {id(hook): hook.function for hook in hooks_for(module, event)}

    def write(module: Hookable, key: int, function: _Function) -> None:
        hooks = _own_list(module)
        if key in read(module):
            hooks[:] = [replace(h, function=function) if id(h) == key else h for h in hooks]
        else:
            hooks.append(Hook(event, function))

    return Registry(read, write, lambda module, key: remove_hooks(module, lambda h: id(h) == key))


def _without_module(function: _Function, _: object, *args: object) -> object:
    return function(*args)


def _in_place(function: _Function, *args: object) -> None:
    if function(*args) is not None:
        raise RuntimeError(f"the hook {function!r} must change its arguments, and return None")


class Hookable:
    """The part of `Module` that takes hooks. Each method returns a handle that takes one off."""

    _hooks: Sequence[Hook] = ()

    _forward_pre_hooks = _registry("before forward")
    _forward_hooks = _registry("after forward")
    _backward_pre_hooks = _registry("before backward")
    _backward_hooks = _registry("after backward")

    def register_forward_pre_hook(
        self, hook: _Function, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(module, args)` before `forward`. What it returns replaces the arguments.

        With `with_kwargs` it takes `(module, args, kwargs)` and may return `(args, kwargs)`.
        """
        return HookHandle(self, Hook("before forward", hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: _Function,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Call `hook(module, args, output)` after `forward`. What it returns replaces the output.

        With `with_kwargs` it takes `(module, args, kwargs, output)`. With `always_call` it runs
        even if the call raises, with None if there is no output.
        """
        return HookHandle(self, Hook("after forward", hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(self, hook: _Function, prepend: bool = False) -> HookHandle:
        """Call `hook(module, grad_output)` as backward reaches the module.

        `grad_output` is a tuple with the gradient of each result, or None where there is none. A
        tuple that the hook returns is used in its place.
        """
        return HookHandle(self, Hook("before backward", hook), prepend)

    def register_full_backward_hook(self, hook: _Function, prepend: bool = False) -> HookHandle:
        """Call `hook(module, grad_input, grad_output)` as backward leaves the module.

        `grad_input` is a tuple with the gradient of each positional argument that is a tensor, and
        None for the others. A tuple that the hook returns is used in its place. The module's
        arguments and results may then not be changed in place.
        """
        return HookHandle(self, Hook("after backward", hook), prepend)

    def register_state_dict_pre_hook(self, hook: _Function) -> HookHandle:
        """Call `hook(module, prefix, keep_vars)` before the module adds to a state dict."""
        return HookHandle(self, Hook("before saving", hook))

    def register_state_dict_post_hook(self, hook: _Function) -> HookHandle:
        """Let `hook(module, state_dict, prefix, local_metadata)` edit a state dict in place."""
        _require_callable(hook)
        return self._register_state_dict_hook(partial(_in_place, hook))

    def _register_state_dict_hook(self, hook: _Function) -> HookHandle:
        """The older form, whose hook may also return another dict."""
        return HookHandle(self, Hook("after saving", hook))

    def register_load_state_dict_pre_hook(self, hook: _Function) -> HookHandle:
        """Let a hook edit a copy of a state dict before the module loads it.

        It takes `(module, state_dict, prefix, local_metadata, strict, missing_keys,
        unexpected_keys, error_msgs)`.
        """
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: _Function, with_module: bool = False
    ) -> HookHandle:
        """The older form, whose hook by default does not take the module."""
        _require_callable(hook)
        function = hook if with_module else partial(_without_module, hook)
        return HookHandle(self, Hook("before loading", function))

    def register_load_state_dict_post_hook(self, hook: _Function) -> HookHandle:
        """Call `hook(module, incompatible_keys)` once the module and its children have loaded.

        A key that it takes out of `missing_keys` or `unexpected_keys` is not refused.
        """
        _require_callable(hook)
        return HookHandle(self, Hook("after loading", partial(_in_place, hook)))
