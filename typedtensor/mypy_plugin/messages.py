"""Rewording mypy's own messages about tensors: a wrong return value, assignment or argument.

No hook sees these, so the plugin watches mypy's errors, which hold the two types only as text.
"""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Final

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.errors import ErrorInfo, Errors, ErrorWatcher

from typedtensor._rules.dims import Symbolic
from typedtensor.mypy_plugin import excuses, printed
from typedtensor.mypy_plugin.calls import DTYPE_ERROR, SHAPE_ERROR, Notes
from typedtensor.mypy_plugin.typetools import blurred
from typedtensor.mypy_plugin.variables import retype

_MISMATCHES: Final[dict[object, tuple[str, str]]] = {
    errorcodes.RETURN_VALUE: (
        r'Incompatible return value type \(got "(.*)", expected "(.*)"\)',
        "returns {got}, but its annotation says {wanted}",
    ),
    errorcodes.ASSIGNMENT: (
        r'Incompatible types in assignment \(expression has type "(.*)", \w+ has type "(.*)"\)',
        "assigns {got} to a variable that holds {wanted}",
    ),
    errorcodes.ARG_TYPE: (
        r'Argument .* has incompatible type "(.*)"; expected "(.*)"',
        "passes {got} where {wanted} is needed",
    ),
}


class Rewording:
    """Sits beneath mypy's own watchers, and sees the errors that they let through."""

    def __init__(self, notes_for: Callable[[TypeChecker], Notes], guard: suppress) -> None:
        self._notes_for, self._guard = notes_for, guard
        self._watcher: ErrorWatcher | None = None

    def watch(self, errors: Errors) -> None:
        """Start watching, or start again: the daemon drops its watchers between runs."""
        if self._watcher not in errors._watchers[:1]:
            self._watcher = ErrorWatcher(errors, filter_errors=self._is_dropped)
            errors._watchers.insert(0, self._watcher)

    def _is_dropped(self, _: str, error: ErrorInfo) -> bool:
        checker = checker_state.type_checker
        if isinstance(checker, TypeChecker):
            with self._guard, suppress(SyntaxError, printed.NotAboutTensorsError):
                notes = self._notes_for(checker)
                return excuses.is_excused(notes, error) or _is_no_mismatch(notes, error)
        return False


def _is_no_mismatch(notes: Notes, error: ErrorInfo) -> bool:
    pattern, wording = _MISMATCHES.get(error.code, ("", ""))
    match = re.fullmatch(pattern, error.message) if pattern else None
    return match is not None and _reword(notes, error, wording, *match.groups())


def _reword(notes: Notes, error: ErrorInfo, wording: str, got: str, wanted: str) -> bool:
    """Reword a mismatch if it is about tensors, and say whether it is none at all."""
    if got == "int":
        return _is_that_size(notes, error, _parsed(wanted))
    if not re.search(r"Shape\[|Tensor\[(Bool|U?Int|B?Float|Complex)\d*, ", error.message):
        return False
    if error.code is errorcodes.ASSIGNMENT and not _rebound_name(notes, error.line):
        wanted = wanted.replace("Buffer[", "Tensor[")  # a module makes a buffer of the tensor
    statement = notes.flow.statements.get(error.line)
    premises = notes.conditions.at(
        next(iter(notes.flow.nodes_at(error.line, error.column)), statement)
    )
    any_branch = notes.conditions.has_tested_sizes(error.line)
    comparison = printed.Comparison(premises, any_branch=any_branch)
    difference = next(comparison.differences(_parsed(got), _parsed(wanted)), None)
    if difference is None or premises.is_dead:
        return True
    function = notes.checker.scope.current_function()
    subject = function.name if function and error.code is errorcodes.RETURN_VALUE else "this"
    sentence = wording.format(got=difference.got, wanted=difference.wanted)
    error.message = f"{subject} {sentence}{difference.advice}"
    if error.code is errorcodes.ASSIGNMENT and not notes.checker.options.allow_redefinition:
        _advise_redefinition(notes, error)
    error.code = DTYPE_ERROR if difference.is_dtype else SHAPE_ERROR
    return False


def _parsed(printed_type: str) -> ast.expr:
    return ast.parse(printed_type, mode="eval").body


def _rebound_name(notes: Notes, line: int) -> list[nodes.NameExpr]:
    statement = notes.flow.statements.get(line)
    if not isinstance(statement, nodes.AssignmentStmt) or statement.unanalyzed_type is not None:
        return []
    targets = [
        each
        for t in statement.lvalues
        for each in (t.items if isinstance(t, nodes.TupleExpr) else [t])
    ]
    return [each for each in targets if isinstance(each, nodes.NameExpr)]


def _advise_redefinition(notes: Notes, error: ErrorInfo) -> None:
    names = _rebound_name(notes, error.line)
    if names:
        error.message += "; set allow_redefinition = true in mypy's settings, or use a new name"
    for name in names:
        # Its old type would make every later line look wrong.
        if isinstance(name.node, nodes.Var) and name.node.type is not None:
            retype(notes, name, name.node, blurred(name.node.type))


def _is_that_size(notes: Notes, error: ErrorInfo, wanted: ast.expr) -> bool:
    """Whether what mypy sees as a plain `int`, such as `e // h`, is the size that was declared."""
    if not notes.imports_typedtensor:
        return False
    match notes.flow.statements.get(error.line):
        case _ if error.code is errorcodes.ARG_TYPE:
            candidates = notes.flow.nodes_at(error.line, error.column)[-1:]
        case (
            nodes.AssignmentStmt(rvalue=given) | nodes.ReturnStmt(expr=nodes.Expression() as given)
        ):
            candidates = [given]
        case _:
            return False
    return any(
        isinstance(value, int | Symbolic) and repr(value) == repr(printed.size(wanted))
        for value in map(notes.evaluator().value, candidates)
    )
