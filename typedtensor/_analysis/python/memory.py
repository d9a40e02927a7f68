"""Remembering calls, so that the same one is not followed twice."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import Arguments, Function, Instance, List

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_WORTH_REMEMBERING: Final = 20  # steps


class Memory:
    """What one run has worked out."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self._results: dict[Function, dict[Hashable, tuple[int, int, Value]]] = {}
        self._layers: dict[Hashable, dict[object, Value]] = {}
        self._outputs: dict[Hashable, Value] = {}

    def _key(self, arguments: Arguments) -> Hashable:
        return joins.outline(arguments.values), tuple(arguments.named), self._vm.premises

    def result(
        self, function: Function, arguments: Arguments, follow: Callable[[], Value]
    ) -> Value:
        """Follow a call, unless the same one has been followed and nothing has changed since."""
        vm, heap = self._vm, self._vm.heap
        if (known := self._results.get(function)) is not None:
            version, surprises, result = known.get(self._key(arguments), (None, 0, None))
            if version == heap.version:
                vm.surprises += surprises
                return result
        steps, surprises, start = vm.steps, vm.surprises, heap.now()
        result, is_pure = self._watched(follow)
        if is_pure and vm.steps - steps > _WORTH_REMEMBERING:
            heap.watched_until = start
            entry = heap.version, vm.surprises - surprises, result
            self._results.setdefault(function, {})[self._key(arguments)] = entry
        return result

    def _watched(self, follow: Callable[[], Value]) -> tuple[Value, bool]:
        """A call's result, and whether that is plain, and all that the call has come to."""
        vm, heap = self._vm, self._vm.heap
        start, before = heap.now(), (vm.failures, vm.loads, vm.premises)
        oldest, heap.oldest_written = heap.oldest_written, math.inf
        try:
            result = follow()
            is_pure = heap.oldest_written > start and before == (vm.failures, vm.loads, vm.premises)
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
            layer.slots.update(self._layers[key])
        else:
            follow()
        held = (each.items if type(each) is List else each for each in layer.slots.values())
        if key in self._layers or not joins.has_identity(tuple(held)):
            layer.as_built = self._layers.setdefault(key, dict(layer.slots))

    def output(self, layer: Instance, arguments: Arguments, follow: Callable[[], Value]) -> Value:
        """Call one of our layers, unless one that is just like it has had the same input."""
        built, slots = layer.as_built, layer.slots
        is_as_built = built is not None and len(slots) - ("training" in slots) == len(built)
        if not (built and is_as_built and all(slots.get(k) is v for k, v in built.items())):
            return follow()
        key = id(built), joins.outline(slots.get("training")), self._key(arguments)
        if key in self._outputs:
            return self._outputs[key]
        result, is_pure = self._watched(follow)
        if is_pure and not joins.has_identity(arguments.values[:-1]):
            self._outputs[key] = result
        return result
