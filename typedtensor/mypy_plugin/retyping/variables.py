"""Keeping the types of local variables true as tensors of other shapes are put in them."""

from collections.abc import Iterator

from mypy import nodes
from mypy.meet import is_overlapping_types
from mypy.plugin import MethodSigContext
from mypy.typeops import make_simplified_union
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    PartialType,
    TupleType,
    Type,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.calls import SignatureContext
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.source.flow import Event
from typedtensor.mypy_plugin.source.swaps import as_written
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import (
    IMMUTABLE,
    MODULE,
    TENSOR,
    as_base,
    blurred,
    has_unknowns,
    members,
    mentions,
    rewritten,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer


def before_rebinding(notes: Notes, rvalue: nodes.Context, result: Type) -> None:
    """Stop what a variable held before from passing for what is unknown in its new value.

    mypy reads a variable as its last value met with each type that it ever had, and `Any` meets
    everything. So the types that could leak through are blurred first.
    """
    if not notes.checker.options.allow_redefinition or not has_unknowns(result):
        return
    place = notes.flow.places.get(rvalue)
    if place is None or not isinstance(statement := place.statement, nodes.AssignmentStmt):
        return
    for target in statement.lvalues:
        for name, typ in _targets(_receiving(rvalue, target, statement.rvalue), result):
            variable = name.node
            if (
                isinstance(variable, nodes.Var)
                and variable.type
                and not isinstance(variable.type, PartialType)
                and (variable.is_inferred or variable.is_argument)
            ):
                held = members(variable.type)
                kept = [
                    blurred(each) if each != typ and is_overlapping_types(each, typ) else each
                    for each in held
                ]
                if kept != held:
                    notes.checker.retype(name, variable, make_simplified_union(kept))


def _receiving(
    value: nodes.Context, target: nodes.Expression, source: nodes.Expression
) -> nodes.Expression | None:
    """The part of a target that gets one of the values in `a, b = f(x), g(x)`."""
    if source is value:
        return target
    source = as_written(source)
    if isinstance(target, nodes.TupleExpr) and isinstance(source, nodes.TupleExpr):
        found = (_receiving(value, *pair) for pair in zip(target.items, source.items, strict=False))
        return next(filter(None, found), None)
    return None


def _targets(target: nodes.Expression | None, typ: Type) -> Iterator[tuple[nodes.NameExpr, Type]]:
    proper = get_proper_type(typ)
    if isinstance(target, nodes.NameExpr):
        yield target, typ
    elif isinstance(target, nodes.TupleExpr) and isinstance(proper, TupleType):
        for item, item_type in zip(target.items, proper.items, strict=False):
            yield from _targets(item, item_type)


def common_type(types: list[Type], writer: Writer) -> Type:
    """One type for the items of a container: unknown where tensors or like modules differ."""
    flat = [each for typ in types for each in members(typ)]
    if all(isinstance(read(each), Spec) for each in flat):
        joined = writer.exact(values.joined(map(read, flat)))
        return writer.immutable(joined) if all(as_base(e, IMMUTABLE) for e in flat) else joined
    by_class: dict[object, list[Type]] = {}
    for each in flat:
        by_class.setdefault(each.type if isinstance(each, Instance) else each, []).append(each)
    return make_simplified_union([_agreed(group) for group in by_class.values()])


def _agreed(types: list[Type]) -> Type:
    """What types have in common, with Any wherever they differ."""
    first, *others = proper = [get_proper_type(each) for each in types]
    if all(each == first for each in others):
        return first
    if isinstance(first, Instance) and all(
        isinstance(each, Instance) and each.type is first.type and len(each.args) == len(first.args)
        for each in others
    ):
        columns = zip(*(each.args for each in proper if isinstance(each, Instance)), strict=True)
        return first.copy_modified(args=[_agreed(list(column)) for column in columns])
    if isinstance(first, TupleType) and all(
        isinstance(each, TupleType) and each.length() == first.length() for each in others
    ):
        columns = zip(*(each.items for each in proper if isinstance(each, TupleType)), strict=True)
        return first.copy_modified(items=[_agreed(list(column)) for column in columns])
    return unknown_type()


def holds_ours(typ: Type) -> bool:
    """Whether a type mentions a tensor or a module."""
    return mentions(typ, lambda part: bool(as_base(part, TENSOR) or as_base(part, MODULE)))


def widen_container(notes: Notes, ctx: SignatureContext, *, takes_many: bool) -> CallableType:
    """Let a list whose item type was only inferred take a tensor or module of another shape."""
    signature = ctx.default_signature
    container = ctx.type if isinstance(ctx, MethodSigContext) else None
    receiver = _receiver(notes, ctx.context)
    variable = receiver and own_variable(notes, receiver)
    if not (
        isinstance(container, Instance) and receiver and variable and variable.type and ctx.args[-1]
    ):
        return signature
    if container not in members(notes.checker.type_of(receiver) or variable.type):
        return signature
    item = get_proper_type(container.args[-1])
    is_empty = isinstance(item, AnyType) and bool(as_base(container, MODULE))
    if not (is_empty or holds_ours(item)):
        return signature
    added = _added_types(notes, ctx.args[-1][0], takes_many)
    if not added or not all(map(holds_ours, added)):
        return signature
    wider = common_type(added if is_empty else [item, *added], notes.writer)
    if wider == item:
        return signature
    widened = container.copy_modified(args=[*container.args[:-1], wider])
    notes.checker.retype(
        receiver,
        variable,
        rewritten(variable.type, lambda part: widened if part == container else None),
    )
    notes.checker.narrow(receiver, widened)
    notes.checker.check_loop_again(variable)
    parameters = [
        rewritten(each, lambda part: wider if part == item else None)
        for each in signature.arg_types
    ]
    return signature.copy_modified(
        arg_types=parameters,
        ret_type=widened
        if as_base(signature.ret_type, container.type.fullname)
        else signature.ret_type,
    )


def _receiver(notes: Notes, context: nodes.Context) -> nodes.RefExpr | None:
    place = notes.flow.places.get(context)
    statement = place.statement if place else context
    receiver = None
    match statement:
        case nodes.OperatorAssignmentStmt():
            receiver = statement.lvalue
        case nodes.AssignmentStmt(lvalues=[nodes.IndexExpr() as target]):
            receiver = target.base
        case nodes.ExpressionStmt(expr=nodes.CallExpr(callee=nodes.MemberExpr() as method)):
            receiver = method.expr
    return receiver if isinstance(receiver, nodes.RefExpr) else None


def own_variable(notes: Notes, target: nodes.RefExpr) -> nodes.Var | None:
    """The variable or attribute, if the code being checked defines it without an annotation."""
    variable = target.node
    if isinstance(target, nodes.MemberExpr):
        owner = get_proper_type(notes.checker.type_of(target.expr))
        symbol = owner.type.names.get(target.name) if isinstance(owner, Instance) else None
        variable = symbol.node if symbol else None
    if not (isinstance(variable, nodes.Var) and variable.is_inferred):
        return None
    return variable if any(_defines(each) for each in notes.flow.settings_beside(target)) else None


def _defines(event: Event) -> bool:
    return isinstance(event.target, nodes.NameExpr) or event.target.is_new_def


def _added_types(notes: Notes, argument: nodes.Expression, many: bool) -> list[Type]:
    items = argument.items if many and isinstance(argument, nodes.ListExpr) else None
    if many and (items is None or any(isinstance(each, nodes.StarExpr) for each in items)):
        return [notes.checker.infer_item(argument)]
    return [notes.checker.infer(each) for each in items or [argument]]
