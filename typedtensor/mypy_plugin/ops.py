"""Calls of ops: each is checked and typed by its rule."""

from collections.abc import Callable, Iterator
from typing import Any

from mypy import nodes
from mypy.plugin import MethodContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    ProperType,
    Type,
    TypeVarLikeType,
    TypeVarType,
    get_proper_type,
)

from typedtensor._rules import dtypes, suspicions
from typedtensor._rules.spec import Operand, Spec
from typedtensor.mypy_plugin import binding, values
from typedtensor.mypy_plugin.calls import SUSPICIOUS, Call
from typedtensor.mypy_plugin.conversion import TENSOR, as_base, read, rewritten, unknown_type
from typedtensor.mypy_plugin.values import ANYTHING, Typed, Value


def loosened(signature: CallableType) -> CallableType:
    """A signature that takes any tensor, so that the rule alone has anything to object to."""
    own = {variable.id for variable in signature.variables}

    def is_own(typ: ProperType) -> bool:
        return isinstance(typ, TypeVarLikeType) and typ.id in own

    def in_parameter(typ: ProperType) -> Type | None:
        if isinstance(typ, Instance) and typ.type.has_base(TENSOR):
            return typ.copy_modified(args=[unknown_type()] * len(typ.args))
        return typ.upper_bound if isinstance(typ, TypeVarType) and is_own(typ) else None

    def in_result(typ: ProperType) -> Type | None:
        if isinstance(typ, TypeVarType) and is_own(typ):
            return typ.upper_bound if as_base(typ.upper_bound, TENSOR) else unknown_type()
        return None

    return signature.copy_modified(
        arg_types=[rewritten(each, in_parameter) for each in signature.arg_types],
        ret_type=rewritten(signature.ret_type, in_result),
        variables=[each for each in signature.variables if not isinstance(each, TypeVarType)],
    )


def given_values(call: Call, rule: Callable[..., Any]) -> dict[str, Value]:
    """The values of the arguments that a rule reads."""
    wanted = binding.parameters(rule)
    given: dict[str, Value] = {}
    for argument in call.arguments:
        if argument.name in wanted and argument.name not in given:
            variadic = wanted[argument.name].kind is wanted[argument.name].VAR_POSITIONAL
            if variadic and argument.kind.is_named():
                given[argument.name] = (call.value(argument),)
            else:
                given[argument.name] = (
                    call.spread(argument.position) if variadic else call.value(argument)
                )
    return given


def check_op(name: str, rule: Callable[..., Any], written: Type | None, call: Call) -> Type:
    """Check a call by its op's rule. `written` is the op's own signature."""
    given = given_values(call, rule)
    wanted = binding.parameters(rule)
    first = "input" if "input" in wanted else next(iter(wanted), "")
    if isinstance(call.ctx, MethodContext):
        # mypy drops the names of an operator's parameters.
        unnamed = [each for each in call.arguments if each.name is None]
        names = [each for each in wanted if each != first]
        given |= {
            names[each.position]: call.value(each) for each in unnamed if each.position < len(names)
        }
        given[first] = call.receiver
    if name in ("index", "index_put_"):
        given["key"] = _index_key(call, call.arguments[0].expression)
    answer = binding.ask(rule, given)
    if answer.error is not None:
        call.refuse(name, answer.error)
    elif answer.result is not ANYTHING:
        for message in filter(None, _suspicions(call, name, rule, given, answer.result)):
            call.report(f"{name} {message}", SUSPICIOUS)
    if name.endswith("_") and not name.endswith("__") and as_base(call.declared, TENSOR):
        return call.ctx.type if isinstance(call.ctx, MethodContext) else call.arguments[0].type
    if answer.error is not None:
        return blurred(call.declared)
    result = answer.result
    if result is ANYTHING and _keeps_dtype(written) and isinstance(given.get(first), Spec):
        result = given[first].with_shape(values.any_shape())
    result = call.settled(name, tuple(given.values()), result, answer.divisions)
    return call.writer.result(result, call.declared) if result is not None else call.declared


def real_power(call: Call) -> Type:
    """Take `width ** -0.5` for a float. Its stub says Any, which would erase a tensor that it scales."""
    is_any = isinstance(get_proper_type(call.declared), AnyType)
    operands = [call.ctx.arg_types[0][0], getattr(call.ctx, "type", None)]
    real = all(
        as_base(each, "builtins.int")
        or as_base(each, "builtins.float")
        or values.is_size(read(each))
        for each in operands
    )
    return (
        call.writer.instance("builtins.float")
        if is_any and real and call.notes.imports_typedtensor
        else call.declared
    )


def blurred(typ: Type) -> Type:
    """A type with nothing known of its tensors, which can draw no second error."""

    def blur(part: ProperType) -> Type | None:
        is_tensor = isinstance(part, Instance) and part.type.fullname == TENSOR
        return (
            part.copy_modified(args=[unknown_type()] * 2)
            if is_tensor and isinstance(part, Instance)
            else None
        )

    return rewritten(typ, blur)


def _keeps_dtype(written: Type | None) -> bool:
    signature = get_proper_type(written)
    if not isinstance(signature, CallableType) or not signature.arg_types:
        return False
    first, result = as_base(signature.arg_types[0], TENSOR), as_base(signature.ret_type, TENSOR)
    return bool(
        first
        and result
        and isinstance(first.args[0], TypeVarType)
        and first.args[0] == result.args[0]
    )


def _index_key(call: Call, expression: nodes.Expression) -> Value:
    """The value of a subscript. Here alone a list differs from a tuple: it is an index tensor."""
    if isinstance(expression, nodes.TupleExpr) and not any(
        isinstance(each, nodes.StarExpr) for each in expression.items
    ):
        return tuple(_index_key(call, each) for each in expression.items)
    value = call.evaluator.value(expression)
    if as_base(
        call.checker.lookup_type_or_none(expression), "builtins.list"
    ) and values.is_sequence(value):
        item = values.item_of(value)
        return Spec(dtypes.int64, (values.length(value),)) if values.is_size(item) else ANYTHING
    is_mask = any(isinstance(each, bool) for each in values.alternatives(value))
    unreadable = isinstance(value, Typed) or (
        values.is_sequence(value) and not values.is_fixed(value)
    )
    return ANYTHING if unreadable or (is_mask and not isinstance(value, bool)) else value


def _suspicions(
    call: Call, name: str, rule: Callable[..., Any], given: dict[str, Value], result: Value
) -> Iterator[str | None]:
    tensors = {key: each for key, each in given.items() if isinstance(each, Spec)}
    if "input" not in tensors or not isinstance(result, Spec):
        return
    shape = tensors["input"].shape
    if name in ("view", "reshape") and values.is_fixed(shape + result.shape):
        yield suspicions.scrambled(shape, result.shape)
    if name == "squeeze" and given.get("dim") is None:
        yield suspicions.fragile_squeeze(shape)
    operands = [
        each.shape
        for key, each in tensors.items()
        if binding.parameters(rule)[key].annotation in (Spec, Operand)
    ]
    if (
        len(operands) == 2
        and values.is_fixed(result.shape)
        and result.shape not in operands
        and result.ndim == max(map(len, operands))
    ):
        expressions = [call.receiver_expression, *(each.expression for each in call.arguments)]
        if not any(map(_adds_a_dim, expressions)):
            yield suspicions.accidental_outer(*operands)


def _adds_a_dim(expression: nodes.Expression | None) -> bool:
    """Whether an operand is made a column on the spot, which shows that a square is meant."""
    if isinstance(expression, nodes.IndexExpr):
        keys = expression.index.items if isinstance(expression.index, nodes.TupleExpr) else []
        return any(isinstance(key, nodes.NameExpr) and key.name == "None" for key in keys)
    callee = expression.callee if isinstance(expression, nodes.CallExpr) else None
    return isinstance(callee, nodes.MemberExpr) and callee.name in ("unsqueeze", "view", "reshape")
