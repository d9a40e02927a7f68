"""How an op leaves its gradient in the graph.

A gradient is a closure written in tensor ops. The tensors that it closes over are what it saves:
they stay alive until backward, and a write to one in the meantime is an error. So close over
`shape`, not over `input` for its shape. The engine undoes broadcasting and promotion.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from typedtensor._backend import arrays, devices
from typedtensor._backend.arrays import Array
from typedtensor._graph.modes import enable_grad, mode
from typedtensor._graph.nodes import Bundle, Node, Version
from typedtensor._rules.dtypes import Inexact
from typedtensor._tensor.base import Tensor, View, alias, storage_of, wrap
from typedtensor._tensor.dispatch import current_op


class from_result(NamedTuple):  # noqa: N801 - reads as a call where it is used
    """A gradient that takes `(grad, result)`. Closing over the result would make a cycle."""

    gradient: Callable[[Tensor, Tensor], Tensor]


Gradient: TypeAlias = Callable[[Tensor], Tensor] | from_result
# An input, which may be a number or None, and its gradient.
Edge: TypeAlias = tuple[object, Gradient]


def node_of(value: object) -> Node | None:
    """The history of a tensor, brought up to date if it is a view of something since written."""
    if not isinstance(value, Tensor):
        return None
    view = value._view
    if view is not None and view.tracked and view.base._node is not view.base_node:
        with enable_grad():
            value._node = view.base.flatten()[positions_in_base(value)]._node
        value._view = View(view.base, view.base._node, tracked=True)
    return value._node


def positions_in_base(tensor: Tensor) -> Tensor:
    """For each element of a view, its index in the flattened base."""
    assert tensor._view is not None
    base = tensor._view.base
    if base._dtype is not tensor._dtype:
        raise RuntimeError(
            "gradients cannot follow an in-place write between a complex tensor and its real or "
            "imaginary part; change a .clone() instead"
        )
    positions = arrays.positions_in(base._array, tensor._array)
    return wrap(devices.moved(positions, devices.device_of(base._array)))


def tracked(*values: object) -> bool:
    """Whether an op on these values would be recorded."""
    return mode.recording and any(map(node_of, values))


def saved_by(function: Callable[..., Any]) -> list[tuple[Version, int]]:
    """The memory of each tensor that a function closes over, and how often it has been written."""
    saved: list[tuple[Version, int]] = []
    for cell in getattr(function, "__closure__", None) or ():
        value = cell.cell_contents
        for each in value if isinstance(value, tuple | list) else (value,):
            if isinstance(each, Tensor):
                storage = storage_of(each)
                saved.append((storage, storage.writes))
    return saved


def record(array: Array | np.generic, *edges: Edge) -> Tensor:
    """Make a tensor of a fresh array, given each input and the gradient for it."""
    result = wrap(array)
    if mode.recording:
        attach(result, edges)
    return result


def attach(result: Tensor, edges: Sequence[Edge]) -> None:
    """Give a tensor the history that `edges` describe, if any of their inputs is tracked."""
    parents: list[Node] = []
    gradients: list[Callable[[Tensor], Tensor]] = []
    saved: list[tuple[Version, int]] = []
    for input, gradient in edges:
        if (parent := node_of(input)) is not None:
            if isinstance(gradient, from_result):
                saved += saved_by(gradient.gradient)
                gradient = _given_result(gradient, result, edges)
            saved += saved_by(gradient)
            parents.append(parent)
            gradients.append(gradient)
    if parents and isinstance(result._dtype, Inexact):

        def pullback(grad: Tensor, needed: Sequence[bool]) -> list[Tensor | None]:
            return [
                each(grad) if need else None for each, need in zip(gradients, needed, strict=True)
            ]

        result._node = Node(
            current_op.get(), result._array.shape, result._dtype, parents, pullback, saved
        )


def _given_result(
    own: from_result, result: Tensor, edges: Sequence[Edge]
) -> Callable[[Tensor], Tensor]:
    values = alias(result._array, result)
    history = [(_stand_in(input), each) for input, each in edges if node_of(input) is not None]

    def gradient(grad: Tensor) -> Tensor:
        again = values
        if mode.recording:  # a second derivative flows through the result too
            attach(again := alias(values._array, values), history)
        return own.gradient(grad, again)

    return gradient


_NO_VALUES = np.empty(0, np.float32)


def _stand_in(tensor: object) -> Tensor:
    """A tensor's history without its memory."""
    stand_in = wrap(_NO_VALUES)
    stand_in._node = node_of(tensor)
    return stand_in


def record_jointly(
    results: Sequence[Tensor],
    inputs: Sequence[object],
    gradients: Callable[[Sequence[Tensor | None], Sequence[bool]], Sequence[Tensor | None]],
) -> None:
    """Give untracked results one history, for gradients that are best computed together.

    `gradients` takes the gradient of each result (None if none arrived) and whether each input
    needs its own.
    """
    if not tracked(*inputs):
        return
    name, count, first = current_op.get(), len(results), results[0]
    parents, saved = list(map(node_of, inputs)), saved_by(gradients)
    if count == 1 and isinstance(first._dtype, Inexact):
        first._node = Node(
            name,
            first._array.shape,
            first._dtype,
            parents,
            lambda grad, needed: gradients([grad], needed),
            saved,
        )
        return

    def pullback(bundle: Bundle, needed: Sequence[bool]) -> Sequence[Tensor | None]:
        return gradients([bundle.get(position) for position in range(count)], needed)

    def branch(position: int) -> Callable[[Tensor, Sequence[bool]], list[Bundle]]:
        return lambda grad, _: [Bundle({position: grad})]

    trunk = Node(name, None, first._dtype, parents, pullback, saved)
    for position, result in enumerate(results):
        if isinstance(result._dtype, Inexact):
            result._node = Node(name, result._array.shape, result._dtype, [trunk], branch(position))
