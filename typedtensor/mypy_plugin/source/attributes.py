"""Finding what an attribute such as `self.head_width` was set to, in another method."""

from mypy import nodes
from mypy.maptype import map_instance_to_supertype
from mypy.types import CallableType, Instance, Type

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._rules.sizes.dims import Symbol, Unknown, substituted, symbols_of
from typedtensor.mypy_plugin.source.flow import Event, Flow, Place
from typedtensor.mypy_plugin.types.reading import read_size


def definition(flow: Flow, info: nodes.TypeInfo, name: str) -> Event | nodes.Expression | None:
    """The one assignment to an attribute, in `__init__`, or the one expression of a property."""
    symbol = info.names[name]
    if isinstance(symbol.node, nodes.Decorator) and symbol.node.func.is_property:
        match [each for each in symbol.node.func.body.body if not _is_docstring(each)]:
            case [nodes.ReturnStmt(expr=returned)]:
                return returned
    match events(flow, info, name):
        case [Event(kind="set", place=Place(frames=(*_, frame))) as event] if symbol.implicit:
            in_init = isinstance(frame.owner, nodes.FuncDef) and frame.owner.name == "__init__"
            return event if in_init else None
    return None


def events(flow: Flow, info: nodes.TypeInfo, name: str) -> list[Event]:
    """All that the module does to an attribute of a class."""
    return [event for event in flow.attributes[name] if _may_concern(event, info)]


def _is_docstring(statement: nodes.Statement) -> bool:
    return isinstance(statement, nodes.ExpressionStmt) and isinstance(statement.expr, nodes.StrExpr)


def _may_concern(event: Event, info: nodes.TypeInfo) -> bool:
    """Whether an attribute that is set may be one of this class, and not just of that name."""
    if is_own(event) and (owner := event.place.functions[-1].info):
        return info in owner.mro or owner in info.mro
    return True


def is_own(event: Event) -> bool:
    """Whether it happens to an attribute of `self`."""
    return isinstance(event.target, nodes.MemberExpr) and is_self(event.target.expr)


def is_self(expression: nodes.Expression) -> bool:
    """Whether an expression is a method's first parameter."""
    variable = expression.node if isinstance(expression, nodes.NameExpr) else None
    return isinstance(variable, nodes.Var) and variable.is_self


def declared_type(flow: Flow, name: nodes.RefExpr, variable: nodes.Var) -> Type | None:
    """A variable's type as annotated, which holds whether or not mypy has been through its code."""
    if not (variable.is_argument and isinstance(name, nodes.NameExpr)):
        return variable.type if variable.is_final or not variable.is_inferred else None
    history = flow.history(name)
    if history is None or any(event.rebinds for event in history):
        return None
    for function in flow.places[name].functions:
        for position, argument in enumerate(function.arguments):
            if argument.variable is not variable or argument.kind.is_star():
                continue
            if variable.is_self:
                return Instance(function.info, list(function.info.defn.type_vars))
            if isinstance(function.type, CallableType):
                return function.type.arg_types[position]
    return None


def for_instance(value: Value, instance: Instance, info: nodes.TypeInfo) -> Value:
    """Restate an attribute of a class in the sizes of one instance."""
    args = map_instance_to_supertype(instance, info).args
    pairs = zip(info.defn.type_vars, args, strict=False)
    return _with_sizes(value, {Symbol(each.name, each): read_size(arg) for each, arg in pairs})


def _with_sizes(value: Value, sizes: dict[Symbol, Value]) -> Value:
    if isinstance(value, Run):
        return Run(ANYTHING, _with_sizes(value.count, sizes))
    if values.is_sequence(value):
        return tuple(_with_sizes(each, sizes) for each in value)
    if not values.is_size(value):
        return value if isinstance(value, bool | float | str) else ANYTHING
    # A TypeVar of `__init__` alone means nothing outside it. A named dim means the same anywhere.
    local = [
        s for s in symbols_of(value) if s not in sizes and not isinstance(s.identity, Instance)
    ]
    return Unknown() if local else substituted(value, sizes)
