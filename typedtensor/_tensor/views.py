"""Tensors that share memory, and writes into them."""

from collections.abc import Callable
from typing import Any, TypeVar

from typedtensor._backend import arrays, layouts
from typedtensor._backend.arrays import Array
from typedtensor._graph.modes import mode
from typedtensor._rules import memory
from typedtensor._rules.pointwise.arithmetic import stored
from typedtensor._tensor.base import (
    Tensor,
    View,
    alias,
    reader,
    storage_of,
    unless_row_major,
    view_of,
)
from typedtensor._tensor.context import current_op
from typedtensor._tensor.inference import describe, infer, naming
from typedtensor._tensor.layout.disguise import Step, drop_disguise, held_still
from typedtensor._tensor.layout.strides import Strides
from typedtensor._tensor.observers import Call
from typedtensor._tensor.recording import (
    Edge,
    attach,
    inherit_history,
    node_of,
    positions_in_base,
    record,
    tracked,
)
from typedtensor._tensor.registry import WRITES_INPUT
from typedtensor._tensor.storage import Storage

# The type of an in-place op's target, which is also its result.
Target = TypeVar("Target", bound=Tensor)


def as_view(input: Tensor, step: Step, strides: Strides | None) -> Tensor:
    """An untracked view, for `record_jointly`.

    `step` takes it from the array of `input`, and `strides` are those that PyTorch's would have.
    """
    result = alias(input, step)
    result._strides = None if strides is None else unless_row_major(result._array.shape, strides)
    outer = input._view and view_of(input)
    base = input if outer is None else outer.base
    origin = "no_grad" if not mode.recording else "op" if outer is None else outer.origin
    result._view = View(base, base._node, (result._storage or storage_of(result)).writes, origin)
    return result


def record_view(
    input: Tensor, step: Step, strides: Strides | None, gradient: Callable[[Tensor], Tensor]
) -> Tensor:
    """Like `record`, for a view of `input`. See `as_view`."""
    result = as_view(input, step, strides)
    if (input._node is not None or input._view is not None) and mode.recording:
        attach(result, [(input, gradient)])
    return result


def record_copied_view(array: Array, input: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
    """Like `record`, for a copy that stands in for a view, and so must not drift from `input`."""
    result = record(array, (input, gradient))
    _stand_in_for(storage_of(input), result)
    return result


def _stand_in_for(source: Storage, copy: Tensor) -> None:
    storage = copy._storage = Storage()
    storage.stand_in_for(source)
    storage.watch(copy)


def reveal(tensor: Tensor) -> Array:
    """A tensor's array, once it and all on its memory lie as their strides say."""
    drop_disguise(tensor, _left_on_a_copy)
    return tensor._array


def _left_on_a_copy(view: Tensor) -> None:
    node_of(view)  # its last chance to catch up with its base
    _stand_in_for(storage_of(view), view)


def prepare_write(target: Tensor, *sources: object) -> bool:
    """Check that `target` may be written, count the write, and say whether it is to be recorded."""
    array, view, storage = target._array, target._view and view_of(target), target._storage
    if storage is not None and storage.is_frozen:
        with naming(current_op.get("this")):
            raise memory.refusal()
    recorded = mode.recording and tracked(target, view and view.base, *sources)
    problem = _obstacle_to_recording(target, view) if recorded else None
    if problem is not None:
        pass
    elif arrays.overlaps_itself(array):
        problem = "has several elements in one place, as after expand; .clone() it first"
    elif not getattr(array.flags, "writeable", True):
        problem = "is on read-only memory; .clone() it first"
    elif storage is not None and storage.copied_from and storage.has_source():
        problem = "is a view that had to copy, so its base would miss the write; .clone() it first"
    if problem is not None:
        raise RuntimeError(f"{current_op.get()} cannot write into a tensor that {problem}")
    if storage is not None:
        storage.writes += 1
        if storage.copies:
            storage.outdate_copies()
    return recorded


def _obstacle_to_recording(target: Tensor, view: View | None) -> str | None:
    base = target if view is None else view.base
    if base._node is not None and not base._node.parents:
        return "is a leaf that requires grad, or a view of one; write under tt.no_grad()"
    if view is None:
        return None
    if view.origin == "no_grad":
        return "is a view that was taken under no_grad; take it and write it in one mode"
    if view.origin == "Function":
        return "is a view returned by a custom Function; .clone() it first"
    if base._dtype is not target._dtype:
        return "is one part of a complex tensor, while gradients are recorded; .clone() it first"
    if arrays.overlaps_itself(base._array):
        return "is a view of one with several elements in one place; .clone() it first"
    return None


def record_write(target: Tensor, *edges: Edge) -> None:
    """Give a tensor just written its new history. An edge may lead to its own old one."""
    result = reader(target._array, target)
    attach(result, edges)
    if target._view is None:
        inherit_history(target, result)
        return
    base, positions = target._view.base, positions_in_base(target)
    base_shape, shape = base._array.shape, target._array.shape

    def outside_the_view(grad: Tensor) -> Tensor:
        rest = grad.flatten().clone()
        rest[positions] = 0
        return rest.reshape(base_shape)

    def inside_the_view(grad: Tensor) -> Tensor:
        return grad.flatten()[positions].reshape(shape)

    whole = reader(base._array, base)
    covered = result._node is not None and target._array.size == base._array.size
    attach(whole, [(None if covered else base, outside_the_view), (result, inside_the_view)])
    inherit_history(base, whole)


def update(target: Target, compute: Callable[[Tensor], Tensor], *sources: object) -> Target:
    """Do any op in place: write `compute(target)` over the target.

    `sources` are the other tensors that `compute` reads.
    """
    # The gradient may need the old values, which the write is about to destroy.
    result = compute(target.clone() if tracked(target, *sources) else target)
    return overwrite(target, result, is_derived=result._node is not None)


def updated(target: Target, plain: Callable[..., Tensor], *args: Any, **options: Any) -> Target:
    """Write what an op gives over its first argument, which must have room for it."""

    def compute(old: Tensor) -> Tensor:
        result = plain(old, *args, **options)
        infer(stored, result, target)
        return result

    return update(target, compute, *args, *options.values())


def overwrite(target: Target, source: Tensor, *, is_derived: bool = False) -> Target:
    """Write a tensor over another, broadcasting it and converting its dtype.

    The old values get a gradient of zeros, unless the source `is_derived` from them.
    """
    values = arrays.converted(source._array, target._dtype)
    recorded = prepare_write(target, source)
    with held_still(target):
        layouts.assign(target._array, arrays.apart_from(target._array, values))
    if recorded:
        erased = None if is_derived else target
        record_write(target, (erased, _no_gradient), (source, lambda grad: grad))
    return target


def _no_gradient(grad: Tensor) -> Tensor:
    return grad.new_zeros(()).expand(grad.shape)


def is_frozen(value: object) -> bool:
    """Whether a value is a tensor on the memory of an immutable one."""
    return isinstance(value, Tensor) and value._storage is not None and value._storage.is_frozen


def frozen(tensor: Target) -> Target:
    """Make a tensor immutable. Its memory must be new, or else that of an immutable tensor."""
    tensor._whole()._freeze()
    return tensor


def writable(tensor: Tensor) -> Tensor:
    """A tensor whose memory may be kept and written later: itself, or a copy if it is immutable."""
    return tensor.clone() if is_frozen(tensor) else tensor


def with_immutables(call: Call, carry_out: Callable[[Call], Any]) -> Any:
    """Carry out a call that was given an immutable tensor, as its op's traits demand."""
    op, arguments = call.op, _by_name(call)
    first = next(iter(arguments.values()))
    # Before the op starts, so that it is not stopped between two of its writes.
    if WRITES_INPUT in op.traits and is_frozen(first):
        raise memory.refusal()
    for name in op.writes.of_call(arguments) if op.writes else ():
        if is_frozen(arguments.get(name)):
            raise memory.refusal(name)

    def copy_stands_for_a_view(result: Tensor) -> bool:
        if not is_frozen(first) or op.view in (memory.EACH, memory.IF_BASIC):
            return False
        return memory.stays_immutable(op.view, describe(first), describe(result), arguments)

    def settled(result: Any) -> Any:
        if isinstance(result, tuple):
            return tuple.__new__(type(result), map(settled, result))
        if not isinstance(result, Tensor):
            return result
        if op.view is memory.NEVER:
            return writable(result)
        return frozen(result) if is_frozen(result) or copy_stands_for_a_view(result) else result

    return settled(carry_out(call))


def _by_name(call: Call) -> dict[str, Any]:
    """A call's arguments, in the order of the parameters. Of a `*args`, it has the first."""
    parameters = call.op.signature.parameters
    given = dict(zip(parameters, call.args, strict=False)) | call.kwargs
    return {name: given[name] for name in parameters if name in given} | given
