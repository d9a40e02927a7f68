"""The state of one run of the analysis, and the steps that all its parts take."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Final, NamedTuple, NoReturn

from typedtensor._analysis import syntax
from typedtensor._analysis.facts import cells, devices
from typedtensor._analysis.findings import Finding, Kind
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.python import (
    attributes,
    blame,
    calls,
    comparisons,
    conditions,
    contracts,
    expressions,
    iteration,
    loops,
    operators,
    parameters,
    statements,
    subscripts,
)
from typedtensor._analysis.python.frames import Dead, Exhausted, Frame
from typedtensor._analysis.python.memory import Memory
from typedtensor._analysis.sources import Node, Place
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.copying import deep_copy
from typedtensor._analysis.state.heap import Heap
from typedtensor._analysis.state.objects import (
    EITHER_DEVICE,
    MISSING,
    Arguments,
    Array,
    Bag,
    Class,
    Dict,
    External,
    Function,
    Given,
    Instance,
    Modes,
    Scope,
    Tensor,
    Test,
)
from typedtensor._analysis.trials import Trial
from typedtensor._rules.sizes.dims import Dim, Symbol, Symbolic, Unknown, symbols_of
from typedtensor._rules.sizes.divisibility import simplified

if TYPE_CHECKING:
    from typedtensor._analysis.python.imports import Importer

_PREMISES: Final = "premises"


class Times(NamedTuple):
    """Tensors that were made before these may have been moved, or had their flags set, unseen."""

    devices: float = -math.inf
    gradients: float = -math.inf


class Interpreter:
    """Follows code. With a trial it goes one way; with none, it keeps what is true of all ways."""

    def __init__(self, importer: Importer, heap: Heap, budget: int, trial: Trial | None) -> None:
        self.importer: Importer = importer
        self.heap: Heap = heap
        self.trial = trial
        self.frames: list[Frame] = []
        self.steps, self.budget = 0, budget
        self.ceiling = 2 * budget  # at which the statement that is under way is given up
        self.findings: list[Finding] = []
        self.gaps: dict[Symbolic, Finding] = {}  # between sizes that an op needs to be equal
        self.memory = Memory(self)
        self.named_results: dict[int, tuple[Value, list[str]]] = {}  # each tuple, and its fields
        self.on_value: Callable[[Frame, ast.expr, Value], None] | None = None
        self.doubts = 0  # how many of the open branches no run may take
        self.loops_over_data = 0  # how many of those are doubted only as there may be no data
        self.surprises = 0  # how often something may have raised
        self.failures = 0  # how often an op has refused, whether or not that was reported
        self.modules_built = 0
        self.replacements = 0  # of attributes
        self.classes_tried: set[ast.AST] = set()  # those that a call has shown its own sizes
        self.integers: set[Symbol] = set()  # what is given, and has been the size of a weight
        self.thresholds = 0  # how often a test such as `step > 100` has been met
        self.is_in_a_late_turn = False  # of a loop: one that stands for all but the first few
        self.loads = 0  # of settings
        self.training: Value = True  # for a module whose mode has not been set
        self.modes, self.known_since = Modes(), Times()
        self.has_global_hooks = False
        self.is_retrying = False
        self.has_compared_sizes = False  # in the test that is being evaluated
        self._facts = heap.slots({_PREMISES: Premises()}, is_shared=False)
        self._written_parts = heap.slots()

    @property
    def frame(self) -> Frame:
        """That of the code that is running."""
        return self.frames[-1]

    @property
    def is_spent(self) -> bool:
        """Whether the run has taken so long that it follows no more of the user's calls."""
        return self.steps > self.budget

    def spend(self, steps: int) -> None:
        """Count some work."""
        self.steps += steps
        if self.steps > self.ceiling:
            raise Exhausted

    @property
    def premises(self) -> Premises:
        """What holds of sizes on the path so far."""
        premises: Premises = self._facts[_PREMISES]
        return premises

    def learn(self, premises: Premises) -> None:
        """Add to what holds."""
        if (known := self.premises | premises) != self.premises:
            self.heap.write(self._facts, _PREMISES, known)

    @contextmanager
    def inside(self, frame: Frame) -> Iterator[Frame]:
        """Run some code in a frame."""
        self.frames.append(frame)
        try:
            yield frame
        finally:
            self.frames.pop()

    @contextmanager
    def doubting(self, is_doubted: bool = True) -> Iterator[None]:
        """Report nothing from some code, as no run may reach it."""
        self.doubts += is_doubted
        try:
            yield
        finally:
            self.doubts -= is_doubted

    def guess(self, usual: Value, otherwise: Value = ANYTHING) -> Value:
        """What a setting usually is, in a trial. Types must hold whatever it is."""
        if self.trial is None:
            return otherwise
        self.trial.has_guessed = True
        return usual

    def forget(self, *held: Value) -> Value:
        """Note that code which is not followed has had these values. Its result is unknown."""
        self.surprises += 1
        self.steps += forgetting.forget(self.heap, *held)
        return ANYTHING

    def fail(
        self, kind: Kind, words: str, *, subject: str | None = None, given: Value = ()
    ) -> NoReturn:
        """End the path at something that raises: an op, `subject`, that was `given` some values."""
        blame.fail(self, kind, words, subject, given)

    def warn(
        self,
        kind: Kind,
        words: str,
        *,
        subject: str | None = None,
        stray: Tensor | None = None,
        made_at: Place | None = None,
    ) -> None:
        """Report a mistake that leaves all types as they are, and go on."""
        blame.warn(self, kind, words, subject, stray, made_at)

    def lose_track(self, *, devices: bool = False, gradients: bool = False) -> None:
        """Note that any tensor so far may have been moved, or had its gradient flag set."""
        now, since = self.heap.now(), self.known_since
        self.known_since = Times(
            now if devices else since.devices, now if gradients else since.gradients
        )

    def note_gap(self, gap: Symbolic, subject: str) -> None:
        """Note that an op needs two sizes to be equal which need not be."""
        blame.note_gap(self, gap, subject)

    def simplified(self, value: Value) -> Value:
        """A value, given the divisions that are known to come out even."""
        even = self.premises.even
        return values.map_sizes(value, lambda size: simplified(size, even)) if even else value

    def as_size(self, value: Value) -> Dim:
        """A value that the code uses as an integer."""
        if type(value) is Array and type(value.number) is int:
            return value.number
        size: Dim = (
            value.size if type(value) is Given else int(value) if type(value) is bool else value
        )
        return size if values.is_size(size) else Unknown()

    def pooled(self, several: Value) -> Value:
        """One object to read in place of any of some that are alike, or MISSING."""
        self.steps += len(several.held) // 8 if type(several) is Bag else 0
        return joins.pooled(self.heap, several)

    def is_integer(self, given: Given) -> bool:
        """Whether something that is given is known to be no sequence and no tensor."""
        return given.kind is int or symbols_of(given.size) <= self.integers

    def part(self, given: Given, name: Value) -> Value:
        """An attribute or an item of something that is given."""
        if not given.key:
            return ANYTHING
        written = self._written_parts.get((given, name), self._written_parts.get(given, MISSING))
        if written is MISSING:
            return given.part(name)
        return ANYTHING if joins.may_be_missing(written) else written

    def forget_parts(self, given: Given) -> None:
        """Note that something that is given may have changed what has been put in it."""
        for key in [e for e in self._written_parts if type(e) is tuple and e[0] == given]:
            self.heap.write(self._written_parts, key, self.forget(self._written_parts[key]))

    def set_part(self, given: Given, name: Value, value: Value) -> None:
        """Set an attribute or an item of something that is given."""
        if given.key and type(name) in (str, int) and value is not MISSING:
            self.heap.write(self._written_parts, (given, name), value)
            return
        self.forget_parts(given)
        self.heap.write(self._written_parts, given, self.forget(value))

    def give_up(self) -> NoReturn:
        """End the path at an exception that is not about tensors."""
        self.surprises += 1
        raise Dead

    # The parts of the analysis reach one another through these.

    def evaluate(self, node: ast.expr) -> Value:
        """The value of an expression."""
        value = expressions.EVALUATORS.get(type(node), expressions.unfollowed)(self, node)
        if value is EITHER_DEVICE:
            value = devices.chosen(self)
        if self.on_value is not None:
            self.on_value(self.frames[-1], node, value)
        return value

    def execute(self, block: Sequence[ast.stmt]) -> bool:
        """Run statements, and say whether the path goes on after them."""
        return statements.execute(self, block)

    def assign(self, target: ast.expr, value: Value) -> None:
        """Set a variable, an attribute, an item, or a pattern of them."""
        statements.assign(self, target, value)

    def call(self, callee: Value, /, *positional: Value, **named: Value) -> Value:
        """Call something."""
        return calls.call(self, callee, Arguments(positional, named))

    def apply(self, callee: Value, arguments: Arguments) -> Value:
        """Call something with arguments that may not all be known."""
        return calls.call(self, callee, arguments)

    def bind(self, function: Function, arguments: Arguments) -> dict[str, Value] | None:
        """The value of each parameter, or None if the arguments do not fit."""
        return parameters.bind(self, function, arguments)

    def resume(self, function: Function, variables: Dict, block: list[ast.stmt]) -> None:
        """Run a part of a generator's body."""
        calls.resume(self, function, variables, block)

    def attribute(self, owner: Value, name: str, default: Value = ANYTHING) -> Value:
        """Read an attribute. `default` is for when there is none."""
        return attributes.read(self, owner, name, default)

    def set_attribute(self, owner: Value, name: Value, value: Value) -> None:
        """Set an attribute, or with MISSING delete it."""
        attributes.write(self, owner, name, value)

    def special(self, owner: Value, name: str) -> Value:
        """A method that Python looks up on an object's class, or else MISSING."""
        return attributes.special(self, owner, name) if type(owner) is Instance else MISSING

    def subscript(self, owner: Value, key: Value) -> Value:
        """`owner[key]`."""
        return subscripts.read(self, owner, key)

    def set_subscript(self, owner: Value, key: Value, value: Value) -> None:
        """`owner[key] = value`, or with MISSING `del owner[key]`."""
        subscripts.write(self, owner, key, value)

    def entry(self, owner: Dict, key: Value, default: Value) -> Value:
        """`owner.get(key, default)`."""
        return subscripts.entry(self, owner, key, default)

    def mapped(
        self, items: tuple[Value, ...], step: Callable[[Value], tuple[Value, ...]]
    ) -> tuple[Value, ...]:
        """All the items that a step makes of each of some."""
        return loops.mapped(self, items, step)

    def copied(self, value: Value, convert: Callable[[Tensor], Tensor] | None = None) -> Value:
        """A deep copy, or one in which each tensor is converted."""
        copy, count = deep_copy(self.heap, value, convert or partial(cells.renewed, self))
        self.steps += count // 4
        self.modules_built += count
        return copy

    def instance_of(
        self, external: str, attributes: Mapping[Any, Value] | None = None, *, is_open: bool = False
    ) -> Instance:
        """An object of a class whose methods the library has models of: if it `is_open`, some."""
        name, ancestors = external.rpartition(".")[2], (External(external), *[ANYTHING] * is_open)
        instance = self.new(
            Class(self.heap.slots(), name, syntax.empty_class(), self.frame.scope.source, ancestors)
        )
        instance.slots.update(attributes or {})
        return instance

    def items(self, iterable: Value) -> tuple[Value, ...]:
        """What iterating over a value gives."""
        return iteration.items(self, iterable)

    def truth(self, value: Value) -> bool | Test:
        """`bool(value)`."""
        return conditions.truth(self, value)

    def decided(self, value: Value) -> bool | Test:
        """`bool(value)`, with the trial's answer if that hangs on what is given."""
        return conditions.decided(self, value)

    def branch(
        self, test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """`then() if test else otherwise()`."""
        return conditions.branch(self, test, then, otherwise)

    def operate(self, operator: type[ast.operator], left: Value, right: Value) -> Value:
        """`left <operator> right`."""
        return operators.binary(self, operator, left, right)

    def compare(self, operator: type[ast.cmpop], left: Value, right: Value) -> Value:
        """`left <operator> right`."""
        return comparisons.compare(self, operator, left, right)

    def as_declared(self, value: Value, annotation: Value) -> Value:
        """A value, with what is unknown of it filled in from a type."""
        return contracts.as_declared(self, value, annotation)

    def new(self, cls: Class) -> Instance:
        """An object whose constructor has not run."""
        return calls.new(self, cls)

    def root(self, scope: Scope, node: Node | None = None) -> Frame:
        """A frame for code that nothing in the analysis calls."""
        return Frame(scope, self.heap.position, node)
