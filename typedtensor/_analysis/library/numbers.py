"""The builtins on numbers, where those are not wholly known."""

from __future__ import annotations

import ast
from functools import partial
from typing import TYPE_CHECKING

from typedtensor._analysis.facts import devices
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import arrays, constants, ops
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import CONSTANTS, Device, Given, Tensor
from typedtensor._rules.sizes.dims import Opaque, Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


@models("builtins.int", "operator.index")
def _int(vm: Interpreter, value: Value = 0) -> Value:
    value = arrays.number_of(value)
    if type(value) is Tensor:
        ops.apply(vm, "as_int", value)
    return constants.computed(vm, int, value) if type(value) in CONSTANTS else vm.as_size(value)


@models("builtins.float")
def _float(vm: Interpreter, value: Value = 0.0) -> Value:
    value = arrays.number_of(value)
    if type(value) is Tensor:
        ops.apply(vm, "as_float", value)
    return constants.computed(vm, float, value) if type(value) in CONSTANTS else Opaque(float)


@models("builtins.bool")
def _bool(vm: Interpreter, value: Value = False) -> Value:
    return vm.truth(value)


@models("builtins.abs")
def _abs(vm: Interpreter, value: Value) -> Value:
    if type(value) is Tensor:
        return ops.apply(vm, "abs", value)
    if type(value) in CONSTANTS:
        return constants.computed(vm, abs, value)
    return Unknown() if values.is_size(value) else value if type(value) is Opaque else ANYTHING


@models("builtins.divmod")
def _divmod(vm: Interpreter, left: Value, right: Value) -> Value:
    return vm.operate(ast.FloorDiv, left, right), vm.operate(ast.Mod, left, right)


def _extreme(
    order: type[ast.cmpop], vm: Interpreter, first: Value, *others: Value, **options: Value
) -> Value:
    items = (first, *others) if others else vm.items(first)
    if options or not items or not values.is_fixed(items) or Tensor in map(type, items):
        return joins.join(joins.any_item(items), ANYTHING) if options else joins.any_item(items)
    best, *rest = (each.size if type(each) is Given else each for each in items)
    if Given in map(type, items):
        return ANYTHING
    for each in rest:
        is_better = vm.compare(order, each, best)
        best = each if is_better is True else best if is_better is False else joins.join(best, each)
    return best


models("builtins.max")(partial(_extreme, ast.Gt))
models("builtins.min")(partial(_extreme, ast.Lt))


def _operator(op: type[ast.operator], vm: Interpreter, left: Value, right: Value) -> Value:
    return vm.operate(op, left, right)


for _name, _op in {
    "operator.add": ast.Add,
    "operator.sub": ast.Sub,
    "operator.mul": ast.Mult,
    "operator.floordiv": ast.FloorDiv,
    "builtins.pow": ast.Pow,
}.items():
    models(_name)(partial(_operator, _op))


@models(*under("random", "randint randrange"), *under("bisect", "bisect bisect_left bisect_right"))
def _some_integer(vm: Interpreter, *given: Value) -> Value:
    return Unknown()


@models("builtins.str")
def _text(vm: Interpreter, value: Value = "") -> Value:
    if type(value) is Device:
        return devices.as_text(vm, value)
    known = constants.lowered(value)
    return str(known) if type(known) in (int, str) else Opaque(str)
