"""Rewording mypy's own messages about tensors: a wrong return value, assignment or argument.

No hook sees these, so the plugin watches mypy's errors, which hold the two types only as text.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.errors import ErrorInfo, Errors, ErrorWatcher

from typedtensor._rules.dims import Symbol, Symbolic, Unknown, differ
from typedtensor._rules.divisibility import demanded_divisions
from typedtensor.mypy_plugin import members, values
from typedtensor.mypy_plugin.calls import DTYPE_ERROR, SHAPE_ERROR, Notes
from typedtensor.mypy_plugin.typetools import blurred
from typedtensor.mypy_plugin.values import Run, Value, Variadic
from typedtensor.mypy_plugin.variables import retype

_MISMATCHES: Final = {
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
_OPERATORS: Final[dict[str, Callable[[Any, Any], Value]]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
}
_EXCUSABLE: Final = (errorcodes.OVERRIDE, errorcodes.ASSIGNMENT)
_TENSORS: Final = ("Tensor", "Parameter", "Buffer")


class _Difference(NamedTuple):
    is_dtype: bool
    got: str
    wanted: str
    advice: str = ""


class _NotAboutTensorsError(Exception):
    """The two types differ in something other than dtypes and shapes."""


class Rewording:
    """Sits beneath mypy's own watchers, and sees the errors that they let through."""

    def __init__(self, notes_for: Callable[[TypeChecker], Notes]) -> None:
        self._notes_for = notes_for
        self._watcher: ErrorWatcher | None = None

    def watch(self, errors: Errors) -> None:
        """Start watching, or start again: the daemon drops its watchers between runs."""
        if self._watcher not in errors._watchers[:1]:
            self._watcher = ErrorWatcher(errors, filter_errors=self._is_dropped)
            errors._watchers.insert(0, self._watcher)

    def _is_dropped(self, _: str, error: ErrorInfo) -> bool:
        checker = checker_state.type_checker
        if not isinstance(checker, TypeChecker):
            return False
        if error.code in _EXCUSABLE and members.excuses(self._notes_for(checker), error):
            return True
        if error.code not in _MISMATCHES:
            return False
        pattern, wording = _MISMATCHES[error.code]
        if not (match := re.fullmatch(pattern, error.message)):
            return False
        notes = self._notes_for(checker)
        try:
            texts = list(match.groups())
            if error.code is errorcodes.ASSIGNMENT and not _rebound_name(notes, error.line):
                # A module makes a buffer of a tensor that is assigned over one.
                texts[1] = texts[1].replace("Buffer[", "Tensor[")
            got, wanted = (ast.parse(text, mode="eval").body for text in texts)
            if match[1] == "int":
                return _is_that_size(notes, error.line, wanted)
            if not re.search(r"Shape\[|Tensor\[(Bool|U?Int|B?Float|Complex)\d*, ", error.message):
                return False
            difference = next(_differences(got, wanted), None)
        except (SyntaxError, _NotAboutTensorsError):
            return False
        if difference is None:
            return True
        function = checker.scope.current_function()
        subject = function.name if function and error.code is errorcodes.RETURN_VALUE else "this"
        error.message = f"{subject} {wording.format(got=difference.got, wanted=difference.wanted)}"
        error.message += difference.advice
        if _needs_redefinition(notes, error):
            error.message += "; set allow_redefinition = true in mypy's settings, or use a new name"
            _forget_variable(notes, error.line)
        error.code = DTYPE_ERROR if difference.is_dtype else SHAPE_ERROR
        return False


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


def _needs_redefinition(notes: Notes, error: ErrorInfo) -> bool:
    is_assignment = error.code is errorcodes.ASSIGNMENT and bool(_rebound_name(notes, error.line))
    return is_assignment and not notes.checker.options.allow_redefinition


def _forget_variable(notes: Notes, line: int) -> None:
    """Its old type would make every later line look wrong."""
    for name in _rebound_name(notes, line):
        if isinstance(name.node, nodes.Var) and name.node.type is not None:
            retype(notes, name, name.node, blurred(name.node.type))


def _is_that_size(notes: Notes, line: int, wanted: ast.expr) -> bool:
    """Whether what mypy sees as a plain `int`, such as `e // h`, is the size that was declared."""
    statement = notes.flow.statements.get(line)
    expression = statement.rvalue if isinstance(statement, nodes.AssignmentStmt) else None
    expression = statement.expr if isinstance(statement, nodes.ReturnStmt) else expression
    if expression is None or not notes.imports_typedtensor:
        return False
    value = notes.evaluator().value(expression)
    return isinstance(value, int | Symbolic) and repr(value) == repr(_size(wanted))


def _generic(typ: ast.expr) -> tuple[str, list[ast.expr]]:
    if not isinstance(typ, ast.Subscript):
        return ast.unparse(typ), []
    return ast.unparse(typ.value), typ.slice.elts if isinstance(typ.slice, ast.Tuple) else [
        typ.slice
    ]


def _members(typ: ast.expr) -> list[ast.expr]:
    return _members(typ.left) + _members(typ.right) if isinstance(typ, ast.BinOp) else [typ]


def _differences(got: ast.expr, wanted: ast.expr) -> Iterator[_Difference]:
    if len(_members(got)) > 1:
        found = {ast.unparse(each): list(_differences(each, wanted)) for each in _members(got)}
        # After a loop mypy also offers what the variable held before it.
        if not any(not differences and "Any" in text for text, differences in found.items()):
            yield from (each for differences in found.values() for each in differences)
        return
    name, args = _generic(got)
    for option in _members(wanted):
        wanted_name, wanted_args = _generic(option)
        if (
            name in _TENSORS
            and wanted_name in (name, "Tensor")
            and len(args) == len(wanted_args) == 2
        ):
            differences = list(_tensor_differences(args, wanted_args))
        elif "Any" in (name, wanted_name) or ast.unparse(got) == ast.unparse(option):
            differences = []
        elif name == wanted_name == "tuple" and len(args) == len(wanted_args):
            differences = [
                each for pair in zip(args, wanted_args, strict=True) for each in _differences(*pair)
            ]
        elif name == wanted_name == "list":
            differences = list(_differences(args[0], wanted_args[0]))
        else:
            continue
        yield from differences
        return
    raise _NotAboutTensorsError


def _tensor_differences(got: list[ast.expr], wanted: list[ast.expr]) -> Iterator[_Difference]:
    dtypes = ast.unparse(got[0]), ast.unparse(wanted[0])
    if "Any" not in dtypes and dtypes[0] != dtypes[1]:
        yield _Difference(True, *dtypes)
    shapes = _shape(got[1]), _shape(wanted[1])
    if any(isinstance(dim, Run) for shape in shapes for dim in shape):
        return
    got_shape, wanted_shape = map(values.show, shapes)
    pairs = zip(*shapes, strict=False)
    unequal = [(a, b) for a, b in pairs if a != b and Unknown not in (type(a), type(b))]
    if len(shapes[0]) != len(shapes[1]):
        yield _Difference(False, got_shape, wanted_shape)
    elif unequal:
        yield _Difference(False, got_shape, wanted_shape, _assertion_that_equates(unequal))


def _assertion_that_equates(pairs: list[tuple[Value, Value]]) -> str:
    """Advice for sizes that differ only where a division leaves a remainder."""
    with demanded_divisions() as divisions:
        if not all(values.is_size(a) and values.is_size(b) and not differ(a, b) for a, b in pairs):
            return ""
    needs = sorted(f"{each.denominator} divides {each.numerator}" for each in divisions)
    return f"; they agree if {' and '.join(needs)}, so assert that with %" if needs else ""


def _shape(typ: ast.expr) -> tuple[Value, ...]:
    name, args = _generic(typ)
    if name in ("Any", "object"):
        return values.any_shape()
    return tuple(map(_size, args)) if name.endswith("Shape") else (Variadic(Symbol(name)),)


def _size(typ: ast.expr) -> Value:
    if isinstance(typ, ast.Starred):
        named = isinstance(typ.value, ast.Name)
        return Variadic(Symbol(ast.unparse(typ.value))) if named else values.any_shape()[0]
    name, args = _generic(typ)
    if name == "Literal" and len(args) == 1:
        return ast.literal_eval(args[0])
    if name in _OPERATORS and len(args) == 2 and (name != "FloorDiv" or _size(args[1]) != 0):
        return _OPERATORS[name](*map(_size, args))
    is_named = isinstance(typ, ast.Name | ast.Attribute) and name not in (
        "Any",
        "int",
        "object",
        "Dim",
    )
    return Symbolic.of(Symbol(name)) if is_named else Unknown()
