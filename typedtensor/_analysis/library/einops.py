"""The functions of einops."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._analysis.facts import effects
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import ops
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import Given, List, Tensor
from typedtensor._rules import einops as rules
from typedtensor._rules.errors import OpError
from typedtensor._rules.sizes.dims import Unknown, differ, product, total

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


def _names(function: str, module: str = "einops") -> tuple[str, str]:
    return f"einops.{function}", f"einops.{module}.{function}"


def _is_ours(subject: Value) -> bool:
    """Whether einops is given tensors of ours, and not numpy's arrays or who knows what."""
    items = (
        subject.items if type(subject) is List else subject if type(subject) is tuple else [subject]
    )
    return any(type(each) is Tensor for each in values.alternatives(joins.any_item(items)))


def lengths(given: dict[str, Value]) -> Value:
    """The lengths of axes, as the rules take them."""
    sizes = (each.size if type(each) is Given else each for each in given.values())
    return tuple(zip(given, (n if values.is_size(n) else Unknown() for n in sizes), strict=True))


def _by_pattern(
    name: str, vm: Interpreter, tensor: Value, pattern: Value, /, **axes: Value
) -> Value:
    if not _is_ours(tensor):
        return ANYTHING
    given = {"tensor": tensor, "pattern": pattern, "axes_lengths": lengths(axes)}
    result = ops.answer(vm, name, getattr(rules, name), given)
    return effects.of_op(vm, "reshape", {"input": tensor}, result)


def _rearranging(name: str, vm: Interpreter, tensor: Value, pattern: Value, **axes: Value) -> Value:
    return _by_pattern(name, vm, tensor, pattern, **axes)


for _name in ("rearrange", "repeat"):
    models(*_names(_name))(partial(_rearranging, _name))


@models(*_names("reduce"))
def _reduce(
    vm: Interpreter, tensor: Value, pattern: Value, reduction: Value, **axes: Value
) -> Value:
    if reduction in ("rearrange", "repeat") if type(reduction) is str else False:
        return _by_pattern(reduction, vm, tensor, pattern, **axes)
    if not _is_ours(tensor):
        return ANYTHING
    given = {"tensor": tensor, "pattern": pattern, "reduction": reduction}
    result = ops.answer(vm, "reduce", rules.reduce, given | {"axes_lengths": lengths(axes)})
    return effects.derived(vm, result, tensor, None)


@models(*_names("einsum"))
def _einsum(vm: Interpreter, first: Value, *others: Value) -> Value:
    *tensors, pattern = first, *others
    if not _is_ours(tuple(tensors)):
        return ANYTHING
    given = {"tensors": tuple(tensors), "pattern": pattern}
    return effects.of_op(vm, "einsum", given, ops.answer(vm, "einsum", rules.einsum, given))


@models(*_names("pack", "packing"))
def _pack(vm: Interpreter, tensors: Value, pattern: Value) -> Value:
    items = vm.items(tensors)
    if not _is_ours(items) or type(pattern) is not str:
        return ANYTHING
    result = ops.answer(vm, "pack", rules.pack, {"tensors": items, "pattern": pattern})
    result = effects.of_op(vm, "cat", {"tensors": items}, result)
    if type(result) is not tuple:
        return ops.unknown_tensor(), ANYTHING
    if not all(type(each) is Tensor and values.is_fixed(each.spec.shape) for each in items):
        return result[0], ANYTHING
    before, after = rules.around_star(pattern)
    return result[0], vm.heap.list(e.spec.shape[before : e.spec.ndim - after] for e in items)


@models(*_names("unpack", "packing"))
def _unpack(vm: Interpreter, tensor: Value, packed_shapes: Value, pattern: Value) -> Value:
    if type(tensor) is not Tensor or type(pattern) is not str:
        return ANYTHING
    ops.answer(vm, "unpack", rules.unpack, {"tensor": tensor, "pattern": pattern})
    shape, listed = tensor.spec.shape, vm.items(packed_shapes)
    pieces = [vm.items(each) for each in listed]
    is_known = all(values.is_size(n) and n != -1 for piece in pieces for n in piece)
    if not (is_known and values.is_fixed(shape + listed)):
        return vm.heap.list(values.any_number_of(ops.unknown_tensor(tensor.spec.dtype)))
    try:
        star, _ = rules.around_star(pattern)
    except OpError:
        return ANYTHING
    needed = total(map(product, pieces))
    if differ(*values.loosened((needed, shape[star]))):
        vm.fail("shape", f"needs a size of {needed} for *, got {tensor.spec}", subject="unpack")
    shapes = ((*shape[:star], *piece, *shape[star + 1 :]) for piece in pieces)
    results = tuple(Tensor(tensor.spec.with_shape(each)) for each in shapes)
    return vm.heap.list(effects.of_op(vm, "reshape", {"input": tensor}, results))
