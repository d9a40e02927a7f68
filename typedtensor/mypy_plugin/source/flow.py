"""Where each variable of a module is set, so that a use can be traced to its definition.

mypy types `4 * e` as `int`, and a list by its items alone. The plugin reads the source for more.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mypy import nodes
from mypy.nodes import Expression, MemberExpr, NameExpr, Node, Statement

from typedtensor.mypy_plugin.adapter import subexpressions

EXITS = (nodes.ReturnStmt, nodes.RaiseStmt, nodes.ContinueStmt, nodes.BreakStmt)
_HARMLESS = ("builtins.", "typing.", "typedtensor.")  # functions that keep no list of the caller
_GROWING: dict[str, Literal["append", "extend"]] = {"append": "append", "extend": "extend"}
CHANGING = (
    *_GROWING,
    "insert",
    "pop",
    "remove",
    "clear",
    "reverse",
    "sort",
    "add_module",
    "register_module",
    "update",
    "setdefault",
)


class Frame(NamedTuple):
    """A block, and the statement that decides if and how often it runs."""

    owner: Node
    block: nodes.Block

    @property
    def is_loop(self) -> bool:
        """Whether the block may run many times."""
        return (
            isinstance(self.owner, nodes.ForStmt | nodes.WhileStmt)
            and self.block is self.owner.body
        )


@dataclass(frozen=True, eq=False)
class Condition:
    """A test that the run has passed, and the one before it."""

    expression: Expression
    truth: bool
    outer: "Condition | None"
    in_loop: bool
    is_assertion: bool = False


class Place(NamedTuple):
    """A statement, its number in source order, and the blocks around it."""

    statement: Statement
    order: int
    frames: tuple[Frame, ...]

    @property
    def functions(self) -> list[nodes.FuncDef]:
        """The functions around the statement, outermost first."""
        return [owner for owner, _ in self.frames if isinstance(owner, nodes.FuncDef)]

    def precedes(self, other: "Place") -> bool:
        """Whether this statement has run whenever the other does."""
        return self.order < other.order and other.frames[: len(self.frames)] == self.frames


class Event(NamedTuple):
    """Something that happens to a variable or an attribute."""

    kind: Literal["set", "augment", "append", "extend", "change", "escape"]
    target: NameExpr | MemberExpr
    place: Place
    source: Expression | None = None  # None where it cannot be followed
    unpacked_from: Expression | None = None  # the whole target, as `a, b` in `a, b = source`

    @property
    def rebinds(self) -> bool:
        """Whether the target gets a new value, rather than a change to the one that it has."""
        return self.kind in ("set", "augment")


class Flow:
    """The statements and events of one module."""

    def __init__(self, module: nodes.MypyFile) -> None:
        self.places: dict[nodes.Context, Place] = {}
        self.statements: dict[int, Statement] = {}
        self.attributes: dict[str, list[Event]] = defaultdict(list)
        self.at_exit: dict[Node, Condition | None] = {}  # what holds as each function ends
        self.conditions: set[nodes.Context] = set()  # the expressions whose truth is asked for
        self.leaky_loops: set[Node] = set()  # those with a break or a continue
        self._variables: dict[tuple[Node | None, Node | None], list[Event]] = defaultdict(list)
        self._in_lambdas: set[Expression] = set()
        self._shared: set[str] = set()  # names declared global or nonlocal
        self._passed: dict[nodes.Context, Condition | None] = {}
        self._count = 0
        self._scan(module.defs, (), None)

    def condition_at(self, context: nodes.Context | None) -> Condition | None:
        """The last test that the run passes on its way to an expression or a statement."""
        if context is not None and context not in self._passed:
            context = self.statements.get(context.line)  # mypy made it up for that statement
        return self._passed.get(context) if context else None

    def nodes_at(self, line: int, column: int) -> list[Expression]:
        """The expressions that start at a position, innermost first."""
        statement = self.statements.get(line)
        own = _own_expressions(statement) if statement else []
        inner = [each for expression in own for each in subexpressions(expression)]
        return [each for each in reversed(inner) if (each.line, each.column) == (line, column)]

    def events(self, name: NameExpr) -> list[Event]:
        """All that happens to a variable in the function that uses it, in source order."""
        place = self.places.get(name)
        if place is None:
            return []
        return self._variables[(next(iter(place.functions), None), name.node)]

    def history(self, name: NameExpr) -> list[Event] | None:
        """The assignment that a use of a variable must see, and the changes since.

        The list is empty for a parameter that nothing has touched, and None if there is no telling.
        """
        use = self.places.get(name)
        if use is None or name.name in self._shared:
            return None
        events = self.events(name)
        now = bisect_left(events, use.order, key=lambda event: event.place.order)
        start = next((i for i in reversed(range(now)) if events[i].rebinds), None)
        since = events[start:now]
        if start is not None and not since[0].place.precedes(use):
            return None
        if name in self._in_lambdas and any(event.kind != "escape" for event in events[now:]):
            return None
        # A loop or a closure around the use, but not the assignment, also sees what comes later.
        depth = len(since[0].place.frames) if start is not None else 1
        for frame in use.frames[depth:]:
            for event in events[now:]:
                repeats = frame.is_loop and frame in event.place.frames
                if event.kind != "escape" and (repeats or isinstance(frame.owner, nodes.FuncDef)):
                    return None
        return since

    def origin(self, name: NameExpr) -> object:
        """Equal for mentions of a variable that must see the same assignment."""
        history = self.history(name)
        if history is None:
            return self.places.get(name, name)
        return history[0].place if history and history[0].rebinds else None

    def is_changed(self, target: Expression) -> bool:
        """Whether the container in a variable or attribute has items added or replaced."""
        kinds = {event.kind for event in self.events_of(target)}
        return bool(kinds & {"append", "extend", "change", "augment"})

    def is_replaced(self, target: Expression) -> bool:
        """Whether the function that sets a variable or attribute here sets it elsewhere too."""
        return len(self.settings_beside(target)) > 1

    def settings_beside(self, target: Expression) -> list[Event]:
        """The assignments to a variable or attribute in the function that mentions it here."""
        place = self.places.get(target)
        return [
            event
            for event in self.events_of(target)
            if place and event.kind == "set" and event.place.functions == place.functions
        ]

    def events_of(self, target: Expression) -> list[Event]:
        """All that happens to a variable, or to any attribute of that name."""
        if isinstance(target, MemberExpr):
            return self.attributes[target.name]
        return self.events(target) if isinstance(target, NameExpr) else []

    def _scan(
        self, statements: Sequence[Statement], frames: tuple[Frame, ...], passed: Condition | None
    ) -> Condition | None:
        """Note a block's statements, and return what holds at its end."""
        in_loop = any(frame.is_loop for frame in frames)
        for statement in statements:
            self._count += 1
            place = self.places[statement] = Place(statement, self._count, frames)
            self.statements[statement.line] = statement
            self._passed[statement] = passed
            self.conditions.update(_conditions(statement))
            self._scan_expressions(place, in_loop)
            self._note_statement(statement, place)
            if isinstance(statement, nodes.IfStmt):
                passed = self._scan_branches(statement, frames, passed, in_loop)
            elif isinstance(statement, nodes.AssertStmt):
                passed = Condition(statement.expr, True, passed, in_loop, is_assertion=True)
            for owner, block in blocks_of(statement):
                runs_through = isinstance(owner, nodes.WithStmt) and not _may_swallow(owner)
                inner = frames if runs_through else (*frames, Frame(owner, block))
                if isinstance(owner, nodes.ForStmt) and block is owner.body:
                    self._note_target(owner.index, place._replace(frames=inner))
                # A function is checked apart from the code around it.
                given = None if isinstance(owner, nodes.FuncDef) else passed
                self.at_exit[owner] = self._scan(block.body, inner, given)
        return passed

    def _scan_branches(
        self, branch: nodes.IfStmt, frames: tuple[Frame, ...], passed: Condition | None, loop: bool
    ) -> Condition | None:
        ends = []
        for truth, block in ((True, branch.body[0]), (False, branch.else_body)):
            end: Condition | None = Condition(branch.expr[0], truth, passed, loop)
            if block is not None:
                end = self._scan(block.body, (*frames, Frame(branch, block)), end)
            if not (block and block.body and isinstance(block.body[-1], EXITS)):
                ends.append(end)
        return ends[0] if len(ends) == 1 else passed

    def _scan_expressions(self, place: Place, in_loop: bool) -> None:
        for expression in _own_expressions(place.statement):
            for each in subexpressions(expression):  # outermost first
                self.places[each] = place
                self.statements.setdefault(each.line, place.statement)
                self.conditions.update(_conditions(each))
                self._note_expression(each, place)
                passed = self._passed.setdefault(each, self._passed[place.statement])
                if isinstance(each, nodes.ConditionalExpr):
                    for truth, arm in ((True, each.if_expr), (False, each.else_expr)):
                        given = Condition(each.cond, truth, passed, in_loop)
                        self._passed.update(dict.fromkeys(subexpressions(arm), given))

    def _note(self, event: Event) -> None:
        if isinstance(event.target, MemberExpr):
            self.attributes[event.target.name].append(event)
        else:
            outermost = next(iter(event.place.functions), None)
            self._variables[(outermost, event.target.node)].append(event)

    def _note_target(
        self,
        target: Expression | None,
        place: Place,
        source: Expression | None = None,
        whole: Expression | None = None,
    ) -> None:
        match target:
            case NameExpr() | MemberExpr():
                self._note(Event("set", target, place, source, whole))
            case nodes.TupleExpr() | nodes.ListExpr():
                for item in target.items:
                    self._note_target(item, place, source, whole or target)
            case nodes.StarExpr():
                self._note_target(target.expr, place, source, whole)
            case nodes.IndexExpr() if isinstance(target.base, NameExpr | MemberExpr):
                self._note(Event("change", target.base, place))

    def _note_statement(self, statement: Statement, place: Place) -> None:
        match statement:
            case nodes.AssignmentStmt() if not isinstance(statement.rvalue, nodes.TempNode):
                for target in statement.lvalues:
                    self._note_target(target, place, statement.rvalue)
                shared = statement.lvalues if len(statement.lvalues) > 1 else []
                self._note_escapes([statement.rvalue, *shared], place)
            case nodes.OperatorAssignmentStmt() if isinstance(
                statement.lvalue, NameExpr | MemberExpr
            ):
                kind: Literal["extend", "augment"] = "augment"
                if statement.op == "+" and isinstance(statement.rvalue, nodes.ListExpr):
                    kind = "extend"
                self._note(Event(kind, statement.lvalue, place, statement.rvalue))
            case nodes.OperatorAssignmentStmt():
                self._note_target(statement.lvalue, place)
            case nodes.WithStmt():
                for optional_target in statement.target:
                    self._note_target(optional_target, place)
            case nodes.DelStmt():
                self._note_target(statement.expr, place)
            case nodes.MatchStmt():
                for pattern in statement.patterns:
                    for each in subexpressions(pattern):
                        self._note_target(each if isinstance(each, NameExpr) else None, place)
            case nodes.GlobalDecl() | nodes.NonlocalDecl():
                self._shared.update(statement.names)
            case nodes.BreakStmt() | nodes.ContinueStmt():
                self.leaky_loops.update(frame.owner for frame in place.frames)

    def _note_escapes(self, expressions: Iterable[Expression], place: Place) -> None:
        """Note that others may now hold these variables' lists, and change them."""
        for each in expressions:
            if isinstance(each, NameExpr):
                self._note(Event("escape", each, place))

    def _note_expression(self, expression: Expression, place: Place) -> None:
        match expression:
            case nodes.AssignmentExpr(target=target):
                self._shared.add(target.name)  # it may be set before or after a use beside it
            case nodes.ListExpr(items=items) | nodes.TupleExpr(items=items):
                if expression not in getattr(place.statement, "lvalues", ()):
                    self._note_escapes(items, place)
            case nodes.LambdaExpr():
                self._in_lambdas.update(subexpressions(expression))
            case nodes.DictExpr(items=pairs):
                self._note_escapes((item for _, item in pairs), place)
            case MemberExpr(name=name, expr=NameExpr() | MemberExpr() as held) if name in CHANGING:
                self._note_change(expression, held, place)
            case nodes.CallExpr(callee=callee, args=args, arg_kinds=kinds):
                if not getattr(callee, "fullname", "").startswith(_HARMLESS):
                    given = zip(args, kinds, strict=True)
                    self._note_escapes((arg for arg, kind in given if not kind.is_star()), place)

    def _note_change(self, method: MemberExpr, held: NameExpr | MemberExpr, place: Place) -> None:
        match place.statement:
            case nodes.ExpressionStmt(
                expr=nodes.CallExpr(callee=callee, args=[added], arg_kinds=[nodes.ARG_POS])
            ) if callee is method and method.name in _GROWING:
                self._note(Event(_GROWING[method.name], held, place, added))
            case _:
                self._note(Event("change", held, place))


def class_built(expression: nodes.Context | None) -> nodes.TypeInfo | None:
    """The class that an expression calls by name, if it does."""
    match expression:
        case nodes.CallExpr(callee=nodes.RefExpr(node=nodes.TypeInfo() as info)):
            return info
    return None


def _own_expressions(statement: Statement) -> list[Expression]:
    """The expressions of a statement itself, without those of the blocks inside it."""
    match statement:
        case nodes.AssignmentStmt():
            return [*statement.lvalues, statement.rvalue]
        case nodes.OperatorAssignmentStmt():
            return [statement.lvalue, statement.rvalue]
        case nodes.IfStmt() | nodes.WithStmt():
            return statement.expr
        case nodes.AssertStmt() | nodes.ForStmt() | nodes.WhileStmt() | nodes.ExpressionStmt():
            return [statement.expr]
        case nodes.ReturnStmt() if statement.expr:
            return [statement.expr]
    return []


def _may_swallow(statement: nodes.WithStmt) -> bool:
    """Whether the run may go on after an exception has cut the block short."""
    callees = [each.callee for each in statement.expr if isinstance(each, nodes.CallExpr)]
    return any(getattr(each, "name", None) in ("suppress", "raises") for each in callees)


def _conditions(node: Node) -> Iterator[Expression]:
    """The expressions whose truth a statement or an expression asks for."""
    match node:
        case (
            nodes.IfStmt(expr=[condition])
            | nodes.WhileStmt(expr=condition)
            | nodes.AssertStmt(expr=condition)
            | nodes.ConditionalExpr(cond=condition)
            | nodes.UnaryExpr(op="not", expr=condition)
            | nodes.OpExpr(op="and" | "or", left=condition)
        ):
            while isinstance(condition, nodes.OpExpr) and condition.op in ("and", "or"):
                condition = condition.right
            yield condition


def blocks_of(statement: Statement) -> Iterator[tuple[Node, nodes.Block]]:
    """The blocks of any statement but an `if`, each with what it belongs to."""
    blocks: Sequence[nodes.Block | None] = ()
    match statement:
        case nodes.Decorator():
            yield from blocks_of(statement.func)
        case nodes.OverloadedFuncDef():
            for item in (*statement.items, *filter(None, [statement.impl])):
                yield from blocks_of(item)
        case nodes.FuncDef() | nodes.WithStmt():
            blocks = [statement.body]
        case nodes.ClassDef():
            blocks = [statement.defs]
        case nodes.ForStmt() | nodes.WhileStmt():
            blocks = [statement.body, statement.else_body]
        case nodes.TryStmt():
            blocks = [
                statement.body,
                *statement.handlers,
                statement.else_body,
                statement.finally_body,
            ]
        case nodes.MatchStmt():
            blocks = statement.bodies
    yield from ((statement, block) for block in blocks if block is not None)
