"""One call of a module that has hooks, and the backward pass through that call."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from typedtensor._graph.modes import mode
from typedtensor._hooks import Event, Hook, hooks_for
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor.autograd._function import Function, FunctionCtx
from typedtensor.nn._hooks import EVERY_MODULE

if TYPE_CHECKING:
    from typedtensor.nn._module import Module

_Gradients: TypeAlias = tuple[Tensor | None, ...]


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `forward` between its hooks."""
    output: Any = None
    done: set[Hook] = set()

    def call_after(hook: Hook) -> Any:
        done.add(hook)
        given = (args, kwargs) if hook.with_kwargs else (args,)
        changed = hook.function(module, *given, output)
        return output if changed is None else changed

    backward = _Backward.of(module)
    try:
        for hook in _due(module, "before forward"):
            args, kwargs = _call_before(hook, module, args, kwargs)
        if backward:
            args = backward.watch_inputs(args)
        output = module.forward(*args, **kwargs)
        for hook in _due(module, "after forward"):
            output = call_after(hook)
        return backward.watch_output(output) if backward else output
    except Exception:
        for hook in _due(module, "after forward"):
            if hook.always_call and hook not in done:
                try:
                    output = call_after(hook)
                except Exception as second:  # it must not hide the first
                    warnings.warn(f"a hook with always_call raised too: {second!r}", stacklevel=3)
        raise


def _due(module: Module, event: Event) -> list[Hook]:
    return hooks_for(EVERY_MODULE, event) + hooks_for(module, event)


def _call_before(
    hook: Hook, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    changed = hook.function(module, args, *[kwargs] * hook.with_kwargs)
    if changed is None:
        return args, kwargs
    if not hook.with_kwargs:
        return changed if isinstance(changed, tuple) else (changed,), kwargs
    if not (isinstance(changed, tuple) and len(changed) == 2):
        raise RuntimeError("a forward pre-hook with_kwargs must return None or (args, kwargs)")
    return changed


class _Tap(Function):
    """Passes values through, and hands all their gradients at once to a function."""

    @staticmethod
    def forward(ctx: FunctionCtx, handle: Any, zero_fills: bool, *values: Any) -> Any:
        ctx.handle = handle
        ctx.set_materialize_grads(zero_fills)
        needed = ctx.needs_input_grad[2:]
        ctx.mark_non_differentiable(*(v for v, n in zip(values, needed, strict=True) if not n))
        return values

    @staticmethod
    def backward(ctx: FunctionCtx, *grads: Tensor | None) -> _Gradients:
        return None, None, *ctx.handle(grads)


def _tapped(
    values: tuple[Any, ...], handle: Callable[[_Gradients], _Gradients], zero_fills: bool
) -> tuple[Any, ...]:
    tapped = _Tap.apply(handle, zero_fills, *values)
    kept = [new if tracked(old) else old for old, new in zip(values, tapped, strict=True)]
    return values._make(kept) if hasattr(values, "_make") else type(values)(kept)


class _Backward:
    """Calls a module's backward hooks when gradients reach either end of one call."""

    def __init__(self, module: Module, before: Sequence[Hook], after: Sequence[Hook]) -> None:
        self._module, self._before, self._after = module, before, after
        self._grad_output: _Gradients | None = None
        # What stands for `grad_input` if no argument needs a gradient.
        self._no_grad_input: _Gradients | None = None

    @classmethod
    def of(cls, module: Module) -> _Backward | None:
        before, after = _due(module, "before backward"), _due(module, "after backward")
        return cls(module, before, after) if mode.recording and (before or after) else None

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if self._after and tracked(*args):
            return _tapped(args, self._leave, zero_fills=True)
        self._no_grad_input = (None,) * len(args)
        return args

    def watch_output(self, output: Any) -> Any:
        if not isinstance(output, Tensor | tuple):
            owner, given = type(self._module).__name__, type(output).__name__
            problem = f"{owner} returned a {given}, not a tensor or a tuple"
            warnings.warn(f"{problem}, so its backward hooks will not run", stacklevel=4)
            return output
        results = output if isinstance(output, tuple) else (output,)
        if not tracked(*results):
            return output
        results = _tapped(results, self._enter, zero_fills=False)
        return results if isinstance(output, tuple) else results[0]

    def _enter(self, grad_output: _Gradients) -> _Gradients:
        for hook in self._before:
            grad_output = _replaced(grad_output, hook.function(self._module, grad_output))
        self._grad_output = grad_output
        if self._no_grad_input is not None and any(
            each is not None for each in self._leave(self._no_grad_input)
        ):
            raise RuntimeError("a backward hook returned a gradient, but no argument needs one")
        return grad_output

    def _leave(self, grad_input: _Gradients) -> _Gradients:
        grad_output, self._grad_output = self._grad_output, None
        # A second derivative may reach the inputs without passing the outputs.
        for hook in self._after if grad_output is not None else ():
            grad_input = _replaced(grad_input, hook.function(self._module, grad_input, grad_output))
        return grad_input


def _replaced(gradients: _Gradients, returned: object) -> _Gradients:
    if returned is None:
        return gradients
    if not isinstance(returned, tuple | list) or len(returned) != len(gradients):
        raise RuntimeError(
            f"a backward hook must return None, or a tuple of {len(gradients)} gradients"
        )
    for old, new in zip(gradients, returned, strict=True):
        if isinstance(old, Tensor) and isinstance(new, Tensor) and old.shape != new.shape:
            raise RuntimeError(f"a backward hook returned shape {new.shape} for {old.shape}")
    return tuple(returned)
