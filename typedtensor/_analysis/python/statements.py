"""Running statements. Each says whether the path goes on after it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import placement
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.python import (
    conditions,
    contracts,
    definitions,
    exceptions,
    iteration,
    loops,
    names,
    operators,
    paths,
)
from typedtensor._analysis.python.frames import Dead, Exhausted, Frame
from typedtensor._analysis.state.objects import MISSING, Test

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_GRACE: Final = 5000  # steps that a statement may take beyond the budget, as in our layers


def execute(vm: Interpreter, block: Sequence[ast.stmt]) -> bool:
    """Run statements, and say whether the path goes on after them."""
    frame = vm.frames[-1]
    run = _run_at_root if frame.goes_on else _run
    for statement in block:  # noqa: SIM110 - a generator would double the depth of the stack
        if not run(vm, frame, statement):
            return False
    return True


def _run(vm: Interpreter, frame: Frame, statement: ast.stmt) -> bool:
    vm.spend(1)
    frame.node = statement
    return _RUNNERS.get(type(statement), loops.skip)(vm, statement)


def _run_at_root(vm: Interpreter, frame: Frame, statement: ast.stmt) -> bool:
    """Go on after a statement that fails or takes too long, so that the rest is still checked."""
    vm.ceiling, exits = max(vm.steps, vm.budget) + _GRACE, len(frame.exits)
    try:
        return _run(vm, frame, statement)
    except Exhausted:
        vm.ceiling = vm.steps + _GRACE
        del frame.exits[exits:]
        return loops.skip(vm, statement)
    except Dead as death:
        if death.finding is None or isinstance(statement, ast.Return):
            raise
        for name in syntax.bound_names(statement):
            names.store(vm, name, ANYTHING)
        return True


def assign(vm: Interpreter, target: ast.expr, value: Value) -> None:
    """Set a variable, an attribute, an item or a pattern of them, or with MISSING delete it."""
    match target:
        case ast.Name(name):
            names.store(vm, name, value)
        case ast.Attribute(owner, name):
            vm.set_attribute(vm.evaluate(owner), name, value)
        case ast.Subscript(owner, key):
            held, position = vm.evaluate(owner), vm.evaluate(key)
            vm.frame.node = target
            vm.set_subscript(held, position, value)
        case ast.Starred(inner):
            assign(vm, inner, value)
        case ast.Tuple(targets) | ast.List(targets):
            star = next((i for i, each in enumerate(targets) if type(each) is ast.Starred), None)
            vm.frame.node = target
            is_deleted = value is MISSING
            items = (
                [value] * len(targets)
                if is_deleted
                else iteration.unpacked(vm, value, len(targets), star)
            )
            for each, item in zip(targets, items, strict=True):
                assign(vm, each, item)
    _show(vm, target, value)


def _show(vm: Interpreter, target: ast.expr, value: Value) -> None:
    if vm.on_value is not None and value is not MISSING:
        vm.on_value(vm.frame, target, value)


def _assign(vm: Interpreter, node: ast.Assign) -> bool:
    value = vm.evaluate(node.value)
    for target in node.targets:
        assign(vm, target, value)
    return True


def _annotated(vm: Interpreter, node: ast.AnnAssign) -> bool:
    if node.value is not None:
        value = vm.evaluate(node.value)
        if contracts.has_holes(value) and not vm.frame.scope.source.is_library:
            value = vm.as_declared(value, contracts.annotation(vm, node.annotation, vm.frame.scope))
        assign(vm, node.target, value)
    return True


def _augmented(vm: Interpreter, node: ast.AugAssign) -> bool:
    def updated(old: Value) -> Value:
        operand = vm.evaluate(node.value)
        vm.frame.node = node
        return operators.augmented(vm, type(node.op), old, operand)

    match node.target:
        case ast.Name(name):
            assign(vm, node.target, updated(names.load(vm, vm.frame.scope, name)))
        case ast.Attribute(owner, name):
            held = vm.evaluate(owner)
            vm.set_attribute(held, name, value := updated(vm.attribute(held, name)))
            _show(vm, node.target, value)
        case ast.Subscript(owner, key):
            held, position = vm.evaluate(owner), vm.evaluate(key)
            vm.set_subscript(held, position, value := updated(vm.subscript(held, position)))
            _show(vm, node.target, value)
    return True


def _delete(vm: Interpreter, node: ast.Delete) -> bool:
    for target in node.targets:
        assign(vm, target, MISSING)
    return True


def _expression(vm: Interpreter, node: ast.Expr) -> bool:
    placement.note_unused(vm, node.value, vm.evaluate(node.value))
    return True


def _return(vm: Interpreter, node: ast.Return) -> bool:
    value = node.value and vm.evaluate(node.value)
    vm.frame.node = node
    paths.leave(vm, "return", contracts.returned(vm, value))
    return False


def _jump(vm: Interpreter, node: ast.Break | ast.Continue) -> bool:
    paths.leave(vm, "break" if isinstance(node, ast.Break) else "continue")
    return False


def _if(vm: Interpreter, node: ast.If) -> bool:
    match node:
        case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
            imports = [each for each in node.body if isinstance(each, ast.Import | ast.ImportFrom)]
            return execute(vm, imports + node.orelse)
        case ast.If(body=[ast.Raise()]):
            return exceptions.require(vm, node.test, False) and execute(vm, node.orelse)
        case ast.If(orelse=[ast.Raise()]):
            return exceptions.require(vm, node.test, True) and execute(vm, node.body)
    ways = (
        (lambda: execute(vm, node.body) or paths.LEFT),
        (lambda: execute(vm, node.orelse) or paths.LEFT),
    )
    return conditions.when(vm, node.test, *ways) is not paths.LEFT


def _match(vm: Interpreter, node: ast.Match) -> bool:
    subject = vm.evaluate(node.subject)

    def cases(position: int) -> Value:
        if position == len(node.cases):
            return True
        case = node.cases[position]

        def guarded() -> Value:
            test = True if case.guard is None else vm.evaluate(case.guard)
            return vm.branch(test, lambda: execute(vm, case.body) or paths.LEFT, later)

        def later() -> Value:
            return cases(position + 1)

        return vm.branch(_matches(vm, case.pattern, subject), guarded, later)

    return cases(0) is not paths.LEFT


def _matches(vm: Interpreter, pattern: ast.pattern, subject: Value) -> Value:
    match pattern:
        case ast.MatchValue(value):
            return vm.compare(ast.Eq, subject, vm.evaluate(value))
        case ast.MatchSingleton(value):
            return vm.compare(ast.Is, subject, value)
        case ast.MatchAs(None, name):
            if name is not None:
                names.store(vm, name, subject)
            return True
        case ast.MatchOr([first, *others]) if others:
            rest = ast.MatchOr(others) if len(others) > 1 else others[0]
            matches = _matches(vm, first, subject)
            return vm.branch(matches, lambda: True, lambda: _matches(vm, rest, subject))
    for name in {*syntax.bound_names(pattern), syntax.bound_name(pattern)}:
        if name is not None:
            names.store(vm, name, vm.forget(subject))
    return Test()


def _declare(vm: Interpreter, node: ast.Global | ast.Nonlocal) -> bool:
    scope = vm.frame.scope
    for name in node.names:
        outer = scope.module if isinstance(node, ast.Global) else scope.parent
        while outer and outer.parent and name not in outer.slots:
            outer = outer.parent
        scope.outer[name] = outer or scope
    return True


_RUNNERS: Final[dict[type, Callable[[Interpreter, Any], bool]]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Delete: _delete,
    ast.Expr: _expression,
    ast.Pass: lambda *_: True,
    ast.Return: _return,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.If: _if,
    ast.Match: _match,
    ast.For: loops.run_for,
    ast.While: loops.run_while,
    ast.Assert: lambda vm, node: exceptions.require(vm, node.test, True),
    ast.Raise: lambda vm, _: vm.give_up(),
    ast.Try: exceptions.run_try,
    ast.With: exceptions.run_with,
    ast.Global: _declare,
    ast.Nonlocal: _declare,
    ast.Import: lambda vm, node: vm.importer.run_import(vm, node),
    ast.ImportFrom: lambda vm, node: vm.importer.run_import_from(vm, node),
    ast.FunctionDef: definitions.define,
    ast.AsyncFunctionDef: definitions.define,
    ast.ClassDef: definitions.define,
}
if sys.version_info >= (3, 12):
    _RUNNERS[ast.TypeAlias] = definitions.define_alias
