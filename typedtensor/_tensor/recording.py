"""How an op leaves its gradient in the graph.

A gradient is a closure written in tensor ops. The tensors that it closes over are what it saves:
they stay alive until backward, and a write to one in the meantime is an error. So close over
`shape`, not over `input` for its shape. The engine undoes broadcasting and promotion.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType, MethodType, NoneType
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from typedtensor._backend import arrays, devices
from typedtensor._backend.arrays import Array
from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import REBUILT_VIEW, Bundle, Node, Saved, Version
from typedtensor._rules.dtypes import Inexact
from typedtensor._tensor.base import Tensor, View, reader, storage_of, view_of, wrap
from typedtensor._tensor.context import current_op


class from_result(NamedTuple):  # noqa: N801 - reads as a call where it is used
    """A gradient that takes `(grad, result)`. Closing over the result would make a cycle."""

    gradient: Callable[[Tensor, Tensor], Tensor]


Gradient: TypeAlias = Callable[[Tensor], Tensor] | from_result
# An input, which may be a number or None, and its gradient.
Edge: TypeAlias = tuple[object, Gradient]
# From each result's gradient, and whether each input needs its own, to each input's gradient.
JointGradient: TypeAlias = Callable[
    [Sequence[Tensor | None], Sequence[bool]], Sequence[Tensor | None]
]


def record(array: Array | np.generic, *edges: Edge) -> Tensor:
    """Make a tensor of a fresh array, given each input and the gradient for it."""
    result = wrap(array)
    for input, _ in edges:
        if isinstance(input, Tensor) and (input._node is not None or input._view is not None):
            if mode.recording:
                attach(result, edges)
            break
    return result


def attach(result: Tensor, edges: Sequence[Edge]) -> None:
    """Give a tensor the history that `edges` describe, if any of their inputs is tracked."""
    parents: list[Node] = []
    gradients: list[Any] = []
    saved: Saved = []
    reads_result = False
    for input, gradient in edges:
        if isinstance(input, Tensor):
            parent = input._node if input._view is None else node_of(input)
            if parent is not None:
                parents.append(parent)
                gradients.append(gradient)
                if type(gradient) is not FunctionType or gradient.__closure__:
                    _note_saved(gradient, saved)
                    reads_result |= type(gradient) is from_result
    if parents and isinstance(dtype := result._dtype, Inexact):
        # A `partial`, at a third of the cost.
        pullback: Callable[..., Any] = MethodType(_along_each_edge, gradients)
        if type(result._array) is not np.ndarray:
            pullback = devices.bound_beside(result._array, pullback)
        result._node = Node(current_op.get(), result._array.shape, dtype, parents, pullback, saved)
        if reads_result:
            _note_saved(result, saved)
            gradients[:] = [_given_result(each, result, result._node) for each in gradients]


def _along_each_edge(
    gradients: Sequence[Callable[[Tensor], Tensor]], grad: Tensor, needed: Sequence[bool]
) -> Sequence[Tensor | None]:
    if len(gradients) == 1:
        return (gradients[0](grad),)
    if grad._storage is None:
        storage_of(grad)  # it may go to several inputs, so none may take it for its `.grad`
    shares: list[Tensor | None] = []
    for gradient in gradients:  # `zip` in a comprehension would double the cost
        shares.append(gradient(grad) if needed[len(shares)] else None)
    return shares


def _given_result(gradient: Gradient, result: Tensor, node: Node) -> Callable[[Tensor], Tensor]:
    if not isinstance(gradient, from_result):
        return gradient
    values, history = reader(result._array, result), weakref.ref(node)

    def with_result(grad: Tensor) -> Tensor:
        again = values
        if mode.recording:  # a second derivative flows through the result too
            again = reader(values._array, values)
            again._node = history()
        return gradient.gradient(grad, again)

    return with_result


def record_jointly(
    results: Sequence[Tensor], inputs: Sequence[object], gradients: JointGradient
) -> None:
    """Give untracked results one history, for gradients that are best computed together.

    `gradients` takes the gradient of each result (None if none arrived) and whether each input
    needs its own.
    """
    if mode.recording and any(parents := list(map(node_of, inputs))):
        attach_jointly(results, parents, gradients, saved_by(gradients))


def attach_jointly(
    results: Sequence[Tensor],
    parents: Sequence[Node | None],
    gradients: JointGradient,
    saved: Saved,
) -> None:
    """`record_jointly`, for a caller that knows the inputs' nodes and what it saves."""
    name, first = current_op.get(), results[0]
    if type(first._array) is not np.ndarray:
        gradients = devices.bound_beside(first._array, gradients)
    if len(results) == 1 and isinstance(first._dtype, Inexact):
        first._node = Node(
            name,
            first._array.shape,
            first._dtype,
            parents,
            lambda grad, needed: _repeats_marked(gradients([grad], needed)),
            saved,
        )
        return
    stem = trunk(name, len(results), parents, gradients, saved)
    for position, result in enumerate(results):
        if isinstance(result._dtype, Inexact):
            result._node = branch(stem, position, result)


def trunk(
    name: str,
    count: int,
    parents: Sequence[Node | None],
    gradients: JointGradient,
    saved: Saved,
) -> Node:
    """The node where the gradients of an op's results meet."""

    def pullback(bundle: Bundle, needed: Sequence[bool]) -> Sequence[Tensor | None]:
        return _repeats_marked(gradients(list(map(bundle.get, range(count))), needed))

    return Node(name, None, None, parents, pullback, saved)


def branch(trunk: Node, position: int, result: Tensor) -> Node:
    """The node of one of an op's results."""

    def pullback(grad: Tensor, _: Sequence[bool]) -> list[Bundle]:
        return [Bundle({position: grad})]

    return Node(trunk.op, result._array.shape, result._dtype, [trunk], pullback)


def _repeats_marked(grads: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
    """Keep a tensor that goes to several inputs from becoming the `.grad` of one."""
    seen = set()
    for grad in grads:
        if grad is not None and id(grad) in seen:
            storage_of(grad)
        seen.add(id(grad))
    return grads


def saved_by(holder: Callable[..., Any] | Sequence[object]) -> Saved:
    """The memory of each tensor in a closure or a tuple, and how often it has been written."""
    saved: Saved = []
    _note_saved(holder, saved)
    return saved


_HOLD_NOTHING: Final = frozenset({bool, int, float, complex, str, slice, NoneType})
# Stands for the bare arrays in a closure. Nothing else can write them, but they should be freed.
_PRIVATE_MEMORY: Final = (Version(), 0)
# Closures may refer to each other in a ring.
_DEEPEST_CLOSURE: Final = 3


def _note_saved(value: Any, saved: Saved, depth: int = 0) -> None:
    if isinstance(value, Tensor):
        storage = value._storage or storage_of(value)
        saved.append((storage, storage.writes))
    elif type(value) is FunctionType:
        if value.__closure__ and depth < _DEEPEST_CLOSURE and not hasattr(value, "__wrapped__"):
            for cell in value.__closure__:
                try:
                    held = cell.cell_contents
                except ValueError:  # a variable of a branch not taken
                    continue
                if type(held) not in _HOLD_NOTHING:
                    _note_saved(held, saved, depth + 1)
    elif isinstance(value, (tuple, list)):
        for each in value:
            if type(each) not in _HOLD_NOTHING:
                _note_saved(each, saved, depth)
    elif type(value) is partial:
        _note_saved((value.func, *value.args, *value.keywords.values()), saved, depth)
    elif type(value) is MethodType:
        _note_saved(value.__self__, saved, depth)
    elif getattr(value, "ndim", 0) and hasattr(value, "strides"):
        saved.append(_PRIVATE_MEMORY)


def tracked(*values: object) -> bool:
    """Whether an op on these values would be recorded."""
    return mode.recording and any(map(node_of, values))


def node_of(value: object) -> Node | None:
    """The history of a tensor, brought up to date if it is a view of something since written."""
    if not isinstance(value, Tensor):
        return None
    view = value._view
    if view is not None and view.base._node is not view.base_node and view_of(value):
        _catch_up(value, view)
    return value._node


def _catch_up(tensor: Tensor, view: View) -> None:
    writes = storage_of(tensor).writes
    if view.origin == "no_grad" or writes == view.writes:
        return  # with no write, the base has only started or stopped requiring grad
    if view.origin == "Function":
        raise RuntimeError(
            "this tensor is a view returned by a custom Function, and its base has been written "
            "since, which would bypass the Function's backward; return a .clone() from forward"
        )
    positions, shape = positions_in_base(tensor), view.base._array.shape
    repeats = _may_repeat(tensor._array)

    def spread(grad: Tensor) -> Tensor:
        whole = grad.new_zeros(math.prod(shape))
        if repeats and isinstance(positions, Tensor):
            return whole.index_add(0, positions, grad.flatten()).reshape(shape)
        whole[positions] = grad.flatten()
        return whole.reshape(shape)

    successor = wrap(tensor._array)
    attach(successor, [(view.base, spread)])
    inherit_history(tensor, successor)
    if tensor._node is not None:
        tensor._node.op = REBUILT_VIEW
    view.base_node, view.writes = view.base._node, writes


def _may_repeat(array: Array) -> bool:
    """Whether the strides leave room for two elements to be in one place."""
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def inherit_history(tensor: Tensor, successor: Tensor) -> None:
    """Give a tensor the history of another. `retain_grad` follows it there, and hooks do not."""
    old, new = tensor._node, successor._node
    if old is not None and new is not None and old is not new and old.parents:
        new.retain, old.retain = old.retain, None
    tensor._node = new


def positions_in_base(tensor: Tensor) -> Tensor | slice:
    """The key that picks a view's elements, in order, out of its flattened base."""
    assert tensor._view is not None
    part, whole = tensor._array, tensor._view.base._array
    if part.dtype != whole.dtype:
        raise RuntimeError(
            "gradients cannot follow an in-place write between a complex tensor and its real or "
            "imaginary part; change a .clone() instead"
        )
    if whole.flags.c_contiguous and part.size:  # then the work is in proportion to the view
        start = (arrays.address(part) - arrays.address(whole)) // whole.itemsize
        if part.flags.c_contiguous:
            return slice(start, start + part.size)
        positions = np.asarray(start)
        for size, stride in zip(part.shape, part.strides, strict=True):
            positions = positions[..., None] + np.arange(size) * (stride // whole.itemsize)
    else:
        positions = arrays.positions_in(whole, part)
    return wrap(devices.moved(positions.reshape(-1), devices.device_of(whole)))
