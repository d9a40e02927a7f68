"""The hooks that an optimizer takes: around its step, and around saving and loading its state."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Final, TypeAlias

from typedtensor._hooks import HasHooks, Hook, HookHandle, hooks_for

_Function: TypeAlias = Callable[..., Any]

_EVERY_OPTIMIZER: Final = HasHooks()


def register_optimizer_step_pre_hook(hook: _Function) -> HookHandle:
    """`register_step_pre_hook` for every optimizer. It runs before their own."""
    return HookHandle(_EVERY_OPTIMIZER, Hook("before step", hook))


def register_optimizer_step_post_hook(hook: _Function) -> HookHandle:
    """`register_step_post_hook` for every optimizer. It runs after their own."""
    return HookHandle(_EVERY_OPTIMIZER, Hook("after step", hook))


def _stepping(step: _Function, self: HasHooks, /, *args: Any, **kwargs: Any) -> Any:
    args = (self, *args)
    for hook in hooks_for(_EVERY_OPTIMIZER, "before step") + hooks_for(self, "before step"):
        if (changed := hook.function(self, args, kwargs)) is not None:
            if not (isinstance(changed, tuple) and len(changed) == 2):
                raise RuntimeError("a step pre-hook must return None or (args, kwargs)")
            args, kwargs = changed
    result = step(*args, **kwargs)
    for hook in hooks_for(self, "after step") + hooks_for(_EVERY_OPTIMIZER, "after step"):
        hook.function(self, args, kwargs)
    return result


def _saving(save: _Function, self: HasHooks, /, *args: Any, **kwargs: Any) -> Any:
    for hook in hooks_for(self, "before saving"):
        hook.function(self)
    return _edited(save(self, *args, **kwargs), self, hooks_for(self, "after saving"))


def _loading(
    load: _Function, self: HasHooks, /, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any
) -> Any:
    state_dict = _edited(dict(state_dict), self, hooks_for(self, "before loading"))
    result = load(self, state_dict, *args, **kwargs)
    for hook in hooks_for(self, "after loading"):
        hook.function(self)
    return result


def _edited(state_dict: dict[str, Any], optimizer: HasHooks, hooks: list[Hook]) -> dict[str, Any]:
    for hook in hooks:
        if (changed := hook.function(optimizer, state_dict)) is not None:
            state_dict = changed
    return state_dict


_AROUND: Final[dict[str, _Function]] = {
    "step": _stepping,
    "state_dict": _saving,
    "load_state_dict": _loading,
}


def _hooked(name: str, method: _Function) -> _Function:
    @wraps(method)
    def call(self: HasHooks, /, *args: Any, **kwargs: Any) -> Any:
        # A call through `super()` is part of one that has run the hooks already.
        if (self._hooks or _EVERY_OPTIMIZER._hooks) and getattr(type(self), name) is call:
            return _AROUND[name](method, self, *args, **kwargs)
        return method(self, *args, **kwargs)

    vars(call)["hooked"] = call  # not True, which another decorator's `wraps` would copy
    return call


class Hookable(HasHooks):
    """The part of `Optimizer` that takes hooks. Each method returns a handle that takes one off."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in _AROUND:
            method = getattr(cls, name)
            if getattr(method, "hooked", None) is not method:
                setattr(cls, name, _hooked(name, method))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_hooks"}

    def register_step_pre_hook(self, hook: _Function) -> HookHandle:
        """Call `hook(optimizer, args, kwargs)` before `step`. It may return `(args, kwargs)`.

        `args` begins with the optimizer.
        """
        return HookHandle(self, Hook("before step", hook))

    def register_step_post_hook(self, hook: _Function) -> HookHandle:
        """Call `hook(optimizer, args, kwargs)` after `step`."""
        return HookHandle(self, Hook("after step", hook))

    def register_state_dict_pre_hook(self, hook: _Function, prepend: bool = False) -> HookHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return HookHandle(self, Hook("before saving", hook), prepend)

    def register_state_dict_post_hook(self, hook: _Function, prepend: bool = False) -> HookHandle:
        """Let `hook(optimizer, state_dict)` edit a state dict, or return another."""
        return HookHandle(self, Hook("after saving", hook), prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Function, prepend: bool = False
    ) -> HookHandle:
        """Let `hook(optimizer, state_dict)` edit a shallow copy before it loads, or replace it."""
        return HookHandle(self, Hook("before loading", hook), prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Function, prepend: bool = False
    ) -> HookHandle:
        """Call `hook(optimizer)` after `load_state_dict`."""
        return HookHandle(self, Hook("after loading", hook), prepend)
