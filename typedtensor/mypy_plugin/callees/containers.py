"""Sequential, ModuleList and ModuleDict, whose types record the modules that they hold."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from mypy import nodes
from mypy.errorcodes import ATTR_DEFINED
from mypy.plugin import AttributeContext, MethodContext
from mypy.subtypes import is_subtype
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    TupleType,
    Type,
    TypeVarType,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Layer, OneOf, Run, Typed, Value
from typedtensor._rules.dtypes import float32
from typedtensor._rules.errors import OpError
from typedtensor._rules.sizes.dims import Unknown
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.callees.application import (
    overrides_a_step,
    read_steps,
    through,
    write_steps,
)
from typedtensor.mypy_plugin.callees.identities import as_the_projection
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping.variables import common_type
from typedtensor.mypy_plugin.source import sequences
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import (
    MODULE_DICT,
    MODULE_LIST,
    SEQUENTIAL,
    as_base,
    rewritten,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer

_DICTS: Final = ("collections.OrderedDict", "builtins.dict")


def build_sequential(call: Call) -> Type:
    """Record a Sequential's modules in its type, and check each against the one before."""
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    untracked = declared.copy_modified(args=[unknown_type()])
    named = _named_modules(call.arguments[0].expression) if len(call.arguments) == 1 else None
    steps = call.spread(0) if named is None else call.evaluator.items([each for _, each in named])
    targets = call.targets
    # An empty one is there to be filled, unless it is the identity that a branch may replace.
    is_to_be_filled = not steps and not any(map(call.notes.flow.is_replaced, targets))
    is_stale = any(call.notes.is_stale(each.expression, each.type) for each in call.arguments)
    if is_to_be_filled or is_stale or any(map(call.notes.flow.is_changed, targets)):
        return untracked
    try:
        if not _takes_a_usual_input(steps, call):
            through(steps, values.any_tensor(), call.writer, call.premises)
    except OpError as error:
        call.refuse("Sequential", error)
        return untracked
    return declared.copy_modified(args=[write_steps(steps, call.writer)])


def _takes_a_usual_input(steps: Sequence[Value], call: Call) -> bool:
    """One input that passes spares the trying of every dtype and rank."""
    for rank in (2, 4, 3):
        with suppress(OpError):
            usual = Spec(float32, tuple(Unknown() for _ in range(rank)))
            through(steps, usual, call.writer, call.premises)
            return True
    return False


def check_sequential(call: Call) -> Type:
    """Pass a call's input through a Sequential's modules."""
    assert isinstance(call.ctx, MethodContext)
    steps = read_steps(call.ctx.type)
    if len(call.arguments) != 1 or overrides_a_step(call.ctx.type):
        return call.declared
    input = call.value(call.arguments[0])
    try:
        result = ANYTHING if steps is None else through(steps, input, call.writer, call.premises)
    except OpError as error:
        call.refuse("Sequential", error)
        return call.declared
    if steps == ():
        result = as_the_projection(call, result)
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
    if call.receiver_expression and call.notes.is_stale(call.receiver_expression, call.ctx.type):
        steps = None
    sequential = as_base(call.declared, SEQUENTIAL)
    found: Value = ANYTHING if steps is None else sequences.subscripted(steps, key)
    if sequential is not None:
        known = isinstance(key, Slice) and values.is_sequence(found)
        return sequential.copy_modified(
            args=[write_steps(found, call.writer) if known else unknown_type()]
        )
    return call.writer.exact(found) if isinstance(found, Layer | Typed) else call.declared


def _named_modules(source: nodes.Expression) -> list[tuple[str | None, nodes.Expression]] | None:
    """The keys, where literal, and the modules of a dict or an OrderedDict that is written out."""
    match source:
        case nodes.DictExpr(items=pairs) if all(key for key, _ in pairs):
            return [(_literal_key(key), module) for key, module in pairs]
        case nodes.CallExpr(callee=nodes.RefExpr(fullname=name)) if name in _DICTS:
            if all(source.arg_names):
                return list(zip(source.arg_names, source.args, strict=True))
            return _named_modules(source.args[0]) if len(source.args) == 1 else None
        case nodes.ListExpr(items=items):
            rows = [each.items for each in items if isinstance(each, nodes.TupleExpr)]
            if len(rows) == len(items) and all(len(row) == 2 for row in rows):
                return [(_literal_key(key), module) for key, module in rows]
    return None


def _literal_key(key: nodes.Expression | None) -> str | None:
    return key.value if isinstance(key, nodes.StrExpr) else None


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


def taking_any_list(_: Notes, ctx: SignatureContext) -> CallableType:
    """Let `Sequential(*layers)` take the `list[object]` that mypy makes of unlike layers."""
    signature = ctx.default_signature
    is_spread = isinstance(ctx.context, nodes.CallExpr) and nodes.ARG_STAR in ctx.context.arg_kinds
    if is_spread and signature.arg_kinds == [nodes.ARG_STAR]:
        return signature.copy_modified(arg_types=[unknown_type()])
    return signature


def build_module_list(call: Call) -> Type:
    """A ModuleList's element type is what its modules have in common."""
    items = call.evaluator.spread(call.arguments[0].expression) if call.arguments else ()
    return _holding(items, call)


def build_module_dict(call: Call) -> Type:
    """Likewise a ModuleDict's. It also records each module under a key that is written out."""
    source = call.arguments[0].expression if call.arguments else None
    if isinstance(source, nodes.DictionaryComprehension):
        return _holding([call.evaluator.value(source.value)], call)
    if not (named := source and _named_modules(source)):
        mapping = as_base(call.arguments[0].type, "typing.Mapping") if source else None
        return _holding([read(mapping.args[1])] if mapping else [], call)
    modules = call.evaluator.items([module for _, module in named])
    built, write = _holding(modules, call), call.writer
    keys = [key for key, _ in named]
    if any(map(call.notes.flow.is_changed, call.targets)):
        return _holding([], call)
    if None in keys:
        return built
    entries = [
        write.tuple_of([write.exact(k), item_type(m, write)])
        for k, m in zip(keys, modules, strict=True)
    ]
    return built.copy_modified(args=[built.args[0], write.tuple_of(entries)])


def _entries(typ: Type) -> dict[object, Type] | None:
    module_dict = as_base(typ, MODULE_DICT)
    recorded = get_proper_type(module_dict.args[1]) if module_dict else None
    if not isinstance(recorded, TupleType):
        return None
    pairs = [each for each in map(get_proper_type, recorded.items) if isinstance(each, TupleType)]
    return {read(pair.items[0]): pair.items[1] for pair in pairs}


def index_module_dict(call: Call) -> Type:
    """The module under a key."""
    assert isinstance(call.ctx, MethodContext)
    key = call.value(call.arguments[0])
    entries = _entries(call.ctx.type) if isinstance(key, str) else None
    return entries.get(key, call.declared) if entries else call.declared


def module_dict_attribute(name: str, ctx: AttributeContext) -> Type:
    """The module under a key, as an attribute."""
    entries = _entries(ctx.type)
    if entries is None or not isinstance(get_proper_type(ctx.default_attr_type), AnyType):
        return ctx.default_attr_type
    if name not in entries:
        keys = ", ".join(map(str, entries))
        ctx.api.fail(f'ModuleDict has no "{name}", only {keys}', ctx.context, code=ATTR_DEFINED)
    return entries.get(name, ctx.default_attr_type)


def item_type(module: Value, writer: Writer) -> Type:
    """A module's type. A ModuleList that is written out is a tuple too, so that it unpacks."""
    if isinstance(module, Run | OneOf):
        options = module.options if isinstance(module, OneOf) else [module.item]
        return common_type([item_type(each, writer) for each in options], writer)
    if not values.is_sequence(module):
        return writer.exact(module)
    types = [item_type(each, writer) for each in module]
    if types and values.is_fixed(module) and len(set(types)) > 1:
        return TupleType(types, writer.instance(MODULE_LIST, unknown_type()))
    return writer.instance(MODULE_LIST, common_type(types, writer) if types else unknown_type())


def _holding(modules: Sequence[Value], call: Call) -> Instance:
    declared = get_proper_type(call.declared)
    assert isinstance(declared, Instance)
    types = [item_type(each, call.writer) for each in modules]
    annotated = as_base(call.checker.expected_type, declared.type.fullname)
    if annotated and all(is_subtype(each, annotated.args[0]) for each in types):
        return annotated
    element = common_type(types, call.writer) if types else unknown_type()
    return declared.copy_modified(args=[element, *declared.args[1:]])
