"""mypy's own errors that correct model code draws, and that the plugin therefore drops."""

import re

from mypy import errorcodes, nodes
from mypy.erasetype import erase_typevars
from mypy.errors import ErrorInfo
from mypy.server.subexpr import get_subexpressions
from mypy.subtypes import find_member, is_subtype
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type

from typedtensor.mypy_plugin.calls import Notes
from typedtensor.mypy_plugin.members import replace_layer, widen_attribute
from typedtensor.mypy_plugin.typetools import (
    MODULE,
    TENSOR,
    as_base,
    blurred,
    is_instance_of,
    members,
)


def is_excused(notes: Notes, error: ErrorInfo) -> bool:
    """Whether one of mypy's errors is about correct code."""
    match error.code:
        case errorcodes.OVERRIDE:
            return error.local_ctx[1] == "forward" and _specialises_a_layer(notes)
        case errorcodes.ASSIGNMENT if error.message.startswith("Incompatible default"):
            return _is_default_size(notes, error)
        case errorcodes.ASSIGNMENT:
            return widen_attribute(notes, error.line) or replace_layer(notes, error.line)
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
