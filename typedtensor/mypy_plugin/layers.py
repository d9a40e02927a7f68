"""Building and calling our layers, and the containers that hold layers."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Final

from mypy import nodes
from mypy.plugin import MethodContext
from mypy.subtypes import is_subtype
from mypy.types import Instance, TupleType, Type, get_proper_type

from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import OpError
from typedtensor._rules.indexing import Slice
from typedtensor.mypy_plugin import binding, sequences, values
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.conversion import Writer, as_base, read, unknown_type
from typedtensor.mypy_plugin.explore import Answer, explore
from typedtensor.mypy_plugin.ops import blurred, given_values
from typedtensor.mypy_plugin.signatures import result_of_forward
from typedtensor.mypy_plugin.values import ANYTHING, Layer, Run, Typed, Value
from typedtensor.mypy_plugin.variables import common_type

SEQUENTIAL: Final = "typedtensor.nn._layers.containers.Sequential"
_MOST_TURNS: Final = 4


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
    answer = _forward(layer, given)
    if answer.error is not None:
        call.refuse(layer.rule.__name__, answer.error)
        return blurred(call.declared)
    result = call.settled(
        layer.rule.__name__, tuple(given.values()), answer.result, answer.divisions
    )
    return call.writer.result(result, call.declared)


def _forward(layer: Layer, given: dict[str, Value]) -> Answer:
    return binding.ask(layer.rule.forward, given | {"self": layer})


def build_sequential(call: Call) -> Type:
    """Record a Sequential's modules in its type, and check each against the one before."""
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    untracked = declared.copy_modified(args=[unknown_type()])
    steps = call.spread(0) if call.arguments else ()
    place = call.notes.flow.places.get(call.ctx.context)
    statement = place and place.statement
    targets = statement.lvalues if isinstance(statement, nodes.AssignmentStmt) else []
    if not steps or any(map(call.notes.flow.is_changed, targets)):
        return untracked
    try:
        _through(steps, values.any_tensor(), call.writer)
    except OpError as error:
        call.refuse("Sequential", error)
        return untracked
    return declared.copy_modified(args=[_written(steps, call.writer)])


def _written(steps: Sequence[Value], writer: Writer) -> Type:
    return writer.tuple_of(
        [
            writer.instance("builtins.list", writer.exact(step.item))
            if isinstance(step, Run)
            else writer.exact(step)
            for step in steps
        ]
    )


def _steps(typ: Type | None) -> tuple[Value, ...] | None:
    sequential = as_base(typ, SEQUENTIAL)
    recorded = get_proper_type(sequential.args[0]) if sequential else None
    if not isinstance(recorded, TupleType):
        return None
    return tuple(
        each[0] if values.is_sequence(each) else each for each in map(read, recorded.items)
    )


def check_sequential(call: Call) -> Type:
    """Pass a call's input through a Sequential's modules."""
    assert isinstance(call.ctx, MethodContext)
    steps = _steps(call.ctx.type)
    if steps is None or len(call.arguments) != 1:
        return call.declared
    input = call.value(call.arguments[0])
    try:
        result = _through(steps, input, call.writer)
    except OpError as error:
        call.refuse("Sequential", error)
        return call.declared
    result = call.settled("Sequential", input, result)
    return (
        call.writer.exact(result)
        if values.is_sequence(result)
        else call.writer.result(result, call.declared)
    )


def _through(steps: Sequence[Value], value: Value, writer: Writer) -> Value:
    for step in steps:
        value = (
            _repeatedly(step.item, value, writer)
            if isinstance(step, Run)
            else _applied(step, value, writer)
        )
    return value


def _repeatedly(step: Value, value: Value, writer: Writer) -> Value:
    """What holds after a module has run any number of times."""
    for _ in range(_MOST_TURNS):
        try:
            after = values.joined([value, _applied(step, value, writer)])
        except OpError:
            break
        if values.fingerprint(after) == values.fingerprint(value):
            return value
        value = after
    return values.any_tensor()


def _applied(step: Value, value: Value, writer: Writer) -> Value:
    """What one module makes of a value. Of several that it may be, one must take it."""
    results, refusals = [], []
    for module in values.alternatives(step):
        try:
            results.append(_applied_one(module, value, writer))
        except OpError as error:
            refusals.append(error)
    if not results:
        raise refusals[0]
    return values.joined(results)


def _applied_one(module: Value, value: Value, writer: Writer) -> Value:
    if isinstance(module, Layer):
        first = list(binding.parameters(module.rule.forward))[1]
        answer = _forward(module, {first: value})
        if answer.error is not None:
            raise _named(answer.error, module.rule.__name__)
        return answer.result
    if not (isinstance(module, Typed) and isinstance(module.type, Instance)):
        return ANYTHING
    owner = module.type.type.get_containing_type_info("forward")
    if owner is None or owner.fullname == SEQUENTIAL:
        steps = _steps(module.type)
        return ANYTHING if steps is None else _through(steps, value, writer)
    try:
        return result_of_forward(module.type, value, writer)
    except OpError as error:
        raise _named(error, module.type.type.name) from None


def _named(error: OpError, name: str) -> OpError:
    named = type(error)(*error.args)
    named.op = name
    return named


def index_sequential(call: Call) -> Type:
    """The module at a position of a Sequential, or a slice of them."""
    assert isinstance(call.ctx, MethodContext)
    steps, key = _steps(call.ctx.type), call.value(call.arguments[0])
    sequential = as_base(call.declared, SEQUENTIAL)
    found = ANYTHING if steps is None else sequences.subscripted(steps, key)
    if sequential is not None:
        known = isinstance(key, Slice) and values.is_sequence(found)
        return sequential.copy_modified(
            args=[_written(found, call.writer) if known else unknown_type()]
        )
    return call.writer.exact(found) if isinstance(found, Layer | Typed) else call.declared


def build_module_list(call: Call) -> Type:
    """A ModuleList's element type is what its modules have in common."""
    items = call.evaluator.spread(call.arguments[0].expression) if call.arguments else ()
    return _holding([each.item if isinstance(each, Run) else each for each in items], call)


def build_module_dict(call: Call) -> Type:
    """A ModuleDict's element type is what its modules have in common."""
    source = call.arguments[0].expression if call.arguments else None
    if isinstance(source, nodes.DictExpr) and all(key for key, _ in source.items):
        return _holding([call.evaluator.value(module) for _, module in source.items], call)
    if isinstance(source, nodes.DictionaryComprehension):
        return _holding([call.evaluator.value(source.value)], call)
    mapping = as_base(call.arguments[0].type, "typing.Mapping") if source else None
    return _holding([read(mapping.args[1])] if mapping else [], call)


def _holding(modules: Sequence[Value], call: Call) -> Type:
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    types = [call.writer.exact(each) for each in modules]
    annotated = as_base(call.checker.expr_checker.type_context[-1], declared.type.fullname)
    if annotated and all(is_subtype(each, annotated.args[0]) for each in types):
        return annotated
    return declared.copy_modified(
        args=[common_type(types, call.writer) if types else unknown_type()]
    )
