"""Sequential, ModuleList and ModuleDict, whose types record the modules that they hold."""

from collections.abc import Sequence

from mypy import nodes
from mypy.plugin import MethodContext
from mypy.subtypes import is_subtype
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type

from typedtensor._rules.errors import OpError
from typedtensor._rules.indexing import Slice
from typedtensor.mypy_plugin import sequences, values
from typedtensor.mypy_plugin.application import read_steps, through, write_steps
from typedtensor.mypy_plugin.calls import Call, Notes, SignatureContext
from typedtensor.mypy_plugin.reading import read
from typedtensor.mypy_plugin.typetools import SEQUENTIAL, as_base, rewritten, unknown_type
from typedtensor.mypy_plugin.values import ANYTHING, Layer, Run, Typed, Value
from typedtensor.mypy_plugin.variables import common_type


def build_sequential(call: Call) -> Type:
    """Record a Sequential's modules in its type, and check each against the one before."""
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    untracked = declared.copy_modified(args=[unknown_type()])
    named = _named_modules(call.arguments[0].expression) if len(call.arguments) == 1 else None
    steps = call.spread(0) if named is None else call.evaluator.items(named)
    place = call.notes.flow.places.get(call.ctx.context)
    statement = place and place.statement
    targets = statement.lvalues if isinstance(statement, nodes.AssignmentStmt) else []
    # An empty one is there to be filled, unless it is the identity that a branch may replace.
    is_to_be_filled = not steps and not any(map(call.notes.flow.is_replaced, targets))
    if is_to_be_filled or any(map(call.notes.flow.is_changed, targets)):
        return untracked
    try:
        through(steps, values.any_tensor(), call.writer)
    except OpError as error:
        call.refuse("Sequential", error)
        return untracked
    return declared.copy_modified(args=[write_steps(steps, call.writer)])


def check_sequential(call: Call) -> Type:
    """Pass a call's input through a Sequential's modules."""
    assert isinstance(call.ctx, MethodContext)
    steps = read_steps(call.ctx.type)
    if len(call.arguments) != 1:
        return call.declared
    input = call.value(call.arguments[0])
    try:
        result = ANYTHING if steps is None else through(steps, input, call.writer)
    except OpError as error:
        call.refuse("Sequential", error)
        return call.declared
    result = call.settled(
        "Sequential", input, values.any_tensor() if result is ANYTHING else result
    )
    return (
        call.writer.exact(result)
        if values.is_sequence(result)
        else call.writer.result(result, call.declared)
    )


def index_sequential(call: Call) -> Type:
    """The module at a position of a Sequential, or a slice of them."""
    assert isinstance(call.ctx, MethodContext)
    steps, key = read_steps(call.ctx.type), call.value(call.arguments[0])
    sequential = as_base(call.declared, SEQUENTIAL)
    found: Value = ANYTHING if steps is None else sequences.subscripted(steps, key)
    if sequential is not None:
        known = isinstance(key, Slice) and values.is_sequence(found)
        return sequential.copy_modified(
            args=[write_steps(found, call.writer) if known else unknown_type()]
        )
    return call.writer.exact(found) if isinstance(found, Layer | Typed) else call.declared


def _named_modules(source: nodes.Expression) -> list[nodes.Expression] | None:
    """The modules of a dict or an OrderedDict that is written out."""
    if isinstance(source, nodes.DictExpr):
        return (
            [module for _, module in source.items] if all(key for key, _ in source.items) else None
        )
    callee = source.callee if isinstance(source, nodes.CallExpr) else None
    if not isinstance(source, nodes.CallExpr) or not isinstance(callee, nodes.RefExpr):
        return None
    if callee.fullname not in ("collections.OrderedDict", "builtins.dict"):
        return None
    match source.args:
        case modules if all(source.arg_names):
            return modules
        case [nodes.ListExpr(items=pairs)] if all(
            isinstance(each, nodes.TupleExpr) for each in pairs
        ):
            return [each.items[-1] for each in pairs if isinstance(each, nodes.TupleExpr)]
        case [inner]:
            return _named_modules(inner)
    return None


def taking_anything(_: Notes, ctx: SignatureContext) -> CallableType:
    """A container's constructor with no element type to infer: `_holding` gives it one."""
    signature = get_proper_type(
        rewritten(
            ctx.default_signature,
            lambda part: unknown_type() if isinstance(part, TypeVarType) else None,
        )
    )
    assert isinstance(signature, CallableType)
    return signature.copy_modified(variables=[])


def build_module_list(call: Call) -> Type:
    """A ModuleList's element type is what its modules have in common."""
    items = call.evaluator.spread(call.arguments[0].expression) if call.arguments else ()
    return _holding([each.item if isinstance(each, Run) else each for each in items], call)


def build_module_dict(call: Call) -> Type:
    """A ModuleDict's element type is what its modules have in common."""
    source = call.arguments[0].expression if call.arguments else None
    if source and (named := _named_modules(source)):
        return _holding(call.evaluator.items(named), call)
    if isinstance(source, nodes.DictionaryComprehension):
        return _holding([call.evaluator.value(source.value)], call)
    mapping = as_base(call.arguments[0].type, "typing.Mapping") if source else None
    return _holding([read(mapping.args[1])] if mapping else [], call)


def _holding(modules: Sequence[Value], call: Call) -> Type:
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    types = [call.writer.exact(each) for each in modules]
    annotated = as_base(call.checker.expr_checker.type_context[-1], declared.type.fullname)
    if annotated and all(is_subtype(each, annotated.args[0]) for each in types):
        return annotated
    return declared.copy_modified(
        args=[common_type(types, call.writer) if types else unknown_type()]
    )
