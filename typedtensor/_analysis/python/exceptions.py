"""Statements that raise, and those that may catch."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Final, NoReturn

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import modes
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.python import blame, conditions, names, paths
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import MISSING, Instance, List, Tensor

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# Exceptions that no op raises, so that code which catches only these hides no mistake.
_UNRELATED: Final = {
    *("KeyboardInterrupt", "SystemExit", "StopIteration", "ImportError", "ModuleNotFoundError"),
    *("OSError", "FileNotFoundError", "KeyError", "AttributeError", "MemoryError"),
}
_EXPECTING: Final = ("suppress", "raises", "assertRaises", "assertRaisesRegex")
_LONGEST_TEST: Final = 80


def require(vm: Interpreter, test: ast.expr, holds: bool) -> bool:
    """Go on only if a test comes out one way, as after an `assert`."""
    if not conditions.assume(vm, test, holds):
        vm.frame.node = test
        refuse(vm, test, holds)
    return True


def refuse(vm: Interpreter, test: ast.expr, holds: bool) -> NoReturn:
    """End the path at a check that fails, which is a finding if it is about a model's sizes."""
    # A function that is followed from its defaults may well demand other values.
    is_guessed = vm.frame.is_root and vm.frame.function and vm.frame.function.defaults
    is_guessed = is_guessed or (vm.trial and vm.trial.sizes)
    if is_guessed or not (vm.has_compared_sizes and blame.concerns_tensors(vm)):
        vm.give_up()
    text = ast.unparse(test)
    text = text if len(text) <= _LONGEST_TEST else f"{text[:_LONGEST_TEST]}..."
    given = ", ".join(dict.fromkeys(_described(vm, test)))
    words = f"the check `{text}` fails" if holds else f"`{text}` is refused"
    vm.fail("shape", f"{words}, with {given}" if given else words)


def _described(vm: Interpreter, test: ast.expr) -> list[str]:
    """The sizes and tensors that a test names."""
    found = []
    for node in ast.walk(test):
        match node:
            case ast.Name(name):
                value = names.load(vm, vm.frame.scope, name)
            case ast.Attribute(ast.Name(name), attribute):
                owner = names.load(vm, vm.frame.scope, name)
                value = owner.slots.get(attribute) if isinstance(owner, Instance) else None
            case _:
                continue
        if type(value) is Tensor:
            found.append(f"{ast.unparse(node)} of shape {values.show(value.spec.shape)}")
        elif values.is_size(value) or (type(value) is tuple and all(map(values.is_size, value))):
            found.append(f"{ast.unparse(node)}={value}")
    return found


def run_try(vm: Interpreter, node: ast.Try) -> bool:
    """A `try` statement."""
    handlers = [partial(_handle, vm, each) for each in node.handlers]
    hides = not all(_is_unrelated(each.type) for each in node.handlers)
    is_alive = _guarded(vm, node.body, node.orelse, handlers, hides_mistakes=hides)
    return vm.execute(node.finalbody) and is_alive


def _is_unrelated(caught: ast.expr | None) -> bool:
    if isinstance(caught, ast.Tuple):
        return all(map(_is_unrelated, caught.elts))
    return isinstance(caught, ast.Name) and caught.id in _UNRELATED


def _handle(vm: Interpreter, handler: ast.ExceptHandler) -> bool:
    if handler.name:
        names.store(vm, handler.name, ANYTHING)
    return vm.execute(handler.body)


def _guarded(
    vm: Interpreter,
    body: list[ast.stmt],
    after: list[ast.stmt],
    handlers: Sequence[Callable[[], bool]],
    *,
    hides_mistakes: bool,
) -> bool:
    """Follow a block, and its handlers too if anything in it may raise."""
    if not handlers:
        return vm.execute(body)
    fork, surprises, frame = paths.Fork(vm), vm.surprises, vm.frame
    written: dict[tuple[int, object], Value] = {}

    def attempt() -> Value:
        goes_on, frame.goes_on = frame.goes_on, frame.goes_on and not hides_mistakes
        try:
            with vm.doubting(hides_mistakes):
                is_alive = vm.execute(body)
        finally:
            frame.goes_on = goes_on
            written.update(vm.heap.snapshot(fork.mark.position).entries)
        return (is_alive and vm.execute(after)) or paths.LEFT

    def recover(handler: Callable[[], bool]) -> Value:
        if len(body) > 1 or not isinstance(body[0], ast.Assign | ast.Import | ast.ImportFrom):
            for slots, key, value in written.values():  # it may have got any part of the way
                vm.heap.write(slots, key, joins.join_slot(key, [slots.get(key, MISSING), value]))
            for name in syntax.rebound_names(body):
                names.store(vm, name, vm.forget(frame.scope.slots.get(name)))
        return handler() or paths.LEFT

    exits = len(frame.exits)
    fork.follow(attempt, is_doubted=False)
    has_raised = not fork.ends and len(frame.exits) == exits
    if vm.surprises > surprises or has_raised:
        for handler in handlers:
            fork.follow(partial(recover, handler), is_doubted=not has_raised or len(handlers) > 1)
    return fork.join() is not paths.LEFT


def run_with(vm: Interpreter, node: ast.With) -> bool:
    """A `with` statement."""
    outer, managers = vm.modes, list[tuple[Value, bool]]()
    try:
        return _run_with(vm, node, managers)
    finally:
        if any(sets_modes for _, sets_modes in managers):
            vm.modes = outer


def _run_with(vm: Interpreter, node: ast.With, managers: list[tuple[Value, bool]]) -> bool:
    for item in node.items:
        manager = vm.evaluate(item.context_expr)
        managers.append((manager, modes.enter(vm, manager, item.context_expr)))
        enter = vm.special(manager, "__enter__")
        is_a_bar = type(manager) is List  # tqdm's, which is kept as an iterator
        entered = manager if is_a_bar else ANYTHING if enter is MISSING else vm.call(enter)
        if item.optional_vars is not None:
            vm.assign(item.optional_vars, entered)
    swallows = any(syntax.called_name(each.context_expr) in _EXPECTING for each in node.items)
    is_alive = _guarded(vm, node.body, [], [lambda: True] * swallows, hides_mistakes=True)
    for manager, _ in reversed(managers):
        if (leave := vm.special(manager, "__exit__")) is not MISSING:
            vm.call(leave, None, None, None)
    return is_alive
