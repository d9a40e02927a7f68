"""What models do with their attributes and methods, and mypy alone would refuse."""

from mypy import errorcodes, nodes
from mypy.errors import ErrorInfo
from mypy.plugin import FunctionContext, MethodContext
from mypy.server.subexpr import get_subexpressions
from mypy.subtypes import find_member
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Instance, Type, get_proper_type

from typedtensor.mypy_plugin import attributes
from typedtensor.mypy_plugin.calls import Notes
from typedtensor.mypy_plugin.flow import Event
from typedtensor.mypy_plugin.typetools import (
    DTYPE,
    LAYER,
    MODULE,
    TENSOR,
    as_base,
    is_bound_by,
    is_instance_of,
    members,
    unknown_type,
)
from typedtensor.mypy_plugin.variables import common_type, own_variable, retype


def excuses(notes: Notes, error: ErrorInfo) -> bool:
    """Whether one of mypy's errors is about such correct code."""
    match error.code:
        case errorcodes.OVERRIDE:
            return error.local_ctx[1] == "forward" and _specialises_a_layer(notes)
        case errorcodes.ASSIGNMENT if error.message.startswith("Incompatible default"):
            return _is_default_size(notes, error)
        case errorcodes.ASSIGNMENT:
            return _widen_attribute(notes, error.line) or _replace_layer(notes, error.line)
        case errorcodes.CALL_ARG:
            return _suits_one_module(notes, error)
        case errorcodes.NO_ANY_RETURN:
            return _returns_an_item(notes, error.line)
    return False


def _is_default_size(notes: Notes, error: ErrorInfo) -> bool:
    """Whether it is a class's `width: E = 512`. A call that leaves it out leaves `E` open."""
    info = notes.checker.scope.active_class()
    sizes = info.defn.type_vars if info and notes.imports_typedtensor else ()
    return any(
        error.message.endswith(f'(default has type "int", parameter has type "{each.name}")')
        for each in sizes
        if is_bound_by(each, "builtins.int")
    )


def _suits_one_module(notes: Notes, error: ErrorInfo) -> bool:
    """Whether a call of one of several modules has as many arguments as one of them takes."""
    for call in notes.flow.nodes_at(error.line, error.column):
        if isinstance(call, nodes.CallExpr) and set(call.arg_kinds) == {nodes.ARG_POS}:
            modules = members(_type_of(notes, call.callee))
            if len(modules) > 1 and any(_takes(each, len(call.args)) for each in modules):
                return True
    return False


def _type_of(notes: Notes, expression: nodes.Expression) -> Type:
    """Where mypy tries an expression in several contexts, its errors come before its types."""
    with notes.checker.msg.filter_errors():
        known = notes.checker.lookup_type_or_none(expression)
        return known or notes.checker.get_expression_type(expression)


def _takes(module: Type, count: int) -> bool:
    if not (isinstance(module, Instance) and as_base(module, MODULE)):
        return False
    forward = get_proper_type(find_member("forward", module, module))
    return (
        isinstance(forward, CallableType)
        and forward.min_args <= count <= forward.max_possible_positional_args()
    )


def _returns_an_item(notes: Notes, line: int) -> bool:
    """Whether the `Any` that is returned is the number in a tensor of unknown dtype."""
    statement = notes.flow.statements.get(line)
    return statement is not None and any(
        isinstance(each, nodes.MemberExpr)
        and each.name == "item"
        and as_base(_type_of(notes, each.expr), TENSOR)
        for each in get_subexpressions(statement)
    )


def _specialises_a_layer(notes: Notes) -> bool:
    """Whether the `forward` that a class overrides is one of ours, which takes every shape."""
    info = notes.checker.scope.active_class()
    owners = [base for base in info.mro[1:] if "forward" in base.names] if info else []
    return bool(owners) and owners[0].fullname.startswith("typedtensor.")


def _widen_attribute(notes: Notes, line: int) -> bool:
    """Let the method that defines an attribute choose among modules, or among tensors."""
    match notes.flow.statements.get(line):
        case nodes.AssignmentStmt(lvalues=[nodes.MemberExpr() as target], rvalue=rvalue):
            variable, new = own_variable(notes, target), notes.checker.lookup_type_or_none(rvalue)
        case _:
            return False
    if variable is None or variable.type is None or new is None:
        return False
    held = [*members(variable.type), *members(new)]
    ours = [each for each in held if any(as_base(each, name) for name in (MODULE, LAYER, TENSOR))]
    if len(ours) < 2:
        return False
    others = [each for each in held if each not in ours]
    # Modules are kept apart, so that a call is checked against each.
    merged = [common_type([*ours], notes.writer)] if as_base(ours[0], TENSOR) else ours
    retype(notes, target, variable, make_simplified_union([*merged, *others]))
    return True


def _replace_layer(notes: Notes, line: int) -> bool:
    """Let `model.fc = nn.Linear(...)` pass, and forget the sizes in the model's type."""
    match notes.flow.statements.get(line):
        case nodes.AssignmentStmt(
            lvalues=[nodes.MemberExpr(expr=nodes.RefExpr() as model) as target], rvalue=rvalue
        ) if notes.flow.is_altered(model):
            old, new = map(notes.checker.lookup_type_or_none, (model, rvalue))
        case _:
            return False
    if not (old and new and as_base(old, MODULE) and as_base(new, MODULE)):
        return False
    if variable := own_variable(notes, model):
        retype(notes, model, variable, _without_sizes(old))
    notes.checker.binder.put(model, _without_sizes(old))
    notes.checker.binder.put(target, new)
    return True


def _without_sizes(module: Type) -> Type:
    proper = get_proper_type(module)
    if not isinstance(proper, Instance):
        return module
    return proper.copy_modified(
        args=[
            each
            if as_base(each, DTYPE) or is_bound_by(get_proper_type(each), DTYPE)
            else unknown_type()
            for each in proper.args
        ]
    )


def calls_altered_model(notes: Notes, ctx: FunctionContext | MethodContext) -> bool:
    """Whether a model is called whose layers are not all those that its type was checked with."""
    callee = getattr(ctx.context, "callee", None)
    is_model = isinstance(ctx, MethodContext) and as_base(ctx.type, MODULE)
    return bool(is_model and callee and notes.flow.is_altered(callee))


def as_state(notes: Notes, rvalue: nodes.Context, result: Type) -> Type:
    """Forget the sizes of what starts an attribute which other methods replace."""
    first, place = get_proper_type(result), notes.flow.places.get(rvalue)
    if not (isinstance(first, Instance) and place):
        return result
    match place.statement, place.functions:
        case nodes.AssignmentStmt(
            lvalues=[nodes.MemberExpr(is_inferred_def=True) as target], rvalue=source
        ), [*_, method] if method.info and rvalue in _elements(source):
            events = attributes.events(notes.flow, method.info, target.name)
            elsewhere = [each for each in events if method not in each.place.functions]
        case _:
            return result
    if as_base(first, TENSOR):
        in_container = source is not rvalue
        is_replaced = any(_replaces(each, first, in_container=in_container) for each in elsewhere)
    else:
        is_layer = source is rvalue and as_base(first, MODULE) is not None
        is_replaced = is_layer and any(e.kind == "set" and attributes.is_own(e) for e in elsewhere)
    return _without_sizes(first) if is_replaced else result


def _replaces(event: Event, tensor: Instance, *, in_container: bool) -> bool:
    if in_container:
        return True
    # A buffer or a parameter is updated in its own shape, unless a new one is built.
    built = getattr(getattr(event.source, "callee", None), "node", None)
    return event.kind == "set" and (is_instance_of(tensor, TENSOR) or built is tensor.type)


def _elements(source: nodes.Expression) -> list[nodes.Expression]:
    """The items of a container that is written out, or else the expression alone."""
    match source:
        case nodes.ListExpr(items=items) | nodes.TupleExpr(items=items):
            return [each for item in items for each in _elements(item)]
        case nodes.DictExpr(items=pairs):
            return [each for _, item in pairs for each in _elements(item)]
        case (
            nodes.ListComprehension(generator=nodes.GeneratorExpr(left_expr=inner))
            | nodes.DictionaryComprehension(value=inner)
            | nodes.OpExpr(op="*", left=nodes.ListExpr() as inner)
        ):
            return _elements(inner)
    return [source]
