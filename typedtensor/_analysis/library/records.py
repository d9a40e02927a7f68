"""Dataclasses and named tuples."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Final

from typedtensor._analysis import syntax
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import constants
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    External,
    Factory,
    Field,
    Function,
    Instance,
    Partial,
    Scope,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

ENUMS: Final = {"enum.Enum", "enum.IntEnum", "enum.StrEnum"}
_ENUM: Final = External("enum.Enum")
_NAMED_TUPLE: Final = External("typing.NamedTuple")


def is_named_tuple(instance: Instance) -> bool:
    """Whether an object is also the tuple of its fields."""
    return instance.cls.derives_from(_NAMED_TUPLE.name)


def fields(cls: Class) -> dict[str, Field]:
    """The fields of a class, those of its ancestors first."""
    inherited = (each.fields or {} for each in reversed(cls.lineage))
    return {name: field for own in inherited for name, field in own.items()}


def fields_of(instance: Instance) -> tuple[Value, ...]:
    """The values of an object's fields."""
    return tuple(instance.slots.get(name, ANYTHING) for name in fields(instance.cls))


@models("dataclasses.dataclass")
def _dataclass(vm: Interpreter, cls: Value = MISSING, /, **options: Value) -> Value:
    if cls is MISSING:
        return Partial(External("dataclasses.dataclass"), Arguments((), options))
    if type(cls) is not Class or options.get("init", True) is not True:
        return cls
    is_frozen, by_keyword = (options.get(each) is True for each in ("frozen", "kw_only"))
    declare_fields(vm, cls, is_frozen=is_frozen, is_keyword_only=by_keyword)
    return cls


@models("dataclasses.field")
def _field(
    vm: Interpreter, default: Value = MISSING, default_factory: Value = MISSING, **options: Value
) -> Value:
    default = default if default_factory is MISSING else Factory(default_factory)
    return Field(None, default, options.get("init") is not False, options.get("kw_only") is True)


def declare_fields(
    vm: Interpreter, cls: Class, *, is_frozen: bool, is_keyword_only: bool = False
) -> None:
    """Read a class's annotated names as its fields, and give it their constructor."""
    cls.fields, cls.is_frozen = {}, is_frozen
    for statement in cls.node.body:
        match statement:
            case ast.AnnAssign(ast.Name(name), annotation):
                text = ast.unparse(annotation)
                is_keyword_only |= "KW_ONLY" in text
                if "ClassVar" not in text and "KW_ONLY" not in text:
                    default = cls.slots.get(name, MISSING)
                    field = default if type(default) is Field else Field(None, default)
                    by_keyword = field.is_keyword_only or is_keyword_only
                    cls.fields[name] = Field(
                        annotation, field.default, field.is_argument, by_keyword
                    )
    if "__init__" not in cls.slots:
        cls.slots["__init__"] = _constructor(vm, cls)


def _is_passed_on(field: Field) -> bool:
    return field.annotation is not None and "InitVar" in ast.unparse(field.annotation)


def _constructor(vm: Interpreter, cls: Class) -> Function:
    """The `__init__` that Python would write."""
    every = fields(cls)
    passed_on = [name for name, each in every.items() if _is_passed_on(each)]
    kept = [name for name, each in every.items() if each.is_argument or each.default is not MISSING]
    by_position = [
        name for name in kept if every[name].is_argument and not every[name].is_keyword_only
    ]
    signature = ", ".join(
        ["self", *by_position, "*", *(e for e in kept if e not in by_position), "_=None"]
    )
    lines = [f"self.{name} = {name}" for name in kept if name not in passed_on]
    if any("__post_init__" in each.slots for each in cls.lineage):
        lines.append(f"self.__post_init__({', '.join(passed_on)})")
    [node] = ast.parse(f"def __init__({signature}): {'; '.join(lines) or 'pass'}").body
    assert isinstance(node, ast.FunctionDef)
    for each in ast.walk(node):
        ast.copy_location(each, cls.node)
    for parameter in (*node.args.args[1:], *node.args.kwonlyargs[:-1]):
        parameter.annotation = every[parameter.arg].annotation
    defaults = {name: each.default for name, each in every.items() if each.default is not MISSING}
    assert cls.body is not None
    return Function(node, cls.body, defaults | {"_": None})


@models("collections.namedtuple")
def _named_tuple(vm: Interpreter, name: Value, field_names: Value) -> Value:
    known = constants.lowered(field_names)
    names = known.replace(",", " ").split() if type(known) is str else known
    if names is MISSING or not all(str(each).isidentifier() for each in names):
        return ANYTHING
    body = Scope(vm.heap.slots(), vm.frame.scope.source, vm.frame.scope, is_class=True)
    cls = body.cls = Class(
        body.slots, str(name), syntax.empty_class(), body.source, (_NAMED_TUPLE,), body
    )
    cls.fields, cls.is_frozen = dict.fromkeys(names, Field(None, MISSING)), True
    cls.slots["__init__"] = _constructor(vm, cls)
    return cls


@models("dataclasses.replace", "typing.NamedTuple._replace")
def _replace(vm: Interpreter, record: Value, /, **changes: Value) -> Value:
    if type(record) is not Instance:
        return vm.forget(record, *changes.values())
    kept = {
        name: vm.attribute(record, name)
        for name, each in fields(record.cls).items()
        if each.is_argument
    }
    return vm.call(record.cls, **kept | changes)


@models("dataclasses.fields")
def _fields(vm: Interpreter, record: Value) -> Value:
    cls = record.cls if type(record) is Instance and not record.is_assumed else record
    if type(cls) is not Class or cls.is_open or not (every := fields(cls)):
        return ANYTHING
    return tuple(
        vm.instance_of("dataclasses.Field", {"name": name}, is_open=True)
        for name, each in every.items()
        if not _is_passed_on(each)
    )


@models("dataclasses.asdict", "typing.NamedTuple._asdict")
def _as_dict(vm: Interpreter, record: Value) -> Value:
    if type(record) is not Instance:
        return record
    entries = dict(zip(fields(record.cls), fields_of(record), strict=True))
    if is_named_tuple(record):
        return vm.heap.dict(entries)
    copies = {name: vm.copied(value) for name, value in entries.items()}
    return vm.heap.dict({k: ANYTHING if type(v) is Instance else v for k, v in copies.items()})


def as_enum(vm: Interpreter, cls: Class, *, is_mixed: bool) -> Class:
    """Make a class's constants its members. Those that are also strings or integers stay that."""
    cls.ancestors, cls.is_frozen = (_ENUM,), True
    for name, value in cls.slots.named().items():
        is_member = not name.startswith("_") and not isinstance(value, Function | Descriptor)
        if is_member and not is_mixed:
            cls.slots[name] = Instance(vm.heap.slots({"name": name, "value": value}), cls)
    return cls


def member_of(vm: Interpreter, cls: Class, value: Value) -> Value:
    """The member of an enum that has some value."""
    for member in cls.slots.values():
        own = member.slots.get("value") if type(member) is Instance else member
        if member is value or (type(own) in (str, int) and joins.is_same(own, value)):
            return member
    return ANYTHING


@models("types.SimpleNamespace", "argparse.Namespace", takes_any=True)
def _namespace(vm: Interpreter, arguments: Arguments) -> Value:
    entries = vm.apply(External("builtins.dict"), arguments)
    return vm.instance_of("builtins.object", entries.slots)
