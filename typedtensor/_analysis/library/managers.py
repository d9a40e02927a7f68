"""Generators that `contextmanager` has made into context managers."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Final, NamedTuple

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import modes
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.registry import models
from typedtensor._analysis.state.objects import (
    Arguments,
    Dict,
    External,
    Function,
    Instance,
    Partial,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

MAKER: Final = External("contextlib.make_manager")
_MANAGER: Final = "contextlib.Manager"
_ENTERED: Final = "what it yields"  # a variable that no code can name


class Halves(NamedTuple):
    """The statements that run before the block, and those that run after it."""

    before: list[ast.stmt]
    after: list[ast.stmt]


@lru_cache(maxsize=256)
def halves(node: syntax.Definition) -> Halves | None:
    """A generator's body, parted at its `yield`, if it has just one and always gets there."""
    exits = [
        e
        for e in syntax.own_nodes(node)
        if isinstance(e, ast.Yield | ast.Return | ast.Global | ast.Nonlocal)
    ]
    return _parted(node.body) if isinstance(node, ast.FunctionDef) and len(exits) == 1 else None


def _parted(block: Sequence[ast.stmt]) -> Halves | None:
    for position, statement in enumerate(block):
        if (inner := _around_its_yield(statement)) is not None:
            before, after = block[:position], block[position + 1 :]
            return Halves([*before, *inner.before], [*inner.after, *after])
    return None


def _around_its_yield(statement: ast.stmt) -> Halves | None:
    match statement:
        case ast.Expr(ast.Yield(value)):
            kept = ast.Assign([ast.Name(_ENTERED, ast.Store())], value or ast.Constant(None))
            return Halves([ast.fix_missing_locations(ast.copy_location(kept, statement))], [])
        case ast.Try(body, [], [], finalbody) if inner := _parted(body):
            return Halves(inner.before, [*inner.after, *finalbody])
        case ast.With([ast.withitem(ast.Call(ast.Attribute(), [], []), None)], body):
            return _parted(body)  # such as `no_grad()`; the modes are unknown in any case
    return None


def of(function: Function) -> Partial:
    """What the decorator makes of a generator that has halves."""
    return Partial(MAKER, Arguments((function,)))


@models(MAKER.name, takes_any=True)
def _make(vm: Interpreter, arguments: Arguments) -> Value:
    function, *others = arguments.positional
    variables = vm.bind(function, arguments._replace(positional=tuple(others)))
    if variables is None:
        return vm.forget(*arguments.values)
    state = {"function": function, "variables": vm.heap.dict(variables)}
    return vm.instance_of(_MANAGER, state, is_open=True)


@models(f"{_MANAGER}.__enter__")
def _enter(vm: Interpreter, manager: Instance) -> Value:
    return _run_half(vm, manager, 0)


@models(f"{_MANAGER}.__exit__")
def _exit(vm: Interpreter, manager: Instance, *_: Value) -> Value:
    return _run_half(vm, manager, 1)


def _run_half(vm: Interpreter, manager: Instance, which: int) -> Value:
    function, variables = manager.slots["function"], manager.slots["variables"]
    if type(function) is not Function or type(variables) is not Dict:
        return vm.forget(manager)
    parted, vm.modes = halves(function.node), modes.UNKNOWN
    assert parted is not None
    vm.resume(function, variables, parted[which])
    return variables.slots.get(_ENTERED, ANYTHING)
