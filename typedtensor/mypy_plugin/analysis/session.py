"""Which modules are analysed, and for how long the results hold."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mypy import nodes

from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor.mypy_plugin.adapter import Build, absolute
from typedtensor.mypy_plugin.analysis import daemon
from typedtensor.mypy_plugin.analysis.cache import FollowedLists, movable
from typedtensor.mypy_plugin.analysis.files import Files
from typedtensor.mypy_plugin.analysis.findings import Findings
from typedtensor.mypy_plugin.analysis.spans import Spans
from typedtensor.mypy_plugin.crashes import reported
from typedtensor.mypy_plugin.types.writing import Writer

if TYPE_CHECKING:
    from typedtensor._analysis.project import Project, Report, Role


class Analysed:
    """A module of the project that has to do with tensors."""

    def __init__(
        self, build: Build, files: Files, module: nodes.MypyFile, report: "Report"
    ) -> None:
        self._build, self._files, self._module, self._report = build, files, module, report
        self._has_crashed = False
        self._depended_on: set[Path] = set()
        self.findings = Findings(build, module)
        self.digest = ""
        self.on_following: Callable[[set[Path]], None] = lambda _: None

    @property
    def followed(self) -> set[Path]:
        """The other files that its results rest on."""
        return self._report.followed - {absolute(self._module.path)}

    def report_findings(self, earlier: "Analysed | None") -> None:
        """Report its mistakes."""
        self._has_crashed = True
        with reported(self._build.errors, 1, "calls in this file are not followed"):
            found = self._report.findings
            self.digest = self._files.digest({absolute(self._module.path), *self.followed})
            if earlier and earlier.digest == self.digest:
                # The daemon does not go back to a function whose errors are all ignored.
                self.findings.refusals = earlier.findings.refusals
            self.findings.report(found)
            self._has_crashed = False
        self._depend()

    def value_of(self, node: nodes.Context) -> Value:
        """What is true of an expression in every run."""
        value = ANYTHING
        if not self._has_crashed and (span := self._spans.of(node)):
            self._has_crashed = True
            with reported(self._build.errors, node.line, "calls in this file are not followed"):
                value = self._report.value_at(*span)
                self._has_crashed = False
            self._depend()
        return value

    def is_never_reached(self, node: nodes.Context) -> bool:
        """Whether some code is in a branch that no run takes."""
        return not self._has_crashed and self._report.is_never_reached(node.line)

    def role_of(self, node: nodes.Context) -> "Role":
        """The class of the tensors in an expression that `value_of` has answered for."""
        span = None if self._has_crashed else self._spans.of(node)
        return self._report.role_at(span) if span else "Tensor"

    @cached_property
    def _spans(self) -> Spans:
        path = absolute(self._module.path)
        return Spans(path, self._files[path].text)

    def _depend(self) -> None:
        if new := self.followed - self._depended_on:
            self._depended_on |= new
            self.on_following(self._depended_on)
            if self._build.tracks_names:
                modules = (self._files[path].module for path in new)
                daemon.depend(self._build, self._module, filter(None, modules))


class Session:
    """The analysis of a project, through one run of mypy or all the updates of a daemon."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._files = Files(build)
        self._lists = FollowedLists(build.options.cache_dir)
        self.modules: dict[str, Analysed] = {}

    def refresh(self) -> None:
        """Forget what the daemon's new update may have made untrue."""
        vars(self).pop("_involved", None)
        if not (files := Files(self._build)).agrees_with(self._files):
            self._files = files
            vars(self).pop("_project", None)

    @cached_property
    def _project(self) -> "Project":
        from typedtensor._analysis.project import Project  # a run from the cache never needs it

        files = self._files
        return Project(
            files.roots,
            lambda path: files[path].text,
            lambda path: files[path].is_checked,
            beside_mypy=True,
        )

    @cached_property
    def _involved(self) -> set[str]:
        """The modules that import typedtensor, by way of any others."""
        importers = defaultdict(list)
        for module, imported in self._build.imports.items():
            for each in imported:
                importers[each].append(module)
        found: set[str] = set()
        pending = list(filter(_is_ours, importers))
        while pending:
            new = set(importers[pending.pop()]) - found
            found |= new
            pending += new
        return found

    def defines(self, module: nodes.MypyFile) -> bool:
        """Whether a module is one of the project's, with source to follow."""
        if module.is_stub or _is_ours(module.fullname):
            return False
        return self._files[absolute(module.path)].module is not None

    def begin(self, module: nodes.MypyFile, writer: Writer) -> None:
        """Analyse a module that mypy is starting on, or that the daemon is starting on again."""
        earlier = self.modules.pop(module.fullname, None)
        if "typedtensor" not in self._build.imports or not self.defines(module):
            return
        build, path = self._build, absolute(module.path)
        if build.tracks_names:
            daemon.mark_text(build, module, writer.exact(self._files.digest([path])))
        if module.fullname not in self._involved:
            return
        if build.tracks_names:
            daemon.mark_involved(build, module, writer.exact(None))
        if not build.hides_errors(module):  # else it is followed only from those that call it
            report = self._project.report(module.fullname, path)
            analysed = self.modules[module.fullname] = Analysed(build, self._files, module, report)
            analysed.report_findings(earlier)

    def digest_for_cache(self, module: str, path: str, *, is_check: bool) -> str:
        """What a module's cache rests on, as mypy writes that or before it trusts it."""
        if is_check:
            followed = self._lists.load(module)
        else:
            analysed = self.modules.get(module)
            followed = list(analysed.followed) if analysed else None
            self._lists.store(module, followed)
            if analysed:
                # mypy writes the cache before it checks function bodies. Should they lead to
                # another file, the longer list has the module checked again.
                analysed.on_following = partial(self._lists.store, module)
        if followed is None:
            return ""
        return f"{movable(absolute(path))} {self._files.digest(followed)}"


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "typedtensor"
