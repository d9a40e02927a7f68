"""Loops and comprehensions.

Items that are known are taken one by one. For any number of like items, two turns are followed as
they would run, and then more, with less and less known, until a turn changes nothing.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Final, TypeAlias

from typedtensor._analysis import syntax
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._analysis.python import conditions, names, paths
from typedtensor._analysis.python.frames import Way
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.heap import Entry, Mark
from typedtensor._analysis.state.objects import ITEMS, MISSING, Counter, Tensor
from typedtensor._rules.sizes.dims import Dim, Symbolic, Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp

_EXACT_TURNS: Final = 2
_MOST_WIDENINGS: Final = 4  # after which whatever a turn still changes is forgotten
_COSTLY: Final = 4000  # steps for the rest of a loop, above which its turns are taken as alike
_MOST_WHILE_TURNS: Final = 256


@contextmanager
def _looping(vm: Interpreter) -> Iterator[int]:
    """Enter a loop, and give the number of exits that are not its own."""
    frame, heap = vm.frame, vm.heap
    outer, horizon, since = frame.loop_start, heap.horizon, len(frame.exits)
    goes_on, frame.goes_on = frame.goes_on, False  # lest the next turn fail for the same mistake
    frame.loop_start = heap.position
    try:
        yield since
    finally:
        frame.loop_start, frame.goes_on = outer, goes_on
        if len(frame.exits) == since:
            heap.horizon = horizon


def _gathered(vm: Interpreter, way: Way, since: int, path: Callable[[], bool]) -> bool:
    is_alive = paths.survives(vm, path, since)
    return bool(paths.gather(vm, way, since, is_alive=is_alive)) or is_alive


def _body(vm: Interpreter, node: ast.For | ast.While) -> bool:
    return _gathered(vm, "continue", len(vm.frame.exits), lambda: vm.execute(node.body))


def run_for(vm: Interpreter, node: ast.For) -> bool:
    """A `for` statement."""
    items = vm.items(vm.evaluate(node.iter))

    def turn(item: Value) -> bool:
        vm.frame.node = node.target
        vm.assign(node.target, item)
        return _body(vm, node)

    return _with_else(vm, node, lambda: _each(vm, node, items, turn))


def _with_else(vm: Interpreter, node: ast.For | ast.While, turns: Callable[[], bool]) -> bool:
    with _looping(vm) as since:
        return _gathered(vm, "break", since, lambda: turns() and vm.execute(node.orelse))


def _each(
    vm: Interpreter, node: ast.For, items: tuple[Value, ...], turn: Callable[[Value], bool]
) -> bool:
    for position, item in enumerate(items):
        steps, built = vm.steps, vm.modules_built
        if values.is_fixed([item]):
            is_alive = turn(item)
        else:
            count, like = values.length([item]), joins.any_item([item])
            with _over_data(vm, like, count):
                is_alive = _repeat(vm, node, partial(turn, like), count)
        if not is_alive:
            return False
        rest = items[position + 1 :]
        is_costly = (vm.steps - steps) * len(rest) > _COSTLY and vm.modules_built - built < 3
        if len(rest) > 2 and (vm.is_spent or (position and is_costly and _is_counting(node, rest))):
            vm.spend(len(rest) // 4)
            like = joins.any_item(rest)
            like = Counter() if isinstance(like, Unknown) else like
            return _repeat(vm, node, partial(turn, like), values.length(rest), exact=0)
    return True


@contextmanager
def _over_data(vm: Interpreter, item: Value, count: Dim) -> Iterator[None]:
    """Take a loop to run at all, for the sake of facts, if it is over data that is not known."""
    is_lost = isinstance(count, Unknown) and not isinstance(count, Counter)
    leaves = (each for each in values.parts(item) if type(each) is not tuple)
    is_data = is_lost and all(each is ANYTHING or isinstance(each, Unknown) for each in leaves)
    vm.loops_over_data += is_data
    try:
        yield
    finally:
        vm.loops_over_data -= is_data


def _is_counting(node: ast.For, items: tuple[Value, ...]) -> bool:
    """Whether a loop only counts epochs or steps, and picks no layer by its number."""
    leaves = (each for each in values.parts(items) if type(each) not in (tuple, Run))
    if not all(values.is_size(each) or type(each) is Tensor for each in leaves):
        return False
    counters = syntax.mentioned_names(node.target)
    picks = (each for each in ast.walk(node) if _picks_a_member(each))
    return all(counters.isdisjoint(syntax.mentioned_names(each)) for each in picks)


def _picks_a_member(node: ast.AST) -> bool:
    is_item = isinstance(node, ast.Subscript) and isinstance(node.value, ast.Attribute)
    return is_item or syntax.called_name(node) == "getattr"


def _repeat(
    vm: Interpreter, node: ast.AST, turn: Callable[[], bool], count: Dim, exact: int = _EXACT_TURNS
) -> bool:
    """Take a number of like turns. The first `exact` are followed as they would run."""
    is_free = isinstance(count, int | Symbolic | Counter)
    least = count if isinstance(count, int) else vm.guess(_EXACT_TURNS, 0) if is_free else 0

    def turns() -> bool:
        for number in itertools.count():
            if isinstance(count, int) and number >= count:
                break
            if number >= min(least, _EXACT_TURNS):
                paths.leave(vm, "done", goes_on=True)
            with vm.doubting(least < min(number + 1, _EXACT_TURNS)):
                sure = least or int(vm.loops_over_data > 0)
                is_exact, age = number < min(sure, exact), number + _EXACT_TURNS - exact
                has_settled = _take_turn(vm, turn, age, is_exact=is_exact)
            if has_settled is None:
                return False
            if has_settled:
                break
            if number > 2 * _MOST_WIDENINGS:
                return skip(vm, node)
        return True

    return _gathered(vm, "done", len(vm.frame.exits), turns)


def _take_turn(
    vm: Interpreter, turn: Callable[[], bool], number: int, *, is_exact: bool
) -> bool | None:
    """Whether a turn has changed nothing, or None if the path has left the loop.

    What lies behind `step > 100` is judged only in such a turn, which stands for all later ones.
    """
    mark, found, thresholds = vm.heap.mark(), len(vm.findings), vm.thresholds
    was_late, has_settled = vm.is_in_a_late_turn, None
    vm.is_in_a_late_turn |= not is_exact
    try:
        has_settled = _has_settled(vm, mark, number) if turn() else None
    finally:
        vm.is_in_a_late_turn = was_late
        is_early = has_settled is False or (has_settled is None and not is_exact)
        if is_early if vm.thresholds > thresholds else not is_exact:
            del vm.findings[found:]
    return has_settled


def _has_settled(vm: Interpreter, mark: Mark, number: int) -> bool:
    """Whether a turn has changed nothing. From the second on, keep only what still holds."""
    for slots, key, old in _changes(vm, mark) if number else ():
        new = joins.join_slot(key, [old, slots.get(key, MISSING)])
        is_restless = number >= _MOST_WIDENINGS - 1 and joins.outline(new) != joins.outline(old)
        if is_restless and type(new) is not Premises:
            new = joins.blurred(key, new)
        vm.heap.write(slots, key, new)
    return next(_changes(vm, mark), None) is None


def _changes(vm: Interpreter, mark: Mark) -> Iterator[Entry]:
    """The slots that say something else than at a mark, with what they held then."""
    for entry in vm.heap.before(mark.position).values():
        slots, key, old = entry
        is_new = vm.heap.birth(slots) > mark.time
        if not is_new and joins.outline(slots.get(key, MISSING)) != joins.outline(old):
            yield entry


def skip(vm: Interpreter, node: ast.AST) -> bool:
    """Give up on a piece of code, and forget all that it touches."""
    vm.forget(*forgetting.variables(vm.frame.scope, syntax.mentioned_names(node)), vm.frame.yields)
    for name in syntax.bound_names(node):
        names.store(vm, name, ANYTHING)
    for each in syntax.own_nodes(node):
        if isinstance(each, ast.Return):
            paths.leave(vm, "return", ANYTHING, goes_on=True)
        elif isinstance(each, ast.expr) and vm.on_value is not None:
            vm.on_value(vm.frame, each, ANYTHING)
    return True


def run_while(vm: Interpreter, node: ast.While) -> bool:
    """A `while` statement."""

    def stop() -> Value:
        paths.leave(vm, "done")
        return paths.LEFT

    def go_on() -> Value:
        return _body(vm, node) or paths.LEFT

    def turn() -> bool:
        return conditions.when(vm, node.test, go_on, stop) is not paths.LEFT

    def turns() -> bool:
        since, steps = len(vm.frame.exits), vm.steps
        for number in range(_MOST_WHILE_TURNS):
            is_unsure = len(vm.frame.exits) > since or vm.steps - steps > _COSTLY or vm.is_spent
            if number >= _EXACT_TURNS and is_unsure:
                break
            if not turn():
                return False
        return _forever(vm, node, turn)

    return _with_else(vm, node, lambda: _gathered(vm, "done", len(vm.frame.exits), turns))


def _forever(vm: Interpreter, node: ast.While, turn: Callable[[], bool]) -> bool:
    """Take turns until one changes nothing. Each path out of the loop has then been seen."""
    for number in range(1, 2 * _MOST_WIDENINGS):
        mark = vm.heap.mark()
        with vm.doubting():
            if not turn() or _has_settled(vm, mark, number):
                break
    else:
        return skip(vm, node)
    if (yields := vm.frame.yields) is not None:  # whoever asks for its items stops at some time
        vm.heap.write(yields.slots, ITEMS, (Run(joins.any_item(yields.items), Counter()),))
        paths.leave(vm, "return")
    return False


def mapped(
    vm: Interpreter, items: tuple[Value, ...], step: Callable[[Value], tuple[Value, ...]]
) -> tuple[Value, ...]:
    """All the items that a step makes of each of some."""
    found: list[Value] = []
    for each in items:
        vm.spend(1)
        found += step(each) if values.is_fixed([each]) else _mapped_run(vm, each, step)
    return joins.bounded(tuple(found))


def _mapped_run(
    vm: Interpreter, run: Value, step: Callable[[Value], tuple[Value, ...]]
) -> tuple[Value, ...]:
    turns: list[tuple[Value, ...]] = []

    def turn() -> bool:
        turns.append(step(joins.any_item([run])))
        return True

    count = values.length([run])
    with _looping(vm):
        _repeat(vm, vm.frame.node or ast.Pass(), turn, count)
    found = tuple(itertools.chain.from_iterable(turns))
    is_one_each = all(len(made) == 1 and values.is_fixed(made) for made in turns)
    return (Run(joins.any_item(found), count if is_one_each else Unknown()),) * bool(found)


def comprehend(
    vm: Interpreter, node: _Comprehension, item: Callable[[], Value]
) -> tuple[Value, ...]:
    """The items that a comprehension makes."""
    frame, outer = vm.frame, vm.frame.scope

    def clauses(position: int) -> tuple[Value, ...]:
        if position == len(node.generators):
            return (item(),)
        iterable = vm.evaluate(node.generators[position].iter) if position else first
        return mapped(vm, vm.items(iterable), partial(turn, position))

    def turn(position: int, each: Value) -> tuple[Value, ...]:
        vm.assign(node.generators[position].target, each)
        return filtered(node.generators[position].ifs, position + 1)

    def filtered(tests: list[ast.expr], position: int) -> tuple[Value, ...]:
        if not tests:
            return clauses(position)
        passed = partial(filtered, tests[1:], position)
        made: tuple[Value, ...] = conditions.when(vm, tests[0], passed, tuple)
        return made

    first, frame.scope = vm.evaluate(node.generators[0].iter), names.inner(vm, outer)
    frame.scope.outer = {name: outer.outer.get(name, outer) for name in syntax.walrus_names(node)}
    try:
        return clauses(0)
    finally:
        frame.scope = outer
