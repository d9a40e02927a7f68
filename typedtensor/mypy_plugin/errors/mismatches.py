"""Finding the two types behind one of mypy's errors, which holds only a place and some text."""

from collections.abc import Iterator
from typing import NamedTuple

from mypy import errorcodes, nodes
from mypy.argmap import map_actuals_to_formals
from mypy.subtypes import find_member, is_subtype
from mypy.types import (
    FunctionLike,
    Instance,
    PartialType,
    TupleType,
    Type,
    UnionType,
    get_proper_type,
)

from typedtensor.mypy_plugin.adapter import ErrorInfo, subexpressions
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.types.typetools import (
    BUFFER,
    MODULE,
    TENSOR,
    as_base,
    is_instance_of,
    mentions,
    rewritten,
    unknown_type,
)


class Mismatch(NamedTuple):
    """A type that mypy does not take for the one that is wanted."""

    expression: nodes.Expression | None  # None for one item of what is unpacked
    got: Type
    wanted: Type
    becomes_a_buffer: bool = False

    @property
    def needed(self) -> Type:
        """What is really wanted: a module makes a buffer of the tensor that replaces one."""
        if not self.becomes_a_buffer:
            return self.wanted
        return rewritten(
            self.wanted,
            lambda part: as_base(part, TENSOR) if is_instance_of(part, BUFFER) else None,
        )


def behind(notes: Notes, error: ErrorInfo) -> list[Mismatch]:
    """What a wrong return value, assignment or argument is about, where that can be told."""
    here = notes.flow.nodes_at(error.line, error.column)
    found: list[Mismatch] = []
    match error.code, notes.flow.statements.get(error.line):
        case errorcodes.RETURN_VALUE, nodes.ReturnStmt(expr=returned) if returned in here:
            if returned and (got := notes.checker.type_of(returned)):
                found = [Mismatch(returned, got, notes.checker.return_type)]
        case errorcodes.ASSIGNMENT, nodes.AssignmentStmt(lvalues=targets, rvalue=source):
            found = [each for target in targets for each in _assigned(notes, target, source, None)]
            found = [each for each in found if each.expression in here] or found
        case errorcodes.ASSIGNMENT, nodes.ForStmt(index=target, inferred_item_type=item):
            found = list(_assigned(notes, target, None, item))
        case errorcodes.ARG_TYPE, nodes.Statement() as statement:
            calls = [e for e in subexpressions(statement) if isinstance(e, nodes.CallExpr)]
            found = [each for call in calls for each in _passed(notes, call, here)]
    return [each for each in found if not is_subtype(each.got, each.wanted)]


def _assigned(
    notes: Notes, target: nodes.Expression, source: nodes.Expression | None, got: Type | None
) -> Iterator[Mismatch]:
    got = _type(notes, source) if source else got
    if not isinstance(target, nodes.TupleExpr | nodes.ListExpr):
        if got and (wanted := _declared(notes, target)):
            owner = _type(notes, target.expr) if isinstance(target, nodes.MemberExpr) else None
            yield Mismatch(source, got, wanted, as_base(owner, MODULE) is not None)
    elif isinstance(source, nodes.TupleExpr | nodes.ListExpr):
        if len(source.items) == len(target.items):
            for item, value in zip(target.items, source.items, strict=True):
                yield from _assigned(notes, item, value, None)
    elif isinstance(row := get_proper_type(got), TupleType) and row.length() == len(target.items):
        for item, typ in zip(target.items, row.items, strict=True):
            yield from _assigned(notes, item, None, typ)


def _type(notes: Notes, expression: nodes.Expression) -> Type | None:
    return get_proper_type(notes.checker.type_of(expression))


def _declared(notes: Notes, target: nodes.Expression) -> Type | None:
    match target:
        case nodes.NameExpr(node=nodes.Var(type=typ)):
            return None if isinstance(typ, PartialType) else typ
        case nodes.MemberExpr() if isinstance(owner := _type(notes, target.expr), Instance):
            return find_member(target.name, owner, owner, is_lvalue=True)
        case nodes.IndexExpr() if isinstance(held := _type(notes, target.base), Instance):
            setter = get_proper_type(find_member("__setitem__", held, held, is_operator=True))
            if isinstance(setter, FunctionLike) and not isinstance(target.index, nodes.SliceExpr):
                return setter.items[0].arg_types[-1]
    return None


def _passed(notes: Notes, call: nodes.CallExpr, here: list[nodes.Expression]) -> Iterator[Mismatch]:
    for position, argument in enumerate(call.args):
        if argument not in here or call.arg_kinds[position].is_star():
            continue
        got, wanted = _type(notes, argument), list(_parameters(notes, call, position))
        if got and wanted:
            yield Mismatch(argument, got, UnionType.make_union(wanted))


def _parameters(notes: Notes, call: nodes.CallExpr, position: int) -> Iterator[Type]:
    """The type that each overload wants of an argument, unless mypy had to solve for it."""
    callee = get_proper_type(_type(notes, call.callee))
    if isinstance(callee, Instance):
        callee = get_proper_type(find_member("__call__", callee, callee, is_operator=True))
    for signature in callee.items if isinstance(callee, FunctionLike) else ():
        mapping = map_actuals_to_formals(
            call.arg_kinds,
            call.arg_names,
            signature.arg_kinds,
            signature.arg_names,
            lambda _: unknown_type(),
        )
        for wanted, positions in zip(signature.arg_types, mapping, strict=True):
            if position in positions and not mentions(wanted, signature.variables.__contains__):
                yield wanted
