"""What our layers' source calls on. The source itself is read like the user's."""

from __future__ import annotations

import ast
import dataclasses
import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from typedtensor._analysis.facts import cells, devices, effects
from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, Layer, Value
from typedtensor._analysis.library import einops, members, ops, tensors
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    MISSING,
    Arguments,
    Class,
    Facts,
    Function,
    Instance,
    PackedSequence,
    Rule,
    Tensor,
)
from typedtensor._rules import dtypes, load_all
from typedtensor._rules.layers import LAYERS
from typedtensor._rules.sizes.dims import Symbolic, symbols_of

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

StandIn: TypeAlias = Callable[["Interpreter", dict[str, Value]], Value]

# The modules and packages whose `forward`s are long, and are put to their rules in any case.
_BY_RULE: Final = {"recurrent", "attention", "_geometry", "_values"}
_ONLY_FILLING: Final = ("reset_parameters", "_reset_parameters", "reset_running_stats")


def stand_in(function: Function) -> StandIn | None:
    """What to do in place of reading one of our functions. If that gives MISSING, it is read."""
    if function.name in members.OF_LISTS:
        return members.OF_LISTS[function.name]
    if function.name in _ONLY_FILLING:
        return lambda vm, variables: None
    if function.name == "_locate":  # a dataset's file
        return lambda vm, variables: vm.forget()
    if function.name == "_slice_class":
        return _slice_class
    if function.name == "_checked_options":
        return _check_transform
    is_by_rule = not _BY_RULE.isdisjoint(function.home.source.name.split("."))
    return _forward_by_rule if is_by_rule and function.name == "forward" else None


def _slice_class(vm: Interpreter, variables: dict[str, Value]) -> Value:
    cls, base = vm.attribute(variables["self"], "__class__"), variables["base"]
    if type(cls) is not Class:
        return ANYTHING
    own = itertools.takewhile(lambda each: each is not base, cls.lineage)
    names = {name for each in own for name in each.slots}
    return base if "__init__" in names and names.isdisjoint(("forward", "__call__")) else cls


def _check_transform(vm: Interpreter, variables: dict[str, Value]) -> Value:
    transform = variables["self"]
    if type(rule := vm.attribute(transform, "_rule")) is Rule:
        itself = _as_it_is_now(vm, transform, rule.real, MISSING)
        ops.answer(vm, rule.real.__name__, _built, {"layer": itself})
    return ANYTHING


def _forward_by_rule(vm: Interpreter, variables: dict[str, Value]) -> Value:
    load_all()
    layer = variables["self"]
    rule = LAYERS.get(layer.cls.our_name or "") if type(layer) is Instance else None
    if rule is None or any(
        type(each) is Instance for each in variables.values() if each is not layer
    ):
        return ANYTHING
    parameters = vm.items(vm.call(vm.attribute(layer, "parameters")))
    first = parameters[:1]
    dtype = first[0].spec.dtype if first and type(first[0]) is Tensor else AnyDType()
    given = variables | {"self": _as_it_is_now(vm, layer, rule, dtype if first else MISSING)}
    result = ops.answer(vm, rule.__name__, rule.forward, given)
    operands = {name: each for name, each in variables.items() if each is not layer}
    result = effects.of_op(vm, rule.__name__, operands | {"parameters": parameters}, result)
    input = variables.get("input")
    if (
        type(result) is not tuple
        or input is None
        or type(input) is Tensor
        or "Cell" in rule.__name__
    ):
        return result
    # What may be a packed sequence gives one.
    return (PackedSequence(result[0]), *result[1:]) if type(input) is PackedSequence else ANYTHING


def _as_it_is_now(vm: Interpreter, layer: Value, rule: Any, dtype: Value) -> Layer:
    fields = {each.name: vm.attribute(layer, each.name) for each in dataclasses.fields(rule)}
    return _layer(vm, rule, fields | ({} if dtype is MISSING else {"dtype": dtype}))


def _layer(vm: Interpreter, rule: Any, given: Mapping[str, Value]) -> Layer:
    declared = binding.parameters(rule.__init__)
    fields = []
    for each in dataclasses.fields(rule):
        value = given.get(
            each.name, ANYTHING if each.default is dataclasses.MISSING else each.default
        )
        if each.name == "dtype":
            value = _dtype(value)
        fields.append(ops.field(vm, rule.__name__, value, declared[each.name].annotation))
    return Layer(rule, tuple(fields))


def _dtype(value: Value) -> Value:
    found = joins.join_all(dtypes.float32 if e is None else e for e in values.alternatives(value))
    return found if isinstance(found, values.DTYPES) else AnyDType()


def _built(layer: object) -> None:
    """The rule that any layer passes once its own constructor has."""


@models("tt.nn.check_options")
def _check_options(vm: Interpreter, rule: Value, /, **fields: Value) -> None:
    if type(rule) is Rule:
        if type(pairs := fields.get("axes_lengths")) is tuple and values.is_fixed(pairs):
            fields["axes_lengths"] = einops.lengths(dict(pairs))
        ops.answer(vm, rule.real.__name__, _built, {"layer": _layer(vm, rule.real, fields)})


@models("tt.nn.check_call")
def _check_call(vm: Interpreter, layer: Value, rule: Value, weight: Value, *args: Value) -> Value:
    if type(rule) is not Rule:
        return ANYTHING
    itself = _as_it_is_now(vm, layer, rule.real, tensors.as_tensor(weight).spec.dtype)
    return ops.ask(vm, rule.real.forward, Arguments((itself, *args)), rule.real.__name__)


@models("tt.infer", takes_any=True)
def _infer(vm: Interpreter, arguments: Arguments) -> Value:
    rule, *others = arguments.positional
    return vm.apply(rule, arguments._replace(positional=tuple(others)))


@models("tt.nn.blank")
def _blank(vm: Interpreter, shape: Value, device: Value, dtype: Value) -> Value:
    sizes = tuple(map(partial(_size, vm), vm.items(shape)))
    if not any(each.open_forks or each.exits for each in vm.frames):
        vm.integers.update(*(symbols_of(each) for each in sizes if type(each) is Symbolic))
    where = vm.modes.default_device if device is None else devices.named(vm, device)
    facts = Facts(where, requires_grad=True, is_leaf=True)
    return cells.new(vm, values.tensor(_dtype(dtype), sizes), facts, "Parameter")


def _size(vm: Interpreter, value: Value) -> Value:
    if type(value) is values.Run:
        return values.any_shape()[0]
    return vm.as_size(value)


@models(
    *under("tt.nn", "worded_by fill draw_for_fan_in seem_length_first require_probability"),
    *under("tt", "naming require nn.require_dense"),
    takes_any=True,
)
def _no_effect(vm: Interpreter, arguments: Arguments) -> None:
    return None


@models("tt.nn.additive")
def _additive(vm: Interpreter, mask: Value, like: Value) -> Value:
    given = tensors.as_tensor(mask)
    facts = cells.facts_of(vm, given)
    if not isinstance(given.spec.dtype, dtypes.Floating):
        facts = facts._replace(holds=None)
    return cells.new(vm, given.spec.with_dtype(tensors.as_tensor(like).spec.dtype), facts)


@models("tt.nn.triplet_margin_with_distance_loss")
def _triplet_loss(
    vm: Interpreter, anchor: Value, positive: Value, negative: Value, **options: Value
) -> Value:
    loss = ops.apply(
        vm, "nn.triplet_margin_with_distance_loss", anchor, positive, negative, **options
    )
    distance, reduction = options.get("distance_function"), options.get("reduction")
    if distance is None or not joins.is_same(reduction, "none"):
        return loss
    return vm.operate(
        ast.Sub, vm.call(distance, anchor, positive), vm.call(distance, anchor, negative)
    )


@models("tt.nn.converted")
def _converted(vm: Interpreter, model: Value, dtype: Value) -> Value:
    def convert(tensor: Tensor) -> Tensor:
        is_kept = (
            isinstance(tensor.spec.dtype, dtypes.DType) and not tensor.spec.dtype.is_floating_point
        )
        new: Value = _dtype(dtype) if isinstance(tensor.spec.dtype, dtypes.Floating) else AnyDType()
        spec = tensor.spec if is_kept or not tensor.is_owned else tensor.spec.with_dtype(new)
        return cells.new(vm, spec, cells.facts_of(vm, tensor), tensor.role)

    return vm.copied(model, convert)
