"""All that the plugin uses of mypy's build, its checker and its list of errors.

None of that is in mypy's interface for plugins, and any release may change it. The rest of the
plugin knows only the hooks, the nodes, the types and the functions on types.
"""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mypy import nodes
from mypy.build import BuildManager, is_silent_import_module
from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.checkexpr import has_erased_component
from mypy.config_parser import parse_mypy_comments
from mypy.errorcodes import ErrorCode
from mypy.errors import CompileError, ErrorInfo, Errors, ErrorWatcher
from mypy.literals import literal_hash
from mypy.modulefinder import BuildSource
from mypy.options import Options
from mypy.plugin import AnalyzeTypeContext, Plugin
from mypy.semanal import SemanticAnalyzer
from mypy.semanal_shared import has_placeholder
from mypy.server.subexpr import get_subexpressions as subexpressions
from mypy.server.trigger import make_trigger
from mypy.typeanal import TypeAnalyser
from mypy.types import Type
from mypy.util import get_mypy_comments

__all__ = [
    "Annotation",
    "Build",
    "Checker",
    "CompileError",
    "ErrorInfo",
    "Errors",
    "Watcher",
    "absolute",
    "has_erased_component",
    "has_placeholder",
    "probe",
    "show_note",
    "subexpressions",
    "unwatched",
]


def probe() -> None:
    """Raise if this mypy lacks what the plugin needs even to report a failure of its own."""
    errors = Errors(Options())
    Watcher(lambda _: False).watch(errors)
    show_note(errors, 1, "")
    Checker.current()


class Watcher:
    """Sits beneath mypy's own watchers, sees the errors that they let through, and may drop one."""

    def __init__(self, is_dropped: Callable[[ErrorInfo], bool]) -> None:
        self._is_dropped = is_dropped
        self._watcher: ErrorWatcher | None = None

    def watch(self, errors: Errors) -> bool:
        """Start watching, and say whether it had to. The daemon drops watchers at each update."""
        if self._watcher in errors._watchers:
            return False
        self._watcher = ErrorWatcher(errors, filter_errors=lambda _, e: self._is_dropped(e))
        errors._watchers.insert(0, self._watcher)
        return True


@contextmanager
def unwatched(errors: Errors, *, but_for_ours: bool = False) -> Iterator[None]:
    """What is reported inside the block is shown, even if mypy is only trying something out."""
    watchers, errors._watchers = errors._watchers, errors._watchers[:but_for_ours]
    try:
        yield
    finally:
        errors._watchers = watchers


def show_note(errors: Errors, line: int, message: str) -> None:
    """Show a note on a line of the current file, whatever mypy is doing."""
    with unwatched(errors):
        errors.report(line, 0, message, severity="note")


class Build:
    """One run of mypy, or all those of a daemon."""

    def __init__(self, plugin: Plugin) -> None:
        """Find the build of a plugin. Do so early: mypy soon has many objects, and hides some."""
        # No hook is handed the build, or anything that leads to it.
        [self._manager] = (
            each
            for each in gc.get_referrers(plugin.options)
            if isinstance(each, BuildManager) and plugin in each.plugin._plugins
        )
        self.errors, self.options = self._manager.errors, self._manager.options
        self._texts: dict[Path, bytes] = {}
        if self._manager.source_set.source_text_present:
            sources = (each for each in gc.get_objects() if isinstance(each, BuildSource))
            self._texts = {
                absolute(each.path or "<string>"): each.text.encode()
                for each in sources
                if each.text is not None
            }

    # Files

    @property
    def imports(self) -> Mapping[str, set[str]]:
        """What each module imports, whether it is parsed or cached."""
        return self._manager.import_map

    @property
    def own_folders(self) -> list[Path]:
        """Where mypy looks first: `mypy_path`, and the roots of what it was asked to check."""
        paths = self._manager.search_paths
        return list(map(absolute, (*paths.mypy_path, *paths.python_path)))

    @property
    def package_folders(self) -> list[Path]:
        """Where installed packages are."""
        return list(map(absolute, self._manager.search_paths.package_path))

    @property
    def asked_for(self) -> dict[Path, str]:
        """The files that mypy was asked to check, with their modules."""
        sources = self._manager.source_set.source_modules
        return {absolute(path or "<string>"): module for module, path in sources.items()}

    def file_of(self, module: str) -> Path | None:
        """The source or the stub that mypy takes for a module."""
        found = self._manager.find_module_cache.find_module(module)
        return absolute(found) if isinstance(found, str) else None

    def read(self, path: Path) -> bytes:
        """A file as mypy sees it, which may be a shadow file or a text."""
        if path in self._texts:
            return self._texts[path]
        return self._manager.fscache.read(self._manager.maybe_swap_for_shadow_path(str(path)))

    def is_installed(self, path: Path) -> bool:
        """Whether mypy hides a file's errors for being those of an installed package."""
        return is_silent_import_module(self._manager, str(path))

    def options_for(self, module: str, text: bytes = b"") -> Options:
        """A module's settings, with those of its `# mypy:` comments."""
        options = self.options.clone_for_module(module)
        comments = get_mypy_comments(text.decode("utf-8-sig", errors="replace"))
        return options.apply_changes(parse_mypy_comments(comments, options)[0])

    # The module that is being read

    @property
    def starting_module(self) -> nodes.MypyFile | None:
        """The module that mypy is about to read, if it has not yet given it its `__name__`."""
        module = self._manager.semantic_analyzer.cur_mod_node
        return None if "__name__" in module.names else module

    def hides_errors(self, module: nodes.MypyFile) -> bool:
        """Whether no error is shown in a module."""
        return module.path in self.errors.ignored_files

    def skips(self, module: nodes.MypyFile, line: int) -> bool:
        """Whether a line is for another platform, or under a `# type: ignore` for a whole file."""
        return line in self.errors.skipped_lines.get(module.path, ())

    def reports(self, code: ErrorCode) -> bool:
        """Whether an error code is on in the current module."""
        return self.errors.is_error_code_enabled(code)

    def show_path(self, path: Path) -> str:
        """A path as mypy's messages spell it."""
        return self.errors.simplify_path(str(path))

    def report(self, span: Sequence[int], message: str, code: ErrorCode) -> list[ErrorInfo]:
        """Report an error in the current module. Gives what that adds: nothing if it is ignored."""
        errors, (line, column, end_line, end_column) = self.errors, span
        before = len(errors.error_info_map.get(errors.file, ()))
        with unwatched(errors):
            errors.report(
                *(line, column, message, code),
                origin_span=range(line, end_line + 1),
                end_line=end_line,
                end_column=end_column,
            )
        return errors.error_info_map.get(errors.file, [])[before:]

    def retract(self, module: nodes.MypyFile, reported: Sequence[ErrorInfo]) -> None:
        """Take back what `report` has added."""
        listed = self.errors.error_info_map
        if kept := [each for each in listed.pop(module.path, ()) if each not in reported]:
            listed[module.path] = kept

    # The daemon. It checks a function again when the type of a name that it depends on changes.

    @property
    def tracks_names(self) -> bool:
        """Whether this is the daemon, or a run that makes a cache for it."""
        return self.options.fine_grained_incremental or self.options.cache_fine_grained

    def define(self, module: nodes.MypyFile, name: str, typ: Type) -> None:
        """Give a module a variable that no code can see."""
        variable = nodes.Var(name, typ)
        variable._fullname = f"{module.fullname}.{name}"
        module.names[name] = nodes.SymbolTableNode(
            nodes.GDEF, variable, module_public=False, module_hidden=True
        )

    def check_again_after(self, name: str, targets: Iterable[str]) -> None:
        """Have functions, or the top levels of modules, depend on a name."""
        self._manager.fg_deps.setdefault(make_trigger(name), set()).update(targets)

    def pass_on(self, name: str, to: str) -> None:
        """Have a change to one name count as a change to another."""
        self.check_again_after(name, [make_trigger(to)])


def absolute(path: str) -> Path:
    """The one spelling of a path that the plugin compares."""
    return Path(os.path.abspath(path))


class Annotation:
    """A type in the source, while mypy reads it."""

    def __init__(self, ctx: AnalyzeTypeContext) -> None:
        assert isinstance(ctx.api, TypeAnalyser)
        self.written, self._api = ctx.type, ctx.api

    @property
    def module(self) -> nodes.MypyFile | None:
        """The module that it is in. None for an argument that the checker takes for a type."""
        analyzer = self._api.api
        return analyzer.cur_mod_node if isinstance(analyzer, SemanticAnalyzer) else None

    def as_mypy_reads_it(self) -> Type:
        """The type. mypy asks the plugin about it again, which must then decline."""
        return self.written.accept(self._api)

    def as_instance_of(self, info: nodes.TypeInfo) -> Type:
        """The type, taken for an instance of a class."""
        written = self.written
        return self._api.analyze_type_with_type_info(
            info, written.args, written, written.empty_tuple_index
        )

    def argument(self, written: Type) -> Type:
        """One of its type arguments, which may be a `*Ts`."""
        [read] = self._api.anal_array([written], allow_unpack=True)
        return read

    def fail(self, message: str, code: ErrorCode, part: Type | None = None) -> None:
        """Report an error in it, or in a part of it."""
        self._api.fail(message, part or self.written, code=code)


class Checker:
    """mypy's type checker, at work on one module."""

    def __init__(self, checker: object) -> None:
        assert isinstance(checker, TypeChecker)
        self._checker = checker
        self.tree, self.modules = checker.tree, checker.modules
        self.options, self.errors = checker.options, checker.errors

    @staticmethod
    def current() -> object | None:
        """The checker that is at work, as hooks get it in `ctx.api`."""
        return checker_state.type_checker

    def wraps(self, checker: object) -> bool:
        """Whether this stands for that checker."""
        return checker is self._checker

    # Where it is

    @property
    def pass_number(self) -> int:
        """mypy goes through a function again if it had to wait for some type."""
        return self._checker.pass_num

    @property
    def function(self) -> nodes.FuncItem | None:
        """The innermost function."""
        return self._checker.scope.current_function()

    @property
    def scopes(self) -> Sequence[nodes.Node]:
        """The module, and the classes and functions around the code, outermost first."""
        return self._checker.scope.stack

    @property
    def is_in_checked_code(self) -> bool:
        """False in a function without annotations, unless mypy is set to check those."""
        return self._checker.in_checked_function()

    @property
    def active_class(self) -> nodes.TypeInfo | None:
        """The class in whose own body it is."""
        return self._checker.scope.active_class()

    @property
    def declared_result(self) -> Type:
        """The result type of the innermost function."""
        return self._checker.return_types[-1]

    @property
    def return_type(self) -> Type:
        """What a `return` must give, which in a generator or a coroutine is not the result."""
        function, declared = self.function, self.declared_result
        if function and function.is_generator:
            return self._checker.get_generator_return_type(declared, function.is_coroutine)
        if function and function.is_coroutine:
            return self._checker.get_coroutine_return_type(declared)
        return declared

    @property
    def expected_types(self) -> Sequence[Type | None]:
        """What is wanted of each expression around this one, and last of this one."""
        return self._checker.expr_checker.type_context

    @property
    def expected_type(self) -> Type | None:
        """What is wanted of this expression."""
        return self.expected_types[-1]

    # Types

    def type_of(self, expression: nodes.Expression) -> Type | None:
        """The type of an expression that has been checked."""
        return self._checker.lookup_type_or_none(expression)

    def infer(self, expression: nodes.Expression) -> Type:
        """The type of an expression of which nothing is wanted. It reports no error."""
        with self._checker.msg.filter_errors():
            return self._checker.get_expression_type(expression)

    def infer_item(self, iterable: nodes.Expression) -> Type:
        """Likewise the type of what iterating over it gives."""
        with self._checker.msg.filter_errors():
            return self._checker.analyze_iterable_item_type(iterable)[1]

    def check_call(self, call: nodes.CallExpr) -> Type:
        """Check a call, and give its type."""
        return self._checker.expr_checker.visit_call_expr(call, allow_none_return=True)

    # Variables

    def narrowed(self, name: nodes.Expression) -> Type | None:
        """What a variable was last assigned, or narrowed to."""
        return self._checker.binder.get(name)

    def can_narrow(self, expression: nodes.Expression) -> bool:
        """Whether mypy can remember a type for an expression."""
        return self._checker.binder.can_put_directly(expression)

    def narrow(self, expression: nodes.Expression, typ: Type) -> None:
        """Give a variable, an attribute or an item a type for what follows."""
        self._checker.binder.put(expression, typ)

    def forget_members(self, owner: nodes.NameExpr | nodes.MemberExpr | nodes.IndexExpr) -> None:
        """Forget what the attributes and items of something were narrowed to."""
        self._checker.binder.invalidate_dependencies(owner)

    def retype(self, name: nodes.RefExpr, variable: nodes.Var, typ: Type) -> None:
        """Change the declared type of a variable."""
        variable.type = typ
        key = literal_hash(name)
        if key is not None and key in self._checker.binder.declarations:
            self._checker.binder.declarations[key] = typ

    def check_loop_again(self, widened: nodes.Var) -> None:
        """Have the loop around this statement checked once more, as a type has changed."""
        self._checker.widened_vars.append(widened.name)

    # Errors

    def reports(self, code: ErrorCode) -> bool:
        """Whether an error code is on in this module."""
        return self.errors.is_error_code_enabled(code)

    def fail(self, message: str, context: nodes.Context, code: ErrorCode) -> None:
        """Report an error."""
        self._checker.fail(message, context, code=code)

    @property
    def errors_so_far(self) -> Sequence[ErrorInfo]:
        """The module's errors and notes, without those that are ignored."""
        return self.errors.error_info_map.get(self._checker.path, ())

    @property
    def method_name(self) -> str | None:
        """The function that an error would now be put down to, as for a wrong override."""
        return self._checker.tscope.current_function_name()
