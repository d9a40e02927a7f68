"""The parameters, FLOPs and peak memory of a step, layer by layer."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from typedtensor._backend.devices import CPU, device
from typedtensor._dry_run.context import tensors_in
from typedtensor._dry_run.events import Events, Pass, Watcher
from typedtensor._graph.nodes import Node, next_order
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.inference import describe
from typedtensor.nn import Module
from typedtensor.optim import Optimizer


@dataclass
class Layer:
    """A module's row. Its figures include those of the modules in it."""

    path: tuple[str, ...]  # empty for the model itself
    kind: str
    parameters: int
    output: Any = None  # the `Spec` of the first tensor that it gave
    flops: int = 0
    peak: int = 0  # the most bytes that all tensors held while it ran, forward or backward


@dataclass
class Step:
    """What one step takes. A script that trains nothing has its largest call in a step's place."""

    is_training: bool
    layers: list[Layer]
    parameters: int
    flops: int
    peak: int
    device: device


class _Model:
    """The layers of a module that was called from outside any other. It keeps none alive."""

    def __init__(self, root: Module) -> None:
        self.paths = WeakKeyDictionary[Module, tuple[str, ...]]()
        self.layers: list[Layer] = []
        self.sizes = _sizes(root.parameters())
        for name, module in root.named_modules():
            path = self.paths[module] = tuple(name.split(".")) if name else ()
            count = sum(_sizes(module.parameters()).values())
            self.layers.append(Layer(path, type(module).__name__, count))


def _sizes(parameters: Iterator[Tensor] | Sequence[Tensor]) -> dict[int, int]:
    return {id(each): each._array.size for each in parameters}


@dataclass(eq=False)
class _Visit:
    """One call of a module, or a stretch of work outside any, with its backward pass."""

    model: _Model | None = None
    path: tuple[str, ...] = ()
    within: Pass | None = None
    output: Any = None
    flops: int = 0
    peak: int = 0


@dataclass
class _Round:
    """The work that ends with a step of each optimizer that takes part."""

    visits: list[_Visit] = field(default_factory=list)
    steppers: set[int] = field(default_factory=set)
    sizes: dict[int, int] = field(default_factory=dict)


class Profile(Watcher):
    """Charges work and memory to whichever layer is running."""

    def __init__(self, events: Events) -> None:
        self._events, self._device = events, CPU
        self._models = WeakKeyDictionary[Module, _Model]()
        self._rounds: list[_Round] = []
        self._visits: list[_Visit] = []  # since the latest step
        self._running = [self._begun(_Visit())]
        # Which visit made the graph's nodes from each one on. Their `order` counts down.
        self._makers: list[tuple[int, _Visit]] = [(-next_order(), self._running[0])]
        self._flops_charged = self._held_before_step = 0
        self._optimizers: set[int] = set()

    def entering(self, module: Module) -> None:
        self._charge(outer := self._running[-1])
        if len(self._events.modules) > 1:
            model = outer.model
        elif (model := self._models.get(module)) is None:
            model = self._models[module] = _Model(module)
        path = outer.path if model is None else model.paths.get(module, outer.path)
        self._running.append(self._begun(_Visit(model, path, self._events.current_pass)))
        self._makers.append((-next_order(), self._running[-1]))

    def leaving(self, module: Module, inputs: Sequence[Tensor], output: Any) -> None:
        self._charge(visit := self._running.pop())
        visit.output = next(map(describe, tensors_in(output)), None)
        if len(self._running) == 1:  # what follows, such as a loss, belongs with this pass
            self._running[0] = self._begun(_Visit(within=visit.within))
        self._makers.append((-next_order(), self._running[-1]))

    def starting_backward(self) -> None:
        self._charge(self._running[-1])
        if len(self._running) == 1:
            self._running[0].within = None

    def pulled_back(self, node: Node) -> None:
        place = bisect_left(self._makers, -node.order, key=lambda maker: maker[0])
        self._charge(self._makers[max(place - 1, 0)][1])

    def accumulated(self, leaves: Sequence[Tensor]) -> None:
        if not self._optimizers and len(self._running) == 1:
            self._close(0, _sizes(leaves))

    def adopted(self, optimizer: Optimizer) -> None:
        self._optimizers.add(id(optimizer))

    def stepping(self, optimizer: Optimizer) -> None:
        self._held_before_step = self._events.run.held[self._device]

    def stepped(self, optimizer: Optimizer) -> None:
        self._charge(self._running[-1])
        if not any(id(optimizer) in each.steppers for each in self._rounds):
            # Every later step begins with the state that this one made.
            state = max(self._events.run.held[self._device] - self._held_before_step, 0)
            earlier = self._rounds[0].visits if len(self._rounds) == 1 else []
            for visit in (*earlier, *self._visits):
                visit.peak += 0 if visit is self._running[-1] else state
        self._close(id(optimizer), _sizes(optimizer._parameters()))

    def largest_step(self) -> Step | None:
        """The step with the most work, and so that of a full batch."""
        self._charge(self._running[-1])
        rounds = self._rounds or self._unstepped()
        steps = [self._summed(each) for each in rounds]
        step = max(steps, key=lambda each: (each.flops, each.parameters, each.peak), default=None)
        return step if step is not None and (step.parameters or step.flops) else None

    def _begun(self, visit: _Visit) -> _Visit:
        self._visits.append(visit)
        return visit

    def _charge(self, visit: _Visit) -> None:
        run = self._events.run
        if self._device is CPU:
            self._device = next((each for each in run.held if each is not CPU), CPU)
        visit.flops += run.flops - self._flops_charged
        visit.peak = max(visit.peak, run.peak[self._device])
        self._flops_charged, run.peak = run.flops, run.held.copy()

    def _close(self, stepper: int, sizes: dict[int, int]) -> None:
        self._charge(self._running[-1])
        if not self._rounds or stepper in self._rounds[-1].steppers:
            self._rounds.append(_Round())
        latest = self._rounds[-1]
        latest.visits += [v for v in self._visits if v.within is None or v.within.is_trained]
        latest.steppers.add(stepper)
        latest.sizes |= sizes
        self._visits = []
        self._running[0] = self._begun(_Visit())
        self._makers.append((-next_order(), self._running[-1]))

    def _unstepped(self) -> list[_Round]:
        passes: dict[Pass, _Round] = {}
        for visit in self._visits:
            if visit.within is not None:
                passes.setdefault(visit.within, _Round()).visits.append(visit)
        return list(passes.values())

    def _summed(self, work: _Round) -> Step:
        tables: dict[_Model, dict[tuple[str, ...], Layer]] = {}
        for visit in work.visits:
            if visit.model is not None:
                if visit.model not in tables:
                    tables[visit.model] = {each.path: replace(each) for each in visit.model.layers}
                _add(visit, tables[visit.model])
        sizes = work.sizes | {key: size for model in tables for key, size in model.sizes.items()}
        shown = [table for table in tables.values() if table[()].parameters or table[()].flops]
        return Step(
            any(visit.within is not None and visit.within.is_trained for visit in work.visits)
            or bool(work.steppers),
            [layer for table in shown for layer in table.values()],
            sum(sizes.values()),
            sum(visit.flops for visit in work.visits),
            max(visit.peak for visit in work.visits),
            self._device,
        )


def _add(visit: _Visit, table: dict[tuple[str, ...], Layer]) -> None:
    table[visit.path].output = table[visit.path].output or visit.output
    for depth in range(len(visit.path) + 1):
        layer = table[visit.path[:depth]]
        layer.flops, layer.peak = layer.flops + visit.flops, max(layer.peak, visit.peak)
