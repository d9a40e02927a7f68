"""Keeping types true where a model's attributes are set more than once."""

from mypy import nodes
from mypy.plugin import AttributeContext, FunctionContext, MethodContext
from mypy.subtypes import find_member, is_subtype
from mypy.typeops import make_simplified_union
from mypy.types import Instance, NoneType, ProperType, Type, get_proper_type
from mypy.typevars import fill_typevars_with_any

from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping.variables import common_type, own_variable
from typedtensor.mypy_plugin.source import attributes
from typedtensor.mypy_plugin.source.alterations import makes_a_parameter
from typedtensor.mypy_plugin.source.flow import Event, class_built
from typedtensor.mypy_plugin.source.registrations import registration, under_computed_names
from typedtensor.mypy_plugin.types.typetools import (
    BUFFER,
    DTYPE,
    FLOATING,
    IMMUTABLE,
    LAYER,
    MODULE,
    PARAMETER,
    SHAPE,
    TENSOR,
    as_base,
    is_bound_by,
    is_instance_of,
    members,
    rewritten,
    unknown_type,
)


def widen_attribute(notes: Notes, line: int) -> bool:
    """Let the method that defines an attribute choose among modules or tensors, and None."""
    match notes.flow.statements.get(line):
        case nodes.AssignmentStmt(lvalues=[nodes.MemberExpr() as target], rvalue=rvalue):
            variable, new = own_variable(notes, target), notes.checker.type_of(rvalue)
        case _:
            return False
    if variable is None or variable.type is None or new is None:
        return False
    held = [*members(variable.type), *members(new)]
    ours = [each for each in held if any(as_base(each, name) for name in (MODULE, LAYER, TENSOR))]
    others = [each for each in held if each not in ours]
    is_optional = len(ours) == 1 and all(isinstance(each, NoneType) for each in others)
    if len(ours) < 2 and not is_optional:
        return False
    # Modules are kept apart, so that a call is checked against each.
    is_merged = as_base(ours[0], TENSOR) and not is_optional
    merged = [common_type([*ours], notes.writer)] if is_merged else ours
    notes.checker.retype(target, variable, make_simplified_union([*merged, *others]))
    return True


def replace_layer(notes: Notes, line: int, column: int) -> bool:
    """Let a model take a new layer, or a layer a new weight, and forget the sizes in its type."""
    match _assigned_at(notes.flow.statements.get(line), line, column):
        case nodes.MemberExpr(expr=model) as target, rvalue if not attributes.is_self(
            model
        ) and notes.alterations.is_altered(model):
            old, new = map(notes.checker.type_of, (model, rvalue))
        case _:
            return False
    owner = get_proper_type(old)
    if not (new and isinstance(owner, Instance) and as_base(owner, MODULE)):
        return False
    held = find_member(target.name, owner, owner, is_lvalue=True)
    if held is None or not any(_may_replace(each, new, rvalue) for each in members(held)):
        return False
    if isinstance(model, nodes.RefExpr) and (variable := own_variable(notes, model)):
        notes.checker.retype(model, variable, _without_sizes(owner))
    if notes.checker.can_narrow(model):
        notes.checker.narrow(model, _without_sizes(owner))
        notes.checker.narrow(target, new)
    return True


def _assigned_at(
    statement: nodes.Statement | None, line: int, column: int
) -> tuple[nodes.Expression, nodes.Expression] | None:
    """An assignment's target and value. Of `a, b = c, d`, the pair whose value starts here."""
    match statement:
        case nodes.AssignmentStmt(
            lvalues=[nodes.TupleExpr(items=targets)], rvalue=nodes.TupleExpr(items=sources)
        ) if len(targets) == len(sources):
            pairs = zip(targets, sources, strict=True)
            return next((e for e in pairs if (e[1].line, e[1].column) == (line, column)), None)
        case nodes.AssignmentStmt(lvalues=[target], rvalue=source):
            return target, source
    return None


def _may_replace(old: Type, new: Type, source: nodes.Expression) -> bool:
    """Any module may replace another. A weight that is built anew may have other sizes."""
    if as_base(old, PARAMETER) and as_base(new, PARAMETER) and makes_a_parameter(source):
        return is_subtype(new, _of_any_sizes(old))
    return any(as_base(old, name) for name in (MODULE, LAYER)) and bool(as_base(new, MODULE))


def _of_any_sizes(tensor: Type) -> Type:
    def forget(part: ProperType) -> Type | None:
        is_shape = isinstance(part, Instance) and is_instance_of(part, SHAPE)
        return _without_sizes(part) if is_shape else None

    return rewritten(tensor, forget)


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
    if not (callee and isinstance(ctx, MethodContext) and as_base(ctx.type, MODULE)):
        return False
    if registration(ctx.context):
        return False
    owner = callee.expr if isinstance(callee, nodes.MemberExpr) else callee
    is_own_method = attributes.is_self(owner) and notes.checker.type_of(owner) == ctx.type
    return not is_own_method and notes.is_stale(callee, ctx.type)


def weight_of_altered_layer(notes: Notes, ctx: AttributeContext) -> Type:
    """A layer's `weight` or `bias`, without its sizes if it may have been replaced."""
    layer = ctx.context.expr if isinstance(ctx.context, nodes.MemberExpr) else None
    if layer and not ctx.is_lvalue and notes.is_stale(layer, ctx.type):
        return _of_any_sizes(ctx.default_attr_type)
    return ctx.default_attr_type


def in_any_precision(notes: Notes, built: nodes.Context, result: Type) -> Type:
    """Forget the floating dtype of what a constructor makes, if `nn.converted` may change it."""
    place = notes.flow.places.get(built)
    method = place.functions[0] if place and place.functions else None
    if not (method and method.info and method.name == "__init__"):
        return result
    is_state = any(as_base(result, each) for each in (MODULE, PARAMETER, BUFFER, IMMUTABLE))
    if not (is_state and notes.alterations.is_converted(method.info)):
        return result

    def forget(part: ProperType) -> Type | None:
        return unknown_type() if isinstance(part, Instance) and as_base(part, FLOATING) else None

    return rewritten(result, forget)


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
    if source is rvalue and _may_be_registered_anew(method.info, target.name, first):
        return unknown_type() if as_base(first, MODULE) else fill_typevars_with_any(first.type)
    if as_base(first, TENSOR):
        in_container = source is not rvalue
        is_replaced = any(_replaces(each, first, in_container=in_container) for each in elsewhere)
        if as_base(first, BUFFER) and any(_sets_a_plain_tensor(each, first) for each in events):
            result = first = as_base(first, TENSOR) or first  # the buffer becomes that very tensor
        return _without_sizes(first) if is_replaced else result
    sources = [each.source for each in elsewhere if each.kind == "set" and attributes.is_own(each)]
    if not (sources and source is rvalue and as_base(first, MODULE)):
        return result
    others = [info for each in sources for info in _classes_built(each) if info is not first.type]
    return make_simplified_union([_without_sizes(first), *map(fill_typevars_with_any, others)])


def _may_be_registered_anew(info: nodes.TypeInfo, name: str, member: Instance) -> bool:
    kinds = {"_buffers": BUFFER, "_parameters": PARAMETER, "_modules": MODULE}
    registries = [registry for registry, kind in kinds.items() if as_base(member, kind)]
    computed = under_computed_names(info.defn) if registries else []
    return any(each.may_replace(name, registries[0]) for each in computed)


def _classes_built(source: nodes.Expression | None) -> list[nodes.TypeInfo]:
    if isinstance(source, nodes.ConditionalExpr):
        return _classes_built(source.if_expr) + _classes_built(source.else_expr)
    return [info] if (info := class_built(source)) else []


def _sets_a_plain_tensor(event: Event, buffer: Instance) -> bool:
    return event.kind == "set" and class_built(event.source) is not buffer.type


def _replaces(event: Event, tensor: Instance, *, in_container: bool) -> bool:
    if in_container:
        return True
    # A buffer or a parameter is updated in its own shape, unless a new one is built.
    is_plain = tensor.type.fullname in (TENSOR, IMMUTABLE)
    return event.kind == "set" and (is_plain or class_built(event.source) is tensor.type)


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
