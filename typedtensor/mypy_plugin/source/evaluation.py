"""The value of an expression, from its type and, where that says too little, from its source."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from mypy import nodes
from mypy.nodes import Expression, MemberExpr, NameExpr
from mypy.subtypes import find_member
from mypy.types import Instance, TupleType, Type, get_proper_type

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Layer, OneOf, Run, Typed, Value
from typedtensor._rules.errors import OpError
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown, product
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Spec, broadcast
from typedtensor.mypy_plugin.adapter import Checker
from typedtensor.mypy_plugin.source import arithmetic, arrays, attributes, sequences
from typedtensor.mypy_plugin.source.flow import Event, Flow, Place
from typedtensor.mypy_plugin.types.reading import field_names, read
from typedtensor.mypy_plugin.types.typetools import as_base

_DEEPEST: Final = 60
_BROADCAST_SHAPES: Final = "typedtensor._ops.conversion.promotion.broadcast_shapes"


class Evaluator:
    """Evaluates the arguments of one call.

    With `checked` false the expressions are in another method, which mypy may not have been
    through, so only declared types are read.
    """

    def __init__(
        self, checker: Checker, flow: Flow, *, checked: bool = True, depth: int = 0
    ) -> None:
        self._checker, self._flow, self._checked, self._depth = checker, flow, checked, depth
        self._known: dict[object, Value] = {}

    def value(self, expression: Expression, typ: Type | None = None) -> Value:
        """The value of an expression. `typ` is its type, if the caller has that."""
        if expression not in self._known:
            self._known[expression] = ANYTHING  # which ends a definition that leads to itself
            self._known[expression] = self._evaluate(expression, typ or self._type(expression))
        return self._known[expression]

    def items(self, expressions: Sequence[Expression]) -> tuple[Value, ...]:
        """The items of a display, with each `*rest` spread out."""
        found: list[Value] = []
        for each in expressions:
            found += (
                self.spread(each.expr) if isinstance(each, nodes.StarExpr) else [self.value(each)]
            )
        return tuple(found)

    def spread(self, expression: Expression) -> tuple[Value, ...]:
        """What iterating over an expression gives."""
        value = self._single(expression)
        if isinstance(value, Spec) and value.shape and values.is_fixed(value.shape[:1]):
            return (Run(value.with_shape(value.shape[1:]), value.shape[0]),)
        return value if values.is_sequence(value) else values.any_number_of(ANYTHING)

    def _single(self, expression: Expression) -> Value:
        return values.joined([self.value(expression)])

    def _evaluate(self, expression: Expression, typ: Type | None) -> Value:
        if as_base(typ, arrays.NDARRAY):
            return arrays.as_tensor(expression, typ, self._flow, self._type, self.value)
        by_type = read(typ)
        if isinstance(by_type, Spec) and isinstance(expression, NameExpr):
            # What is unknown of a variable is the same at each mention of one assignment to it.
            key = (expression.node, self._flow.origin(expression), values.fingerprint(by_type))
            return self._known.setdefault(key, by_type)
        if isinstance(by_type, Spec | Layer) or self._depth > _DEEPEST:
            return by_type
        self._depth += 1
        by_source = self._from_source(expression)
        self._depth -= 1
        return _merged(by_source, by_type)

    def _type(self, expression: Expression) -> Type | None:
        if self._checked and (typ := self._checker.type_of(expression)):
            return typ
        if isinstance(expression, nodes.RefExpr) and isinstance(expression.node, nodes.Var):
            return attributes.declared_type(self._flow, expression, expression.node)
        if isinstance(expression, MemberExpr) and (owner := self._instance(expression.expr)):
            return find_member(expression.name, owner, owner)
        return None

    def _instance(self, expression: Expression) -> Instance | None:
        typ = get_proper_type(self._type(expression))
        typ = typ.partial_fallback if isinstance(typ, TupleType) else typ
        return typ if isinstance(typ, Instance) else None

    def _from_source(self, expression: Expression) -> Value:
        match expression:
            case nodes.IntExpr() | nodes.FloatExpr() | nodes.StrExpr() | nodes.ComplexExpr():
                return expression.value
            case nodes.EllipsisExpr():
                return ...
            case nodes.RefExpr(node=nodes.Var(final_value=constant)) if constant is not None:
                return constant
            case NameExpr(fullname="builtins.True" | "builtins.False" as name):
                return name == "builtins.True"
            case NameExpr():
                return self._variable(expression)
            case MemberExpr():
                return self._attribute(expression)
            case nodes.UnaryExpr(op="-", expr=operand):
                return arithmetic.computed("-", 0, self.value(operand))
            case nodes.OpExpr(op=symbol, left=left, right=right):
                return arithmetic.computed(symbol, self.value(left), self.value(right))
            case nodes.TupleExpr(items=items) | nodes.ListExpr(items=items):
                return self.items(items)
            case nodes.SliceExpr(begin_index=start, end_index=stop, stride=step):
                return Slice(*map(self._bound, (start, stop, step)))
            case nodes.IndexExpr() if values.is_sequence(base := self._single(expression.base)):
                return sequences.subscripted(base, self.value(expression.index))
            case nodes.ListComprehension(generator=generator) | (
                nodes.GeneratorExpr() as generator
            ):
                counts = [values.length(self.spread(each)) for each in generator.sequences]
                count = Unknown() if any(generator.condlists) else product(counts)
                return sequences.repeated([self.value(generator.left_expr)], count)
            case nodes.CallExpr():
                return self._call(expression)
        return ANYTHING

    def _bound(self, expression: Expression | None) -> Value:
        value = expression and self.value(expression)
        is_float = isinstance(value, float) or (isinstance(value, Opaque) and value.kind is float)
        return value if value is None or is_float or values.is_size(value) else Unknown()

    def _variable(self, name: NameExpr) -> Value:
        history = self._flow.history(name)
        if not history or not history[0].rebinds:
            return ANYTHING
        assignment, *changes = history
        value = self._assigned(assignment)
        if not values.is_sequence(value) or as_base(self._type(name), "builtins.tuple"):
            return value
        for change in changes:
            if change.source is None:
                return ANYTHING
            is_one = change.kind == "append"
            added = (self.value(change.source),) if is_one else self.spread(change.source)
            times, in_loop = self._turns(change.place, assignment.place, self._flow.places[name])
            value = sequences.grown(value, added, times, in_loop=in_loop)
        return value

    def _turns(self, place: Place, start: Place, use: Place) -> tuple[Value, bool]:
        """How often a statement runs between two others, and whether it is in a loop there."""
        times: Value = 1
        in_loop = False
        for frame in place.frames[len(start.frames) :]:
            in_loop |= frame.is_loop
            if frame in use.frames and not in_loop:
                continue
            counted = (
                frame.is_loop
                and frame not in use.frames
                and frame.owner not in self._flow.leaky_loops
            )
            loop = frame.owner if counted and isinstance(frame.owner, nodes.ForStmt) else None
            times *= Unknown() if loop is None else values.length(self.spread(loop.expr))
        return times, in_loop

    def _assigned(self, event: Event) -> Value:
        statement = event.place.statement
        if event.source is None:
            return ANYTHING
        if isinstance(statement, nodes.OperatorAssignmentStmt) and isinstance(
            event.target, NameExpr
        ):
            return arithmetic.computed(
                statement.op, self._variable(event.target), self.value(event.source)
            )
        if event.unpacked_from is None:
            return self.value(event.source)
        return sequences.unpacked(self._single(event.source), event.unpacked_from, event.target)

    def _attribute(self, member: MemberExpr) -> Value:
        match self._single(member.expr), member.name:
            case Spec() as tensor, "shape":
                return tensor.shape
            case Spec() as tensor, "ndim":
                return values.length(tensor.shape)
            case Layer(rule, fields), name if isinstance(read(self._type(member)), Unknown):
                field = dict(zip(field_names(rule), fields, strict=True)).get(name)
                return field if values.is_size(field) else ANYTHING
        instance = self._instance(member.expr)
        info = instance and instance.type.get_containing_type_info(member.name)
        # Bodies in other modules are not at hand in an incremental run, so none is ever read.
        if not instance or not info or info.module_name != self._checker.tree.fullname:
            return ANYTHING
        source = attributes.definition(self._flow, info, member.name)
        if source is None:
            return ANYTHING
        there = Evaluator(self._checker, self._flow, checked=False, depth=self._depth + 1)
        value = there._assigned(source) if isinstance(source, Event) else there.value(source)
        return attributes.for_instance(value, instance, info)

    def _call(self, call: nodes.CallExpr) -> Value:
        callee = call.callee
        if isinstance(callee, MemberExpr) and callee.name in ("size", "numel", "dim"):
            match self._single(callee.expr), callee.name, call.args:
                case Spec(_, shape), "size", []:
                    return shape
                case Spec(_, shape), "size", [dim]:
                    return sequences.subscripted(shape, self.value(dim))
                case Spec(_, shape), "dim", []:
                    return values.length(shape)
                case Spec(_, shape), "numel", [] if values.is_fixed(shape):
                    return product(shape)
                case tuple() as sizes, "numel", [] if all(map(values.is_size, sizes)):
                    return product(sizes)
        if isinstance(callee, MemberExpr) and callee.name == "unbind" and len(call.args) < 2:
            tensor = self._single(callee.expr)
            if isinstance(tensor, Spec):
                count = sequences.subscripted(
                    tensor.shape, self.value(call.args[0]) if call.args else 0
                )
                return (Run(ANYTHING, count),) if values.is_size(count) else ANYTHING
        name = callee.fullname if isinstance(callee, nodes.RefExpr) else ""
        if name == _BROADCAST_SHAPES and set(call.arg_kinds) == {nodes.ARG_POS}:
            return _broadcast([self.value(arg) for arg in call.args])
        if name not in arithmetic.FUNCTIONS or set(call.arg_kinds) != {nodes.ARG_POS}:
            return ANYTHING
        match name, call.args:
            case "builtins.int", [nodes.OpExpr(op="/", left=left, right=right)]:
                sizes = self.value(left), self.value(right)
                if any(isinstance(each, Symbolic) for each in sizes):
                    return arithmetic.computed("//", *sizes)
        found = arithmetic.of_numbers(name, [self.value(arg) for arg in call.args])
        if found is ANYTHING and len(call.args) == 1:
            return arithmetic.of_items(name, self.spread(call.args[0]))
        return found


def _broadcast(shapes: Sequence[Value]) -> Value:
    """What `broadcast_shapes` gives. If the shapes do not fit, the call itself is reported."""
    if all(type(each) is tuple and all(map(values.is_size, each)) for each in shapes):
        with suppress(OpError):
            return broadcast(*shapes)
    return ANYTHING


def _merged(by_source: Value, by_type: Value) -> Value:
    """The source's answer, with its gaps filled from the type's."""
    if by_source is ANYTHING or isinstance(by_source, Spec | Layer | Typed | OneOf):
        # The type has been narrowed since the assignment, and the source has not.
        return by_source if by_type is ANYTHING else by_type
    if isinstance(by_source, Unknown) and values.is_size(by_type):
        return by_source if isinstance(by_type, Unknown) else by_type
    if not (values.is_sequence(by_source) and values.is_sequence(by_type)):
        return by_source
    if values.is_fixed(by_type):
        matches = values.is_fixed(by_source) and len(by_source) == len(by_type)
        return tuple(map(_merged, by_source, by_type)) if matches else by_type
    return tuple(_filled_in(each, values.item_of(by_type)) for each in by_source)


def _filled_in(item: Value, typical: Value) -> Value:
    if isinstance(item, Run):
        return Run(typical, item.count) if item.item is ANYTHING else item
    return typical if item is ANYTHING else item
