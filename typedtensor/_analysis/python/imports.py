"""Importing modules. Each is run once, and only as far as its names are used."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from typedtensor._analysis import syntax, volatility
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import constants, externals
from typedtensor._analysis.python import names
from typedtensor._analysis.python.frames import Dead, Exhausted
from typedtensor._analysis.python.interpreter import Interpreter
from typedtensor._analysis.sources import Source, Sources
from typedtensor._analysis.state.heap import Heap
from typedtensor._analysis.state.objects import MISSING, OTHERS, Deferred, Dict, Scope, Usual
from typedtensor._analysis.trials import Trial

_BUDGET: Final = 20_000  # steps for a module's top level, and for each definition in it


class Importer:
    """The modules that a project's code has imported."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.trials: dict[Source, list[Trial]] = defaultdict(list)
        self._modules: dict[Source, Scope] = {}
        self._uses: dict[Source, set[Source]] = defaultdict(set)
        self._searching: set[tuple[Source, str]] = set()

    def new_scope(self, heap: Heap, source: Source, name: Value) -> Scope:
        """The variables that a module starts with."""
        return Scope(heap.slots({"__name__": name, "__file__": str(source.path)}), source)

    def is_imported(self, scope: Scope) -> bool:
        """Whether a module is run for another's sake, and not to be checked."""
        return self._modules.get(scope.source) is scope

    def used_by(self, source: Source) -> set[Source]:
        """The project's files that what is known of one may rest on."""
        found, pending = set[Source](), [source]
        while pending:
            new = self._uses[pending.pop()] - found
            found |= new
            pending += new
        return {each for each in found if not each.is_library and each is not source}

    def deferred(self, scope: Scope, make: Callable[[Interpreter], Value]) -> Deferred:
        """A value that is worked out when it is first used, apart from whatever run uses it."""
        return Deferred(lambda own: self._apart(Heap(), scope, make, own))

    def _apart(
        self, heap: Heap, scope: Scope, make: Callable[[Interpreter], Value], own: Deferred | None
    ) -> Value:
        vm = Interpreter(self, heap, _BUDGET, trial=None)
        try:
            with vm.inside(vm.root(scope)):
                return make(vm)
        except (Dead, Exhausted):
            return ANYTHING
        finally:
            # What it does to other modules is taken back, lest results hang on the order of
            # checking. What it enters in a registry is entered again in each run that uses it.
            for slots, key, value in heap.snapshot(0).entries.values():
                if own is not None and OTHERS in slots and type(key) is str:
                    own.registers.append((slots, key, value))
            heap.undo(heap.start)

    def trials_behind(self, source: Source) -> list[Trial]:
        """Those that have set the variables of the modules that one imports."""
        return [each for used in self.used_by(source) for each in self.trials[used]]

    def fill(self, vm: Interpreter, registry: Dict, key: Value) -> None:
        """Run the decorators of what a key of a registry may name, as importing it all would."""
        if registry.home is None or type(key) is not str or key in registry.slots:
            return
        for source in self._sources.defining(key, beside=registry.home.source):
            module = self.module(source.name, vm.frames[0].scope.source)
            if isinstance(module, Scope):
                names.own(vm, module, key)

    def module(self, name: str, importer: Source) -> Value:
        """What a dotted name stands for."""
        source = self._sources.find(name, importer)
        if source is None:
            return externals.named(name)
        self._uses[importer].add(source)
        if source not in self._modules:
            heap = Heap()
            scope = self._modules[source] = self.new_scope(heap, source, name)
            self._apart(heap, scope, _run_top_level, None)
        return self._modules[source]

    def member(self, vm: Interpreter, module: Scope, name: str, default: Value) -> Value:
        """An attribute of a module."""
        value = names.own(vm, module, name)
        if value is MISSING:
            value = self.starred(vm, module, name)
        if value is not MISSING:
            return value
        path = f"{module.source.name}.{name}"
        if module.source.is_library or self._sources.find(path, module.source):
            return self.module(path, module.source)
        return ANYTHING if module.stars or "__getattr__" in module.slots else default

    def starred(
        self, vm: Interpreter, module: Scope, name: str, *, only_ours: bool = False
    ) -> Value:
        """What a module's `from ... import *` give it under a name, or MISSING."""
        if not module.stars or name.startswith("_") or (module.source, name) in self._searching:
            return MISSING
        self._searching.add((module.source, name))
        try:
            paths = [
                e for e in reversed(module.stars) if not only_ours or e.startswith("typedtensor")
            ]
            # A decorator may have added it to `__all__`, so that is heeded only at first.
            found = (
                self._exported(vm, module.source, path, name, heeds_all=heeds_all)
                for heeds_all in (True, False)
                for path in paths
            )
            return next((each for each in found if each is not MISSING), MISSING)
        finally:
            self._searching.remove((module.source, name))

    def _exported(
        self, vm: Interpreter, importer: Source, path: str, name: str, *, heeds_all: bool
    ) -> Value:
        source = self._sources.find(path, importer)
        if source is None:
            return externals.exported(path, name)
        self._uses[importer].add(source)
        if not source.may_define(name):
            return MISSING
        module = self.module(path, importer)
        listed = constants.lowered(names.own(vm, module, "__all__"))
        if heeds_all and isinstance(listed, list | tuple) and name not in listed:
            return MISSING
        value = names.own(vm, module, name)
        return self.starred(vm, module, name) if value is MISSING else value

    def run_import(self, vm: Interpreter, node: ast.Import) -> bool:
        """An `import` statement."""
        source = vm.frame.scope.source
        for alias in node.names:
            path = alias.name if alias.asname else alias.name.partition(".")[0]
            self._note_risk(vm, alias.name)
            names.store(vm, alias.asname or path, self._whole(path, source))
        return True

    def run_import_from(self, vm: Interpreter, node: ast.ImportFrom) -> bool:
        """A `from ... import` statement."""
        scope = vm.frame.scope
        package = scope.source.package.split(".") if scope.source.package else []
        start = package[: len(package) - node.level + 1] if node.level else []
        path = ".".join(filter(None, [*start, node.module]))
        self._note_risk(vm, path)
        for alias in node.names:
            if alias.name == "*":
                scope.stars.append(path)
            else:
                names.store(vm, alias.asname or alias.name, self._taken(scope, path, alias.name))
        return True

    def _whole(self, path: str, importer: Source) -> Deferred:
        return Deferred(lambda _: self.module(path, importer))

    def _taken(self, scope: Scope, path: str, name: str) -> Deferred:
        def take(vm: Interpreter) -> Value:
            module = self.module(path, scope.source) if path else ANYTHING
            is_its_own = isinstance(module, Scope) and module.source is scope.source
            if is_its_own or not path:  # as in a package's `from . import layers`
                return self.module(f"{path}.{name}".lstrip("."), scope.source)
            held = module.slots.get(name) if isinstance(module, Scope) else None
            held = held.forced() if type(held) is Deferred else held
            return held if type(held) is Usual else vm.attribute(module, name)

        return self.deferred(scope.module, take)

    def _note_risk(self, vm: Interpreter, path: str) -> None:
        """Somebody else's package may not be installed."""
        is_safe = path.startswith("typedtensor") or externals.is_standard(path)
        if not is_safe and path and self._sources.find(path, vm.frame.scope.source) is None:
            vm.surprises += 1


def _run_top_level(vm: Interpreter) -> None:
    scope, vm.frame.goes_on = vm.frame.scope, True
    for statement in scope.source.tree.body:
        vm.trial = Trial()
        with suppress(Dead):
            vm.execute([statement])
        if vm.trial.has_guessed:  # as at a setting from the environment
            vm.importer.trials[scope.source].append(vm.trial)
            for name in syntax.bound_names(ast.Module([statement], [])) & scope.slots.keys():
                scope.slots[name] = Usual(names.own(vm, scope, name))
    if not scope.source.is_library:
        volatility.forget_settings(vm.heap, scope)
