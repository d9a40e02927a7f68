"""Reading and writing items."""

from __future__ import annotations

from typing import TYPE_CHECKING

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.library import arrays, constants, ops, records
from typedtensor._analysis.python import blame, paths
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    ITEMS,
    MISSING,
    OTHERS,
    Array,
    Bag,
    Class,
    Dict,
    External,
    Form,
    Given,
    Instance,
    List,
    Scope,
    Tensor,
)
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


def read(vm: Interpreter, owner: Value, key: Value) -> Value:
    """`owner[key]`."""
    if type(owner) is tuple:
        return _of_items(vm, owner, key)
    match owner:
        case Tensor():
            return ops.apply(vm, "index", owner, key)
        case Array():
            return arrays.indexed(vm, owner, key)
        case List(items=items):
            found = _of_items(vm, items, key)
            return vm.heap.list(found) if type(key) is Slice else found
        case Dict():
            return entry(vm, owner, key)
        case str() | range():
            known = constants.lowered(key)
            if known is MISSING:
                return Opaque(str) if type(owner) is str else ANYTHING
            return constants.computed(vm, type(owner).__getitem__, owner, known)
        case Instance() if (method := vm.special(owner, "__getitem__")) is not MISSING:
            return vm.call(method, key)
        case Instance():
            is_tuple = records.is_named_tuple(owner)
            return _of_items(vm, records.fields_of(owner), key) if is_tuple else vm.forget(owner)
        case Scope() if type(key) is str:
            return vm.attribute(owner, key)
        case External("sys.modules"):
            return vm.importer.module(key, vm.frame.scope.source) if type(key) is str else ANYTHING
        case Class() | External() | Form():
            return Form(owner, key if type(key) is tuple else (key,))
        case Given(item=Tensor() as item) if values.is_size(key):
            return item
        case Given() if type(key) in (str, int):
            return vm.part(owner, key)
        case OneOf():
            return paths.over(vm, owner, lambda each: read(vm, each, key))
        case Bag() if type(one := vm.pooled(owner)) in (List, Dict):
            return read(vm, one, key)
        case Bag():
            return OneOf((ANYTHING, owner))
        case None:
            vm.give_up()
    return ANYTHING


def _position(vm: Interpreter, key: Value) -> Value:
    key = key.size if type(key) is Given else int(key) if type(key) is bool else key
    return vm.trial.counted(key) if vm.trial and isinstance(key, Symbolic) else key


def _is_reachable(items: tuple[Value, ...], position: int) -> bool:
    """Whether there is no run between a position and the end that it counts from."""
    passed = items[:position] if position >= 0 else items[position:]
    return values.is_fixed(items) or (len(passed) == abs(position) and values.is_fixed(passed))


def _as_slice(vm: Interpreter, items: tuple[Value, ...], key: Slice) -> slice | None:
    start, stop, step = bounds = [_position(vm, each) for each in key]
    if not all(each is None or type(each) is int for each in bounds) or step == 0:
        return None
    is_exact = step in (None, -1) or values.is_fixed(items)
    is_exact &= all(_is_reachable(items, end) for end in (start, stop) if end is not None)
    return slice(*bounds) if is_exact else None


def _of_items(vm: Interpreter, items: tuple[Value, ...], key: Value) -> Value:
    if type(key) is Slice:
        exact = _as_slice(vm, items, key)
        return items[exact] if exact else items and values.any_number_of(joins.any_item(items))
    key = _position(vm, key)
    if type(key) is not int or not _is_reachable(items, key + 1 if key >= 0 else key):
        found = joins.any_item(items)
        return Unknown() if isinstance(found, Unknown) else found
    if not -len(items) <= key < len(items):
        refuse_position(vm, items, key)
    return items[key]


def refuse_position(vm: Interpreter, items: tuple[Value, ...], position: int) -> None:
    """End the path at an IndexError, which is a finding if it is about sizes or tensors."""
    if not blame.concerns_tensors(vm) or (vm.trial and vm.trial.sizes):
        vm.give_up()
    if items and all(map(values.is_size, items)):
        vm.fail("shape", f"{values.show(items)} has no size at position {position}")
    if items and all(type(each) is Tensor for each in items):
        vm.fail("shape", f"there are {len(items)} tensors, and none at position {position}")
    vm.give_up()


def entry(vm: Interpreter, owner: Dict, key: Value, default: Value = MISSING) -> Value:
    """What a dict has under a key. With no default, there being nothing ends the path."""
    slots, known = owner.slots, constants.as_key(key)
    vm.importer.fill(vm, owner, key)
    if owner.factory is not None and default is MISSING:
        default = vm.call(owner.factory)
        write(vm, owner, key, entry(vm, owner, key, default))
    if known is MISSING:
        options = [*slots.values(), default]
    elif known in slots and not joins.may_be_missing(slots[known]):
        return slots[known]
    else:
        others = slots.get(OTHERS, MISSING)
        others = others.part(known) if type(others) is Given else others
        options = [slots.get(known, MISSING), others, MISSING if type(others) is Given else default]
    found = [joins.present(each) for each in options if each is not MISSING]
    if not found:
        vm.give_up()
    vm.surprises += default is MISSING
    return joins.join_all(found)


def write(vm: Interpreter, owner: Value, key: Value, value: Value) -> None:
    """`owner[key] = value`, or with MISSING `del owner[key]`."""
    match owner:
        case Tensor():
            ops.apply(vm, "set_item", owner, key, value)
        case List():
            vm.heap.write(owner.slots, ITEMS, _replaced(vm, owner.items, key, value))
        case Dict(owner=Instance() as module):
            vm.set_attribute(module, key, value)
        case Dict():
            _write_entry(vm, owner, key, value)
        case Instance():
            is_deleted = value is MISSING
            method = vm.special(owner, "__delitem__" if is_deleted else "__setitem__")
            if method is MISSING:
                vm.forget(owner, value)
            else:
                vm.call(method, *((key,) if is_deleted else (key, value)))
        case Scope():
            vm.set_attribute(owner, key, value)
        case Given():
            vm.set_part(owner, key, value)
        case OneOf():
            paths.over(vm, owner, lambda each: write(vm, each, key, value), value)
        case _:
            vm.forget(owner, value)


def _replaced(vm: Interpreter, items: tuple[Value, ...], key: Value, value: Value) -> Value:
    added = () if value is MISSING else vm.items(value) if type(key) is Slice else (value,)
    if type(position := _position(vm, key)) is int:
        key = Slice(position, position + 1 or None)
    exact = _as_slice(vm, items, key) if type(key) is Slice else None
    if exact is None or exact.step is not None:
        keeps_length = type(key) is not Slice and added and values.is_fixed(items)
        if keeps_length:
            return tuple(joins.join(each, value) for each in items)
        return (Run(joins.any_item(items + added), Unknown()),)
    changed = list(items)
    changed[exact] = added
    return tuple(changed)


def _write_entry(vm: Interpreter, owner: Dict, key: Value, value: Value) -> None:
    slots = owner.slots
    if (known := constants.as_key(key)) is not MISSING:
        vm.heap.write(slots, known, value)
        return
    for each in {*slots, OTHERS}:
        vm.heap.write(slots, each, joins.join_slot(each, [slots.get(each, MISSING), value]))
