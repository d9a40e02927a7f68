"""The builtins that ask about classes and attributes."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import numbers
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Value
from typedtensor._analysis.library import mappings, records, tensors
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    MISSING,
    Arguments,
    Array,
    Choice,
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
    Partial,
    Scope,
    Super,
    Tensor,
    Test,
)
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Opaque
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_HOMES: Final[dict[str, Any]] = {
    "builtins": builtins,
    "numbers": numbers,
    "typing": collections.abc,
    "collections.abc": collections.abc,
}
_PROTOCOLS: Final = {"Iterable": "__iter__", "Callable": "__call__", "Sized": "__len__"}
_CALLABLES: Final = {"functools.partial": Partial, "types.FunctionType": Function}
_ABSENT: Final = Partial(None, Arguments())  # it has an identity, and so is kept through joins
_KINDS: Final = {"list": list, "set": set, "iterator": map}


@models("builtins.isinstance")
def _is_instance(vm: Interpreter, value: Value, wanted: Value) -> Value:
    if type(value) is OneOf:
        return joins.join_all(_is_instance(vm, each, wanted) for each in value.options)
    options = _classes_in(wanted)
    if type(value) is Given:
        names = sorted(getattr(each, "name", "") for each in options)
        is_likely = not {"builtins.int", "tt.Tensor"}.isdisjoint(names)
        return Test(choice=Choice(value.part(f"is {' or '.join(names)}"), default=is_likely))
    return _any([_is_of(vm, value, each) for each in options])


def _any(tests: list[bool | None]) -> bool | Test:
    return True if any(tests) else Test() if None in tests else False


def _classes_in(wanted: Value) -> list[Value]:
    members = (
        wanted.arguments if type(wanted) is Form else wanted if type(wanted) is tuple else None
    )
    return (
        [wanted]
        if members is None
        else [each for member in members for each in _classes_in(member)]
    )


def _real(wanted: Value) -> type | None:
    home, _, name = wanted.name.rpartition(".") if type(wanted) is External else ("", "", "")
    real = getattr(_HOMES.get(home), name, None)
    return real if isinstance(real, type) else None


def _python_class(value: Value) -> type | None:
    """The builtin class of a value, if it has one and that is known."""
    if type(value) in CONSTANTS or type(value) is tuple:
        return type(value)
    match value:
        case List(kind=kind):
            return _KINDS[kind]
        case Dict():
            return dict
        case Slice():
            return slice
        case Test():
            return bool
        case Opaque(kind) if kind is float:
            return float
        case Function() | Partial():
            return partial
    return int if values.is_size(value) else None


def _is_of(vm: Interpreter, value: Value, wanted: Value) -> bool | None:
    """Whether a value is an instance of one class, or None if that is not known."""
    if wanted is None:
        return value is None if value is not ANYTHING else None
    if type(wanted) not in (Class, External):
        return None
    if type(value) is Instance:
        return _is_instance_of(vm, value, wanted)
    if wanted.name in _CALLABLES and (type(value) in (Function, Class, Partial) or _is_ours(value)):
        is_method = type(value) is Partial and value.arguments.positional
        return (
            None if is_method or type(value) is External else type(value) is _CALLABLES[wanted.name]
        )
    real, own = _real(wanted), _python_class(value)
    if own is not None:
        is_special = wanted.name in ("tt.Size", "collections.OrderedDict") and own in (tuple, dict)
        is_special |= own is partial and wanted.name.startswith("types.")
        return None if is_special else real is not None and issubclass(own, real)
    if type(value) is Tensor:
        if wanted.name in (*tensors.OF_ONE_DTYPE, "tt.Immutable"):
            return None
        return wanted.name in ("tt.Tensor", f"tt.nn.{value.role}") or real in (
            object,
            collections.abc.Iterable,
        )
    if type(value) is Device:
        return wanted.name == "tt.device" or real is object
    if type(value) is Array:
        if not any(map(values.is_size, value.spec.shape)):  # it may be one of numpy's scalars
            return False if wanted.name == "tt.Tensor" or real in (list, tuple, dict) else None
        return wanted.name == "numpy.ndarray" or real in (object, collections.abc.Iterable)
    if isinstance(value, Class | DType) or _is_ours(value):
        is_class = type(value) is Class or None if real is type else None
        return (
            is_class
            if real in (type, object, collections.abc.Callable) or "type" in wanted.name.lower()
            else False
        )
    return None


def _is_ours(value: Value) -> bool:
    return type(value) is External and value.name.startswith("tt.")


def _is_instance_of(vm: Interpreter, instance: Instance, wanted: Value) -> bool | None:
    if _derives(instance.cls, wanted):
        return True
    if mappings.is_a_dict(instance) and type(wanted) is External:
        return None if (real := _real(wanted)) is None else issubclass(dict, real)
    if instance.is_assumed or (instance.cls.is_open and type(wanted) is External):
        return None
    if (method := _PROTOCOLS.get(wanted.name.rpartition(".")[2])) and type(wanted) is External:
        return vm.special(instance, method) is not MISSING
    if type(wanted) is Class and any("Protocol" in ast.unparse(each) for each in wanted.node.bases):
        return None
    return records.is_named_tuple(instance) and _real(wanted) in (tuple, collections.abc.Sequence)


def _derives(cls: Class, wanted: Value) -> bool:
    if (
        type(wanted) is Class
    ):  # a file that is checked may be imported too, and has each class twice
        return any(each.node is wanted.node for each in cls.lineage)
    return type(wanted) is External and cls.derives_from(wanted.name)


@models("builtins.issubclass")
def _is_subclass(vm: Interpreter, cls: Value, wanted: Value) -> Value:
    if type(cls) is not Class:
        return Test()
    options = _classes_in(wanted)
    is_closed = not (cls.is_open or cls.derives_from(mappings.SUBCLASS))
    is_known = is_closed and all(type(each) in (Class, External) for each in options)
    return any(_derives(cls, each) for each in options) or (False if is_known else Test())


@models("builtins.type")
def _type(vm: Interpreter, value: Value) -> Value:
    if type(value) is Instance:
        return vm.attribute(value, "__class__")
    own = _python_class(value)
    is_exact = own in (int, float, str, bool, list)
    return External(f"builtins.{own.__name__}", own.__name__) if own and is_exact else ANYTHING


@models("inspect.isclass")
def _is_class(vm: Interpreter, value: Value) -> Value:
    return _is_instance(vm, value, External("builtins.type"))


@models("inspect.isfunction")
def _is_function(vm: Interpreter, value: Value) -> Value:
    is_unknown = value is ANYTHING or type(value) in (Given, External, OneOf)
    return Test() if is_unknown else type(value) is Function


@models("importlib.import_module")
def _import(vm: Interpreter, name: Value) -> Value:
    return vm.importer.module(name, vm.frame.scope.source) if type(name) is str else ANYTHING


@models("builtins.dir")
def _dir(vm: Interpreter, owner: Value) -> Value:
    return Form(External("builtins.dir"), (owner,))  # which serves `"name" in dir(owner)`


@models("builtins.locals")
def _locals(vm: Interpreter) -> Value:
    slots = vm.frame.scope.slots
    return vm.heap.dict(slots) if vm.frame.function else ANYTHING


@models("builtins.globals")
def _globals(vm: Interpreter) -> Value:
    return vm.frame.scope.module  # whose items are its attributes


@models("builtins.callable")
def _callable(vm: Interpreter, value: Value) -> Value:
    if type(value) is Class or _is_ours(value):
        return True
    return _is_instance(vm, value, External("typing.Callable"))


@models("builtins.getattr")
def _getattr(vm: Interpreter, owner: Value, name: Value, default: Value = MISSING) -> Value:
    if type(name) is not str:
        return ANYTHING if type(owner) in (Scope, External) else vm.forget(owner)
    if default is MISSING:
        return vm.attribute(owner, name)
    found = vm.attribute(owner, name, _ABSENT)
    return joins.join_all(
        default if each is _ABSENT else each for each in values.alternatives(found)
    )


@models("builtins.hasattr")
def _hasattr(vm: Interpreter, owner: Value, name: Value) -> Value:
    if type(name) is not str:
        return Test()
    options = values.alternatives(vm.attribute(owner, name, _ABSENT))
    is_set = (
        type(owner) is Instance
        and name in owner.slots
        and not joins.may_be_missing(owner.slots[name])
    )
    if not is_set and any(each is ANYTHING or type(each) is Given for each in options):
        return Test()
    return joins.join_all(each is not _ABSENT for each in options)


@models("builtins.setattr")
def _setattr(vm: Interpreter, owner: Value, name: Value, value: Value) -> None:
    vm.set_attribute(owner, name, value)


@models("builtins.delattr")
def _delattr(vm: Interpreter, owner: Value, name: Value) -> None:
    vm.set_attribute(owner, name, MISSING)


@models("builtins.object.__setattr__")
def _set_plainly(vm: Interpreter, owner: Value, name: Value, value: Value) -> None:
    if type(owner) is Instance and type(name) is str:
        vm.heap.write(owner.slots, name, value)
    else:
        vm.forget(owner, value)


@models("builtins.vars")
def _vars(vm: Interpreter, owner: Value) -> Value:
    return owner if type(owner) is Given else vm.attribute(owner, "__dict__")


@models("builtins.super")
def _super(vm: Interpreter, cls: Value = MISSING, receiver: Value = MISSING) -> Value:
    if cls is MISSING:
        function = vm.frame.function
        cls, receiver = function and function.home.cls, vm.frame.receiver
    return Super(cls, receiver) if type(cls) is Class else vm.forget(receiver)


def _descriptor(kind: Any, vm: Interpreter, function: Value) -> Value:
    return Descriptor(kind, function)


for _name in (
    "builtins.property",
    "builtins.classmethod",
    "builtins.staticmethod",
    "functools.cached_property",
):
    models(_name)(partial(_descriptor, _name.rpartition(".")[2]))


@models("builtins.property.setter")
def _with_setter(vm: Interpreter, getter: Descriptor, setter: Value) -> Value:
    return Descriptor(getter.kind, getter.function, setter)
