"""Immutable tensors in calls: a write into one is refused, and a view of one is immutable too."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from mypy import nodes
from mypy.plugin import ClassDefContext, MethodContext
from mypy.types import NoneType, ProperType, TupleType, Type, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, DTypeVariable, Value
from typedtensor._rules import memory
from typedtensor._rules.dtypes import DTYPES
from typedtensor._rules.index import RULES, VIEWS, WRITES
from typedtensor._rules.sizes.dims import Opaque, Symbol
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.callees import functions
from typedtensor.mypy_plugin.calls import Argument, Call
from typedtensor.mypy_plugin.types.typetools import (
    IMMUTABLE,
    TENSOR,
    as_base,
    is_instance_of,
    members,
    rewritten,
)

_UNWRITABLE: Final = "typedtensor._tensor.methods.Unwritable"
_VIEWING_LAYERS: Final = ("Flatten", "Identity", "Unflatten")
# Stands for a dtype that is not known, to learn whether a rule hands it on.
_SOME_DTYPE: Final = DTypeVariable(Symbol("dtype"), tuple(DTYPES))


def restore_methods(ctx: ClassDefContext) -> None:
    """Give `Immutable` back the methods that it hides, so that a call gets the run's own error."""
    info = ctx.cls.info
    info.mro = [each for each in info.mro if each is info or each.fullname != _UNWRITABLE]


def _is_immutable(typ: Type | None) -> bool:
    """Whether a value is an immutable tensor, if it is not None."""
    options = [] if typ is None else members(typ)
    tensors = [each for each in options if not isinstance(each, NoneType)]
    return bool(tensors) and all(as_base(each, IMMUTABLE) for each in tensors)


def _first(call: Call) -> Type | None:
    """The type of an op's first argument, which for a method is its receiver."""
    if isinstance(call.ctx, MethodContext) and as_base(members(call.ctx.type)[0], TENSOR):
        return call.ctx.type
    return next((each.type for each in call.arguments if not each.kind.is_star()), None)


def _options(call: Call) -> dict[str, Value]:
    return {each.name: call.value(each) for each in call.arguments if each.name}


def check_writes(key: str, call: Call) -> None:
    """Refuse a call of an op that is sure to write into an immutable argument."""
    if _is_assigned(call) and _is_immutable(_first(call)):  # as in `x.real = 0`
        call.refuse("set_item", memory.refusal())
    if (writes := WRITES.get(key)) is None:
        return
    for name in writes.parameters:
        argument = call.named(name)
        target = _first(call) if name == "input" else argument and argument.type
        if _is_immutable(target):
            options = {option: _certainly(value) for option, value in _options(call).items()}
            if writes.of_call(options):
                call.refuse(key.rpartition(".")[2], memory.refusal(name))


def _certainly(option: Value) -> object:
    """An option that is known to be on, or else False."""
    if isinstance(option, Opaque):
        return option.kind is float
    return option if isinstance(option, int | float) else False


def _is_assigned(call: Call) -> bool:
    """Whether this is a property that is being set."""
    context = call.ctx.context
    if not isinstance(context, nodes.MemberExpr):
        return False
    match call.notes.flow.statements.get(context.line):
        case nodes.AssignmentStmt(lvalues=targets):
            return context in targets
    return False


def check_data(call: Call) -> Type:
    """`x.data` of an immutable tensor is immutable, and cannot be assigned."""
    if not _is_immutable(_first(call)):
        return call.declared
    if not _is_assigned(call):
        return _frozen(call, call.declared)
    call.refuse("assigning to .data", memory.refusal())
    return call.declared


def check_initializer(name: str, call: Call) -> Type:
    """Each function of `nn.init` fills its first argument."""
    result = functions.check_call(name, call)
    if _is_immutable(_first(call)):
        call.refuse(name, memory.refusal())
    return result


def check_buffer(call: Call) -> Type:
    """A buffer that is made of an immutable tensor is immutable."""
    result, data = functions.check_call("Buffer", call), call.named("data")
    return call.writer.immutable(result) if data and _is_immutable(data.type) else result


def through_layer(rule: type[Any], call: Call, result: Type) -> Type:
    """The result of one of our layers, which is immutable if it is a view of such an input."""
    is_view = rule.__name__ in _VIEWING_LAYERS and _is_immutable(_first(call))
    return _frozen(call, result) if is_view else result


def with_views(key: str, call: Call, given: Mapping[str, Value], result: Type) -> Type:
    """An op's result, with `Immutable` for the tensors in it that are sure to be."""
    view = VIEWS.get(key, memory.NEVER)
    if view is memory.EACH:
        return _each_like_its_source(call, result)
    if view is memory.NEVER or _is_assigned(call) or not _is_immutable(_first(call)):
        return result
    source = made = values.any_tensor()
    if view is memory.IF_SAME_DTYPE:
        source, made = _before_and_after(key, call, given)
    is_known = isinstance(source, Spec) and isinstance(made, Spec)
    if is_known and memory.stays_immutable(view, source, made, _options(call) | dict(given)):
        return _frozen(call, result)
    return result


def _before_and_after(key: str, call: Call, given: Mapping[str, Value]) -> tuple[Value, Value]:
    """The tensor that a cast is given, and what its rule makes of that."""
    first = next(iter(binding.parameters(RULES[key])))
    source = values.joined([given.get(first, ANYTHING)])
    if isinstance(source, Spec) and isinstance(source.dtype, AnyDType):
        source = values.tensor(_SOME_DTYPE, source.shape)
    return source, binding.ask(RULES[key], {**given, first: source}, call.premises).result


def _each_like_its_source(call: Call, result: Type) -> Type:
    sources = [
        source
        for argument in call.arguments
        if argument.position == 0
        for source in _tensors_in(call, argument)
    ]
    if sources and all(map(_is_immutable, sources)):
        return _frozen(call, result)
    several = get_proper_type(result)
    if not (isinstance(several, TupleType) and several.length() == len(sources)):
        return result
    pairs = zip(several.items, sources, strict=True)
    return several.copy_modified(
        items=[_frozen(call, item) if _is_immutable(source) else item for item, source in pairs]
    )


def _tensors_in(call: Call, argument: Argument) -> Sequence[Type | None]:
    """The type of a tensor or of each of several, or one type for all in a sequence."""
    if isinstance(argument.expression, nodes.ListExpr):
        return list(map(call.checker.type_of, argument.expression.items))
    proper = get_proper_type(argument.type)
    if isinstance(proper, TupleType):
        return proper.items
    sequence = as_base(proper, "typing.Sequence")
    return [sequence.args[0] if sequence else proper]


def _frozen(call: Call, result: Type) -> Type:
    def freeze(part: ProperType) -> Type | None:
        return call.writer.immutable(part) if is_instance_of(part, TENSOR) else None

    return rewritten(result, freeze)
