"""Building and calling our layers: each is checked and typed by its rule."""

import dataclasses
from typing import Any

from mypy.plugin import MethodContext
from mypy.types import Instance, ProperType, Type, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.explore import explore
from typedtensor._analysis.inference.values import ANYTHING, Layer
from typedtensor._rules.dtypes import DType
from typedtensor.mypy_plugin.callees import immutables
from typedtensor.mypy_plugin.callees.application import ask_layer, overrides_a_step
from typedtensor.mypy_plugin.callees.identities import as_the_projection
from typedtensor.mypy_plugin.callees.ops import given_values
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import (
    DTYPE,
    FLOATING,
    MODULE,
    as_base,
    blurred,
    is_bound_by,
    parts_of,
    rewritten,
    unknown_type,
)


def check_constructor(rule: type[Any], call: Call) -> Type:
    """Check a layer's arguments, and record them in its type."""
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    given = given_values(call, rule)
    fields = []
    for field in dataclasses.fields(rule):
        value = given.get(
            field.name, ANYTHING if field.default is dataclasses.MISSING else field.default
        )
        if isinstance(field.default, DType):
            value = values.joined(
                field.default if each is None else each for each in values.alternatives(value)
            )
        fields.append(
            values.joined([value])
            if all(map(values.is_size, values.alternatives(value)))
            else value
        )
    answer = explore(
        _built, (binding.completed(Layer(rule, tuple(fields)), None),), {}, call.premises
    )
    if answer.error is not None:
        call.refuse(rule.__name__, answer.error)
        return declared.copy_modified(args=[unknown_type()] * len(declared.args))
    return call.writer.layer(declared.type, fields)


def _built(layer: object) -> None:
    """The rule that any layer passes once its own constructor has."""


def check_forward(fullname: str, call: Call) -> Type:
    """Check a call of one of our layers, or of a subclass that keeps its `forward`."""
    assert isinstance(call.ctx, MethodContext)
    if overrides_a_step(call.ctx.type):
        return blurred(call.declared)
    layer = read(as_base(call.ctx.type, fullname))
    given = given_values(call, layer.rule.forward)
    answer = ask_layer(layer, given, call.premises)
    if answer.error is not None:
        call.refuse(layer.rule.__name__, answer.error)
        return blurred(call.declared)
    is_identity = layer.rule.__name__ == "Identity"
    result = as_the_projection(call, answer.result) if is_identity else answer.result
    result = call.settled(layer.rule.__name__, tuple(given.values()), result, answer.divisions)
    return immutables.through_layer(layer.rule, call, call.writer.result(result, call.declared))


def convert_model(call: Call) -> Type:
    """`nn.converted` changes the dtype in a model's type, if its type has a place for one."""
    model, dtype = call.named("model"), call.named("dtype")
    if model is None or dtype is None:
        return call.declared
    modules = [
        each
        for each in parts_of(model.type)
        if isinstance(each, Instance) and as_base(each, MODULE)
    ]
    if not modules or not all(map(_follows_its_dtype, modules)):
        return call.declared
    new = call.writer.exact(values.joined([call.value(dtype)]))
    return rewritten(model.type, lambda part: new if _is_floating(part) else None)


def _follows_its_dtype(module: Instance) -> bool:
    is_ours = module.type.fullname.startswith("typedtensor.nn.") and module.type.fullname != MODULE
    return is_ours or any(is_bound_by(each, DTYPE) for each in module.type.defn.type_vars)


def _is_floating(typ: ProperType) -> bool:
    return is_bound_by(typ, FLOATING) or as_base(typ, FLOATING) is not None
