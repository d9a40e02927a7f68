"""Running one file's top level, and then each of its classes and functions by itself."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Final, TypeAlias

from typedtensor._analysis import roots, syntax, volatility
from typedtensor._analysis.facts import callers, effects, modes
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.python import contracts, definitions, names
from typedtensor._analysis.python.frames import Dead, Exhausted, Frame
from typedtensor._analysis.python.imports import Importer
from typedtensor._analysis.python.interpreter import Interpreter
from typedtensor._analysis.search import Outcome
from typedtensor._analysis.sources import Source
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.heap import Heap
from typedtensor._analysis.state.objects import (
    OTHERS,
    Choice,
    Class,
    External,
    Function,
    Given,
    GradMode,
    Instance,
    Modes,
    Partial,
    Scope,
    Test,
    Usual,
)
from typedtensor._analysis.trials import Trial
from typedtensor._rules import dtypes
from typedtensor._rules.spec import Spec

Observer: TypeAlias = Callable[[Frame, ast.expr, Value], None]

# A step is a statement, or as much work. ResNet-152 takes 3,000 to build and call.
_STATEMENT_BUDGET: Final = 60_000
_FILE_BUDGET: Final = 400_000
_TRAINING: Final = Test(is_free=True, choice=Choice(Given("training", "training"), default=True))


class TopLevel:
    """A run of a file's top level, and the variables that it leaves."""

    def __init__(
        self, importer: Importer, source: Source, trial: Trial | None, observer: Observer | None
    ) -> None:
        self._importer, self.source, self._heap = importer, source, Heap()
        name = "__main__" if _ends_with_its_guard(source.tree) else Usual("__main__")
        self.scope = importer.new_scope(self._heap, source, name)
        vm = Interpreter(importer, self._heap, 0, trial)
        vm.on_value = observer
        try:
            self._run(vm)
        finally:
            # Other files' runs share the modules that this one has imported.
            written = self._heap.snapshot(0).entries.values()
            self._changes = [each for each in written if each.slots.maker is not self._heap]
            self._heap.undo(self._heap.start)
        self.steps, self.classes_tried, self._modes = vm.steps, vm.classes_tried, vm.modes
        if vm.modes != Modes():  # a function may have been called before they were set
            self._modes = modes.UNKNOWN
        self.outcome = Outcome(trial or Trial(), vm.findings, vm.gaps, True)

    def _run(self, vm: Interpreter) -> None:
        with vm.inside(vm.root(self.scope)) as frame:
            frame.is_root = frame.goes_on = True
            for statement in self.source.tree.body:
                vm.budget = min(vm.steps + _STATEMENT_BUDGET, _FILE_BUDGET)
                try:
                    vm.execute([statement])
                except Dead as death:
                    if death.finding is None and vm.trial and vm.trial.lacks_a_gpu:
                        return  # it refuses such a machine
                    for name in syntax.bound_names(statement):
                        names.store(vm, name, ANYTHING)

    @contextmanager
    def settled(self, *, for_types: bool) -> Iterator[None]:
        """While this lasts, the variables hold what they do whenever a function is called."""
        mark = self._heap.mark()
        try:
            for slots, key, _ in self._changes:
                if OTHERS not in slots:
                    self._heap.write(slots, key, joins.unknown_slot(key))
            volatility.forget_globals(self._heap, self.scope, for_types=for_types)
            yield
        finally:
            self._heap.undo(mark)

    @contextmanager
    def run(
        self, budget: int, trial: Trial | None, observer: Observer | None
    ) -> Iterator[Interpreter]:
        """An interpreter at the end of the file, whose changes are taken back afterwards."""
        mark = self._heap.mark()
        vm = Interpreter(self._importer, self._heap, budget, trial)
        vm.training, vm.on_value, vm.modes = _TRAINING, observer, self._modes
        vm.lose_track(devices=True, gradients=True)  # a function may be called at any time
        try:
            with vm.inside(vm.root(self.scope)), suppress(Dead, Exhausted):
                yield vm
        finally:
            self._heap.undo(mark)

    def has_nothing_to_follow(self, node: ast.FunctionDef | ast.ClassDef) -> bool:
        """Whether it only applies our ops, one after another, to tensors whose types say it all."""
        if not isinstance(node, ast.FunctionDef) or (used := syntax.plainly_used(node)) is None:
            return False
        if not effects.TELLING_NAMES.isdisjoint(syntax.member_names(node) | used):
            return False
        with self.run(_STATEMENT_BUDGET, None, None) as vm:
            function = definitions.function(vm, node)
            wanted: tuple[Value, ...] = tuple(
                contracts.contract_of(vm, function).parameters.values()
            )
            are_tensors = all(
                type(each) is Spec
                and not values.has_any_dtype(each)
                and each.dtype is not dtypes.uint8
                for each in wanted
            )
            is_typed = 0 < len(wanted) == len(node.args.args) and values.is_fully_known(wanted)
            return (
                is_typed
                and are_tensors
                and all(_is_ours(names.load(vm, self.scope, e)) for e in used)
            )
        return False

    def follow(self, vm: Interpreter, node: ast.FunctionDef | ast.ClassDef) -> None:
        """Follow a function, or a class's constructor and then each of its methods."""
        if vm.trial is not None and node.name in callers.in_other_modes(self.source.tree):
            vm.modes = modes.UNKNOWN
        if isinstance(node, ast.FunctionDef):
            roots.call(vm, self._function(vm, node))
            return
        cls = self.scope.slots.get(node.name)
        if type(cls) is not Class or cls.node is not node:
            return
        if vm.trial is not None and not cls.derives_from("tt.nn.Module"):
            return
        instance = roots.build(vm, cls)
        if vm.trial is None:
            volatility.forget_state(vm.heap, instance)
        else:
            volatility.forget_adaptations(vm.heap, instance)
        vm.lose_track(devices=True, gradients=True)
        for method in _methods(vm, instance):
            gaps, mark = dict(vm.gaps), vm.heap.mark()
            if vm.trial is not None:
                volatility.forget_placeholders(vm.heap, instance, method)
            with suppress(Dead, Exhausted):
                roots.call(vm, method, instance)
            vm.heap.undo(mark)
            vm.gaps = vm.gaps if method.name == "forward" else gaps

    def _function(self, vm: Interpreter, node: ast.FunctionDef) -> Function:
        """A function without its decorators, but in the mode that they may give it."""
        function = definitions.function(vm, node)
        decorated: Value = self.scope.slots.get(node.name)
        is_known = type(decorated) is Function and decorated.node is node
        if node.decorator_list:
            function.mode = decorated.mode if is_known else GradMode(None)
        return function


def _is_ours(value: Value) -> bool:
    is_external = type(value) is External and value.name.startswith("tt.")
    return is_external or (isinstance(value, Scope | Class) and value.source.is_library)


def _methods(vm: Interpreter, instance: Instance) -> Iterator[Function]:
    """Those of the class itself, and the `forward` that it inherits. A trial skips private ones."""
    own = [each for each in instance.cls.slots.values() if type(each) is Function]
    forward = vm.special(instance, "forward")
    if vm.trial is not None and type(forward) is Partial and type(forward.callee) is Function:
        own = [forward.callee, *(each for each in own if each is not forward.callee)]
    for method in own:
        is_skipped = method.name.startswith("_") if vm.trial else method.name == "__init__"
        if not is_skipped and isinstance(method.node, ast.FunctionDef):
            yield method


def _ends_with_its_guard(tree: ast.Module) -> bool:
    """Whether nothing that runs when the file is imported hangs on `if __name__ == ...`."""
    guards = [
        e
        for e in tree.body
        if isinstance(e, ast.If) and "__name__" in syntax.mentioned_names(e.test)
    ]
    return all(each is tree.body[-1] and not each.orelse for each in guards)


def definitions_in(source: Source) -> list[ast.FunctionDef | ast.ClassDef]:
    """The functions and classes at a file's top level."""
    return [
        e for e in syntax.own_nodes(source.tree) if isinstance(e, ast.FunctionDef | ast.ClassDef)
    ][::-1]
