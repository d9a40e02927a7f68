"""Having mypy read all of `a, b = f(a), g(a)` before it assigns any of it.

mypy takes such a statement pair by pair, so `g(a)` would see the shape of `f(a)`. The plugin puts
the pairs in an order in which that cannot happen. A swap has no such order, and becomes
`a, b = ((b, a),)[0]`, which mypy reads in one go.
"""

from collections.abc import Iterator, Sequence

from mypy import nodes

from typedtensor.mypy_plugin.adapter import subexpressions
from typedtensor.mypy_plugin.source.flow import blocks_of


def make_simultaneous(statements: Sequence[nodes.Statement]) -> None:
    """Rewrite each assignment in which a later value reads an earlier target."""
    for statement in statements:
        match statement:
            case nodes.AssignmentStmt(
                rvalue=nodes.TupleExpr() | nodes.ListExpr() as display, lvalues=targets
            ) if any(_is_display(each) and _mentions([display], each) for each in targets):
                if len(targets) > 1 or not _reorder(targets[0], display):
                    only_unpacked = all(map(_is_display, targets))
                    statement.rvalue = _opaque(_as_tuple(display) if only_unpacked else display)
        if isinstance(statement, nodes.IfStmt):
            blocks = [*statement.body, statement.else_body]
        else:
            blocks = [block for _, block in blocks_of(statement)]
        for block in filter(None, blocks):
            make_simultaneous(block.body)


def as_written(value: nodes.Expression) -> nodes.Expression:
    """The value of an assignment, without what `make_simultaneous` put around it."""
    match value:
        case nodes.IndexExpr(base=nodes.TupleExpr(items=[display]), index=nodes.IntExpr(value=0)):
            return display
    return value


def _is_display(expression: nodes.Expression) -> bool:
    return isinstance(expression, nodes.TupleExpr | nodes.ListExpr)


def _leaves(expression: nodes.Expression) -> Iterator[nodes.Expression]:
    if isinstance(expression, nodes.TupleExpr | nodes.ListExpr):
        for item in expression.items:
            yield from _leaves(item)
    else:
        yield expression


def _reorder(pattern: nodes.Expression, display: nodes.TupleExpr | nodes.ListExpr) -> bool:
    """Set each target only once no other value reads it, and say whether that can be done."""
    assert isinstance(pattern, nodes.TupleExpr | nodes.ListExpr)
    is_flat = list(_leaves(pattern)) == pattern.items and len(pattern.items) == len(display.items)
    if not is_flat or any(isinstance(e, nodes.StarExpr) for e in pattern.items + display.items):
        return False
    pending = dict(zip(pattern.items, display.items, strict=True))
    ordered = {}
    while pending:
        for target, value in pending.items():
            if not _mentions([each for each in pending.values() if each is not value], target):
                ordered[target] = pending.pop(target)
                break
        else:
            return False
    pattern.items, display.items = list(ordered), list(ordered.values())
    return True


def _mentions(values: Sequence[nodes.Expression], target: nodes.Expression) -> bool:
    assigned = {_name(each) for each in _leaves(target)} - {None}
    return any(_name(each) in assigned for value in values for each in subexpressions(value))


def _name(expression: nodes.Expression) -> str | None:
    if isinstance(expression, nodes.StarExpr):
        return _name(expression.expr)
    if isinstance(expression, nodes.IndexExpr):
        return _name(expression.base)
    return expression.name if isinstance(expression, nodes.NameExpr | nodes.MemberExpr) else None


def _as_tuple(display: nodes.TupleExpr | nodes.ListExpr) -> nodes.Expression:
    if isinstance(display, nodes.TupleExpr):
        return display
    converted = nodes.TupleExpr(display.items)
    converted.set_line(display)
    return converted


def _opaque(display: nodes.Expression) -> nodes.Expression:
    holder, first = nodes.TupleExpr([display]), nodes.IntExpr(0)
    indexed = nodes.IndexExpr(holder, first)
    for each in (holder, first, indexed):
        each.set_line(display)
    return indexed
