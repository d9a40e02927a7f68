"""Gradients that are never zeroed, and optimizers that have the wrong parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final
from weakref import WeakKeyDictionary, WeakSet, ref

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.events import Done, Events
from typedtensor._dry_run.mistakes.finding import Detector, Finding
from typedtensor._dry_run.tensor_map import TensorMap
from typedtensor._tensor.base import Tensor, storage_of
from typedtensor._tensor.registry import WRITES_INPUT
from typedtensor._tensor.storage import Storage
from typedtensor.nn import Module, Parameter
from typedtensor.optim import Optimizer

_OVERWRITES: Final = frozenset({"copy_", "fill_", "set_item", "zero_"})
_MOST_NAMED: Final = 4


@dataclass
class _Record:
    """What is known of an optimizer."""

    kind: str
    made_at: Site
    has_stepped: bool = False
    has_had_gradients: bool = False


@dataclass
class _Stray:
    """A parameter that had a gradient when an optimizer that lacks it took a step."""

    name: str
    optimizer: _Record
    is_adopted: bool = False  # since then


class Gradients(Detector):
    """Follows each gradient from the backward pass that makes it to the step that uses it."""

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self._records: list[_Record] = []
        self._record_of = WeakKeyDictionary[Optimizer, _Record]()
        # The memory of each gradient that a step has used, and the line that has added to it since.
        self._used = WeakKeyDictionary[Storage, Site | None]()
        self._leaf_on = WeakKeyDictionary[Storage, ref[Tensor]]()
        self._trained, self._reached = TensorMap[bool](), TensorMap[bool]()
        self._strays: list[_Stray] = []
        self._stray_of = TensorMap[_Stray]()
        self._models = WeakSet[Module]()

    def entering(self, module: Module) -> None:
        self._models.add(self._events.modules[0])

    def adopted(self, optimizer: Optimizer) -> None:
        self._record(optimizer)
        for parameter in optimizer._parameters():
            self._note_trained(parameter)

    def accumulated(self, leaves: Sequence[Tensor]) -> None:
        site = dry.caller()
        for leaf in leaves:
            self._leaf_on[storage_of(leaf)], self._reached[leaf] = ref(leaf), True
            if leaf._grad is not None and storage_of(leaf._grad) in self._used:
                self._used[storage_of(leaf._grad)] = site

    def computed(self, done: Done) -> None:
        if WRITES_INPUT not in done.call.op.traits or not done.inputs:
            return
        memory = storage_of(done.inputs[0])
        if done.name in _OVERWRITES or (done.name == "mul_" and _is_zero(done.call.args[-1])):
            self._used.pop(memory, None)
        # Whoever writes into a parameter from its gradient is an optimizer, though written by hand.
        leaf = self._leaf_on[memory]() if memory in self._leaf_on else None
        if leaf is not None and len(done.inputs) > 1 and not self._events.modules:
            self._note_trained(leaf)
            self._note_used([leaf], "this update")

    def stepping(self, optimizer: Optimizer) -> None:
        self._note_gradients(optimizer)

    def stepped(self, optimizer: Optimizer) -> None:
        record, parameters = self._record(optimizer), optimizer._parameters()
        record.has_stepped = True
        self._note_gradients(optimizer)  # a closure may have made them
        self.adopted(optimizer)  # its groups may have been changed by hand
        self._note_used(parameters, f"{record.kind}.step")
        if any(isinstance(each, Parameter) for each in parameters):  # or else it tunes an input
            self._note_strays(record)
        self._reached = TensorMap()

    def findings(self) -> Iterable[Finding]:
        for record in self._records:
            strays = [s.name for s in self._strays if s.optimizer is record and not s.is_adopted]
            if record.has_stepped and not record.has_had_gradients:
                message = f"none of the parameters of this {record.kind} has a gradient at its step"
                cause = (
                    f"the gradients go to {_listed(strays)}, so build it after the model that runs"
                    if strays
                    else "call backward before step, and zero_grad before backward"
                )
                self._report(record.made_at, "idle-optimizer", f"{message}; {cause}")
            elif strays:
                message = f"gradients reach {_listed(strays)}, which no optimizer has"
                fix = "add them to this one, or freeze them with requires_grad_(False)"
                self._report(record.made_at, "untrained-parameters", f"{message}; {fix}")
        return super().findings()

    def _record(self, optimizer: Optimizer) -> _Record:
        if optimizer not in self._record_of:
            record = self._record_of[optimizer] = _Record(type(optimizer).__name__, dry.caller())
            self._records.append(record)
        return self._record_of[optimizer]

    def _note_gradients(self, optimizer: Optimizer) -> None:
        if any(each._grad is not None for each in optimizer._parameters()):
            self._record(optimizer).has_had_gradients = True

    def _note_trained(self, parameter: Tensor) -> None:
        self._trained[parameter] = True
        if (stray := self._stray_of.get(parameter)) is not None:
            stray.is_adopted = True

    def _note_used(self, parameters: Sequence[Tensor], user: str) -> None:
        for memory in (storage_of(each._grad) for each in parameters if each._grad is not None):
            if (added_at := self._used.get(memory)) is not None:
                message = f"backward adds to the gradients that {user} has already used"
                self._report(added_at, "stale-gradients", f"{message}; zero them after each step")
            self._used[memory] = None

    def _note_strays(self, record: _Record) -> None:
        strays = [
            leaf
            for leaf, _ in self._reached.items()
            if isinstance(leaf, Parameter) and not (leaf in self._trained or leaf in self._stray_of)
        ]
        names = self._names() if strays else {}
        places = {key: place for place, key in enumerate(names)}
        for leaf in sorted(strays, key=lambda leaf: places.get(id(leaf), len(places))):
            name = names.get(id(leaf), f"a parameter of shape {leaf._array.shape}")
            stray = self._stray_of[leaf] = _Stray(name, record)
            self._strays.append(stray)

    def _names(self) -> dict[int, str]:
        return {
            id(parameter): f"{type(model).__name__}.{name}"
            for model in self._models
            for name, parameter in model.named_parameters()
        }


def _is_zero(value: object) -> bool:
    return isinstance(value, int | float) and value == 0


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
