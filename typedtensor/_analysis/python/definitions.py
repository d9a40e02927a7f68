"""Making functions and classes from their definitions."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import mappings, records
from typedtensor._analysis.python import forms, names
from typedtensor._analysis.python.frames import Frame
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    Class,
    External,
    Form,
    Function,
    Scope,
    TypeVariable,
)
from typedtensor._analysis.syntax import Definition

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_Statement: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

# Bases that add nothing to a class, and those whose members the library has models of.
_EMPTY_BASES: Final = ("builtins.object", "typing.Generic", "typing.Protocol", "abc.ABC")
_MODELLED_BASES: Final = (
    *("tt.nn.Module", "tt.autograd.Function", "tt.data.IterableDataset", "tt.Dim"),
    *("tt.data.DataLoader", "typing.NamedTuple"),
)
_OBJECT: Final = External("builtins.object")


def define(vm: Interpreter, node: _Statement) -> bool:
    """A `def` or a `class` statement. In an imported module it runs when the name is used."""
    scope = vm.frame.scope
    if scope.parent is None and vm.importer.is_imported(scope):
        value = vm.importer.deferred(scope, lambda inner: _decorated(inner, node))
    else:
        value = _decorated(vm, node)
    names.store(vm, node.name, value)
    return True


def _decorated(vm: Interpreter, node: _Statement) -> Value:
    decorators = [vm.evaluate(each) for each in node.decorator_list]
    value = _class(vm, node) if isinstance(node, ast.ClassDef) else function(vm, node)

    def decorate(inner: Interpreter) -> Value:
        return reduce(lambda held, each: inner.call(each, held), reversed(decorators), value)

    # What another file's decorator does there matters only once the function is used.
    scope = vm.frame.scope
    is_foreign = any(
        type(each) is Function and each.home.source is not scope.source for each in decorators
    )
    can_wait = (
        type(value) is Function and scope.parent is None and not vm.importer.is_imported(scope)
    )
    return vm.importer.deferred(scope, decorate) if is_foreign and can_wait else decorate(vm)


def function(vm: Interpreter, node: Definition) -> Function:
    """A function, as its definition makes it here."""
    parameters = node.args
    by_position = [*parameters.posonlyargs, *parameters.args]
    pairs = [
        *zip(reversed(by_position), reversed(parameters.defaults), strict=False),
        *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
    ]
    defaults = {each.arg: vm.evaluate(default) for each, default in pairs if default is not None}
    scope: Scope | None = vm.frame.scope
    while scope is not None and not scope.slots.is_shared:
        scope.slots.is_shared, scope = True, scope.parent
    return Function(node, vm.frame.scope, defaults, _type_parameters(vm, node))


def define_alias(vm: Interpreter, node: Any) -> bool:
    """A `type` statement, which Python has from 3.12."""
    parameters = _type_parameters(vm, node)
    meaning = forms.evaluated(vm, node.value, names.inner(vm, vm.frame.scope, parameters))
    made = forms.alias(vm, node.name.id, meaning, type_params=tuple(parameters.values()))
    names.store(vm, node.name.id, made)
    return True


def _type_parameters(vm: Interpreter, node: ast.AST) -> dict[str, Value]:
    """Those in the brackets of `def f[B: int](...)`."""
    return {
        each.name: TypeVariable(
            each.name,
            (vm.evaluate(bound),) if (bound := getattr(each, "bound", None)) else (),
            is_variadic=type(each).__name__ == "TypeVarTuple",
        )
        for each in getattr(node, "type_params", ())
    }


def _class(vm: Interpreter, node: ast.ClassDef) -> Value:
    written = [vm.evaluate(each) for each in node.bases]
    bases = list(map(_as_base, written))
    metaclasses = [vm.evaluate(each.value) for each in node.keywords if each.arg == "metaclass"]
    outer = names.inner(vm, vm.frame.scope, _type_parameters(vm, node))
    body = Scope(vm.heap.slots(), outer.source, outer, is_class=True)
    with vm.inside(Frame(body, vm.heap.position)):
        vm.execute(node.body)
    ancestors = (*_linearized([each for each in bases if each is not None]), _OBJECT)
    cls = body.cls = Class(body.slots, node.name, node, body.source, ancestors, body)
    generic = [each.arguments for each in written if type(each) is Form and _as_base(each) is None]
    cls.type_parameters = next(iter(generic), tuple(outer.slots.values()))
    if any(joins.is_same(each, External("typing.NamedTuple")) for each in bases):
        records.declare_fields(vm, cls, is_frozen=True)
    externals = {each.name for each in written if type(each) is External}
    if externals & records.ENUMS:
        return records.as_enum(vm, cls, is_mixed=len(written) > 1 or "enum.Enum" not in externals)
    is_plain = all(joins.is_same(each, External("abc.ABCMeta")) for each in metaclasses)
    is_readable = body.source.is_library or type(cls.slots.get("__new__")) in (Function, type(None))
    return cls if is_plain and is_readable else ANYTHING


def _as_base(value: Value) -> Value:
    """A Class, an External that has a model, ANYTHING, or None for one that adds nothing."""
    value = value.origin if isinstance(value, Form) else value
    if joins.is_same(value, External("builtins.dict")):
        return External(mappings.SUBCLASS)
    if isinstance(value, External) and value.name not in _MODELLED_BASES:
        return None if value.name in _EMPTY_BASES else ANYTHING
    return value if isinstance(value, Class | External) else ANYTHING


def _linearized(bases: Sequence[Value]) -> list[Value]:
    """The order in which ancestors are searched: each at the last place where it comes up."""
    found = [each for base in bases for each in (base, *getattr(base, "ancestors", (None,))[:-1])]
    return [
        each
        for position, each in enumerate(found)
        if not any(joins.is_same(each, later) for later in found[position + 1 :])
    ]
