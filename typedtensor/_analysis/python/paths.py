"""Following several paths one after another, and going on with what they have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference.values import OneOf, Value
from typedtensor._analysis.python import blame
from typedtensor._analysis.python.frames import Dead, Exit, Way
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.heap import Snapshot
from typedtensor._analysis.state.objects import MISSING

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

# What a path gives in place of a value if it has left by a `return` or its like.
LEFT: Final[Value] = object()
_JOINS_A_STEP: Final = 4


class Fork:
    """Paths that start from one state."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm, self._horizon, self._exits = vm, vm.heap.horizon, len(vm.frame.exits)
        self.mark = vm.heap.mark()
        self.ends: list[Snapshot] = []
        self._results: list[Value] = []
        self._deaths: list[Dead] = []
        self._is_doubted = False

    def follow(self, path: Callable[[], Value], *, is_doubted: bool) -> None:
        """Follow one path, and come back. Nothing is reported from one that is doubted."""
        vm, frame = self._vm, self._vm.frame
        self._is_doubted |= is_doubted
        frame.open_forks += 1
        try:
            with vm.doubting(is_doubted):
                result = path()
        except Dead as death:
            self._deaths.append(death)
            if vm.trial is not None and death.finding is None:
                vm.trial.refusals += 1
        else:
            if result is not LEFT:
                self._results.append(result)
                self.ends.append(vm.heap.snapshot(self.mark.position))
        finally:
            frame.open_forks -= 1
        vm.heap.undo(self.mark)

    def join(self) -> Value:
        """Go on from the paths that came through, with what is true of all their results."""
        vm, frame = self._vm, self._vm.frame
        has_exits = len(frame.exits) > self._exits
        if not has_exits:
            vm.heap.horizon = self._horizon
        elif self._is_doubted and frame.doubted_exit is None:
            frame.doubted_exit = self._exits
        if self.ends:
            vm.steps += joins.merge(vm.heap, self.mark.position, self.ends) // _JOINS_A_STEP
            return joins.join_all(self._results)
        if has_exits:
            return LEFT
        death = next((each for each in self._deaths if each.finding), self._deaths[0])
        if self._is_doubted and death.finding:  # it fails whichever way it goes
            blame.report(vm, death.finding)
        raise death


def over(vm: Interpreter, value: OneOf, step: Callable[[Value], Value], *held: Value) -> Value:
    """Take a step with each thing that a value may be. `held` is what else the step is given."""
    if vm.is_spent:
        return vm.forget(value, *held)
    return either(vm, (partial(step, each) for each in value.options if each is not MISSING))


def either(vm: Interpreter, paths: Iterable[Callable[[], Value]]) -> Value:
    """Follow paths of which it is not known which a run takes."""
    fork = Fork(vm)
    for path in paths:
        fork.follow(path, is_doubted=True)
    return fork.join()


def leave(vm: Interpreter, way: Way, value: Value = None, *, goes_on: bool = False) -> None:
    """Have the path leave its call or loop here. With `goes_on`, another stays."""
    frame, state = vm.frame, None
    if goes_on or frame.open_forks or frame.exits:
        state = vm.heap.snapshot(frame.start if way == "return" else frame.loop_start)
        vm.heap.mark()
    frame.exits.append(Exit(way, value, state))


def gather(vm: Interpreter, way: Way, since: int, *, is_alive: bool) -> list[Value]:
    """Go on from the paths that have left in one way, and from the present one if it is alive."""
    frame, heap = vm.frame, vm.heap
    exits = [each for each in frame.exits[since:] if each.way == way]
    if not exits:
        return []
    frame.exits[since:] = [each for each in frame.exits[since:] if each.way != way]
    if frame.doubted_exit is not None and len(frame.exits) <= frame.doubted_exit:
        frame.doubted_exit = None
    if is_alive or any(each.state for each in exits):
        start = frame.start if way == "return" else frame.loop_start
        states = [each.state or heap.snapshot(start) for each in exits]
        states += [heap.snapshot(start)] * is_alive
        vm.steps += joins.merge(heap, start, states) // _JOINS_A_STEP
    return [each.value for each in exits]


def survives(vm: Interpreter, path: Callable[[], bool], since: int) -> bool:
    """Follow a path. If it raises, go on only if another has left before it."""
    try:
        return path()
    except Dead:
        if len(vm.frame.exits) == since:
            raise
        return False
