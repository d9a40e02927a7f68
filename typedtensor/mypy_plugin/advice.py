"""Adding what to write instead to mypy's errors about PyTorch's names that we lack."""

import re

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.errors import ErrorInfo, Errors, ErrorWatcher
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal import SemanticAnalyzer
from mypy.server.subexpr import get_subexpressions
from mypy.typeanal import TypeAnalyser
from mypy.types import Type

from typedtensor._advice import advice_on, is_left_out
from typedtensor.mypy_plugin.crashes import reported
from typedtensor.mypy_plugin.typetools import MODULE, TENSOR, as_base, members

_CODES = (errorcodes.ATTR_DEFINED, errorcodes.NAME_DEFINED, errorcodes.UNION_ATTR)
_CLASSES = {TENSOR: "Tensor", MODULE: "nn.Module"}


class Advising:
    """Watches mypy's errors, as no hook is called for a name that does not exist. It drops none."""

    _analyzer: SemanticAnalyzer
    _watcher: ErrorWatcher | None = None

    @property
    def is_watching(self) -> bool:
        """False until it is started, and again after the daemon has dropped its watchers."""
        return self._watcher is not None and self._watcher in self._watcher.errors._watchers

    def start(self, ctx: AnalyzeTypeContext) -> Type:
        """Start watching, and read a type as mypy would."""
        assert isinstance(ctx.api, TypeAnalyser)
        assert isinstance(ctx.api.api, SemanticAnalyzer)
        self._analyzer = ctx.api.api
        errors: Errors = self._analyzer.errors
        self._watcher = ErrorWatcher(errors, filter_errors=self._advise)
        errors._watchers.insert(0, self._watcher)
        return ctx.type.accept(ctx.api)

    def _advise(self, _: str, error: ErrorInfo) -> bool:
        named = re.search(r'(?:has no attribute|^Name) "(?:([\w.]+)\.)?(\w+)"', error.message)
        if error.code in _CODES and named and is_left_out(name := named[2]):
            with reported(self._analyzer.errors, error.line):
                found = (advice_on(owner, name) for owner in self._owners(error, named[1], name))
                advice = next(filter(None, found), None)
                if advice and advice not in error.message:  # mypy shows each error twice
                    error.message = f"{error.message.partition('; maybe ')[0]}; {advice}"
        return False

    def _owners(self, error: ErrorInfo, prefix: str | None, name: str) -> list[str]:
        """The modules and classes that an error may be about."""
        if imported_from := re.match(r'Module "([\w.]+)"', error.message):
            return [imported_from[1]]
        if prefix is not None:  # in an annotation, or in a list of bases
            return self._module_called(prefix, error.module or "")
        checker = checker_state.type_checker
        if not isinstance(checker, TypeChecker):
            return []
        return [
            owner
            for each in get_subexpressions(checker.tree)
            if isinstance(each, nodes.MemberExpr) and (each.name, each.line) == (name, error.line)
            for owner in _what_it_is(checker, each.expr)
        ]

    def _module_called(self, path: str, within: str) -> list[str]:
        found: object = self._analyzer.modules.get(within)
        for name in path.split("."):
            symbol = found.names.get(name) if isinstance(found, nodes.MypyFile) else None
            found = symbol and symbol.node
        return [found.fullname] if isinstance(found, nodes.MypyFile) else []


def _what_it_is(checker: TypeChecker, expression: nodes.Expression) -> list[str]:
    if isinstance(expression, nodes.RefExpr) and isinstance(expression.node, nodes.MypyFile):
        return [expression.node.fullname]
    typ = checker.lookup_type_or_none(expression)
    return [
        f"typedtensor.{name}"
        for each in (members(typ) if typ else ())
        for base, name in _CLASSES.items()
        if as_base(each, base)
    ]
