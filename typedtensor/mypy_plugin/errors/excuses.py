"""mypy's own errors that correct model code draws, and that the plugin therefore drops."""

from mypy import errorcodes, nodes
from mypy.erasetype import erase_typevars
from mypy.meet import is_overlapping_types
from mypy.subtypes import find_member, is_subtype
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    Type,
    TypeVarType,
    get_proper_type,
)
from mypy.typevars import fill_typevars

from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.adapter import ErrorInfo, subexpressions
from typedtensor.mypy_plugin.callees.functions import is_configuration
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping.members import replace_layer, widen_attribute
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import (
    MODULE,
    SEQUENTIAL,
    SHAPE,
    TENSOR,
    as_base,
    blurred,
    is_instance_of,
    members,
    mentions,
)


def is_excused(notes: Notes, error: ErrorInfo) -> bool:
    """Whether one of mypy's errors is about correct code."""
    match error.code:
        case errorcodes.OVERRIDE:
            return notes.checker.method_name == "forward" and _specialises_a_layer(notes)
        case errorcodes.ASSIGNMENT:
            return (
                _is_default_size(notes, error)
                or _is_default_of_a_field(notes, error.line)
                or widen_attribute(notes, error.line)
                or replace_layer(notes, error.line, error.column)
            )
        case errorcodes.CALL_ARG | errorcodes.ARG_TYPE:
            is_in_a_field = error.code is errorcodes.ARG_TYPE and _is_default_of_a_field(
                notes, error.line, error.column
            )
            return is_in_a_field or _suits_one_module(notes, error)
        case errorcodes.LIST_ITEM:
            return _lists_several_ranks(notes, error)
        case errorcodes.NO_ANY_RETURN:
            return _returns_an_item(notes, error.line)
    return False


def _is_default_size(notes: Notes, error: ErrorInfo) -> bool:
    """Whether it is a `width: E = 512`. A call that leaves it out leaves `E` open."""
    functions = [each for each in notes.flow.at_exit if isinstance(each, nodes.FuncDef)]
    return notes.imports_typedtensor and any(
        is_instance_of(get_proper_type(wanted.upper_bound), "builtins.int")
        and is_subtype(_type_of(notes, default), wanted.upper_bound)
        for function in functions
        if isinstance(function.type, CallableType)
        for argument, wanted in zip(function.arguments, function.type.arg_types, strict=False)
        if (default := argument.initializer) and isinstance(wanted, TypeVarType)
        if (default.line, default.column) == (error.line, error.column)
    )


def _is_default_of_a_field(notes: Notes, line: int, column: int | None = None) -> bool:
    """Likewise for a field of a configuration, whose constructor the plugin checks."""
    info, statement = notes.checker.active_class, notes.flow.statements.get(line)
    if not (info and isinstance(statement, nodes.AssignmentStmt) and notes.imports_typedtensor):
        return False
    wanted, default = get_proper_type(statement.type), statement.rvalue
    match default:
        case nodes.CallExpr(callee=nodes.RefExpr(fullname="dataclasses.field")) if (
            "default" in default.arg_names
        ):
            default = default.args[default.arg_names.index("default")]
    return (
        isinstance(wanted, TypeVarType)
        and column in (None, default.column)
        and is_configuration(fill_typevars(info))
        and is_instance_of(get_proper_type(wanted.upper_bound), "builtins.int")
        and is_subtype(notes.checker.infer(default), wanted.upper_bound)
    )


def _suits_one_module(notes: Notes, error: ErrorInfo) -> bool:
    """Whether a module picked from unlike ones gets the arguments that one of them takes."""
    here = notes.flow.nodes_at(error.line, error.column)
    for call in subexpressions(notes.flow.places[here[0]].statement) if here else ():
        if not isinstance(call, nodes.CallExpr) or set(call.arg_kinds) != {nodes.ARG_POS}:
            continue
        culprits = call.args if error.code is errorcodes.ARG_TYPE else [call]
        if any(each in here for each in culprits) and _is_picked(notes, call):
            modules = members(_type_of(notes, call.callee))
            if len(modules) > 1:
                arguments = [_type_of(notes, each) for each in call.args]
                return any(_takes(each, arguments) for each in modules)
    return False


def _is_picked(notes: Notes, call: nodes.CallExpr) -> bool:
    """Whether the callee is chosen from a list by its position, or by a test in a loop over it."""
    if not isinstance(call.callee, nodes.NameExpr):
        return isinstance(call.callee, nodes.IndexExpr)
    event = next(iter(notes.flow.history(call.callee) or ()), None)
    if event is None or not event.rebinds:
        return False
    statement = event.place.statement
    if not isinstance(statement, nodes.ForStmt):
        return isinstance(event.source, nodes.IndexExpr) or event.unpacked_from is not None
    # `for norm, attention in self.blocks` takes each block's modules by position.
    if statement.index is not event.target and not isinstance(statement.expr, nodes.CallExpr):
        return True
    return notes.flow.condition_at(call) is not notes.flow.condition_at(statement)


def _type_of(notes: Notes, expression: nodes.Expression) -> Type:
    """Where mypy tries an expression in several contexts, its errors come before its types."""
    return notes.checker.type_of(expression) or notes.checker.infer(expression)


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


def _lists_several_ranks(notes: Notes, error: ErrorInfo) -> bool:
    """mypy joins shapes of several ranks into a type that it then finds too narrow for one."""
    context = notes.checker.expected_type
    here = notes.flow.nodes_at(error.line, error.column)
    if not here or (context and mentions(context, lambda part: is_instance_of(part, SHAPE))):
        return False
    for display in subexpressions(notes.flow.places[here[0]].statement):
        if isinstance(display, nodes.ListExpr) and any(each in here for each in display.items):
            types = [_type_of(notes, each) for each in display.items]
            tensors = [each for each in map(read, types) if isinstance(each, Spec)]
            if len(tensors) < len(types) or len({each.ndim for each in tensors}) == 1:
                return False
            return context is None or all(
                is_subtype(notes.writer.instance("builtins.list", each), erase_typevars(context))
                for each in types
            )
    return False


def _returns_an_item(notes: Notes, line: int) -> bool:
    """Whether the `Any` that is returned as a number is the number in a tensor of unknown dtype."""
    statement = notes.flow.statements.get(line)
    if not isinstance(statement, nodes.ReturnStmt) or statement.expr is None:
        return False
    numbers = [notes.writer.instance(f"builtins.{name}") for name in ("bool", "float", "complex")]
    is_number = any(is_subtype(each, notes.checker.return_type) for each in numbers)
    return is_number and _is_any_by_item(notes, statement.expr)


def _is_any_by_item(notes: Notes, expression: nodes.Expression) -> bool:
    match expression:
        case nodes.CallExpr(callee=nodes.MemberExpr(name="item", expr=tensor)):
            return all(as_base(each, TENSOR) for each in members(_type_of(notes, tensor)))
        case nodes.OpExpr(left=left, right=right):
            operands = [left, right]
        case nodes.ComparisonExpr():
            operands = expression.operands
        case nodes.UnaryExpr():
            operands = [expression.expr]
        case nodes.CallExpr(callee=nodes.RefExpr(fullname=name)) if name.startswith("builtins."):
            operands = expression.args
        case _:
            return False
    unknown = [e for e in operands if isinstance(get_proper_type(_type_of(notes, e)), AnyType)]
    return bool(unknown) and all(_is_any_by_item(notes, each) for each in unknown)


def _specialises_a_layer(notes: Notes) -> bool:
    """Whether a `forward` differs from ours only in names, dtypes, shapes and what is optional."""
    info = notes.checker.active_class
    base = next((each for each in info.mro[1:] if "forward" in each.names), None) if info else None
    if not (info and base and base.fullname.startswith("typedtensor.")):
        return False
    instance = fill_typevars(info)
    if not isinstance(instance, Instance) or not (parent := as_base(instance, base.fullname)):
        return False
    own, ours = (get_proper_type(find_member("forward", each, each)) for each in (instance, parent))
    if not (isinstance(own, CallableType) and isinstance(ours, FunctionLike)):
        return False
    if base.fullname == SEQUENTIAL:
        return True  # a chain takes and gives whatever its modules do
    return any(_overlaps(own, each) for each in ours.items)


def _overlaps(own: CallableType, ours: CallableType) -> bool:
    written, inherited = (
        [blurred(erase_typevars(each)) for each in (forward.ret_type, *forward.arg_types)]
        for forward in (own, ours)
    )
    return (
        own.min_args <= ours.max_possible_positional_args()
        and ours.min_args <= own.max_possible_positional_args()
        and all(map(is_overlapping_types, written, inherited))
    )
