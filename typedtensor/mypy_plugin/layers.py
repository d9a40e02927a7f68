"""Building and calling our layers: each is checked and typed by its rule."""

import dataclasses
from typing import Any

from mypy.plugin import MethodContext
from mypy.types import Instance, Type, get_proper_type

from typedtensor._rules.dtypes import DType
from typedtensor.mypy_plugin import binding, values
from typedtensor.mypy_plugin.application import ask_layer
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.explore import explore
from typedtensor.mypy_plugin.ops import given_values
from typedtensor.mypy_plugin.reading import read
from typedtensor.mypy_plugin.typetools import as_base, blurred, unknown_type
from typedtensor.mypy_plugin.values import ANYTHING, Layer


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
    answer = explore(_built, (binding.completed(Layer(rule, tuple(fields)), None),), {})
    if answer.error is not None:
        call.refuse(rule.__name__, answer.error)
        return declared.copy_modified(args=[unknown_type()] * len(declared.args))
    return call.writer.layer(declared.type, fields)


def _built(layer: object) -> None:
    """The rule that any layer passes once its own constructor has."""


def check_forward(fullname: str, call: Call) -> Type:
    """Check a call of one of our layers, or of a subclass that keeps its `forward`."""
    assert isinstance(call.ctx, MethodContext)
    layer = read(as_base(call.ctx.type, fullname))
    given = given_values(call, layer.rule.forward)
    answer = ask_layer(layer, given)
    if answer.error is not None:
        call.refuse(layer.rule.__name__, answer.error)
        return blurred(call.declared)
    result = call.settled(
        layer.rule.__name__, tuple(given.values()), answer.result, answer.divisions
    )
    return call.writer.result(result, call.declared)
