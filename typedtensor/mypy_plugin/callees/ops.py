"""Calls of ops: each is checked and typed by its rule."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from mypy import nodes
from mypy.operators import op_methods
from mypy.plugin import AttributeContext, MethodContext
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    Type,
    TypeVarLikeType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    get_proper_type,
)

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.values import (
    ANYTHING,
    NumpyInteger,
    NumpyNumber,
    Run,
    Typed,
    Value,
)
from typedtensor._rules import dtypes, suspicions
from typedtensor._rules.errors import OpError, ShapeError
from typedtensor._rules.index import ALIASES, RULES
from typedtensor._rules.sizes.dims import Unknown
from typedtensor._rules.slices import Slice
from typedtensor._rules.spec import Keywords, Operand, Spec
from typedtensor.mypy_plugin.callees import functions, immutables
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.codes import SUSPICIOUS
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping import promotion, shapes
from typedtensor.mypy_plugin.types.reading import read, read_packed
from typedtensor.mypy_plugin.types.signatures import Signature
from typedtensor.mypy_plugin.types.typetools import (
    MODULE,
    TENSOR,
    as_base,
    blurred,
    members,
    repacked,
    rewritten,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer


def loosened(notes: Notes, ctx: SignatureContext) -> CallableType:
    """A signature that takes any tensor, so that the rule alone has anything to object to."""
    signature = ctx.default_signature
    own = frozenset(variable.id for variable in signature.variables)

    def is_own(typ: ProperType) -> bool:
        return isinstance(typ, TypeVarLikeType) and typ.id in own

    def in_parameter(typ: ProperType) -> Type | None:
        if isinstance(typ, Instance) and (typ.type.has_base(TENSOR) or typ.type.has_base(MODULE)):
            return typ.copy_modified(args=[unknown_type()] * len(typ.args))
        if packed := repacked(typ, unknown_type(), unknown_type()):
            return packed
        if isinstance(typ, UnionType) and _is_operand(typ):
            options = [rewritten(each, in_parameter) for each in typ.items]
            return UnionType([*options, notes.writer.instance("builtins.complex")])
        return typ.upper_bound if isinstance(typ, TypeVarType) and is_own(typ) else None

    def in_result(typ: ProperType) -> Type | None:
        if isinstance(typ, TypeVarType) and is_own(typ):
            return typ.upper_bound if as_base(typ.upper_bound, TENSOR) else unknown_type()
        return None

    def loosen(typ: Type) -> Type:
        if (found := notes.loosened.get((typ, signature.variables))) is None:
            found = notes.loosened[typ, signature.variables] = rewritten(typ, in_parameter)
        return found

    return signature.copy_modified(
        arg_types=list(map(loosen, signature.arg_types)),
        ret_type=rewritten(signature.ret_type, in_result) if own else signature.ret_type,
        variables=[each for each in signature.variables if not isinstance(each, TypeVarType)],
    )


def _is_operand(typ: UnionType) -> bool:
    """Whether a parameter takes a tensor, or some kinds of number in its place."""
    has_tensor = any(as_base(each, TENSOR) for each in members(typ))
    numbers = ("builtins.int", "builtins.float")
    return has_tensor and any(as_base(each, name) for each in members(typ) for name in numbers)


def given_values(call: Call, rule: Callable[..., Any]) -> dict[str, Value]:
    """The values of the arguments that a rule reads."""
    wanted = binding.parameters(rule)
    # Positional-only parameters have no names in mypy, and come in the rule's order.
    receiver = {"self", "input"} if "self" not in wanted else {"self"}
    by_position = [
        each for each in wanted if each not in receiver or not isinstance(call.ctx, MethodContext)
    ]
    given: dict[str, Value] = {}
    for argument in call.arguments:
        name = argument.name or next(iter(by_position[argument.position :]), "")
        if name in wanted and name not in given:
            if wanted[name].annotation == Keywords:
                given[name] = call.keywords(argument.position)
            elif wanted[name].kind is not wanted[name].VAR_POSITIONAL:
                given[name] = read_packed(argument.type) or call.value(argument)
            else:
                given[name] = call.spread(argument.position)
    return given


def check_op(key: str, rule: Callable[..., Any], written: Type | None, call: Call) -> Type:
    """Check a call by its op's rule. `key` is the op's in `RULES`, and `written` its signature."""
    name = key.rpartition(".")[2]
    if name in ("shape", "size"):
        call.declared = shapes.as_plain_tuple(call.notes, call.ctx.context, call.declared)
    if in_place := _as_in_place(call):
        key, name, rule = in_place, in_place, RULES[in_place]
    immutables.check_writes(key, call)
    given = given_values(call, rule)
    wanted = binding.parameters(rule)
    first = "input" if "input" in wanted else next(iter(wanted), "")
    if isinstance(call.ctx, MethodContext):
        given[first] = call.receiver
    if name in ("index", "set_item") and call.arguments:
        given["key"] = _index_key(call, call.arguments[0].expression)
    if "data" in given and given.get("dtype") is None and _holds_numpy_scalars(given["data"]):
        given["dtype"] = values.AnyDType()
    if given.get("dtype") is None and "input" not in given and "data" in given:
        given["dtype"] = _dtype_of_lists(call, given["data"])
    answer = binding.ask(rule, given, call.premises)
    if name == "__iter__":
        _check_unpacking(call)
    if answer.error is not None:
        call.refuse(name, answer.error)
    elif answer.result is not ANYTHING:
        is_wanted = call.checker.reports(SUSPICIOUS)
        doubts = _suspicions(call, name, rule, given, answer.result) if is_wanted else ()
        for message in filter(None, doubts):
            call.report(f"{name} {message}", SUSPICIOUS)
        _check_as_condition(call, answer.result)
        promotion.follow(call, rule, given, answer.result)
    if name.endswith("_") and not name.endswith("__") and as_base(call.declared, TENSOR):
        return call.ctx.type if isinstance(call.ctx, MethodContext) else call.arguments[0].type
    if answer.error is not None:
        return blurred(call.declared)
    result = _as_written(call, written) if answer.result is ANYTHING else answer.result
    result = call.settled(name, tuple(given.values()), result, answer.divisions)
    typ = call.declared if result is None else call.writer.result(result, call.declared)
    return immutables.with_views(key, call, given, typ)


def _holds_numpy_scalars(data: Value) -> bool:
    return any(isinstance(each, NumpyInteger | NumpyNumber) for each in values.parts(data))


def _dtype_of_lists(call: Call, data: Value) -> Value:
    """That of the numbers in lists of unknown length, or None if it does not need saying."""
    if not (values.is_sequence(data) and any(isinstance(each, Run) for each in values.parts(data))):
        return None
    result = binding.ask(RULES["tensor"], {"data": _one_of_each(data)}, call.premises).result
    return result.dtype if isinstance(result, Spec) else None


def _one_of_each(data: Value) -> Value:
    if isinstance(data, Run):
        return _one_of_each(data.item)
    return tuple(map(_one_of_each, data)) if values.is_sequence(data) else data


def _as_in_place(call: Call) -> str | None:
    """The op behind `x += y`, which mypy takes for `x + y` where x is a union."""
    context = call.ctx.context
    match call.notes.flow.statements.get(context.line), context:
        case nodes.OperatorAssignmentStmt(lvalue=target), nodes.OpExpr(op=op, left=left):
            if left is target is call.receiver_expression:
                return ALIASES.get(f"__i{op_methods[op][2:]}")
    return None


def _as_written(call: Call, written: Type | None) -> Value:
    """What an op's own signature says of a call that its rule cannot judge."""
    if not isinstance(proper := get_proper_type(written), CallableType):
        return ANYTHING
    signature = Signature(proper, call.writer, call.premises)
    is_method = isinstance(call.ctx, MethodContext)
    demands = signature.demands(0, call.receiver) if is_method else []
    for argument in call.arguments:
        demands += signature.demands(argument.position + is_method, call.value(argument))
    with contextlib.suppress(OpError):
        signature.solver.meet(demands)
    return read(signature.result())


def check_builtin(name: str, call: Call) -> Type:
    """Check `abs(x)` and its like by the rule of the op that they reach."""
    arguments = [each for group in call.ctx.arg_types for each in group]
    if len(arguments) != 1 or not as_base(arguments[0], TENSOR):
        return call.declared
    answer = binding.ask(RULES[name], {"input": read(arguments[0])}, call.premises)
    if answer.error is not None:
        call.refuse(name, answer.error)
    return immutables.with_views(name, call, {}, call.writer.result(answer.result, call.declared))


def check_parameter(call: Call) -> Type:
    """A Parameter is typed by its signature, and must be able to have a gradient."""
    data, requires_grad = call.named("data"), call.named("requires_grad")
    given = {
        "input": call.value(data) if data else ANYTHING,
        "requires_grad": call.value(requires_grad) if requires_grad else True,
    }
    if error := binding.ask(RULES["requires_grad_"], given, call.premises).error:
        call.refuse("Parameter", error)
    return functions.check_call("Parameter", call)


def packed_data(writer: Writer, ctx: AttributeContext) -> Type:
    """The rows of a PackedSequence have the shape of its steps."""
    if (packed := read_packed(ctx.type)) is None or not values.is_fixed(packed.shape[:1]):
        return ctx.default_attr_type
    return writer.exact(packed.with_size(0, Unknown()))


def check_requires_grad(call: Call) -> Type:
    """`x.requires_grad = True` is held to the rule of `requires_grad_`."""
    match call.notes.flow.statements.get(call.ctx.context.line):
        case nodes.AssignmentStmt(lvalues=targets, rvalue=flag) if call.ctx.context in targets:
            given = {"input": call.receiver, "requires_grad": call.evaluator.value(flag)}
            if error := binding.ask(RULES["requires_grad_"], given, call.premises).error:
                call.refuse("this assignment", error)
    return call.declared


def _check_as_condition(call: Call, result: Value) -> None:
    """No hook sees `if x > 0:` ask for a truth value, so the op inside looks out for it."""
    is_condition = isinstance(result, Spec) and call.ctx.context in call.notes.flow.conditions
    if is_condition and (
        error := binding.ask(RULES["truth"], {"input": result}, call.premises).error
    ):
        call.refuse("truth", error)


def _check_unpacking(call: Call) -> None:
    """`q, k, v = x` takes the rows of `x`, and so needs that many."""
    place = call.notes.flow.places.get(call.ctx.context)
    match place and place.statement, call.receiver:
        case nodes.AssignmentStmt(lvalues=[nodes.TupleExpr(items=targets)], rvalue=rvalue), Spec(
            _, [int(rows), *_] as shape
        ) if rvalue is call.ctx.context:
            is_flat = all(isinstance(each, nodes.RefExpr) for each in targets)
            if is_flat and rows != len(targets):
                message = f"gives {rows} rows of {values.show(shape)}, not {len(targets)}"
                call.refuse("__iter__", ShapeError(message))


def decline_as_union(ctx: AttributeContext) -> Type:
    """Make a reflected operator fail on a union of tensors.

    mypy tries that first in `x + union`, and calls no hook for it. Once it fails, mypy turns to
    `x.__add__`, or to each member in turn.
    """
    method = get_proper_type(ctx.default_attr_type)
    is_operator = isinstance(ctx.context, nodes.OpExpr | nodes.ComparisonExpr)
    if is_operator and isinstance(ctx.type, UnionType) and isinstance(method, CallableType):
        return method.copy_modified(arg_types=[UninhabitedType()] * len(method.arg_types))
    return ctx.default_attr_type


def _index_key(call: Call, expression: nodes.Expression) -> Value:
    """The value of a subscript. Here alone a list differs from a tuple: it is an index tensor."""
    if isinstance(expression, nodes.TupleExpr) and not any(
        isinstance(each, nodes.StarExpr) for each in expression.items
    ):
        keys = [_index_key(call, each) for each in expression.items]
        return (
            ANYTHING
            if any(each is ANYTHING or values.is_sequence(each) for each in keys)
            else tuple(keys)
        )
    value = call.evaluator.value(expression)
    if not values.is_sequence(value):
        if isinstance(value, Typed) and as_base(value.type, "builtins.slice"):
            return Slice(Unknown(), Unknown(), Unknown())
        return ANYTHING if any(isinstance(each, Typed) for each in values.parts(value)) else value
    if as_base(call.checker.type_of(expression), "builtins.tuple"):
        return (
            value
            if values.is_fixed(value) and not any(type(each) in (tuple, Typed) for each in value)
            else ANYTHING
        )
    shape = []
    while values.is_sequence(value):
        shape.append(values.length(value))
        value = values.item_of(value)
    if all(isinstance(each, bool) for each in values.alternatives(value)):
        return Spec(dtypes.bool_, tuple(shape))
    return Spec(dtypes.int64, tuple(shape)) if values.is_size(value) else ANYTHING


def _suspicions(
    call: Call, name: str, rule: Callable[..., Any], given: dict[str, Value], result: Value
) -> Iterator[str | None]:
    tensors = {key: each for key, each in given.items() if isinstance(each, Spec)}
    if not tensors or not isinstance(result, Spec):
        return
    shape = tensors["input"].shape if "input" in tensors else ()
    if name in ("view", "reshape") and values.is_fixed(shape + result.shape):
        yield suspicions.scrambled(*values.map_sizes((shape, result.shape), call.premises.resolved))
    if name == "squeeze" and given.get("dim") is None:
        yield suspicions.fragile_squeeze(shape)
    operands = [
        each.shape
        for key, each in sorted(tensors.items(), key=lambda pair: pair[0] != "input")
        if name in ("where", "min", "max")
        or binding.parameters(rule)[key].annotation in (Spec, Operand)
    ]
    operands = list(dict.fromkeys(operands))
    if (
        len(operands) == 2
        and values.is_fixed(result.shape)
        and result.ndim == max(map(len, operands))
        and result.shape[-1:] != (1,)
    ):
        expressions = [call.receiver_expression, *(each.expression for each in call.arguments)]
        if not any(map(_adds_a_dim, expressions)):
            in_a_loss = name == "sub" and isinstance(result.dtype, dtypes.Floating)
            yield suspicions.accidental_outer(*operands, in_a_loss=in_a_loss)


def _adds_a_dim(expression: nodes.Expression | None) -> bool:
    """Whether an operand is made a column on the spot, which shows that a square is meant."""
    if isinstance(expression, nodes.IndexExpr):
        keys = expression.index.items if isinstance(expression.index, nodes.TupleExpr) else []
        return any(isinstance(key, nodes.NameExpr) and key.name == "None" for key in keys)
    callee = expression.callee if isinstance(expression, nodes.CallExpr) else None
    return isinstance(callee, nodes.MemberExpr) and callee.name in ("unsqueeze", "view", "reshape")
