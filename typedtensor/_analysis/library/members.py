"""A module's children, parameters and buffers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._analysis.library import containers, tensors
from typedtensor._analysis.registry import models, models_property, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    BUFFERS,
    CHILDREN,
    MISSING,
    OTHERS,
    UNCOUNTED,
    Dict,
    Given,
    Instance,
    Tensor,
)
from typedtensor._rules.sizes.dims import Opaque, Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

MODULE: Final = "tt.nn.Module"
_SOME: Final = Run((Opaque(str), ANYTHING), Unknown())  # among named members: there may be others

on_module = partial(under, MODULE)


def is_module(value: Value) -> bool:
    """Whether a value is certainly a module."""
    return type(value) is Instance and value.is_module


def _members(
    module: Value, is_wanted: Callable[[Value], bool], declared: Value = ()
) -> list[Value]:
    """Each attribute of one kind with its name, and a run wherever there may be more."""
    if not is_module(module) or OTHERS in module.slots or not are_names(declared):
        return [_SOME]
    found: list[Value] = []
    for name, value in module.slots.named().items():
        options = values.alternatives(value)
        if all(map(is_wanted, options)) or (name in declared and not joins.may_be_missing(value)):
            found.append((name, value))
        elif any(is_wanted(each) or each is ANYTHING or type(each) is Given for each in options):
            found.append(Run((name, joins.present(value)), Unknown()))
    return found


def are_names(declared: Value) -> bool:
    """Whether it is known which attributes have been declared."""
    return type(declared) is tuple and all(type(each) is str for each in declared)


def _children(module: Value) -> list[Value]:
    if not is_module(module):
        return [_SOME]
    found = _members(module, is_module, module.slots.get(CHILDREN, ()))
    if UNCOUNTED in module.slots:
        held = values.alternatives(joins.present(module.slots[UNCOUNTED]))
        last = joins.join_all(joins.any_item(e) if type(e) is tuple else e for e in held)
        found.append(Run((Opaque(str), last), Unknown()))
    return found


def _is_a_list(module: Value) -> bool:
    return is_module(module) and module.cls.our_name in ("ModuleList", "Sequential")


def _add_items(vm: Interpreter, variables: dict[str, Value]) -> Value:
    """Keep items whose number is not known apart, since their names are not known either."""
    module = variables["self"]
    if not _is_a_list(module) or type(last := module.slots.get(UNCOUNTED, ())) is not tuple:
        return MISSING
    items = vm.items(variables["items"])
    if not last and values.is_fixed(items):
        vm.heap.write(vm.frame.scope.slots, "items", items)  # an iterator gives them only once
        return MISSING
    vm.heap.write(module.slots, UNCOUNTED, last + items)
    return None


def _in_order(module: Value) -> tuple[Value, ...] | None:
    """The items of a list of modules that has some whose number is not known."""
    if not (is_module(module) and type(last := module.slots.get(UNCOUNTED)) is tuple):
        return None
    keys = list(module.slots)
    if any(key != "training" for key in keys[keys.index(UNCOUNTED) + 1 :]):
        return None  # a module has been set by its name since
    return (*containers.column(_children(module)[:-1], 1), *last)


def _iterate(vm: Interpreter, variables: dict[str, Value]) -> Value:
    items = _in_order(variables["self"])
    return MISSING if items is None else vm.heap.list(items, "iterator")


def _pick(vm: Interpreter, variables: dict[str, Value]) -> Value:
    items, index = _in_order(variables["self"]), variables.get("index")
    return vm.subscript(items, index) if items and values.is_size(index) else MISSING


OF_LISTS: Final = {"_add": _add_items, "__iter__": _iterate, "__getitem__": _pick}


def _walk(module: Value, prefix: Value, seen: set[int]) -> Iterator[Value]:
    if id(module) in seen:
        return
    seen.add(id(module))
    yield prefix, module
    for each in _children(module):
        name, child = each.item if type(each) is Run else each
        path = _dotted(prefix, name)
        if type(each) is not Run and is_module(child):
            yield from _walk(child, path, seen)
        elif child is not None:
            options = (
                e
                for option in values.alternatives(child)
                if is_module(option)
                for e in _walk(option, path, seen)
            )
            yield from (e if type(e) is Run else Run(e, Unknown()) for e in options)
            yield _SOME


def _dotted(prefix: Value, name: Value) -> Value:
    return f"{prefix}.{name}".lstrip(".") if type(prefix) is type(name) is str else Opaque(str)


def named_children(module: Value, **_: Value) -> list[Value]:
    """Each child once, with its name."""
    found = [each for each in _children(module) if type(each) is Run or each[1] is not None]
    first = {id(each[1]): each for each in reversed(found) if type(each) is not Run}
    return [e for e in found if type(e) is Run or not is_module(e[1]) or first[id(e[1])] is e]


def _named_modules(module: Value, prefix: Value = "", **_: Value) -> list[Value]:
    return list(_walk(module, prefix, set()))


def _named_tensors(role: str, module: Value, recurse: Value = True, **_: Value) -> list[Value]:
    found: list[Value] = []
    for each in _named_modules(module) if recurse is not False else [("", module)]:
        path, owner = each.item if type(each) is Run else each
        for member in _members(owner, lambda e: type(e) is Tensor and e.role == role):
            name, tensor = member.item if type(member) is Run else member
            is_certain = Run not in (type(each), type(member)) and type(recurse) is bool
            pair = _dotted(path, name), tensor
            found.append(pair if is_certain else Run(pair, Unknown()))
    return found


def _listing(
    find: Callable[..., list[Value]],
    is_named: bool,
    vm: Interpreter,
    module: Value,
    **options: Value,
) -> Value:
    found: list[Value] = find(module, **options)
    vm.steps += len(found) // 8
    runs = [each for each in found if type(each) is Run]
    if len(runs) > 2:  # each costs a loop several turns, and order is lost at the first in any case
        start, some = (
            next(i for i, each in enumerate(found) if each is runs[0]),
            Run(joins.any_item(runs), Unknown()),
        )
        found = [
            *found[:start],
            some,
            *(each for each in found[start:] if type(each) is not Run),
            some,
        ]
    return vm.heap.list(found if is_named else containers.column(found, 1), "iterator")


_FINDERS: Final[dict[str, Callable[..., list[Value]]]] = {
    "children": named_children,
    "modules": _named_modules,
    "parameters": partial(_named_tensors, "Parameter"),
    "buffers": partial(_named_tensors, "Buffer"),
}
for _name, _find in _FINDERS.items():
    models(f"{MODULE}.{_name}")(partial(_listing, _find, False))
    models(f"{MODULE}.named_{_name}")(partial(_listing, _find, True))


def _as_dict(vm: Interpreter, module: Value, found: list[Value]) -> Dict:
    registry = vm.heap.dict()
    containers.update(vm, registry, tuple(found))
    return Dict(registry.slots, module if is_module(module) else None)


@models("tt.nn.child_slots")
@models_property(f"{MODULE}._modules")
def _child_slots(vm: Interpreter, module: Value) -> Value:
    return _as_dict(vm, module, _children(module))


@models(f"{MODULE}._modules.setter")
def _replace_children(vm: Interpreter, module: Value, children: Value) -> None:
    old = _children(module)
    if not (values.is_fixed(old) and type(children) is Dict and joins.is_listed(children.slots)):
        vm.forget(module, children)
        return
    for name, _ in old:
        vm.heap.write(module.slots, name, MISSING)
    vm.heap.write(module.slots, CHILDREN, ())
    for name, child in children.slots.items():
        _add_module(vm, module, name, child)


def _own_tensors(role: str, vm: Interpreter, module: Value) -> Value:
    return _as_dict(vm, module, [*_named_tensors(role, module, recurse=False), _SOME])


models_property(f"{MODULE}._parameters")(partial(_own_tensors, "Parameter"))
models_property(f"{MODULE}._buffers")(partial(_own_tensors, "Buffer"))


@models(*on_module("add_module register_module"))
def _add_module(vm: Interpreter, self: Value, name: Value, module: Value) -> None:
    vm.set_attribute(self, name, module)
    if not is_module(module):
        declare(vm, self, CHILDREN, name)


def declare(vm: Interpreter, module: Value, kind: object, name: Value) -> None:
    """Note that an attribute is a child or a buffer, as its value may not show."""
    names: Value = module.slots.get(kind, ()) if is_module(module) else None
    if are_names(names) and not (type(name) is str and name in names):
        vm.heap.write(module.slots, kind, (*names, name))


@models(f"{MODULE}.register_parameter")
def _register_parameter(vm: Interpreter, self: Value, name: Value, param: Value) -> None:
    vm.set_attribute(self, name, param)


@models(f"{MODULE}.register_buffer")
def _register_buffer(
    vm: Interpreter, self: Value, name: Value, tensor: Value, persistent: Value = True
) -> None:
    vm.set_attribute(self, name, tensors.buffer(vm, tensor) if type(tensor) is Tensor else tensor)
    if type(tensor) is not Tensor:
        declare(vm, self, BUFFERS, name)


@models(*on_module("get_submodule get_parameter get_buffer"))
def _get(vm: Interpreter, module: Value, target: Value) -> Value:
    if type(target) is not str:
        return vm.forget(module)
    for name in filter(None, target.split(".")):
        module = vm.attribute(module, name)
    return module


@models(f"{MODULE}.set_submodule")
def _set_submodule(
    vm: Interpreter, self: Value, target: Value, module: Value, strict: Value = False
) -> None:
    path, _, name = target.rpartition(".") if type(target) is str else (target, None, target)
    _add_module(vm, _get(vm, self, path), name, module)
