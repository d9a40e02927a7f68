"""What models do with their attributes and methods, and mypy alone would refuse."""

from mypy import errorcodes, nodes
from mypy.errors import ErrorInfo
from mypy.typeops import make_simplified_union
from mypy.types import Instance, Type, get_proper_type

from typedtensor.mypy_plugin import attributes
from typedtensor.mypy_plugin.calls import Notes
from typedtensor.mypy_plugin.flow import Event
from typedtensor.mypy_plugin.typetools import (
    MODULE,
    TENSOR,
    as_base,
    is_instance_of,
    members,
    unknown_type,
)
from typedtensor.mypy_plugin.variables import common_type, own_variable, retype


def excuses(notes: Notes, error: ErrorInfo) -> bool:
    """Whether one of mypy's errors is about such correct code."""
    if error.code is errorcodes.OVERRIDE:
        return error.local_ctx[1] == "forward" and _specialises_a_layer(notes)
    return error.code is errorcodes.ASSIGNMENT and _widen_attribute(notes, error.line)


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
    ours = [each for each in held if as_base(each, MODULE) or as_base(each, TENSOR)]
    if len(ours) < 2:
        return False
    others = [each for each in held if each not in ours]
    # Modules are kept apart, so that a call is checked against each.
    merged = ours if as_base(ours[0], MODULE) else [common_type([*ours], notes.writer)]
    retype(notes, target, variable, make_simplified_union([*merged, *others]))
    return True


def as_state(notes: Notes, rvalue: nodes.Context, result: Type) -> Type:
    """Forget the shape of a tensor that starts an attribute which other methods replace."""
    tensor, place = get_proper_type(result), notes.flow.places.get(rvalue)
    if not (isinstance(tensor, Instance) and as_base(tensor, TENSOR) and place):
        return result
    match place.statement, place.functions:
        case nodes.AssignmentStmt(
            lvalues=[nodes.MemberExpr(is_inferred_def=True) as target], rvalue=source
        ), [*_, method] if method.info and rvalue in _elements(source):
            events = attributes.events(notes.flow, method.info, target.name)
            elsewhere = [each for each in events if method not in each.place.functions]
            if any(
                _replaces(each, tensor, in_container=source is not rvalue) for each in elsewhere
            ):
                return tensor.copy_modified(args=[tensor.args[0], unknown_type()])
    return result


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
