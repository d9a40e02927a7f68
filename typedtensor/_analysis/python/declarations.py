"""What a class declares of an object that the analysis has not seen built, or has lost track of.

The object may be of a subclass, so a method's result is what its signature says and no more.
"""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis import syntax, volatility
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.python import contracts, forms
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    OTHERS,
    Arguments,
    Class,
    External,
    Form,
    Function,
    Given,
    Instance,
    Partial,
)
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_UNREAD: Final = External("typing.by_signature")


def class_of(form: Value) -> Class | None:
    """The user's class that a type names, if it does."""
    cls = form.origin if type(form) is Form else form
    is_users = type(cls) is Class and not cls.source.is_library
    return cls if is_users and not any(map(cls.derives_from, ("tt.Dim", "enum.Enum"))) else None


def unread(method: Function, receiver: Value) -> Partial:
    """A method that is known only by its annotations."""
    return Partial(_UNREAD, Arguments((method, receiver)))


def declares(vm: Interpreter, cls: Class, name: str) -> bool:
    """Whether a class gives the type of an attribute, a property or a method's result."""
    return _is_annotated(_member(cls, name)) or _type_of(vm, cls, name) is not ANYTHING


def of_given(vm: Interpreter, given: Given, name: str) -> Value:
    """An attribute of something that is given as an object of a class."""
    cls = given.kind
    assert isinstance(cls, Class)
    member = _member(cls, name)
    if _is_annotated(member):
        return unread(member, given)
    part = vm.part(given, name)
    if part is not ANYTHING and not joins.is_same(part, given.part(name)):
        return part
    form = _type_of(vm, cls, name)
    if part is not ANYTHING and (kind := class_of(form)) is not None:
        return replace(part, kind=kind)
    found = _of_type(vm, form)
    if part is not ANYTHING and values.is_size(found):
        return replace(part, kind=int)
    return found if part is ANYTHING or _has_tensors(forms.pattern(form)) else part


def of_instance(vm: Interpreter, instance: Instance, name: str) -> Value:
    """An attribute whose value has been forgotten."""
    return _of_type(vm, _type_of(vm, instance.cls, name))


def as_callable(given: Given) -> Partial | None:
    """What a call of something that is given as an object of a class runs, if that is known."""
    cls = given.kind
    assert isinstance(cls, Class)
    method = _member(cls, "__call__")
    if method is None and cls.derives_from("tt.nn.Module"):
        method = _member(cls, "forward")
    return unread(method, given) if _is_annotated(method) else None


def _member(cls: Class, name: str) -> Value:
    return next((each.slots[name] for each in cls.lineage if name in each.slots), None)


def _is_annotated(member: Value) -> bool:
    is_users = type(member) is Function and not member.home.source.is_library
    return is_users and isinstance(member.node, ast.FunctionDef) and bool(member.node.returns)


def _has_tensors(wanted: Value) -> bool:
    return any(type(each) is Spec for each in values.parts(wanted))


def _of_type(vm: Interpreter, form: Value) -> Value:
    options = forms.members(form)
    classes = [class_of(each) for each in options if each is not None]
    # A trial would take a test of what is given to go either way.
    if vm.trial is None and len(classes) == 1 and (cls := classes[0]) is not None:
        some = Given(cls.name, "", kind=cls)
        return joins.join(None, some) if len(options) > 1 else some
    if (held := forms.entries(form)) is None:
        return contracts.of_type(vm, form)
    entry = contracts.of_type(vm, held)
    return ANYTHING if entry is ANYTHING else vm.heap.dict({OTHERS: entry})


def _type_of(vm: Interpreter, cls: Class, name: str) -> Value:
    if name not in cls.declared:
        users = (each for each in cls.lineage if not each.source.is_library)
        owner = next((each for each in users if name in _declarations(each.node)), None)
        cls.declared[name] = ANYTHING
        if owner is not None and owner.body is not None:
            written = _declarations(owner.node)[name]
            cls.declared[name] = contracts.annotation(vm, written, owner.body)
    return cls.declared[name]


@lru_cache(maxsize=1024)
def _declarations(node: ast.ClassDef) -> dict[str, ast.expr | None]:
    """The type of each attribute, as the class's body or its annotated constructor gives it."""
    found: dict[str, ast.expr | None] = {}
    for statement in node.body:
        match statement:
            case ast.AnnAssign(ast.Name(name), annotation):
                found[name] = annotation
            case ast.FunctionDef("__init__", returns=ast.expr()):
                found = _set_in(statement) | found
            case ast.FunctionDef(name, decorator_list=[ast.Name("property" | "cached_property")]):
                found[name] = statement.returns
    return found


def _set_in(constructor: ast.FunctionDef) -> dict[str, ast.expr | None]:
    parameters = {e.arg: e.annotation for e in constructor.args.args + constructor.args.kwonlyargs}
    for name in syntax.bound_names(constructor):
        parameters.pop(name, None)
    found: dict[str, ast.expr | None] = {}
    for statement in constructor.body:
        match statement:
            case ast.AnnAssign(ast.Attribute(ast.Name("self"), name), annotation):
                found.setdefault(name, annotation)
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], ast.Name(source)):
                found.setdefault(name, parameters.get(source))
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], ast.Constant(value)):
                found.setdefault(name, ast.Name("int") if type(value) is int else None)
    return found


@models(_UNREAD.name, takes_any=True)
def _call_unread(vm: Interpreter, arguments: Arguments) -> Value:
    method, receiver, *others = arguments.positional
    arguments = arguments._replace(positional=(receiver, *others))
    result = contracts.by_signature(vm, method, arguments)
    if type(receiver) is Instance:
        volatility.forget_own_state(vm.heap, receiver)
        return result
    if not _has_tensors(contracts.contract_of(vm, method).result) or _is_to_be_overridden(method):
        vm.forget(*arguments.values)
    elif joins.has_identity(arguments.values[:-1]):
        # What computes tensors is taken to change its arguments only as the class's own body does.
        vm.branch(ANYTHING, partial(vm.apply, method, arguments), lambda: None)
    if syntax.may_change_objects(method.node):
        vm.set_part(receiver, ANYTHING, ANYTHING)
    else:
        vm.forget_parts(receiver)
    return result


def _is_to_be_overridden(method: Function) -> bool:
    cls, nodes = method.home.cls, syntax.own_nodes(method.node)
    is_a_stub = not any(isinstance(each, ast.Return) for each in nodes)
    return is_a_stub or not cls or method.name in volatility.overridden(cls.source.tree, cls.name)
