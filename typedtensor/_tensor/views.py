"""Tensors that share memory, and writes into them."""

import weakref
from collections.abc import Callable
from functools import cache
from typing import NoReturn, TypeVar

from typedtensor._backend import arrays
from typedtensor._backend.arrays import Array
from typedtensor._graph.modes import mode
from typedtensor._tensor.base import Tensor, View, alias, storage_of
from typedtensor._tensor.dispatch import current_op
from typedtensor._tensor.recording import Edge, attach, positions_in_base, record, tracked

# The type of an in-place op's target, which is also its result.
Target = TypeVar("Target", bound=Tensor)


def as_view(array: Array, input: Tensor) -> Tensor:
    """An untracked tensor of an array that looks into `input`, for `record_jointly`."""
    result = alias(array, input)
    outer = input._view
    base = input if outer is None else outer.base
    result._view = View(base, base._node, mode.recording and (outer is None or outer.tracked))
    return result


def record_view(array: Array, input: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
    """Like `record`, for an array that looks into the memory of `input`."""
    result = as_view(array, input)
    if mode.recording:
        attach(result, [(input, gradient)])
    return result


def record_copied_view(array: Array, input: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
    """Like `record`, for a copy that stands in for a view, and so must not drift from `input`."""
    result = record(array, (input, gradient))
    storage = storage_of(result)
    storage.copied_from = weakref.ref(storage_of(input))
    storage.watch(result)
    return result


@cache
def _outdated(cls: type) -> type[Tensor]:
    def refuse(_: Tensor) -> NoReturn:
        raise RuntimeError(
            "this tensor came from a view or reshape that had to copy, and its base has been "
            "written since; take the view again after the write"
        )

    return type(cls.__name__, (cls,), {"__slots__": (), "_array": property(refuse)})


def prepare_write(target: Tensor, *sources: object) -> bool:
    """Check that `target` may be written, count the write, and say whether it is to be recorded."""
    array, view, storage = target._array, target._view, target._storage
    base = target if view is None else view.base
    recorded = tracked(target, base, *sources)
    problem = None
    if recorded and base._node is not None and not base._node.parents:
        problem = "is a leaf that requires grad, or a view of one; write under tt.no_grad()"
    elif recorded and view is not None and not view.tracked:
        problem = "is a view that was taken under no_grad; take it and write it in one mode"
    elif not getattr(array.flags, "writeable", True):
        problem = "is on read-only memory; .clone() it first"
    elif arrays.overlaps_itself(array):
        problem = "has several elements in one place, as after expand; .clone() it first"
    elif storage is not None and storage.source() is not None:
        problem = "is a view that had to copy, so its base would miss the write; .clone() it first"
    if problem is not None:
        raise RuntimeError(f"{current_op.get()} cannot write into a tensor that {problem}")
    if storage is not None:
        storage.writes += 1
        if storage.copies:
            for copy in storage.copies.values():
                copy.__class__ = _outdated(type(copy))
            storage.copies = None
    return recorded


def record_write(target: Tensor, *edges: Edge) -> None:
    """Give a tensor just written its new history. An edge may lead to its own old one."""
    result = alias(target._array, target)
    attach(result, edges)
    if target._view is None:
        _succeed(target, result)
        return
    base, positions = target._view.base, positions_in_base(target)
    shape = base._array.shape

    def outside_the_view(grad: Tensor) -> Tensor:
        rest = grad.flatten().clone()
        rest[positions] = 0
        return rest.reshape(shape)

    whole = alias(base._array, base)
    attach(whole, [(base, outside_the_view), (result, lambda grad: grad.flatten()[positions])])
    _succeed(base, whole)


def _succeed(tensor: Tensor, successor: Tensor) -> None:
    if tensor._node is not None and successor._node is not None:
        successor._node.retain, tensor._node.retain = tensor._node.retain, None
    tensor._node = successor._node


def update(target: Target, compute: Callable[[Tensor], Tensor], *sources: object) -> Target:
    """Do any op in place: write `compute(target)` over the target.

    `sources` are the other tensors that `compute` reads.
    """
    # The gradient may need the old values, which the write is about to destroy.
    result = compute(target.clone() if tracked(target, *sources) else target)
    return overwrite(target, result)


def overwrite(target: Target, source: Tensor) -> Target:
    """Write a tensor over another, broadcasting it and converting its dtype."""
    values = arrays.converted(source._array, target._dtype)
    recorded = prepare_write(target, source)
    target._array[...] = values
    if recorded:
        record_write(target, (target, _no_gradient), (source, lambda grad: grad))
    return target


def _no_gradient(grad: Tensor) -> Tensor:
    return grad.new_zeros(()).expand(grad.shape)
