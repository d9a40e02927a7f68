"""The value of an expression, from its type and, where that says too little, from its source."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Final

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import Expression, MemberExpr, NameExpr
from mypy.subtypes import find_member
from mypy.types import CallableType, Instance, TupleType, Type, get_proper_type

from typedtensor._rules.dims import Symbol, Unknown, product, substituted, symbols_of
from typedtensor._rules.indexing import Slice
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin import arrays, sequences, values
from typedtensor.mypy_plugin.flow import Event, Flow, Place
from typedtensor.mypy_plugin.reading import field_names, read, read_size
from typedtensor.mypy_plugin.typetools import MODULE_LIST, as_base
from typedtensor.mypy_plugin.values import ANYTHING, AnyDType, Layer, OneOf, Run, Typed, Value

_OPERATORS: Final[dict[str, Callable[[Any, Any], Value]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "/": operator.truediv,
}
_SAME_ITEMS: Final = (
    *("builtins.list", "builtins.tuple", "builtins.iter"),
    MODULE_LIST,
)
_DEEPEST: Final = 60


class Evaluator:
    """Evaluates the arguments of one call.

    With `checked` false the expressions are in another method, which mypy may not have been
    through, so only declared types are read.
    """

    def __init__(
        self, checker: TypeChecker, flow: Flow, *, checked: bool = True, depth: int = 0
    ) -> None:
        self._checker, self._flow, self._checked, self._depth = checker, flow, checked, depth
        self._known: dict[object, Value] = {}

    def value(self, expression: Expression, typ: Type | None = None) -> Value:
        """The value of an expression. `typ` is its type, if the caller has that."""
        if expression not in self._known:
            self._known[expression] = ANYTHING  # which ends a definition that leads to itself
            self._known[expression] = self._evaluate(expression, typ or self._type(expression))
        return self._known[expression]

    def _evaluate(self, expression: Expression, typ: Type | None) -> Value:
        by_type = read(typ)
        if as_base(typ, arrays.NDARRAY):
            return self._array(expression, typ)
        if isinstance(by_type, Spec) and isinstance(expression, NameExpr):
            # What is unknown of a variable is the same at each mention of one assignment to it.
            history = self._flow.history(expression)
            settings = [event.place for event in history or () if event.kind in ("set", "augment")]
            origin = [self._flow.places.get(expression)] if history is None else settings
            key = (expression.node, *origin, values.fingerprint(by_type))
            return self._known.setdefault(key, by_type)
        if isinstance(by_type, Spec | Layer) or self._depth > _DEEPEST:
            return by_type
        self._depth += 1
        by_source = self._from_source(expression)
        self._depth -= 1
        return _merged(by_source, by_type)

    def _array(self, expression: Expression, typ: Type | None) -> Spec:
        """A numpy array as the tensor that it would become."""
        origin = expression
        history = self._flow.history(origin) if isinstance(origin, NameExpr) else None
        if (
            history
            and history[0].kind == "set"
            and history[0].source
            and not history[0].unpacked_from
            and not arrays.is_witness(origin)
        ):
            origin = history[0].source
        dtype = arrays.static_dtype(typ)
        if arrays.needs_a_witness(dtype) and not arrays.is_witness(origin):
            dtype = AnyDType()
        callee = origin.callee if isinstance(origin, nodes.CallExpr) else None
        if isinstance(callee, nodes.RefExpr) and isinstance(origin, nodes.CallExpr):
            module, _, name = callee.fullname.rpartition(".")
            if (
                module.startswith("numpy")
                and name in arrays.SIZED
                and origin.arg_kinds[:1] == [nodes.ARG_POS]
            ):
                size = self.value(origin.args[0])
                shape = size if values.is_sequence(size) else (size,)
                if all(map(values.is_size, shape)):
                    return values.tensor(dtype, shape)
        return values.tensor(dtype, values.any_shape())

    def _type(self, expression: Expression) -> Type | None:
        if self._checked and (typ := self._checker.lookup_type_or_none(expression)):
            return typ
        if isinstance(expression, nodes.RefExpr) and isinstance(expression.node, nodes.Var):
            return self._declared(expression, expression.node)
        if isinstance(expression, MemberExpr) and (owner := self._instance(expression.expr)):
            return find_member(expression.name, owner, owner)
        return None

    def _declared(self, expression: Expression, variable: nodes.Var) -> Type | None:
        place = self._flow.places.get(expression)
        if variable.is_argument and place and isinstance(expression, NameExpr):
            if any(
                event.kind in ("set", "augment") for event in self._flow.history(expression) or ()
            ):
                return None
            for function in place.functions:
                for position, argument in enumerate(function.arguments):
                    if argument.variable is variable and position == 0 and function.info:
                        return Instance(function.info, list(function.info.defn.type_vars))
                    plain = argument.variable is variable and not argument.kind.is_star()
                    if (
                        plain
                        and isinstance(function.type, CallableType)
                        and self._flow.history(expression) is not None
                    ):
                        return function.type.arg_types[position]
            return None
        return variable.type if variable.is_final or not variable.is_inferred else None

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
            case nodes.RefExpr() if (
                isinstance(expression.node, nodes.Var) and expression.node.final_value is not None
            ):
                return expression.node.final_value
            case NameExpr():
                return self._variable(expression)
            case MemberExpr():
                return self._attribute(expression)
            case nodes.UnaryExpr() if expression.op == "-":
                return _computed("-", 0, self.value(expression.expr))
            case nodes.OpExpr():
                return _computed(
                    expression.op, self.value(expression.left), self.value(expression.right)
                )
            case nodes.TupleExpr() | nodes.ListExpr():
                return self.items(expression.items)
            case nodes.SliceExpr():
                bounds = (expression.begin_index, expression.end_index, expression.stride)
                return Slice(
                    *(None if each is None else _as_size(self.value(each)) for each in bounds)
                )
            case nodes.IndexExpr() if values.is_sequence(base := self._settled(expression.base)):
                return sequences.subscripted(base, self.value(expression.index))
            case nodes.ListComprehension():
                return self._comprehension(expression.generator)
            case nodes.GeneratorExpr():
                return self._comprehension(expression)
            case nodes.CallExpr() if expression.arg_kinds == [nodes.ARG_POS] * len(
                expression.args
            ) or isinstance(expression.callee, MemberExpr):
                return self._call(expression)
        return ANYTHING

    def _settled(self, expression: Expression) -> Value:
        return values.joined([self.value(expression)])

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
        value = self._settled(expression)
        if isinstance(value, Spec) and value.shape and values.is_fixed(value.shape[:1]):
            return (Run(value.with_shape(value.shape[1:]), value.shape[0]),)
        return value if values.is_sequence(value) else values.any_number_of(ANYTHING)

    def _comprehension(self, generator: nodes.GeneratorExpr) -> Value:
        counts = [values.length(self.spread(each)) for each in generator.sequences]
        count = Unknown() if any(generator.condlists) else product(counts)
        return sequences.repeated([self.value(generator.left_expr)], count)

    def _variable(self, name: NameExpr) -> Value:
        if name.fullname in ("builtins.True", "builtins.False"):
            return name.fullname == "builtins.True"
        history = self._flow.history(name)
        if not history or history[0].kind not in ("set", "augment"):
            return ANYTHING
        value = self._assigned(history[0])
        if isinstance(self._instance(name), Instance) and not _is_mutable(self._type(name)):
            return value
        for event in history[1:]:
            if event.source is None or not values.is_sequence(value):
                return (
                    value if event.kind == "escape" and not values.is_sequence(value) else ANYTHING
                )
            added = (
                (self.value(event.source),) if event.kind == "append" else self.spread(event.source)
            )
            value = self._grown(
                value, added, event.place, history[0].place, self._flow.places[name]
            )
        return value

    def _grown(
        self,
        items: tuple[Value, ...],
        added: tuple[Value, ...],
        where: Place,
        start: Place,
        use: Place,
    ) -> tuple[Value, ...]:
        """A list after a statement that adds to it, and that may be in loops and branches."""
        times: Value = 1
        in_loop = False
        for frame in where.frames[len(start.frames) :]:
            loop = frame.owner if isinstance(frame.owner, nodes.ForStmt) else None
            in_loop |= isinstance(frame.owner, nodes.ForStmt | nodes.WhileStmt)
            if (
                loop
                and frame.block is loop.body
                and loop not in self._flow.leaky_loops
                and frame not in use.frames
            ):
                times *= values.length(self.spread(loop.expr))
            elif frame not in use.frames or in_loop:
                times = Unknown()
        if not in_loop:
            return items + sequences.repeated(added, times)
        # Statements in one loop take turns, so their items make one run.
        earlier = items[-1:] if items and isinstance(items[-1], Run) else ()
        [run] = sequences.repeated((*earlier, *added), Unknown()) or [Run(ANYTHING, 0)]
        count = values.length(earlier) + values.length(added) * times
        return (*items[: len(items) - len(earlier)], Run(run.item, count))

    def _assigned(self, event: Event) -> Value:
        statement = event.place.statement
        if event.source is None:
            return ANYTHING
        if isinstance(statement, nodes.OperatorAssignmentStmt):
            before = (
                self._variable(event.target) if isinstance(event.target, NameExpr) else ANYTHING
            )
            return _computed(statement.op, before, self.value(event.source))
        if event.unpacked_from is None:
            return self.value(event.source)
        return _part(event.unpacked_from, event.target, self._settled(event.source))

    def _attribute(self, member: MemberExpr) -> Value:
        owner = self._settled(member.expr)
        if isinstance(owner, Spec):
            return {"shape": owner.shape, "ndim": values.length(owner.shape)}.get(
                member.name, ANYTHING
            )
        if isinstance(owner, Layer):
            field = dict(zip(field_names(owner.rule), owner.fields, strict=True)).get(member.name)
            is_int = isinstance(read(self._type(member)), Unknown)
            return field if is_int and values.is_size(field) else ANYTHING
        instance = self._instance(member.expr)
        info = instance and instance.type.get_containing_type_info(member.name)
        # Bodies in other modules are not at hand in an incremental run, so none is ever read.
        if not instance or not info or info.module_name != self._checker.tree.fullname:
            return ANYTHING
        elsewhere = Evaluator(self._checker, self._flow, checked=False, depth=self._depth + 1)
        value = elsewhere._definition(info, member.name)
        arguments = zip(
            info.defn.type_vars, map_instance_to_supertype(instance, info).args, strict=False
        )
        sizes = {Symbol(variable.name, variable): read_size(arg) for variable, arg in arguments}
        return _with_sizes(value, sizes)

    def _definition(self, info: nodes.TypeInfo, name: str) -> Value:
        """An attribute that is set once, in `__init__`, or a property of one expression."""
        node = info.names[name].node
        if isinstance(node, nodes.Decorator) and node.func.is_property:
            last = node.func.body.body[-1:]
            single = (
                len(node.func.body.body)
                - (node.func.docstring is not None or _starts_with_text(node.func))
                == 1
            )
            returned = last[0].expr if single and isinstance(last[0], nodes.ReturnStmt) else None
            return self.value(returned) if returned else ANYTHING
        events = [e for e in self._flow.attributes[name] if self._may_concern(e, info)]
        if (
            len(events) != 1
            or events[0].kind != "set"
            or not isinstance(node, nodes.Var)
            or not info.names[name].implicit
        ):
            return ANYTHING
        owner = events[0].place.frames[-1].owner if events[0].place.frames else None
        in_init = isinstance(owner, nodes.FuncDef) and owner.name == "__init__"
        return self._assigned(events[0]) if in_init else ANYTHING

    def _may_concern(self, event: Event, info: nodes.TypeInfo) -> bool:
        assert isinstance(event.target, MemberExpr)
        receiver = event.target.expr
        is_self = (
            isinstance(receiver, NameExpr)
            and isinstance(receiver.node, nodes.Var)
            and receiver.node.is_self
        )
        owner = self._instance(receiver) if is_self else None
        return owner is None or info in owner.type.mro or owner.type in info.mro

    def _call(self, call: nodes.CallExpr) -> Value:
        callee = call.callee
        name = callee.fullname if isinstance(callee, nodes.RefExpr) else ""
        if isinstance(callee, MemberExpr) and callee.name in ("size", "numel", "dim"):
            tensor = self._settled(callee.expr)
            if not isinstance(tensor, Spec):
                return ANYTHING
            if callee.name == "size":
                return (
                    sequences.subscripted(tensor.shape, self.value(call.args[0]))
                    if call.args
                    else tensor.shape
                )
            if callee.name == "dim":
                return values.length(tensor.shape)
            return product(tensor.shape) if values.is_fixed(tensor.shape) else ANYTHING
        if not call.args or call.arg_kinds != [nodes.ARG_POS] * len(call.args):
            return ANYTHING
        if name in _SAME_ITEMS:
            return self.spread(call.args[0])
        if name in ("builtins.len", "builtins.enumerate"):
            count = values.length(self.spread(call.args[0]))
            return count if name == "builtins.len" else (Run(ANYTHING, count),)
        if name == "math.prod":
            factors = self.spread(call.args[0])
            return product(factors) if all(map(values.is_size, factors)) else ANYTHING
        if name in ("builtins.range", "builtins.int", "builtins.min", "builtins.max"):
            return _builtin(name.removeprefix("builtins."), [self.value(arg) for arg in call.args])
        return ANYTHING


def _starts_with_text(function: nodes.FuncDef) -> bool:
    first = function.body.body[0] if function.body.body else None
    return isinstance(first, nodes.ExpressionStmt) and isinstance(first.expr, nodes.StrExpr)


def _is_mutable(typ: Type | None) -> bool:
    proper = get_proper_type(typ)
    return (
        isinstance(proper, Instance)
        and proper.type.has_base("typing.Iterable")
        and not proper.type.has_base("builtins.tuple")
    )


def _with_sizes(value: Value, sizes: dict[Symbol, Value]) -> Value:
    """Restate a class's attribute for one instance. Other symbols mean nothing outside `__init__`."""
    if isinstance(value, Run):
        return Run(ANYTHING, _with_sizes(value.count, sizes))
    if values.is_sequence(value):
        return tuple(_with_sizes(each, sizes) for each in value)
    if values.is_size(value):
        foreign = [
            s for s in symbols_of(value) if s not in sizes and not isinstance(s.identity, Instance)
        ]
        return Unknown() if foreign else substituted(value, sizes)
    return value if isinstance(value, bool | float | str) else ANYTHING


def _merged(by_source: Value, by_type: Value) -> Value:
    """The source's answer, with its gaps filled from the type's."""
    if by_source is ANYTHING or (
        isinstance(by_source, Unknown)
        and values.is_size(by_type)
        and not isinstance(by_type, Unknown)
    ):
        return by_type
    if not values.is_sequence(by_source):
        return (
            by_type
            if isinstance(by_type, Typed | OneOf)
            and isinstance(by_source, Spec | Layer | Typed | OneOf)
            else by_source
        )
    if not values.is_sequence(by_type):
        return by_source
    if values.is_fixed(by_type) and not values.is_fixed(by_source):
        return by_type
    if values.is_fixed(by_type) and len(by_type) == len(by_source):
        return tuple(map(_merged, by_source, by_type))
    item = values.item_of(by_type)
    return tuple(
        Run(item, each.count)
        if isinstance(each, Run) and each.item is ANYTHING
        else item
        if each is ANYTHING
        else each
        for each in by_source
    )


def _as_size(value: Value) -> Value:
    return value if value is None or values.is_size(value) else Unknown()


def _part(pattern: Expression, target: Expression, value: Value) -> Value:
    """What one target gets when a value is unpacked into a pattern that holds it."""
    if pattern is target:
        return value
    if isinstance(pattern, nodes.StarExpr):
        return _part(pattern.expr, target, value)
    if not isinstance(pattern, nodes.TupleExpr | nodes.ListExpr) or not values.is_sequence(value):
        return ANYTHING
    count = len(pattern.items)
    star = next(
        (i for i, each in enumerate(pattern.items) if isinstance(each, nodes.StarExpr)), None
    )
    found = (
        _part(each, target, sequences.unpacked(value, i, count, star))
        for i, each in enumerate(pattern.items)
    )
    return next((each for each in found if each is not ANYTHING), ANYTHING)


def _computed(symbol: str, left: Value, right: Value) -> Value:
    if values.is_sequence(left):
        if symbol == "*" and values.is_size(right):
            return sequences.repeated(left, right)
        return left + right if symbol == "+" and values.is_sequence(right) else ANYTHING
    if symbol == "**" and values.is_size(left) and type(right) is int and 0 <= right <= 32:
        return product([left] * right)
    literal = all(type(each) in (int, float) for each in (left, right))
    sizes = symbol != "/" and values.is_size(left) and values.is_size(right)
    if symbol not in _OPERATORS or not (literal or sizes):
        return ANYTHING
    try:
        return _OPERATORS[symbol](left, right)
    except ArithmeticError:
        return ANYTHING


def _builtin(name: str, args: Sequence[Value]) -> Value:
    if name == "int" and len(args) == 1 and type(args[0]) is float and math.isfinite(args[0]):
        return int(args[0])
    if not all(map(values.is_size, args)):
        return ANYTHING
    literal = all(type(arg) is int for arg in args)
    if name == "range":
        start, stop = (0, *args)[-2:]
        count = Unknown() if len(args) > 2 else stop - start
        return (Run(Unknown(), len(range(*args)) if literal and 0 not in args[2:] else count),)
    if name == "int":
        return args[0] if len(args) == 1 else ANYTHING
    return (min if name == "min" else max)(args) if literal else ANYTHING
