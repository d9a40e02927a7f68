"""Functions that a module calls around its `forward`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from typedtensor.nn._module import Module


@dataclass(frozen=True, eq=False)
class Hook:
    """A function, and how it is to be called."""

    function: Callable[..., Any]
    before: bool
    with_kwargs: bool


class HookHandle:
    """Keeps a hook on a module until `remove`, or until the end of a `with` block."""

    def __init__(self, module: Module, hook: Hook, prepend: bool) -> None:
        # The list and not the module, so that a handle keeps no model alive, and copies with one.
        self._hooks: list[Hook] = vars(module).setdefault("_hooks", [])
        self._hook = hook
        self._hooks.insert(0 if prepend else len(self._hooks), hook)

    def remove(self) -> None:
        """Take the hook off, if it is still on."""
        if self._hook in self._hooks:
            self._hooks.remove(self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def call_with_hooks(
    module: Module, hooks: Sequence[Hook], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run `forward` between its hooks."""
    for hook in hooks:
        if hook.before and hook.with_kwargs:
            args, kwargs = hook.function(module, args, kwargs) or (args, kwargs)
        elif hook.before and (changed := hook.function(module, args)) is not None:
            args = changed if isinstance(changed, tuple) else (changed,)
    output = module.forward(*args, **kwargs)
    for hook in hooks:
        if not hook.before:
            given = (args, kwargs) if hook.with_kwargs else (args,)
            if (changed := hook.function(module, *given, output)) is not None:
                output = changed
    return output
