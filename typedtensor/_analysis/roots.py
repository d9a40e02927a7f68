"""Following a function or a class that no call leads to, from what its signature says."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from typedtensor._analysis.facts import cells
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import records
from typedtensor._analysis.python import calls, contracts, declarations, forms, names
from typedtensor._analysis.python.interpreter import Interpreter
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    MISSING,
    Arguments,
    Choice,
    Class,
    External,
    Factory,
    Facts,
    Form,
    Function,
    Given,
    Instance,
    Partial,
    Test,
)
from typedtensor._rules.sizes.dims import Opaque, Unknown

# A default up to this is an axis, a stride or a switch, and is kept. A larger one is a size.
_LARGEST_KEPT: Final = 2
_DEEPEST_RECORD: Final = 3


def call(vm: Interpreter, function: Function, *receiver: Value, family: str = "") -> Value:
    """Follow a function with what may be given to it."""
    arguments = _arguments(vm, function, len(receiver), family, {}, 0)
    return calls.follow(vm, function, arguments.after(*receiver), is_root=True)


def build(vm: Interpreter, cls: Class) -> Instance:
    """An object, built with what may be given to its constructor."""
    instance = vm.new(cls)
    instance.is_assumed = vm.trial is None
    if (constructor := _constructor(vm, instance)) is not None:
        call(vm, constructor, instance, family=cls.name)
    return instance


def _constructor(vm: Interpreter, instance: Instance) -> Function | None:
    method = vm.special(instance, "__init__")
    return method.callee if type(method) is Partial and type(method.callee) is Function else None


def _arguments(
    vm: Interpreter,
    function: Function,
    skip: int,
    family: str,
    types: Mapping[Value, Value],
    depth: int,
) -> Arguments:
    parameters = function.node.args
    scope = names.inner(vm, function.home, dict(function.type_parameters))

    def value(parameter: ast.arg) -> Value:
        given = Given(
            parameter.arg,
            f"{family or function.name}:{function.node.lineno}:{parameter.arg}",
            family,
        )
        form = forms.substituted(forms.evaluated(vm, parameter.annotation, scope), types)
        return _parameter(vm, given, form, function.defaults.get(parameter.arg, MISSING), depth)

    positional = tuple(map(value, [*parameters.posonlyargs, *parameters.args][skip:]))
    named = {each.arg: value(each) for each in parameters.kwonlyargs}
    if parameters.vararg is not None:
        positional += values.any_number_of(ANYTHING)
    return Arguments(positional, named, vm.guess(MISSING) if parameters.kwarg else MISSING)


def _parameter(vm: Interpreter, given: Given, form: Value, default: Value, depth: int) -> Value:
    members = forms.members(form)
    others = [each for each in members if each is not None]
    is_optional = default is None or len(others) < len(members)
    form = others[0] if len(others) == 1 else ANYTHING
    if vm.trial is None:
        value = _by_type(vm, given, form, depth)
        return joins.join(None, value) if is_optional else value
    if is_optional and vm.trial.answer(Choice(given, None, default is None), may_turn=True):
        return None
    if type(default) is bool:
        return Test(is_free=True, choice=Choice(given, default=default))
    if type(default) is int and default > _LARGEST_KEPT and type(forms.pattern(form)) is not Opaque:
        given = Given(given.name, given.key, given.family, usual=default)
        return given.size if form is ANYTHING else _by_type(vm, given, form, depth)
    if default is MISSING or default is None:
        return _by_type(vm, given, form, depth)
    return vm.call(default.make) if type(default) is Factory else default


def _by_type(vm: Interpreter, given: Given, form: Value, depth: int) -> Value:
    wanted = forms.pattern(form)
    if type(wanted) is Unknown:
        return given.size
    if type(wanted) is Test:
        return Test(is_free=True, choice=Choice(given, default=True))
    cls = form.origin if type(form) is Form else form
    is_record = type(cls) is Class and records.fields(cls) and depth < _DEEPEST_RECORD
    if is_record and (cls.is_frozen or vm.trial is not None):
        return _record(vm, cls, getattr(form, "arguments", ()), given, depth + 1)
    if wanted is ANYTHING or (type(wanted) is Opaque and wanted.kind is str):
        return replace(given, kind=declarations.class_of(form))
    wanted = contracts.held_fixed(wanted)
    if type(wanted) is tuple and not values.is_fixed(wanted):
        return replace(given, item=contracts.instance(lambda each: each, joins.any_item(wanted)))
    found = contracts.instance(lambda each: each, wanted)
    facts = Facts(is_immutable=joins.is_same(cls, External("tt.Immutable")))
    return (
        given if found is ANYTHING else cells.mapped(found, lambda e: cells.new(vm, e.spec, facts))
    )


def _record(
    vm: Interpreter, cls: Class, given_types: tuple[Value, ...], given: Given, depth: int
) -> Value:
    """A configuration, with what its `__post_init__` derives and demands."""
    instance = vm.new(cls)
    if (constructor := _constructor(vm, instance)) is None:
        return given
    types = dict(
        zip(
            cls.type_parameters,
            (*given_types, *[ANYTHING] * len(cls.type_parameters)),
            strict=False,
        )
    )
    arguments = _arguments(vm, constructor, 1, given.family and given.key, types, depth)
    with vm.doubting():
        vm.apply(constructor, arguments.after(instance))
    return instance
