"""The analysis from outside: the mistakes in a file, and what is true of its expressions."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Final, TypeAlias

from typedtensor._analysis import checking
from typedtensor._analysis.checking import TopLevel
from typedtensor._analysis.facts import callers
from typedtensor._analysis.findings import Finding, distinct
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.python.frames import Frame
from typedtensor._analysis.python.imports import Importer
from typedtensor._analysis.search import Outcome, search
from typedtensor._analysis.sources import Source, Sources
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import CONSTANTS, Tensor
from typedtensor._analysis.trials import Trial

Span: TypeAlias = tuple[int, int, int, int]
Role: TypeAlias = "str | tuple[Role, ...]"  # a tensor's class, or that of each item of a tuple
_Definition: TypeAlias = ast.FunctionDef | ast.ClassDef

# In steps: for the classes and functions of a file that are followed without a call, and for one.
_UNCALLED_BUDGET: Final = 20_000
_BUDGET_FOR_A_LINE: Final = 10
_LEAST_BUDGET: Final = 100
_MOST_CUT_SHORT: Final = 4  # functions, after which the rest are taken to be as costly
_DEEPEST: Final = 2**14  # as in mypy; each call that is followed takes some twenty of Python's


class Project:
    """Files that import one another."""

    def __init__(
        self,
        search_path: Sequence[Path],
        read: Callable[[Path], bytes] = Path.read_bytes,
        is_checked: Callable[[Path], bool] = lambda _: False,
        *,
        beside_mypy: bool = False,
    ) -> None:
        self.sources, self.is_checked = Sources(search_path, read), is_checked
        self.beside_mypy = beside_mypy  # which finds all that signatures alone show
        self.importer = Importer(self.sources)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
        self._reports: dict[Path, Report] = {}

    def report(self, module: str, path: Path) -> "Report":
        """What the analysis has to say of a file. Nothing is followed until it is asked for."""
        if path not in self._reports:
            self._reports[path] = Report(self, self.sources.at(module, path))
        return self._reports[path]


class _Record:
    """The values that the expressions of a function or a top level have had."""

    def __init__(self) -> None:
        self.values: dict[Span, list[Value]] = defaultdict(list)

    def __call__(self, frame: Frame, node: ast.expr, value: Value) -> None:
        if frame.is_root and type(node) is not ast.Constant:
            span = node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0
            self.values[span].append(value)


class Report:
    """The analysis of one file."""

    def __init__(self, project: Project, source: Source) -> None:
        self._project, self._source = project, source
        self._records: dict[_Definition, _Record] = {}
        self._consulted: set[Source] = set()
        self._classes_tried: set[ast.AST] = set()
        self._has_tensors: dict[_Definition, bool] = {}  # in any of its trials
        self._steps = _UNCALLED_BUDGET + _BUDGET_FOR_A_LINE * source.text.count(b"\n")
        self._spent = self._cut_short = 0

    @cached_property
    def findings(self) -> list[Finding]:
        """Its mistakes, less those that are reported in another file."""
        return [each for each in self._own_findings if not self._is_anothers(each)]

    @property
    def followed(self) -> set[Path]:
        """The other files on which the answers so far may rest."""
        used = map(self._project.importer.used_by, (self._source, *self._consulted))
        return {each.path for each in set().union(*used)} - {self._source.path}

    def value_at(self, line: int, column: int, end_line: int, end_column: int) -> Value:
        """What is true of an expression in every run."""
        found = self._seen_at((line, column, end_line, end_column))
        return _joined(list(map(_plain, found))) if found else ANYTHING

    def is_never_reached(self, line: int) -> bool:
        """Whether a line is under a test that comes out the other way in every run."""
        for node in ast.walk(self._source.tree):
            if isinstance(node, ast.If) and node.body[0].lineno <= line <= (node.end_lineno or 0):
                seen = self._seen_at(self._source.place(node.test)[1:])
                is_in_its_body = line <= (node.body[-1].end_lineno or 0)
                if seen and all(type(e) in CONSTANTS and bool(e) != is_in_its_body for e in seen):
                    return True
        return False

    def watch(self, observer: checking.Observer) -> None:
        """Show an observer the top level and then each definition, in runs that guess nothing."""
        top_level = TopLevel(self._project.importer, self._source, None, observer)
        with top_level.settled(for_types=True):
            for node in self._definitions:
                budget = self._budget(self._steps, len(self._definitions))
                with top_level.run(budget, None, observer) as vm:
                    top_level.follow(vm, node)

    def role_at(self, span: Span) -> Role:
        """Whether an expression's tensors are plain or immutable ones, parameters or buffers."""
        return _role(self._seen_at(span))

    def _seen_at(self, span: Span) -> list[Value]:
        found = self._top_level[1].values.get(span)
        if found is None and (node := self._by_line.get(span[0])) is not None:
            found = self._record_of(node).values.get(span)
        return found or []

    @cached_property
    def _usual_run(self) -> tuple[TopLevel, _Record]:
        record = _Record()
        return TopLevel(self._project.importer, self._source, Trial(), record), record

    @cached_property
    def _top_level(self) -> tuple[TopLevel, _Record]:
        """A run that is true of all others."""
        if not self._usual_run[0].outcome.trial.has_guessed:
            return self._usual_run
        record = _Record()
        return TopLevel(self._project.importer, self._source, None, record), record

    @cached_property
    def _definitions(self) -> list[_Definition]:
        return checking.definitions_in(self._source)

    @cached_property
    def _by_line(self) -> dict[int, _Definition]:
        return {n: e for e in self._definitions for n in range(e.lineno, (e.end_lineno or 0) + 1)}

    def _record_of(self, node: _Definition) -> _Record:
        if node not in self._records:
            top_level, record = self._top_level[0], self._records.setdefault(node, _Record())
            if self._project.beside_mypy and self._is_without_tensors(node):
                return record
            budget = self._budget(self._steps, len(self._definitions))
            with top_level.settled(for_types=True), top_level.run(budget, None, record) as vm:
                top_level.follow(vm, node)
        return self._records[node]

    def _is_without_tensors(self, node: _Definition) -> bool:
        """As a function that only builds a model is. A library may have hundreds of those."""
        _ = self._own_findings
        return isinstance(node, ast.FunctionDef) and not self._has_tensors.get(node, True)

    def _budget(self, steps: int, takers: int) -> int:
        """Few of them need their share, so each may take several."""
        return max(_LEAST_BUDGET, min(4 * steps // takers, steps))

    @cached_property
    def _own_findings(self) -> list[Finding]:
        found = search(self._try_top_level, self._has_steps(self._steps))
        for node, findings in self._search_definitions().items():
            # Sizes that a call in this file makes equal do not just happen to be.
            is_tried = node in self._classes_tried
            found += [each for each in findings if not (is_tried and each.kind == "coincidence")]
        return distinct(each for each in found if each.place.path == self._source.path)

    def _search_definitions(self) -> dict[_Definition, list[Finding]]:
        in_order = sorted(self._definitions, key=lambda each: not isinstance(each, ast.ClassDef))
        if self._project.beside_mypy:
            in_order = [
                each for each in in_order if not self._top_level[0].has_nothing_to_follow(each)
            ]
        if not in_order:
            return {}
        top_level, found, end = self._top_level[0], {}, self._spent + self._steps
        with top_level.settled(for_types=False):
            for position, node in enumerate(in_order):
                budget = self._budget(end - self._spent, len(in_order) - position)
                if self._cut_short >= _MOST_CUT_SHORT and isinstance(node, ast.FunctionDef):
                    budget = _LEAST_BUDGET
                attempt = partial(self._try_definition, top_level, node, budget)
                is_guarded = node.name in callers.behind_tests_for_a_gpu(self._source.tree)
                found[node] = search(attempt, self._has_steps(budget), is_guarded=is_guarded)
        return found

    def _has_steps(self, budget: int) -> Callable[[], bool]:
        end = self._spent + budget
        return lambda: self._spent < end

    def _try_top_level(self, trial: Trial) -> Outcome:
        if not trial.turned:
            run = self._usual_run[0]
        else:
            run = TopLevel(self._project.importer, self._source, trial, None)
        self._spent += run.steps
        self._classes_tried |= run.classes_tried
        return run.outcome

    def _try_definition(
        self, top_level: TopLevel, node: _Definition, budget: int, trial: Trial
    ) -> Outcome:
        def look(frame: Frame, _: ast.expr, value: Value) -> None:
            if frame.is_root and any(type(each) is Tensor for each in values.parts(value)):
                self._has_tensors[node] = True

        is_wanted = isinstance(node, ast.FunctionDef) and not self._has_tensors.setdefault(
            node, False
        )
        with top_level.run(budget, trial, look if is_wanted else None) as vm:
            top_level.follow(vm, node)
        self._spent += vm.steps
        self._cut_short += vm.is_spent and isinstance(node, ast.FunctionDef)
        self._classes_tried |= vm.classes_tried
        return Outcome(trial, vm.findings, vm.gaps, not vm.is_spent)

    def _is_anothers(self, finding: Finding) -> bool:
        """Whether a file that the call leads into has this mistake whatever calls it."""
        paths = dict.fromkeys(each.path for each in finding.chain if each.path != self._source.path)
        for path in filter(self._project.is_checked, paths):
            source = self._project.sources.at("", path)
            self._consulted.add(source)
            lines = source.text.splitlines()
            for other in self._project.report(source.name, path)._own_findings:
                is_ignored = re.search(rb"#\s*type:\s*ignore", lines[other.place.line - 1])
                is_as_sure = other.kind != "coincidence" or finding.kind == "coincidence"
                if other.explains(finding) and is_as_sure and not is_ignored:
                    return True
        return False


def _plain(value: Value) -> Value:
    """A value in the terms of `inference.values`."""
    if type(value) is Tensor:
        return value.spec
    if type(value) is tuple:
        return tuple(map(_plain, value))
    if type(value) is Run:
        return Run(_plain(value.item), value.count)
    if type(value) is OneOf:
        return values.one_of(map(_plain, value.options))
    is_known = (
        value is None
        or values.is_size(value)
        or isinstance(value, (values.Variadic, *values.DTYPES))
    )
    return value if is_known else ANYTHING


def _role(seen: Sequence[Value]) -> Role:
    options = [each for value in seen for each in values.alternatives(value) if each is not None]
    if options and all(type(each) is tuple and len(each) == len(options[0]) for each in options):
        return tuple(map(_role, zip(*options, strict=True)))
    roles = {_class_of(each) if type(each) is Tensor else "Tensor" for each in options}
    return roles.pop() if len(roles) == 1 else "Tensor"


def _class_of(tensor: Tensor) -> str:
    return "Immutable" if joins.facts_of(tensor).is_immutable else tensor.role


def _joined(seen: list[Value]) -> Value:
    return ANYTHING if any(each is ANYTHING for each in seen) else values.joined(seen)
