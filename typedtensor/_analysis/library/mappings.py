"""Objects that are dicts too: those of a subclass of `dict`, and EasyDicts."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state.objects import (
    ENTRIES,
    MISSING,
    Arguments,
    Dict,
    External,
    Instance,
    List,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

SUBCLASS: Final = "dict.Subclass"  # the base that stands for `dict`
_AS_A_DICTS: Final = ("items", "keys", "values", "get", "pop", "setdefault", "update", "copy")


def is_a_dict(value: Value) -> bool:
    """Whether a value is an object of a subclass of `dict`."""
    return type(value) is Instance and value.cls.derives_from(SUBCLASS)


def entries_of(vm: Interpreter, value: Value) -> Value:
    """The plain dict that a value is. An object with none of its own has its attributes for one."""
    if type(value) is Dict:
        return value
    if not is_a_dict(value) or value.is_assumed:
        return vm.forget(value)
    return value.slots[ENTRIES] if ENTRIES in value.slots else Dict(value.slots)


def share_entries(vm: Interpreter, instance: Instance) -> None:
    """`instance.__dict__ = instance`."""
    entries = entries_of(vm, instance)
    if type(entries) is not Dict:
        vm.forget(instance)
        return
    for key, value in (dict.fromkeys(instance.slots, MISSING) | entries.slots).items():
        vm.heap.write(instance.slots, key, value)


def _as_a_dicts(name: str, vm: Interpreter, arguments: Arguments) -> Value:
    owner, *others = arguments.positional or (ANYTHING,)
    method = vm.attribute(entries_of(vm, owner), name)
    return vm.apply(method, arguments._replace(positional=tuple(others)))


for _name in _AS_A_DICTS:
    models(f"{SUBCLASS}.{_name}", takes_any=True)(partial(_as_a_dicts, _name))


@models(f"{SUBCLASS}.__init__", "builtins.dict.__init__", takes_any=True)
def _fill(vm: Interpreter, arguments: Arguments) -> None:
    _as_a_dicts("update", vm, arguments)


@models(f"{SUBCLASS}.__getitem__", "builtins.dict.__getitem__")
def _item(vm: Interpreter, owner: Value, key: Value) -> Value:
    if (fallback := vm.special(owner, "__missing__")) is MISSING:
        return vm.subscript(entries_of(vm, owner), key)
    found = partial(vm.subscript, entries_of(vm, owner), key)
    return vm.branch(_has(vm, owner, key), found, partial(vm.call, fallback, key))


@models(*under(SUBCLASS, "__setitem__ __delitem__"), "builtins.dict.__delitem__")
def _set_item(vm: Interpreter, owner: Value, key: Value, value: Value = MISSING) -> None:
    vm.set_subscript(entries_of(vm, owner), key, value)


@models(f"{SUBCLASS}.__contains__")
def _has(vm: Interpreter, owner: Value, key: Value) -> Value:
    return vm.compare(ast.In, key, entries_of(vm, owner))


def _by_builtin(name: str) -> Callable[[Interpreter, Value], Value]:
    return lambda vm, owner: vm.call(External(f"builtins.{name}"), entries_of(vm, owner))


models(f"{SUBCLASS}.__len__")(_by_builtin("len"))
models(f"{SUBCLASS}.__iter__")(_by_builtin("iter"))


@models(*under(SUBCLASS, "clear popitem fromkeys __or__ __ror__ __ior__"), takes_any=True)
def _unfollowed(vm: Interpreter, arguments: Arguments) -> Value:
    return vm.forget(*arguments.values)


@models("easydict.EasyDict", takes_any=True)
def _easy_dict(vm: Interpreter, arguments: Arguments) -> Value:
    entries = vm.apply(External("builtins.dict"), arguments)
    return _with_attributes(vm, entries, set())


def _with_attributes(vm: Interpreter, value: Value, outer: set[int]) -> Value:
    """A copy in which each dict's entries are its attributes."""
    if id(value) in outer:
        return vm.forget(value)
    converted = partial(_with_attributes, vm, outer=outer | {id(value)})
    if type(value) is Dict:
        made = vm.instance_of(SUBCLASS, {k: converted(v) for k, v in value.slots.items()})
        del made.slots[ENTRIES]
        return made
    is_a_list = type(value) is List and value.kind == "list"
    return vm.heap.list(map(converted, value.items)) if is_a_list else value
