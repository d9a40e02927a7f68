"""Adding what to write instead to mypy's errors about PyTorch's names that we lack."""

import re
from collections.abc import Mapping

from mypy import errorcodes, nodes

from typedtensor._advice import advice_on, is_left_out
from typedtensor._advice.paths import SOURCES, advice_for_checkers
from typedtensor.mypy_plugin.adapter import Checker, ErrorInfo, subexpressions
from typedtensor.mypy_plugin.types.typetools import MODULE, TENSOR, as_base, members

_CODES = (errorcodes.ATTR_DEFINED, errorcodes.NAME_DEFINED, errorcodes.UNION_ATTR)
_IMPORT_CODES = (errorcodes.IMPORT_NOT_FOUND, errorcodes.IMPORT_UNTYPED)
_PATH_ENDS = {path.rpartition(".")[2] for path in SOURCES}
_CLASSES = {TENSOR: "Tensor", MODULE: "nn.Module"}


def advise(error: ErrorInfo, modules: Mapping[str, nodes.MypyFile]) -> None:
    """Add to an error about a name that does not exist. No hook is called for one."""
    named = re.search(r'(?:has no attribute|^Name) "(?:([\w.]+)\.)?(\w+)"', error.message)
    module = re.search(r'"(typedtensor\.[\w.]+)"', error.message)
    if error.code in _IMPORT_CODES and module:
        advice = advice_for_checkers(module[1])
    elif error.code in _CODES and named and (is_left_out(name := named[2]) or name in _PATH_ENDS):
        found = (
            advice_on(owner, name) or advice_for_checkers(f"{owner}.{name}")
            for owner in _owners(error, named[1], name, modules)
        )
        advice = next(filter(None, found), None)
    else:
        return
    if advice and advice not in error.message:  # mypy shows each error twice
        error.message = f"{error.message.partition('; maybe ')[0]}; {advice}"


def _owners(
    error: ErrorInfo, prefix: str | None, name: str, modules: Mapping[str, nodes.MypyFile]
) -> list[str]:
    """The modules and classes that an error may be about."""
    if imported_from := re.match(r'Module "([\w.]+)"', error.message):
        return [imported_from[1]]
    if prefix is not None:  # in an annotation, or in a list of bases
        return _module_called(prefix, modules.get(error.module or ""))
    if Checker.current() is None:
        return []
    checker = Checker(Checker.current())
    return [
        owner
        for each in subexpressions(checker.tree)
        if isinstance(each, nodes.MemberExpr) and (each.name, each.line) == (name, error.line)
        for owner in _what_it_is(checker, each.expr)
    ]


def _module_called(path: str, within: nodes.MypyFile | None) -> list[str]:
    found: object = within
    for name in path.split("."):
        symbol = found.names.get(name) if isinstance(found, nodes.MypyFile) else None
        found = symbol and symbol.node
    return [found.fullname] if isinstance(found, nodes.MypyFile) else []


def _what_it_is(checker: Checker, expression: nodes.Expression) -> list[str]:
    if isinstance(expression, nodes.RefExpr) and isinstance(expression.node, nodes.MypyFile):
        return [expression.node.fullname]
    typ = checker.type_of(expression)
    return [
        f"typedtensor.{name}"
        for each in (members(typ) if typ else ())
        for base, name in _CLASSES.items()
        if as_base(each, base)
    ]
