"""The truth of values, and going one way or both on it."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import OneOf, Value
from typedtensor._analysis.library import ops
from typedtensor._analysis.python import comparisons, paths
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    MISSING,
    Choice,
    Class,
    Device,
    Dict,
    Function,
    Given,
    Instance,
    List,
    Partial,
    Scope,
    Tensor,
    Test,
)
from typedtensor._analysis.trials import is_about_an_input, is_positive
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Opaque

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


def truth(vm: Interpreter, value: Value) -> bool | Test:
    """`bool(value)`."""
    if type(value) in CONSTANTS:
        return bool(value)
    match value:
        case Test():
            return value
        case Tensor():
            ops.apply(vm, "truth", value)
            return Test(is_free=True)
        case Given():
            return Test(is_free=True, choice=Choice(value, default=True))
        case Opaque():
            return Test(is_free=True)
        case (
            List(kind="iterator") | Class() | Function() | Partial() | Scope() | DType() | Device()
        ):
            return True
        case List(items=items) | (tuple() as items):
            return _has_items(items)
        case Dict(slots=slots):
            is_filled = not all(map(joins.may_be_missing, slots.named().values()))
            return is_filled or (False if joins.is_listed(slots) else Test())
        case Instance():
            return _truth_of_instance(vm, value)
        case OneOf(options=options):
            joined: bool | Test = joins.join_all(_settled(truth(vm, each)) for each in options)
            return joined
    if not values.is_size(value):
        return Test()
    if vm.trial is not None and is_positive(value):
        vm.trial.has_guessed = True
        return True
    return comparisons.of_sizes(vm, ast.NotEq, value, 0)


def _settled(test: bool | Test) -> bool | Test:
    return test if isinstance(test, bool) else Test()


def _has_items(items: tuple[Value, ...]) -> bool | Test:
    return any(values.is_fixed([each]) for each in items) or (Test() if items else False)


def _truth_of_instance(vm: Interpreter, instance: Instance) -> bool | Test:
    for name in ("__bool__", "__len__"):
        if (method := vm.special(instance, name)) is not MISSING:
            return truth(vm, vm.call(method))
    return Test() if instance.cls.is_open else True


def decided(vm: Interpreter, value: Value, assumed: bool | None = None) -> bool | Test:
    """The truth of a value, with the trial's answer if that hangs on what is given."""
    test = truth(vm, value)
    if isinstance(test, bool) or test.choice is None or vm.trial is None:
        return test
    may_turn = not (vm.frame.scope.source.is_library or is_about_an_input(test.choice))
    return vm.trial.answer(test.choice, may_turn=may_turn, assumed=assumed)


def branch(
    vm: Interpreter, value: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    """`then() if value else otherwise()`."""
    test = decided(vm, value)
    if isinstance(test, bool):
        return then() if test else otherwise()
    fork = paths.Fork(vm)
    for holds, premises, path in ((True, test.if_true, then), (False, test.if_false, otherwise)):

        def follow(premises: Value = premises, path: Callable[[], Value] = path) -> Value:
            vm.learn(premises)
            return path()

        fork.follow(follow, is_doubted=not test.is_free and test.in_the_end is not holds)
    return fork.join()


def when(
    vm: Interpreter, test: ast.expr, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    """Branch on an expression. Each way knows whether a variable that it tests is None."""

    def narrowing(holds: bool, path: Callable[[], Value]) -> Callable[[], Value]:
        def follow() -> Value:
            _narrow(vm, test, holds)
            return path()

        return follow

    return branch(vm, vm.evaluate(test), narrowing(True, then), narrowing(False, otherwise))


def _narrow(vm: Interpreter, test: ast.expr, holds: bool) -> None:
    match test:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            held = vm.frame.scope.slots.get(name)
            if type(held) is OneOf:
                others = [each for each in held.options if each is not None]
                is_none = holds == isinstance(op, ast.Is)
                vm.heap.write(
                    vm.frame.scope.slots, name, None if is_none else joins.join_all(others)
                )
        case ast.UnaryOp(ast.Not(), operand):
            _narrow(vm, operand, not holds)
        case ast.BoolOp(op, operands) if holds == isinstance(op, ast.And):
            for each in operands:
                _narrow(vm, each, holds)


def assume(vm: Interpreter, test: ast.expr, holds: bool) -> bool:
    """Go on as a run does in which a test comes out one way, and say whether there is one."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return assume(vm, operand, not holds)
        case ast.BoolOp(op, operands) if holds == isinstance(op, ast.And):
            return all(assume(vm, each, holds) for each in operands)
    vm.has_compared_sizes = isinstance(test, ast.BinOp) and isinstance(test.op, ast.Mod)
    answers = len(vm.trial.asked) if vm.trial else 0
    found = truth(vm, vm.evaluate(test))
    if not isinstance(found, bool) or (vm.trial and len(vm.trial.asked) > answers):
        vm.has_compared_sizes = False  # so if it fails, that is only by the trial's answers
    found = decided(vm, found, assumed=holds)
    if isinstance(found, bool):
        return found == holds
    vm.surprises += 1
    vm.learn(found.if_true if holds else found.if_false)
    _narrow(vm, test, holds)
    return True


def combine(vm: Interpreter, node: ast.BoolOp, position: int = 0) -> Value:
    """`a and b`, or `a or b`."""
    left = vm.evaluate(node.values[position])
    if position == len(node.values) - 1:
        return left
    is_and, test, rights = isinstance(node.op, ast.And), decided(vm, left), []
    if isinstance(test, bool):
        return combine(vm, node, position + 1) if test == is_and else _known(left, test)

    def go_on() -> Value:
        _narrow(vm, node.values[position], is_and)
        rights.append(combine(vm, node, position + 1))
        return rights[0]

    def stop() -> Value:
        return _known(left, not is_and)

    joined = branch(vm, test, go_on, stop) if is_and else branch(vm, test, stop, go_on)
    match joined, rights:
        case Test(), [Test() as right]:
            is_free = test.is_free and right.is_free
            if is_and:
                return Test(is_free, if_true=test.if_true | right.if_true)
            return Test(is_free, if_false=test.if_false | right.if_false)
        case Test(), [bool()]:
            return test
    return joined


def _known(value: Value, holds: bool) -> Value:
    """A value whose truth has been found."""
    if type(value) is OneOf and holds:
        return joins.join_all(each for each in value.options if each is not None)
    return holds if type(value) is Test else value
