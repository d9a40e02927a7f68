"""What models do with their attributes and methods, and mypy alone would refuse."""

import re

from mypy import errorcodes, nodes
from mypy.erasetype import erase_typevars
from mypy.errors import ErrorInfo
from mypy.plugin import FunctionContext, MethodContext
from mypy.server.subexpr import get_subexpressions
from mypy.subtypes import find_member, is_subtype
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type
from mypy.typevars import fill_typevars_with_any

from typedtensor.mypy_plugin import attributes
from typedtensor.mypy_plugin.calls import Notes
from typedtensor.mypy_plugin.flow import Event
from typedtensor.mypy_plugin.typetools import (
    DTYPE,
    LAYER,
    MODULE,
    TENSOR,
    as_base,
    blurred,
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
        case errorcodes.CALL_ARG | errorcodes.ARG_TYPE if '"forward"' in error.message:
            return _suits_one_module(notes, error)
        case errorcodes.LIST_ITEM:
            # mypy joins shapes of several ranks into a type that it then finds too narrow for one.
            return (
                re.search(r'expected "Tensor\[\w+, Shape\[\*tuple\[object', error.message)
                is not None
            )
        case errorcodes.NO_ANY_RETURN:
            return _returns_an_item(notes, error.line)
    return False


def _is_default_size(notes: Notes, error: ErrorInfo) -> bool:
    """Whether it is a `width: E = 512`. A call that leaves it out leaves `E` open."""
    found = re.search(r'default has type "int", parameter has type "(\w+)"', error.message)
    if not (found and notes.imports_typedtensor):
        return False
    info, symbol = notes.checker.scope.active_class(), notes.checker.tree.names.get(found[1])
    variables = [*(info.defn.type_vars if info else ()), symbol and symbol.node]
    return any(
        isinstance(each, TypeVarType | nodes.TypeVarExpr)
        and each.name == found[1]
        and is_instance_of(get_proper_type(each.upper_bound), "builtins.int")
        for each in variables
    )


def _suits_one_module(notes: Notes, error: ErrorInfo) -> bool:
    """Whether a call of one of several modules has the arguments that one of them takes."""
    here = notes.flow.nodes_at(error.line, error.column)
    for call in get_subexpressions(notes.flow.places[here[0]].statement) if here else ():
        if not isinstance(call, nodes.CallExpr) or set(call.arg_kinds) != {nodes.ARG_POS}:
            continue
        culprits = call.args if error.code is errorcodes.ARG_TYPE else [call]
        if any(each in here for each in culprits):
            modules = members(_type_of(notes, call.callee))
            if len(modules) > 1:
                arguments = [_type_of(notes, each) for each in call.args]
                return any(_takes(each, arguments) for each in modules)
    return False


def _type_of(notes: Notes, expression: nodes.Expression) -> Type:
    """Where mypy tries an expression in several contexts, its errors come before its types."""
    with notes.checker.msg.filter_errors():
        known = notes.checker.lookup_type_or_none(expression)
        return known or notes.checker.get_expression_type(expression)


def _takes(module: Type, arguments: list[Type]) -> bool:
    if not (isinstance(module, Instance) and as_base(module, MODULE)):
        return False
    forward = get_proper_type(find_member("forward", module, module))
    return (
        isinstance(forward, CallableType)
        and forward.min_args <= len(arguments) <= forward.max_possible_positional_args()
        and all(
            is_subtype(blurred(given), erase_typevars(wanted))
            for given, wanted in zip(arguments, forward.arg_types, strict=False)
        )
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
        return _without_sizes(first) if is_replaced else result
    sources = [each.source for each in elsewhere if each.kind == "set" and attributes.is_own(each)]
    if not (sources and source is rvalue and as_base(first, MODULE)):
        return result
    others = [info for each in sources for info in _classes_built(each) if info is not first.type]
    return make_simplified_union([_without_sizes(first), *map(fill_typevars_with_any, others)])


def _classes_built(source: nodes.Expression | None) -> list[nodes.TypeInfo]:
    match source:
        case nodes.ConditionalExpr(if_expr=taken, else_expr=other):
            return _classes_built(taken) + _classes_built(other)
        case nodes.CallExpr(callee=nodes.RefExpr(node=nodes.TypeInfo() as info)):
            return [info]
    return []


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
