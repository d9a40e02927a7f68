"""All that the plugin uses of mypy's checker, its semantic analyzer and its list of errors.

None of that is in mypy's interface for plugins, and any release may change it. The rest of the
plugin knows only the hooks, the nodes, the types and the functions on types.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.checkexpr import has_erased_component
from mypy.errorcodes import ErrorCode
from mypy.errors import ErrorInfo, Errors, ErrorWatcher
from mypy.literals import literal_hash
from mypy.options import Options
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal import SemanticAnalyzer
from mypy.semanal_shared import has_placeholder
from mypy.server.subexpr import get_subexpressions as subexpressions
from mypy.typeanal import TypeAnalyser
from mypy.types import Type

__all__ = [
    "Annotation",
    "Checker",
    "ErrorInfo",
    "Errors",
    "Watcher",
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

    @property
    def is_watching(self) -> bool:
        """False until it is started, and again after the daemon has dropped its watchers."""
        return self._watcher is not None and self._watcher in self._watcher.errors._watchers

    def watch(self, errors: Errors) -> None:
        """Start watching, unless it already is."""
        if self._watcher not in errors._watchers:
            self._watcher = ErrorWatcher(errors, filter_errors=lambda _, e: self._is_dropped(e))
            errors._watchers.insert(0, self._watcher)


@contextmanager
def unwatched(errors: Errors) -> Iterator[None]:
    """What is reported inside the block is shown, even if mypy is only trying something out."""
    watchers, errors._watchers = errors._watchers, []
    try:
        yield
    finally:
        errors._watchers = watchers


def show_note(errors: Errors, line: int, message: str) -> None:
    """Show a note on a line of the current file, whatever mypy is doing."""
    with unwatched(errors):
        errors.report(line, 0, message, severity="note")


class Annotation:
    """A type in the source, while mypy reads it."""

    def __init__(self, ctx: AnalyzeTypeContext) -> None:
        assert isinstance(ctx.api, TypeAnalyser)
        self.written, self._api = ctx.type, ctx.api

    @property
    def errors(self) -> Errors:
        """mypy's list of errors."""
        return self._analyzer.errors

    @property
    def module(self) -> nodes.MypyFile:
        """The module that it is in."""
        return self._analyzer.cur_mod_node

    @property
    def _analyzer(self) -> SemanticAnalyzer:
        assert isinstance(self._api.api, SemanticAnalyzer)
        return self._api.api

    @property
    def is_in_an_expression(self) -> bool:
        """Whether the checker is reading it, as an argument that may be a type."""
        return not isinstance(self._api.api, SemanticAnalyzer)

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
