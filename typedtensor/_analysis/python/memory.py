"""Remembering calls, so that the same one is not followed twice."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Final, NamedTuple

from typedtensor._analysis.facts import cells
from typedtensor._analysis.inference import reuse, values
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import Arguments, Function, Instance, List, Tensor
from typedtensor._rules.sizes.dims import Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_WORTH_REMEMBERING: Final = 20  # steps


class _Result(NamedTuple):
    """What a call gave. Each call gives tensors of its own, since their facts can change."""

    value: Value
    has_views: bool  # of what was there before the call
    given: list[Unknown]  # the unknown sizes of its arguments

    def again(self, vm: Interpreter, arguments: Arguments) -> Value:
        kin = _tensors(arguments.values) if self.has_views else []
        carried = reuse.carrying(self.given, _unknowns(arguments))

        def renewed(tensor: Tensor) -> Tensor:
            return cells.renewed(vm, replace(tensor, spec=carried(tensor.spec)), kin)

        return cells.mapped(carried(self.value), renewed)


def _unknowns(arguments: Arguments) -> list[Unknown]:
    return reuse.unknowns(cells.mapped(arguments.values, lambda tensor: tensor.spec))


def _tensors(held: Value) -> list[Tensor]:
    return [each for each in values.parts(held) if type(each) is Tensor]


class Memory:
    """What one run has worked out."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self._results: dict[Function, dict[Hashable, tuple[int, int, _Result]]] = {}
        self._layers: dict[Hashable, dict[object, Value]] = {}
        self._outputs: dict[Hashable, _Result] = {}

    def _key(self, arguments: Arguments) -> Hashable:
        unknowns = _unknowns(arguments)
        repeats = tuple(map(unknowns.index, unknowns))
        return joins.outline(arguments.values), repeats, tuple(arguments.named), self._context()

    def _context(self) -> Hashable:
        return self._vm.premises, self._vm.modes, self._vm.known_since

    def _kept(self, result: Value, arguments: Arguments, start: int) -> _Result:
        vm = self._vm
        own = (cell for each in _tensors(result) for cell in each.cells if cell)
        has_views = any(vm.heap.birth(each.slots) < start for each in cells.with_kin(list(own)))
        return _Result(
            cells.mapped(result, partial(cells.renewed, vm)), has_views, _unknowns(arguments)
        )

    def result(
        self, function: Function, arguments: Arguments, follow: Callable[[], Value]
    ) -> Value:
        """Follow a call, unless the same one has been followed and nothing has changed since."""
        vm, heap = self._vm, self._vm.heap
        known = self._results.get(function)
        if known and (entry := known.get(self._key(arguments))) and entry[0] == heap.version:
            vm.surprises += entry[1]
            return entry[2].again(vm, arguments)
        steps, surprises, start = vm.steps, vm.surprises, heap.now()
        result, is_pure = self._watched(follow)
        if is_pure and vm.steps - steps > _WORTH_REMEMBERING:
            heap.watched_until = start
            entry = heap.version, vm.surprises - surprises, self._kept(result, arguments, start)
            self._results.setdefault(function, {})[self._key(arguments)] = entry
        return result

    def _watched(self, follow: Callable[[], Value]) -> tuple[Value, bool]:
        """A call's result, and whether that is plain, and all that the call has come to."""
        vm, heap = self._vm, self._vm.heap
        start, before = heap.now(), (vm.failures, vm.loads, self._context())
        oldest, heap.oldest_written = heap.oldest_written, math.inf
        try:
            result = follow()
            is_pure = heap.oldest_written > start and before == (
                vm.failures,
                vm.loads,
                self._context(),
            )
        finally:
            heap.oldest_written = min(oldest, heap.oldest_written)
        return result, is_pure and not joins.has_identity(result)

    def build(self, layer: Instance, arguments: Arguments, follow: Callable[[], Value]) -> None:
        """Run the constructor of one of our layers, or copy what it did for the same arguments."""
        if joins.has_identity(arguments.values[:-1]):
            follow()
            return
        key = layer.cls, self._key(arguments)
        if key in self._layers:
            layer.slots.update(self._with_new_tensors(self._layers[key]))
        else:
            follow()
        held = (each.items if type(each) is List else each for each in layer.slots.values())
        if key in self._layers or not joins.has_identity(tuple(held)):
            if key not in self._layers:
                self._layers[key] = self._with_new_tensors(layer.slots)
            layer.as_built = self._layers[key]

    def _with_new_tensors(self, slots: dict[object, Value]) -> dict[object, Value]:
        renewed = partial(cells.renewed, self._vm)
        return {key: renewed(e) if type(e) is Tensor else e for key, e in slots.items()}

    def output(self, layer: Instance, arguments: Arguments, follow: Callable[[], Value]) -> Value:
        """Call one of our layers, unless one that is just like it has had the same input."""
        built, slots = layer.as_built, layer.slots
        is_as_built = built is not None and len(slots) - ("training" in slots) == len(built)
        if not (
            built and is_as_built and all(_is_alike(slots.get(k), v) for k, v in built.items())
        ):
            return follow()
        facts = tuple(cells.facts_of(self._vm, e) for e in slots.values() if type(e) is Tensor)
        key = id(built), joins.outline(slots.get("training")), facts, self._key(arguments)
        if key in self._outputs:
            return self._outputs[key].again(self._vm, arguments)
        start = self._vm.heap.now()
        result, is_pure = self._watched(follow)
        names_it = any(joins.facts_of(each).filled_at for each in _tensors(result))
        if is_pure and not (names_it or joins.has_identity(arguments.values[:-1])):
            self._outputs[key] = self._kept(result, arguments, start)
        return result


def _is_alike(held: Value, built: Value) -> bool:
    are_tensors = type(held) is type(built) is Tensor
    return held is built or (are_tensors and held.spec is built.spec and held.role == built.role)
