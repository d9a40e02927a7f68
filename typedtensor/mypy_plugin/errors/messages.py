"""Rewording mypy's own messages about tensors: a wrong return value, assignment or argument.

No hook sees these, so the plugin watches mypy's errors, and compares the types behind each.
"""

from typing import Final

from mypy import errorcodes, nodes
from mypy.types import TupleType, Type, get_proper_type

from typedtensor._analysis.inference.premises import Premises
from typedtensor._rules.sizes.dims import Symbolic
from typedtensor.mypy_plugin.adapter import ErrorInfo
from typedtensor.mypy_plugin.codes import DTYPE_ERROR, SHAPE_ERROR
from typedtensor.mypy_plugin.errors import branches, excuses, mismatches
from typedtensor.mypy_plugin.errors.mismatches import Mismatch
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.types.comparison import Difference, NotAboutTensorsError, differences
from typedtensor.mypy_plugin.types.reading import read_size
from typedtensor.mypy_plugin.types.typetools import blurred, is_instance_of

_WORDINGS: Final[dict[object, str]] = {
    errorcodes.RETURN_VALUE: "returns {got}, but its annotation says {wanted}",
    errorcodes.ASSIGNMENT: "assigns {got} to a variable that holds {wanted}",
    errorcodes.ARG_TYPE: "passes {got} where {wanted} is needed",
}


def is_dropped(notes: Notes, error: ErrorInfo) -> bool:
    """Reword an error if it is about tensors, and say whether it is about correct code."""
    return excuses.is_excused(notes, error) or _is_no_mismatch(notes, error)


def _is_no_mismatch(notes: Notes, error: ErrorInfo) -> bool:
    """Reword a mismatch if it is about tensors, and say whether it is none at all."""
    if error.code not in _WORDINGS or not (found := mismatches.behind(notes, error)):
        return False
    here = notes.flow.nodes_at(error.line, error.column)
    premises = notes.conditions.at(next(iter(here), notes.flow.statements.get(error.line)))
    try:
        unequal = [
            difference
            for each in found
            if not _is_that_size(notes, each)
            for difference in _differences(notes, each.expression, each.got, each.needed, premises)
        ]
    except NotAboutTensorsError:
        return False
    if unequal and error.severity == "error":
        _reword(notes, error, unequal[0])
    return not unequal


def _differences(
    notes: Notes, expression: nodes.Expression | None, got: Type, wanted: Type, premises: Premises
) -> list[Difference]:
    match expression, get_proper_type(got), get_proper_type(wanted):
        case nodes.TupleExpr(items=items), TupleType(items=given), TupleType() as record if len(
            items
        ) == len(given) == record.length() and is_instance_of(
            record.partial_fallback, "builtins.tuple"
        ):
            triples = zip(items, given, record.items, strict=True)
            return [each for triple in triples for each in _differences(notes, *triple, premises)]
    return [
        difference
        for option, holds in branches.cases(notes, expression, got, premises)
        for difference in differences(option, wanted, holds)
        if not holds.is_dead
    ]


def _reword(notes: Notes, error: ErrorInfo, difference: Difference) -> None:
    function = notes.checker.function
    subject = function.name if function and error.code is errorcodes.RETURN_VALUE else "this"
    sentence = _WORDINGS[error.code].format(got=difference.got, wanted=difference.wanted)
    error.message = f"{subject} {sentence}{difference.advice}"
    if error.code is errorcodes.ASSIGNMENT and not notes.checker.options.allow_redefinition:
        _advise_redefinition(notes, error)
    error.code = DTYPE_ERROR if difference.is_dtype else SHAPE_ERROR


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
            notes.checker.retype(name, name.node, blurred(name.node.type))


def _is_that_size(notes: Notes, mismatch: Mismatch) -> bool:
    """Whether what mypy sees as a plain `int`, such as `e // h`, is the size that was declared."""
    is_integer = is_instance_of(get_proper_type(mismatch.got), "builtins.int")
    if not (is_integer and mismatch.expression and notes.imports_typedtensor):
        return False
    value = notes.evaluator().value(mismatch.expression)
    return isinstance(value, int | Symbolic) and value == read_size(mismatch.wanted)
