"""A call as the hooks see it: its arguments as values, and a way to answer and to object."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property
from typing import Final, NamedTuple, TypeAlias

from mypy import nodes
from mypy.errorcodes import ARG_TYPE, CALL_ARG, INDEX, ErrorCode
from mypy.nodes import Expression
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import FunctionLike, Type, get_proper_type

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._rules.errors import DTypeError, ImmutableError, KeyKindError, OpError, OptionError
from typedtensor._rules.sizes.dims import Opaque
from typedtensor._rules.sizes.divisibility import Division, simplified
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.adapter import unwatched
from typedtensor.mypy_plugin.codes import DTYPE_ERROR, IMMUTABLE_ERROR, SHAPE_ERROR, UNKNOWN
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import has_unknowns, members

_CODES: Final[dict[type, ErrorCode]] = {
    DTypeError: DTYPE_ERROR,
    ImmutableError: IMMUTABLE_ERROR,
    KeyKindError: INDEX,
    OptionError: ARG_TYPE,
}

SignatureContext: TypeAlias = FunctionSigContext | MethodSigContext


class Argument(NamedTuple):
    """One of a call's arguments, and the parameter that it goes to."""

    position: int
    name: str | None
    expression: Expression
    type: Type
    kind: nodes.ArgKind


class Call:
    """One call, operator or subscript."""

    def __init__(self, ctx: FunctionContext | MethodContext, notes: Notes) -> None:
        self.ctx, self.notes = ctx, notes
        self.checker, self.writer = notes.checker, notes.writer
        self.declared = ctx.default_return_type
        self.evaluator = notes.evaluator()
        self.premises = notes.conditions.at(ctx.context)

    @cached_property
    def arguments(self) -> list[Argument]:
        """The arguments, in the order of the parameters."""
        ctx = self.ctx
        return [
            Argument(position, name, expression, self._own_type(expression, typ), kind)
            for position, name in enumerate(ctx.callee_arg_names)
            for expression, typ, kind in zip(
                ctx.args[position], ctx.arg_types[position], ctx.arg_kinds[position], strict=True
            )
        ]

    def _own_type(self, expression: Expression, typ: Type) -> Type:
        """An argument's type without the `Any` that its parameter may have lent it."""
        if isinstance(expression, nodes.NameExpr):
            return self._narrowed(expression, typ)
        inferred = isinstance(expression, nodes.CallExpr | nodes.ConditionalExpr | nodes.OpExpr)
        if inferred and expression not in self.notes.answered and has_unknowns(typ):
            return self.checker.infer(expression)
        return typ

    def _narrowed(self, name: nodes.NameExpr, typ: Type) -> Type:
        # mypy meets what was last assigned with all that the variable ever held.
        assigned = self.checker.narrowed(name) if len(members(typ)) > 1 else None
        return assigned if assigned is not None and isinstance(read(assigned), Spec) else typ

    def value(self, argument: Argument) -> Value:
        """The value of an argument that goes to one parameter."""
        return (
            ANYTHING
            if argument.kind.is_star()
            else self.evaluator.value(argument.expression, argument.type)
        )

    def spread(self, position: int) -> tuple[Value, ...]:
        """The values that go to a `*args` parameter."""
        found: list[Value] = []
        others = {each.expression for each in self.arguments if each.position != position}
        for each in {a.expression: a for a in self.arguments if a.position == position}.values():
            if not each.kind.is_star():
                found.append(self.value(each))
            elif each.expression in others:
                found += values.any_number_of(ANYTHING)
            else:
                found += self.evaluator.spread(each.expression)
        return tuple(found)

    def keywords(self, position: int) -> Value:
        """The names and values that go to a `**kwargs` parameter."""
        given = [each for each in self.arguments if each.position == position]
        names = [
            Opaque(str) if each.kind.is_star() else name
            for name, each in zip(self.ctx.arg_names[position], given, strict=True)
        ]
        return tuple(zip(names, map(self.value, given), strict=True))

    def named(self, name: str) -> Argument | None:
        """The argument for a parameter, if one was given."""
        return next((each for each in self.arguments if each.name == name), None)

    @property
    def targets(self) -> list[Expression]:
        """What the statement that builds a container or a loader assigns to."""
        place = self.notes.flow.places.get(self.ctx.context)
        statement = place and place.statement
        if not isinstance(statement, nodes.AssignmentStmt):
            return []
        is_called_at_once = isinstance(getattr(statement.rvalue, "callee", None), nodes.CallExpr)
        return [] if is_called_at_once else statement.lvalues

    @property
    def is_indirect(self) -> bool:
        """Whether it goes through `functools.partial` or a class, which rearranges arguments."""
        context, places = self.ctx.context, self.notes.flow.places
        if isinstance(get_proper_type(getattr(self.ctx, "type", None)), FunctionLike):
            return True
        if not isinstance(context, nodes.CallExpr):
            return False
        # For `partial(f, ...)` mypy makes up a call of `f`.
        is_made_up = context not in places and context.callee in places
        callee = get_proper_type(self.checker.type_of(context.callee))
        return is_made_up or getattr(callee, "name", None) == "__call__ of partial"

    @cached_property
    def receiver_expression(self) -> Expression | None:
        """The expression whose method this is."""
        if not isinstance(self.ctx, MethodContext):
            return None
        given = {each for group in self.ctx.args for each in group}
        for candidate in _operands(self.ctx.context):
            typ = self.checker.type_of(candidate)
            if candidate not in given and typ is not None and self.ctx.type in members(typ):
                return candidate
        return None

    @cached_property
    def receiver(self) -> Value:
        """The tensor whose method this is. mypy asks about each member of a union; this is all."""
        assert isinstance(self.ctx, MethodContext)
        expression = self.receiver_expression
        if expression is None:
            return read(self.ctx.type)
        typ = self.checker.type_of(expression) if isinstance(expression, nodes.NameExpr) else None
        whole = self.evaluator.value(expression, typ and self._own_type(expression, typ))
        options = (
            map(read, members(typ)) if typ and whole is ANYTHING else values.alternatives(whole)
        )
        tensors = [each for each in options if isinstance(each, Spec)]
        return values.one_of(tensors) if tensors else read(self.ctx.type)

    def refuse(self, name: str, error: OpError) -> None:
        """Report what a rule raised, in the words that the run would use."""
        code = _CODES.get(type(error), SHAPE_ERROR)
        if not (self._is_refused() or self._takes_turns()):
            self.report(error.said_by(error.op or name), code)

    def _takes_turns(self) -> bool:
        """Whether unlike modules of a list are called in turn, each maybe on another input."""
        callee = getattr(self.ctx.context, "callee", None)
        if isinstance(callee, nodes.IndexExpr):
            return len(members(self.checker.type_of(callee) or self.declared)) > 1
        if not isinstance(callee, nodes.NameExpr) or not isinstance(callee.node, nodes.Var):
            return False
        history = self.notes.flow.history(callee)
        in_turn = bool(history and isinstance(history[0].place.statement, nodes.ForStmt))
        return in_turn and len(members(callee.node.type or self.declared)) > 1

    def _is_refused(self) -> bool:
        """Whether this call has just drawn an error, mypy's or ours in a loop's earlier turn."""
        context = self.ctx.context
        return any(
            context.line <= each.line <= (context.end_line or context.line)
            if each.code in (ARG_TYPE, CALL_ARG)
            else (each.line, each.column) == (context.line, context.column)
            and each.code in (DTYPE_ERROR, IMMUTABLE_ERROR, SHAPE_ERROR)
            for each in filter(None, [self.notes.last_error])
        )

    def report(self, message: str, code: ErrorCode, at: nodes.Context | None = None) -> None:
        """Report an error at this call, or where its result goes."""
        errors, context = self.checker.errors, self.ctx.context
        if self.premises.is_dead or not self.checker.reports(code):
            return
        if self.notes.may_mislead(context):
            return
        # mypy tries an operator both ways round with errors held back, and if both ways draw one
        # it reports its own. An overload that draws an opt-in error would likewise be passed over.
        direct = (
            isinstance(context, nodes.OpExpr | nodes.ComparisonExpr) or not code.default_enabled
        )
        with unwatched(errors, but_for_ours=True) if direct else nullcontext():
            self.checker.fail(message, at or context, code)

    def settled(
        self, name: str, inputs: Value, result: Value, divisions: frozenset[Division] = frozenset()
    ) -> Value:
        """A result, simplified by the divisions that the function has shown to be even so far."""
        if even := divisions | self.premises.even | self._even_so_far(divisions):
            result = values.map_sizes(result, lambda dim: simplified(dim, even))
        if self.checker.reports(UNKNOWN):
            self._report_lost_shape(name, inputs, result)
        return result

    def _even_so_far(self, demanded: frozenset[Division]) -> set[Division]:
        """Note the divisions that this call demands, and give those of the calls on its way."""
        flow, context = self.notes.flow, self.ctx.context
        known = self.notes.even_divisions[self.checker.function]
        here = flow.places.get(flow.statements.get(context.line, context))
        if here is None:
            return set()
        if flow.condition_at(context) is flow.condition_at(here.statement):
            for division in demanded:
                known.setdefault(division, set()).add(here)
        return {
            division
            for division, places in known.items()
            if here in places or any(place.precedes(here) for place in places)
        }

    def _report_lost_shape(self, name: str, inputs: Value, result: Value) -> None:
        if values.is_fully_known(result):
            return
        had_a_shape = any(isinstance(each, Spec) for each in values.parts(inputs))
        if not (had_a_shape and values.is_fully_known(inputs)):
            return
        result = read(self.notes.refined(self.writer.exact(result), self.ctx.context))
        for each in values.parts(result):
            if isinstance(each, Spec) and not values.is_fully_known(each):
                has_rank = not any(isinstance(dim, Run) for dim in each.shape)
                partial = f"{values.show(each.shape)}, which is not fully known"
                lost = partial if has_rank else "a tensor of unknown shape"
                self.report(f"{name} gives {lost}; state it with .checked(...)", UNKNOWN)
                return


def _operands(context: nodes.Context) -> Iterator[Expression]:
    match context:
        case nodes.CallExpr() if isinstance(context.callee, nodes.MemberExpr):
            yield context.callee.expr
        case nodes.OpExpr():
            yield from (context.left, context.right)
        case nodes.ComparisonExpr():
            yield from context.operands
        case nodes.IndexExpr():
            yield context.base
        case nodes.UnaryExpr() | nodes.MemberExpr():
            yield context.expr
        case nodes.OperatorAssignmentStmt():
            yield context.lvalue
