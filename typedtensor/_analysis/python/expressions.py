"""Evaluating expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis import syntax
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import constants, containers, mappings
from typedtensor._analysis.python import (
    comparisons,
    conditions,
    definitions,
    loops,
    names,
    operators,
)
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.objects import (
    A_GPU,
    ITEMS,
    MISSING,
    Arguments,
    Dict,
    External,
    Form,
    List,
    TypeVariable,
)
from typedtensor._rules.sizes.dims import Opaque
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_MOST_PARTS: Final = 4096


def unfollowed(vm: Interpreter, node: ast.expr) -> Value:
    """The value of an expression of a kind that the analysis does not know, such as `await`."""
    return vm.forget(*forgetting.variables(vm.frame.scope, syntax.mentioned_names(node)))


def spread(vm: Interpreter, nodes: Sequence[ast.expr]) -> tuple[Value, ...]:
    """The items of a display, with each `*rest` spread out."""
    found: list[Value] = []
    for each in nodes:
        if type(each) is not ast.Starred:
            found.append(vm.evaluate(each))
        elif type(rest := vm.evaluate(each.value)) in (TypeVariable, Form):
            found.append(Form(External("typing.Unpack"), (rest,)))
        else:
            found += vm.items(rest)
    return joins.bounded(tuple(found))


def _tuple(vm: Interpreter, node: ast.Tuple) -> Value:
    items = spread(vm, node.elts)
    is_nested = any(type(each) is tuple for each in items)  # `t = t, t` doubles it each time
    is_huge = is_nested and any(True for _ in islice(values.parts(items), _MOST_PARTS, None))
    return vm.forget(items) if is_huge else items


def _call(vm: Interpreter, node: ast.Call) -> Value:
    callee, positional = vm.evaluate(node.func), spread(vm, node.args)
    named: dict[str, Value] = {}
    others = MISSING
    for keyword in node.keywords:
        value = vm.evaluate(keyword.value)
        if keyword.arg is None and mappings.is_a_dict(value):
            value = mappings.entries_of(vm, value)
        if keyword.arg is not None:
            named[keyword.arg] = value
        elif type(value) is Dict and joins.is_listed(value.slots):
            named.update(value.slots)
        else:
            others = value if others is MISSING else vm.forget(others, value)
    vm.frame.node = node
    return vm.apply(callee, Arguments(positional, named, others))


def _attribute(vm: Interpreter, node: ast.Attribute) -> Value:
    owner = vm.evaluate(node.value)
    vm.frame.node = node
    return vm.attribute(owner, node.attr)


def _subscript(vm: Interpreter, node: ast.Subscript) -> Value:
    owner, key = vm.evaluate(node.value), vm.evaluate(node.slice)
    vm.frame.node = node
    return vm.subscript(owner, key)


def _binary(vm: Interpreter, node: ast.BinOp) -> Value:
    left, right = vm.evaluate(node.left), vm.evaluate(node.right)
    vm.frame.node = node
    return operators.binary(vm, type(node.op), left, right)


def _unary(vm: Interpreter, node: ast.UnaryOp) -> Value:
    operand = vm.evaluate(node.operand)
    vm.frame.node = node
    if isinstance(node.op, ast.Not):
        return comparisons.negated(vm.truth(operand))
    return operators.unary(vm, type(node.op), operand)


def _compare(vm: Interpreter, node: ast.Compare, position: int = 0, left: Value = MISSING) -> Value:
    left = vm.evaluate(node.left) if left is MISSING else left
    right = vm.evaluate(node.comparators[position])
    vm.frame.node = node
    result = vm.compare(type(node.ops[position]), left, right)
    if position == len(node.ops) - 1:
        return result
    return vm.branch(result, lambda: _compare(vm, node, position + 1, right), lambda: False)


def _conditional(vm: Interpreter, node: ast.IfExp) -> Value:
    arms = (lambda: vm.evaluate(node.body)), (lambda: vm.evaluate(node.orelse))
    return conditions.when(vm, node.test, *arms)


def _dict(vm: Interpreter, node: ast.Dict) -> Value:
    built = vm.heap.dict()
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(vm, built, vm.evaluate(value))
        else:
            vm.set_subscript(built, vm.evaluate(key), vm.evaluate(value))
    return built


def _slice(vm: Interpreter, node: ast.Slice) -> Value:
    parts = node.lower, node.upper, node.step
    bounds: list[Value] = [None if each is None else vm.evaluate(each) for each in parts]
    return Slice(*bounds)


def _text(vm: Interpreter, node: ast.JoinedStr) -> Value:
    parts = [vm.evaluate(each) for each in node.values]
    if all(type(each) is str for each in parts):
        return "".join(parts)
    return A_GPU if joins.is_same(parts[0], "cuda:") else Opaque(str)


def _formatted(vm: Interpreter, node: ast.FormattedValue) -> Value:
    value = vm.evaluate(node.value)
    style = vm.evaluate(node.format_spec) if node.format_spec else ""
    is_plain = type(value) in (str, int) and type(style) is str and node.conversion == -1
    return constants.computed(vm, format, value, style) if is_plain else Opaque(str)


def _walrus(vm: Interpreter, node: ast.NamedExpr) -> Value:
    value = vm.evaluate(node.value)
    vm.assign(node.target, value)
    return value


def _yield(vm: Interpreter, node: ast.Yield | ast.YieldFrom) -> Value:
    value = node.value and vm.evaluate(node.value)
    if (yields := vm.frame.yields) is not None:
        added = vm.items(value) if isinstance(node, ast.YieldFrom) else (value,)
        vm.heap.write(yields.slots, ITEMS, yields.items + added)
    return ANYTHING


def _dict_comprehension(vm: Interpreter, node: ast.DictComp) -> Value:
    pairs = loops.comprehend(vm, node, lambda: (vm.evaluate(node.key), vm.evaluate(node.value)))
    built = vm.heap.dict()
    containers.update(vm, built, pairs)
    return built


def _comprehension(vm: Interpreter, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Value:
    items = loops.comprehend(vm, node, lambda: vm.evaluate(node.elt))
    if isinstance(node, ast.SetComp):
        return containers.as_set(vm, items)
    made = vm.heap.list(items)
    return made if isinstance(node, ast.ListComp) else List(made.slots, "iterator", vm.replacements)


EVALUATORS: Final[dict[type, Callable[[Interpreter, Any], Value]]] = {
    ast.Constant: lambda _, node: node.value,
    ast.Name: lambda vm, node: names.load(vm, vm.frames[-1].scope, node.id),
    ast.Tuple: _tuple,
    ast.List: lambda vm, node: vm.heap.list(spread(vm, node.elts)),
    ast.Set: lambda vm, node: containers.as_set(vm, spread(vm, node.elts)),
    ast.Dict: _dict,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Call: _call,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: conditions.combine,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.JoinedStr: _text,
    ast.FormattedValue: _formatted,
    ast.NamedExpr: _walrus,
    ast.Lambda: definitions.function,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
    ast.ListComp: _comprehension,
    ast.SetComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.DictComp: _dict_comprehension,
}
