"""Having mypy read `self.register_buffer("mask", value)` as the assignment that it is.

Before mypy looks into a module's methods, each such statement becomes two:

    self.mask = value
    self.register_buffer("mask", self.mask)

The first declares the attribute, like any other. The second still has its arguments checked.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple, TypeVar

from mypy import nodes
from mypy.plugin import ClassDefContext

from typedtensor.mypy_plugin.adapter import subexpressions
from typedtensor.mypy_plugin.source.flow import blocks_of
from typedtensor.mypy_plugin.types.typetools import MODULE, unknown_type

_Node = TypeVar("_Node", bound=nodes.Context)

# Each method, with its parameter for the member and the dict that members of that kind are in.
METHODS: Final = {
    "register_buffer": ("tensor", "_buffers"),
    "register_parameter": ("param", "_parameters"),
    "register_module": ("module", "_modules"),
    "add_module": ("module", "_modules"),
}


class Registration(NamedTuple):
    """A call that gives a module a member."""

    call: nodes.CallExpr
    name: str | None  # None where it is not written out
    position: int  # of the member among the call's arguments
    registry: str

    @property
    def value(self) -> nodes.Expression:
        """The member."""
        return self.call.args[self.position]

    @property
    def is_none(self) -> bool:
        """Whether the name is only reserved."""
        return isinstance(self.value, nodes.NameExpr) and self.value.name == "None"

    def may_replace(self, name: str, registry: str) -> bool:
        """Whether it may be of a member, though its own name is not written out."""
        start, end = _fixed_ends(self.call.args[_position(self.call, 0, "name") or 0])
        return registry == self.registry and name.startswith(start) and name.endswith(end)


def declare_members(ctx: ClassDefContext) -> None:
    """Rewrite the registrations in a module's methods. Doing so again changes nothing."""
    if not ctx.cls.info.has_base(MODULE):
        return
    computed = under_computed_names(ctx.cls)
    for method, owner in _methods(ctx.cls):
        _rewrite(method, owner, computed)


def _methods(cls: nodes.ClassDef) -> Iterator[tuple[nodes.FuncDef, str]]:
    """Each method, with its name for `self`."""
    for statement in cls.defs.body:
        method = statement.func if isinstance(statement, nodes.Decorator) else statement
        if isinstance(method, nodes.FuncDef) and method.arguments:
            yield method, method.arguments[0].variable.name


def under_computed_names(cls: nodes.ClassDef) -> list[Registration]:
    """What a class registers on `self` under names that are not written out."""
    return [
        found
        for method, owner in _methods(cls)
        for each in subexpressions(method)
        if (found := registration(each)) and found.name is None
        if _attribute(found.call.callee, owner)
    ]


def _fixed_ends(name: nodes.Expression) -> tuple[str, str]:
    """How a string must start and end."""
    match name:
        case nodes.StrExpr(value=text):
            return text, text
        case nodes.OpExpr(op="+", left=first, right=last):
            return _fixed_ends(first)[0], _fixed_ends(last)[1]
        case nodes.CallExpr(  # as mypy spells an f-string
            callee=nodes.MemberExpr(name="join"), args=[nodes.ListExpr(items=[first, *_] as parts)]
        ):
            return _fixed_ends(first)[0], _fixed_ends(parts[-1])[1]
        case nodes.OpExpr(op="%", left=nodes.StrExpr(value=text)):
            return text.partition("%")[0], ""
        case nodes.CallExpr(callee=nodes.MemberExpr(name="format", expr=nodes.StrExpr(value=text))):
            return text.partition("{")[0], text.rpartition("}")[2]
    return "", ""


def _rewrite(method: nodes.FuncDef, owner: str, computed: list[Registration]) -> None:
    blocks = list(_blocks(method.body))
    statements = [statement for block in blocks for statement in block.body]
    found = {each: match for each in statements if (match := _own_registration(each, owner))}
    if not found:
        return
    filled = {each.name for each in found.values() if not each.is_none}
    for each in statements:
        if isinstance(each, nodes.AssignmentStmt):
            filled.update(filter(None, (_attribute(target, owner) for target in each.lvalues)))
    for block in blocks:
        body: list[nodes.Statement] = []
        for statement in block.body:
            if (match := found.get(statement)) and match.name:
                name, is_filled = match.name, match.name in filled
                is_open = any(each.may_replace(name, match.registry) for each in computed)
                body.append(
                    _assignment(match, owner, name, is_filled=is_filled, may_be_replaced=is_open)
                )
                match.call.args[match.position] = _member(owner, match.name, match.value)
                statement.line = 0  # so that the line's statement is the assignment
            body.append(statement)
        block.body = body


def _blocks(block: nodes.Block) -> Iterator[nodes.Block]:
    """A block and those inside it, but for the bodies of classes."""
    yield block
    for statement in block.body:
        if isinstance(statement, nodes.IfStmt):
            inner = [*statement.body, statement.else_body]
        else:
            inner = [b for of, b in blocks_of(statement) if not isinstance(of, nodes.ClassDef)]
        for each in filter(None, inner):
            yield from _blocks(each)


def _own_registration(statement: nodes.Statement, owner: str) -> Registration | None:
    """What a statement registers on `self` under a name that is written out."""
    found = registration(statement.expr) if isinstance(statement, nodes.ExpressionStmt) else None
    if found is None or _attribute(found.call.callee, owner) is None:
        return None
    if not (found.name and found.name.isidentifier()):
        return None
    return None if _attribute(found.value, owner) == found.name else found


def registration(call: nodes.Context) -> Registration | None:
    """What an expression registers, on whichever module."""
    if not (isinstance(call, nodes.CallExpr) and isinstance(call.callee, nodes.MemberExpr)):
        return None
    if call.callee.name not in METHODS:
        return None
    parameter, registry = METHODS[call.callee.name]
    key, position = _position(call, 0, "name"), _position(call, 1, parameter)
    if key is None or position is None:
        return None
    name = call.args[key]
    return Registration(
        call, name.value if isinstance(name, nodes.StrExpr) else None, position, registry
    )


def _position(call: nodes.CallExpr, index: int, keyword: str) -> int | None:
    if call.arg_kinds[: index + 1] == [nodes.ARG_POS] * (index + 1):
        return index
    return call.arg_names.index(keyword) if keyword in call.arg_names else None


def _attribute(expression: nodes.Expression, owner: str) -> str | None:
    match expression:
        case nodes.MemberExpr(expr=nodes.NameExpr(name=variable), name=name) if variable == owner:
            return name
    return None


def _assignment(
    match: Registration, owner: str, name: str, *, is_filled: bool, may_be_replaced: bool
) -> nodes.Statement:
    value = match.value
    if may_be_replaced:
        value = _at(value, nodes.CastExpr(value, unknown_type()))
    elif match.is_none and not is_filled:
        # It may be given any member later, and `self._buffers["mask"]` has that type.
        key = _at(value, nodes.StrExpr(name))
        value = _at(value, nodes.IndexExpr(_member(owner, match.registry, value), key))
    return _at(match.call, nodes.AssignmentStmt([_member(owner, name, match.call)], value))


def _member(owner: str, name: str, place: nodes.Context) -> nodes.MemberExpr:
    return _at(place, nodes.MemberExpr(_at(place, nodes.NameExpr(owner)), name))


def _at(place: nodes.Context, node: _Node) -> _Node:
    node.set_line(place)
    return node
