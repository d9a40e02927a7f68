"""Fused kernels: a device's fast stand-ins for functions that are composed of ops."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

from typedtensor._backend.kernels import fast_form
from typedtensor._graph.engine import backpropagate, is_walking
from typedtensor._graph.modes import GradMode, mode
from typedtensor._graph.nodes import Saved
from typedtensor._rules import gradients as rules
from typedtensor._tensor.base import Tensor, alias, storage_of, wrap
from typedtensor._tensor.context import current_op
from typedtensor._tensor.dispatch import inner_op
from typedtensor._tensor.gradients import conformed
from typedtensor._tensor.observers import is_observed, observers
from typedtensor._tensor.recording import attach, attach_jointly, node_of

_Function = TypeVar("_Function", bound=Callable[..., Any])


def fusable(composed: _Function) -> _Function:
    """Let a device stand in for a function of tensor ops, which is its fallback and reference.

    The function takes checked arguments by position, a tensor first, and returns a tensor or a
    tuple of them. It writes to nothing and draws no random numbers.

    The stand-in, offered through `accelerates`, takes an array for each tensor and returns
    `(result, pullback)`, with fresh arrays. `pullback(*grads, needed)` takes each result's gradient
    (None if none arrived) and returns one for each tensor argument, or None where not `needed`.
    Each is fresh too, or one of `grads` as it came, because it may become a `.grad`. A pullback
    that reads the results sets the attribute `reads_results`. Second derivatives go through the
    composed function.
    """
    name = composed.__name__

    @wraps(composed)
    def run(*args: Any) -> Any:
        if (observers and _needs_ops(args)) or (fast := fast_form(name, args[0]._array)) is None:
            return composed(*args)
        arrays, tensors, parents = [], [], []
        for arg in args:  # one plain loop: for a small layer this costs more than the kernel
            if isinstance(arg, Tensor):
                tensors.append(arg)
                parents.append(arg._node if arg._view is None else node_of(arg))
                arg = arg._array
            arrays.append(arg)
        if (fused := fast(*arrays)) is None:
            return composed(*args)
        values, pullback = fused
        several = type(values) is tuple
        results = tuple(map(wrap, values)) if several else (wrap(values),)
        if any(parents) and mode.recording:
            saved: Saved = []
            reads_results = getattr(pullback, "reads_results", False)
            for tensor in (*tensors, *results) if reads_results else tensors:
                storage = tensor._storage or storage_of(tensor)
                saved.append((storage, storage.writes))
            gradients = partial(_gradients, composed, args, tensors, pullback)
            attach_jointly(results, parents, gradients, saved)
        return results if several else results[0]

    return cast("_Function", run)


def _needs_ops(args: Sequence[object]) -> bool:
    """Whether an observer must see the composed ops: `vmap`, or any where a gradient calls them."""
    is_in_a_gradient = is_walking() and not mode.recording and current_op.get(None) is None
    return any_batched(args) or (is_in_a_gradient and is_observed())


def any_batched(values: Sequence[object]) -> bool:
    """Whether `vmap` has made one of some values, which then has no array to give a kernel."""
    return any(isinstance(each, Tensor) and each._whole() is not each for each in values)


def _several(values: Any) -> tuple[Any, ...]:
    return values if isinstance(values, tuple) else (values,)


def _gradients(
    composed: Callable[..., Any],
    args: Sequence[Any],
    tensors: Sequence[Tensor],
    pullback: Callable[..., Any],
    grads: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> Sequence[Tensor | None]:
    if mode.recording or (observers and any_batched(grads)):
        return _differentiated(composed, args, grads, needed)
    return fused_gradients(tensors, pullback, grads, needed)


@inner_op(rules.of_tensors)
def fused_gradients(
    tensors: Sequence[Tensor],
    pullback: Callable[..., Any],
    grads: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    """The gradient of each tensor that a fused kernel was given, from a device's pullback."""
    found = pullback(*[None if grad is None else grad._array for grad in grads], needed)
    # One tensor for each distinct array, so that memory which is shared is known to be.
    made = {id(grad._array): grad for grad in grads if grad is not None}
    results: list[Tensor | None] = []
    for array, tensor, need in zip(found, tensors, needed):  # noqa: B905 - `strict` is slow
        if array is None or not need:
            results.append(None)
            continue
        if (result := made.get(id(array))) is None:
            result = made[id(array)] = wrap(array)
        # A mask may have been broadcast, and a 16-bit tensor widened.
        shape, dtype = tensor._array.shape, tensor._dtype
        fits = array.shape == shape and result._dtype is dtype
        results.append(result if fits else conformed(result, shape, dtype))
    return results


def _differentiated(
    composed: Callable[..., Any],
    args: Sequence[Any],
    grads: Sequence[Tensor | None],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    # Fresh nodes keep apart arguments that are one tensor, or that come from each other.
    with GradMode(True):
        inputs = [_passed_on(arg) if isinstance(arg, Tensor) else arg for arg in args]
        pairs = zip(map(node_of, _several(composed(*inputs))), grads, strict=True)
    seeds = [(node, grad) for node, grad in pairs if node is not None and grad is not None]
    nodes = [each._node for each in inputs if isinstance(each, Tensor)]
    targets = {node for node, need in zip(nodes, needed, strict=True) if need and node is not None}
    found = backpropagate(seeds, targets, retain_graph=True, create_graph=mode.recording)
    return [None if node is None else found.get(node) for node in nodes]


def _passed_on(tensor: Tensor) -> Tensor:
    result = alias(tensor)
    attach(result, [(tensor, lambda grad: grad)])
    return result
