"""Reading and writing attributes."""

from __future__ import annotations

import ast
from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import devices, modes
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Value
from typedtensor._analysis.library import arrays, externals, managers, mappings, members, tensors
from typedtensor._analysis.python import declarations, paths
from typedtensor._analysis.registry import MODELS, PROPERTIES
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.objects import (
    BUFFERS,
    ENTRIES,
    MISSING,
    OTHERS,
    Array,
    Bag,
    Class,
    Descriptor,
    Device,
    Dict,
    External,
    Form,
    Function,
    Given,
    Instance,
    List,
    Mutable,
    Partial,
    Rule,
    Scope,
    Super,
    Tensor,
    Usual,
    bound,
)
from typedtensor._rules.dtypes import DType

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


_EXAMPLES: Final[dict[str, object]] = {
    "list": [],
    "set": set(),
    "dict": OrderedDict(),
    "iterator": iter(()),
}
_TELLING: Final = ("requires_grad_", "detach_", "__enter__")


def read(vm: Interpreter, owner: Value, name: str, default: Value) -> Value:
    """`owner.name`. `default` is for when there certainly is none."""
    if name in _TELLING and type(owner) not in (Instance, Tensor, Super, OneOf):
        _note_unseen(vm, name)
    match owner:
        case Instance():
            found = _of_instance(vm, owner, name, default)
            is_lost = found is ANYTHING and default is ANYTHING
            return declarations.of_instance(vm, owner, name) if is_lost else found
        case Tensor():
            return tensors.attribute(vm, owner, name)
        case Scope():
            return vm.importer.member(vm, owner, name, default)
        case External():
            return externals.member(vm, owner, name, default)
        case Class():
            return _of_class(vm, owner, name, default)
        case Super(after=after, receiver=receiver):
            cls = receiver.cls if isinstance(receiver, Instance) else receiver
            lineage = (cls, *cls.ancestors) if isinstance(cls, Class) else (after, *after.ancestors)
            start = next((i for i, each in enumerate(lineage) if each is after), len(lineage))
            return _offered(vm, _inherited(lineage[start + 1 :], name), receiver, ANYTHING)
        case OneOf():
            return paths.over(vm, owner, lambda each: read(vm, each, name, default))
        case Given(kind=Class() as cls) if declarations.declares(vm, cls, name):
            return declarations.of_given(vm, owner, name)
        case Given():
            method = "change" if name in syntax.CHANGING else name
            is_method = f"given.{method}" in MODELS and (name != "size" or not owner.family)
            return bound(External(f"given.{method}"), owner) if is_method else vm.part(owner, name)
        case Bag() if type(one := vm.pooled(owner)) is Instance and name in one.slots:
            return one.slots[name]
        case Bag():
            return _of_bag(owner, name)
        case Device():
            return devices.attribute(vm, owner, name)
        case Array():
            return arrays.attribute(owner, name)
        case Rule(real=real):
            return externals.lifted(getattr(real, name, ANYTHING))
        case Form(origin=origin):
            return read(vm, origin, name, default)
        case Descriptor() if name == "setter":
            return bound(External("builtins.property.setter"), owner)
        case Partial(callee, given) if name in ("func", "args", "keywords"):
            keywords = vm.heap.dict(given.named) if given.others is MISSING else ANYTHING
            return {"func": callee, "args": given.positional, "keywords": keywords}[name]
        case Function() if name == "__name__":
            return owner.name
        case Function() if name == "__module__":
            return owner.home.source.name
        case DType() if name in ("is_floating_point", "is_complex", "itemsize"):
            return getattr(owner, name)
        case None if default is ANYTHING:
            vm.give_up()
    return _of_builtin(vm, owner, name, default)


def _note_unseen(vm: Interpreter, name: str) -> None:
    """Something that is not known is about to set gradient flags or modes."""
    if name == "__enter__":
        vm.modes = modes.UNKNOWN
    else:
        vm.lose_track(gradients=True)


def _of_bag(bag: Bag, name: str) -> Value:
    """Nothing is known of it, but it still leads to the objects that it may be."""
    held = list(forgetting.contents(bag))
    classes = {id(each.cls): each.cls for each in held if type(each) is Instance}.values()
    is_method = any(_inherited((each, *each.ancestors), name) is not MISSING for each in classes)
    if is_method or any(type(each) is not Instance for each in held):
        return OneOf((ANYTHING, bag))
    found = tuple(filter(joins.has_identity, (each.slots.get(name) for each in held)))
    return OneOf((ANYTHING, Bag(found))) if found else ANYTHING


def _of_builtin(vm: Interpreter, owner: Value, name: str, default: Value) -> Value:
    if type(owner) is tuple and any(type(each) is Tensor for each in owner):
        _, fields = vm.named_results.get(id(owner), (owner, ["values", "indices"]))
        if name in fields and len(fields) == len(owner):
            return owner[fields.index(name)]
        if default is ANYTHING and tensors.has_attribute(name) and not hasattr(owner, name):
            vm.fail("attribute", f"{name} needs a tensor, got a tuple of them")
    if type(owner) in (str, int) and name == "value" and default is ANYTHING:
        return owner  # it is the member of an enum
    if type(owner) not in (List, Dict, tuple, str, int, float, type(None)):
        return ANYTHING
    kind = owner.kind if type(owner) is List else type(owner).__name__.lower()
    method, example = External(f"builtins.{kind}.{name}"), _EXAMPLES.get(kind, owner)
    if method.name in MODELS or callable(getattr(example, name, None)):
        return bound(method, owner)
    return ANYTHING if type(owner) is tuple or hasattr(example, name) else default


def _inherited(lineage: Sequence[Value], name: str) -> Value:
    """What the first class that has a name gives it, or MISSING."""
    is_open = False
    for each in lineage:
        if type(each) is Class:
            if name in each.slots:
                return joins.present(each.slots[name])
        elif each is ANYTHING:
            is_open = True
        elif (member := f"{each.name}.{name}") in MODELS or member in PROPERTIES:
            return External(member)
    return ANYTHING if is_open else MISSING


def _offered(vm: Interpreter, member: Value, receiver: Value, default: Value) -> Value:
    """A class's member, as it is when it is read from an object or from the class."""
    is_instance = not isinstance(receiver, Class)
    match member:
        case Function():
            return bound(member, receiver) if is_instance else member
        case Partial(callee) if (
            callee is ANYTHING or callee is managers.MAKER
        ):  # a decorated method
            return bound(member, receiver) if is_instance else member
        case External(name) if name in PROPERTIES:
            return PROPERTIES[name](vm, receiver) if is_instance else ANYTHING
        case External(name) if is_instance and name.startswith("builtins.dict."):
            return bound(External(name.replace("builtins.dict", mappings.SUBCLASS)), receiver)
        case External(name, path="") if name in MODELS and (
            is_instance or name.endswith("Function.apply")
        ):
            return bound(member, receiver)
        case Descriptor("staticmethod", function):
            return function
        case Descriptor("classmethod", function):
            return bound(function, receiver.cls if isinstance(receiver, Instance) else receiver)
        case Descriptor(_, function):
            return vm.call(function, receiver) if is_instance else ANYTHING
        case Instance() if special(vm, member, "__get__") is not MISSING:
            return ANYTHING
        case OneOf():
            return paths.over(vm, member, lambda each: _offered(vm, each, receiver, default))
    return default if member is MISSING else member


def special(vm: Interpreter, instance: Instance, name: str) -> Value:
    """A method that Python looks up on an object's class, or else MISSING."""
    member = _inherited((instance.cls, *instance.cls.ancestors), name)
    return MISSING if member is ANYTHING else _offered(vm, member, instance, MISSING)


def _of_class(vm: Interpreter, cls: Class, name: str, default: Value) -> Value:
    if name == "__name__":
        return cls.name
    if name == "__module__":
        return cls.source.name
    return _offered(vm, _inherited((cls, *cls.ancestors), name), cls, default)


def _of_instance(vm: Interpreter, instance: Instance, name: str, default: Value) -> Value:
    own = instance.slots.get(name, MISSING)
    if own is not MISSING and not joins.may_be_missing(own):
        return vm.guess(own.value) if type(own) is Usual else own
    found = _not_its_own(vm, instance, name, default if own is MISSING else MISSING)
    if own is MISSING:
        return found
    options = [joins.present(own), default if found is MISSING else found]
    return options[0] if found is MISSING and default is ANYTHING else joins.join_all(options)


def _not_its_own(vm: Interpreter, instance: Instance, name: str, default: Value) -> Value:
    cls, others = instance.cls, instance.slots.get(OTHERS, MISSING)
    if name == "__class__":
        return ANYTHING if instance.is_assumed else cls
    if name == "__dict__":
        return vm.forget(instance) if ENTRIES in instance.slots else Dict(instance.slots)
    member = _inherited((cls, *cls.ancestors), name)
    if instance.is_assumed and _may_be_overridden(member, name):
        return declarations.unread(member, instance) if isinstance(member, Function) else ANYTHING
    if others is not MISSING and not isinstance(member, Function | Descriptor | External):
        return others.part(name) if type(others) is Given else ANYTHING
    if member is MISSING and (method := special(vm, instance, "__getattr__")) is not MISSING:
        is_asked = default is not ANYTHING and mappings.is_a_dict(instance)  # whether it has one
        if is_asked and vm.compare(ast.In, name, instance) is not True:
            return ANYTHING
        return vm.call(method, name)
    return _offered(vm, member, instance, ANYTHING if instance.is_assumed else default)


def _may_be_overridden(member: Value, name: str) -> bool:
    """What is private is taken to be overridden only in its own file, where that can be seen."""
    is_property = isinstance(member, Descriptor) and member.kind.endswith("property")
    return not (is_property or name.startswith("_") or isinstance(member, External))


def write(vm: Interpreter, owner: Value, name: Value, value: Value) -> None:
    """`owner.name = value`, or with MISSING `del owner.name`."""
    if type(name) is str and name in syntax.RESHAPING and not isinstance(owner, Mutable | Tensor):
        arrays.change_in_place(vm)
    if type(owner) is OneOf:
        paths.over(vm, owner, lambda each: write(vm, each, name, value), value)
    elif type(owner) is Tensor and type(name) is str:
        tensors.set_attribute(vm, owner, name, value)
    elif joins.is_same(name, "requires_grad") and not isinstance(owner, Instance | Class | Scope):
        vm.lose_track(gradients=True)
    elif owner is ANYTHING and joins.is_same(name, "data"):  # it may be any parameter
        vm.lose_track(devices=True)
        vm.forget(value)
    elif type(owner) is Given:
        vm.set_part(owner, name, value)
    elif value is owner and joins.is_same(name, "__dict__") and mappings.is_a_dict(owner):
        mappings.share_entries(vm, owner)
    elif type(name) is not str or name in ("__class__", "__dict__"):
        vm.forget(owner, value)
    elif isinstance(owner, Instance):
        _write_to_instance(vm, owner, name, value)
    elif isinstance(owner, Class | Scope):
        vm.heap.write(owner.slots, name, value)
    else:
        vm.forget(value, owner if type(owner) in (Bag, Dict) else None)


def _write_to_instance(vm: Interpreter, instance: Instance, name: str, value: Value) -> None:
    lineage = (instance.cls, *instance.cls.ancestors)
    member, override = _inherited(lineage, name), _inherited(lineage, "__setattr__")
    is_a_dicts = joins.is_same(override, External("builtins.dict.__setitem__"))
    if (isinstance(override, Function) or is_a_dicts) and value is not MISSING:
        vm.call(override, instance, name, value)
    elif value is MISSING and mappings.is_a_dict(instance):
        vm.forget(instance)
    elif isinstance(member, Descriptor) and member.kind == "property":
        vm.call(member.setter or ANYTHING, instance, value)
    elif isinstance(member, External) and f"{member.name}.setter" in MODELS:
        vm.call(External(f"{member.name}.setter"), instance, value)
    else:
        vm.replacements += name in instance.slots
        if type(old := instance.slots.get(name)) is Tensor and old.role == "Buffer":
            members.declare(vm, instance, BUFFERS, name)
        vm.heap.write(instance.slots, name, value)
