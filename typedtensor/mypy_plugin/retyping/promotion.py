"""Following a dtype that no type can spell: one that depends on a TypeVar without being it.

`Tensor[D]` times a Float32 tensor is Float64 if `D` is, and otherwise Float32. Its type says
unknown, which would pass for `D`. So the plugin keeps the dtype for each member of `D`, from op to
op, and holds it to the annotation if it is returned.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from mypy import nodes
from mypy.traverser import all_return_statements
from mypy.types import TupleType, Type, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.values import AnyDType, DTypeVariable, Value
from typedtensor._rules.dtypes import DType, show_dtype
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.codes import DTYPE_ERROR
from typedtensor.mypy_plugin.source.flow import Flow
from typedtensor.mypy_plugin.types.reading import read

_Cases: TypeAlias = Mapping[DType, DType]


def follow(call: Call, rule: Callable[..., Any], given: dict[str, Value], result: Value) -> None:
    """Work out an op's dtype for each member of the TypeVar that its function promises."""
    node, function = call.ctx.context, call.checker.function
    if not (isinstance(result, Spec) and isinstance(result.dtype, AnyDType)):
        return
    if not isinstance(function, nodes.FuncDef):
        return
    promised = [each for each in values.parts(read(call.checker.return_type)) if _is_generic(each)]
    for variable in {each.dtype for each in promised}:
        cases = call.notes.promotions[node, variable] = _cases(call, rule, given, variable)
        if wrong := [(member, dtype) for member, dtype in cases.items() if member is not dtype]:
            _refuse_returns(call, function, variable, *wrong[0])


def _is_generic(value: Value) -> bool:
    return isinstance(value, Spec) and isinstance(value.dtype, DTypeVariable)


def _cases(
    call: Call, rule: Callable[..., Any], given: dict[str, Value], variable: DTypeVariable
) -> _Cases:
    earlier = {
        tensor.dtype: cases
        for expression, tensor in _operands(call)
        if (cases := call.notes.promotions.get((_origin(call.notes.flow, expression), variable)))
        if isinstance(tensor, Spec) and isinstance(tensor.dtype, AnyDType)
    }
    dtypes = {e.dtype for e in values.parts(tuple(given.values())) if isinstance(e, Spec)}
    if not all(isinstance(each, DType) or each == variable or each in earlier for each in dtypes):
        return {}
    found = {}
    for member in call.premises.dtypes_of(variable):
        chosen = {hole: cases.get(member, hole) for hole, cases in earlier.items()}
        arguments = {k: _with(each, chosen | {variable: member}) for k, each in given.items()}
        result = binding.ask(rule, arguments, call.premises).result
        if isinstance(result, Spec) and isinstance(result.dtype, DType):
            found[member] = result.dtype
    return found


def _operands(call: Call) -> Iterator[tuple[nodes.Expression, Value]]:
    if call.receiver_expression is not None:
        yield call.receiver_expression, call.receiver
    yield from ((each.expression, call.value(each)) for each in call.arguments)


def _with(value: Value, dtypes: Mapping[Any, Value]) -> Value:
    if isinstance(value, tuple):
        return values.rebuilt(value, (_with(each, dtypes) for each in value))
    return dtypes.get(value, value) if isinstance(value, AnyDType | DTypeVariable) else value


def _origin(flow: Flow, expression: nodes.Expression) -> nodes.Expression:
    """What a variable must have been set to with no annotation, or else the expression itself."""
    history = flow.history(expression) if isinstance(expression, nodes.NameExpr) else None
    event = history[0] if history else None
    is_annotated = event and getattr(event.place.statement, "unanalyzed_type", None)
    if event and event.kind == "set" and event.source and not (event.unpacked_from or is_annotated):
        return _origin(flow, event.source)
    return expression


def _refuse_returns(
    call: Call, function: nodes.FuncDef, variable: DTypeVariable, member: DType, dtype: DType
) -> None:
    flow, node = call.notes.flow, call.ctx.context
    for statement in all_return_statements(function):
        for returned, declared in _returned(statement.expr, call.checker.return_type):
            wanted = read(declared)
            if (
                _origin(flow, returned) is node
                and _is_generic(wanted)
                and wanted.dtype == variable
                and flow.condition_at(returned) is flow.condition_at(node)
                and flow.places[returned].functions[-1] is function
            ):
                name = variable.symbol.name
                message = (
                    f"{function.name} returns {show_dtype(dtype)} when {name} is "
                    f"{show_dtype(member)}, but its annotation says {name}; convert it with .to()"
                )
                call.report(message, DTYPE_ERROR, at=returned)


def _returned(
    expression: nodes.Expression | None, declared: Type
) -> Iterator[tuple[nodes.Expression, Type]]:
    record = get_proper_type(declared)
    if isinstance(expression, nodes.TupleExpr) and isinstance(record, TupleType):
        if len(expression.items) == record.length():
            yield from zip(expression.items, record.items, strict=True)
    elif expression is not None:
        yield expression, declared
