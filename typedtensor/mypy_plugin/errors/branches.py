"""Which branch gave each member of a union, and so what holds when a value has that type.

After `if len(x) > n: x = x[:n]`, `x` is `(N,)`, or it is `(T,)` and `T <= N`.
"""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from mypy import nodes
from mypy.meet import is_overlapping_types
from mypy.types import AnyType, ProperType, Type

from typedtensor._analysis.inference.premises import Premises
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.source.flow import EXITS, Event
from typedtensor.mypy_plugin.types.typetools import members, parts_of

_MOST_WAYS: Final = 64
_DEEPEST: Final = 3  # variables that are followed through one another


class _Way(NamedTuple):
    """One way through the branches, and the expression that then gives the value, if known."""

    source: nodes.Expression | None
    premises: Premises


def cases(
    notes: Notes, expression: nodes.Expression | None, typ: Type, premises: Premises
) -> Iterator[tuple[ProperType, Premises]]:
    """Each type that an expression may have, with what holds when it does."""
    options = members(typ)
    ways = _ways(notes, expression, 0) if len(options) > 1 else []
    types = [notes.checker.type_of(w.source) if w.source else None for w in ways]
    if any(_comes_from_a_loop(notes, way) for way in ways):
        # mypy offers what a variable held before a loop, beside the unknown sizes that it has
        # after. Such a loop over layers is taken to run.
        options = [each for each in options if not any(_is_vaguer(o, each) for o in options)]
    for option in options:
        found = [w for w, t in zip(ways, types, strict=True) if t and option in members(t)]
        found = found or [w for w, t in zip(ways, types, strict=True) if not t]
        for holds in [way.premises for way in found] or [Premises()]:
            yield option, premises | holds


def _unknowns(typ: Type) -> int:
    return sum(isinstance(each, AnyType) for each in parts_of(typ))


def _is_vaguer(typ: ProperType, than: ProperType) -> bool:
    return _unknowns(typ) > _unknowns(than) and is_overlapping_types(typ, than)


def _comes_from_a_loop(notes: Notes, way: _Way) -> bool:
    name = way.source
    if not isinstance(name, nodes.NameExpr) or not (use := notes.flow.places.get(name)):
        return False
    return any(
        frame.is_loop and frame not in use.frames
        for event in notes.flow.events(name)
        if event.rebinds and event.place.order < use.order
        for frame in event.place.frames
    )


def _ways(notes: Notes, expression: nodes.Expression | None, depth: int) -> list[_Way]:
    if isinstance(expression, nodes.ConditionalExpr):
        return [
            _Way(way.source, way.premises | notes.conditions.of_test(expression.cond, truth))
            for truth, arm in ((True, expression.if_expr), (False, expression.else_expr))
            for way in _ways(notes, arm, depth)
        ]
    if isinstance(expression, nodes.NameExpr) and depth < _DEEPEST:
        return _ways_to_variable(notes, expression, depth + 1)
    return [_Way(expression, Premises())]


def _ways_to_variable(notes: Notes, name: nodes.NameExpr, depth: int) -> list[_Way]:
    unknown = [_Way(name, Premises())]
    if not (use := notes.flow.places.get(name)):
        return unknown
    events = [each for each in notes.flow.events(name) if each.rebinds]
    loops = {frame for frame in use.frames if frame.is_loop}
    if any(loops.intersection(each.place.frames) for each in events):
        return unknown
    sets = {each.place.statement: each for each in events if each.place.order < use.order}
    around = {frame.owner for frame in use.frames}
    # The statements that have run to their end, and that set the variable somewhere inside.
    earlier: dict[nodes.Node, None] = {}
    is_followed = True
    for event in sets.values():
        apart = [frame for frame in event.place.frames if frame not in use.frames]
        if not apart:
            earlier, is_followed = {event.place.statement: None}, True
        elif not all(isinstance(frame.owner, nodes.IfStmt) for frame in apart):
            is_followed = False
        elif apart[0].owner not in around:
            earlier[apart[0].owner] = None
    if not (earlier and is_followed):
        return unknown
    ways = [
        _Way(inner.source, way.premises | inner.premises)
        for way in _through(notes, list(earlier), sets, [_Way(None, Premises())])
        for inner in _ways(notes, way.source, depth)
    ]
    return ways if len(ways) <= _MOST_WAYS else unknown


def _through(
    notes: Notes,
    statements: Sequence[nodes.Node],
    sets: dict[nodes.Statement, Event],
    ways: list[_Way],
) -> list[_Way]:
    """The ways that there are after these statements."""
    for statement in statements:
        if len(ways) > _MOST_WAYS:
            break
        if isinstance(statement, EXITS):
            return []
        if isinstance(statement, nodes.IfStmt):
            before, ways = ways, []
            for truth, block in ((True, statement.body[0]), (False, statement.else_body)):
                test = notes.conditions.of_test(statement.expr[0], truth)
                entering = [_Way(way.source, way.premises | test) for way in before]
                ways += _through(notes, block.body if block else [], sets, entering)
        elif isinstance(statement, nodes.WithStmt):
            ways = _through(notes, statement.body.body, sets, ways)
        elif isinstance(statement, nodes.Statement) and (event := sets.get(statement)):
            source = event.source if event.kind == "set" and not event.unpacked_from else None
            ways = [_Way(source, way.premises) for way in ways]
    return ways
