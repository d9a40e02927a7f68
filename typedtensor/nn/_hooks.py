"""The hooks that a module takes: on its calls, on their backward pass, and on its state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Final, TypeAlias

from typedtensor._hooks import (
    Event,
    HasHooks,
    Hook,
    HookHandle,
    hooks_for,
    own_list,
    remove_hooks,
    require_callable,
)
from typedtensor.nn._registries import Registry

_Function: TypeAlias = Callable[..., object]

# Its hooks are called for every module, before the module's own.
EVERY_MODULE: Final = HasHooks()


def _registry(event: Event) -> Registry[int, Callable[..., Any]]:
    def read(module: Hookable) -> dict[int, Callable[..., Any]]:
        return {id(hook): hook.function for hook in hooks_for(module, event)}

    def write(module: Hookable, key: int, function: _Function) -> None:
        hooks = own_list(module)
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


class Hookable(HasHooks):
    """The part of `Module` that takes hooks. Each method returns a handle that takes one off."""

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
        require_callable(hook)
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
        require_callable(hook)
        function = hook if with_module else partial(_without_module, hook)
        return HookHandle(self, Hook("before loading", function))

    def register_load_state_dict_post_hook(self, hook: _Function) -> HookHandle:
        """Call `hook(module, incompatible_keys)` once the module and its children have loaded.

        A key that it takes out of `missing_keys` or `unexpected_keys` is not refused.
        """
        require_callable(hook)
        return HookHandle(self, Hook("after loading", partial(_in_place, hook)))
