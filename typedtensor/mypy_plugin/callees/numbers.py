"""Python's and numpy's numbers, where their stubs say too little or too much for tensor code."""

from typing import Final

from mypy import nodes, operators
from mypy.plugin import MethodContext
from mypy.types import AnyType, Type, UnionType, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._rules.index import ALIASES, RULES
from typedtensor.mypy_plugin.adapter import subexpressions
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.codes import DTYPE_ERROR
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import TENSOR, as_base, members

_REAL_UFUNCS: Final = [f"numpy.{name}" for name in ("sqrt", "exp", "log", "log2", "log10")]


def real_power(call: Call) -> Type:
    """Take `width ** -0.5` for a float. Its stub says Any, which would erase what it scales."""
    assert isinstance(call.ctx, MethodContext)
    return _real_result(call, [call.ctx.type, *call.ctx.arg_types[0]], "builtins.float")


def integer_power(call: Call) -> Type:
    """`2 ** n` is Any too, as `n` may be negative. Beside a tensor, say that it is a number."""
    place = call.notes.flow.places.get(call.ctx.context)
    if place is None or not isinstance(get_proper_type(call.declared), AnyType):
        return call.declared
    inner = call.ctx.context
    for outer in reversed(subexpressions(place.statement)):
        if isinstance(outer, nodes.OpExpr) and inner in (outer.left, outer.right):
            other = outer.left if inner is outer.right else outer.right
            typ = call.checker.type_of(other) or _type_of_name(other)
            if as_base(typ, TENSOR):
                return UnionType([call.writer.instance(f"builtins.{n}") for n in ("int", "float")])
            inner = outer
    return call.declared


def _type_of_name(expression: nodes.Expression) -> Type | None:
    variable = expression.node if isinstance(expression, nodes.NameExpr) else None
    return members(variable.type)[0] if isinstance(variable, nodes.Var) and variable.type else None


def real_ufunc(call: Call) -> Type:
    """Likewise take `np.sqrt(width)` for a number."""
    match call.ctx.context:
        case nodes.CallExpr(callee=nodes.RefExpr(fullname=name), args=[_]) if name in _REAL_UFUNCS:
            return _real_result(call, call.ctx.arg_types[0], "numpy.float64")
    return call.declared


def _real_result(call: Call, operands: list[Type], fullname: str) -> Type:
    is_any = isinstance(get_proper_type(call.declared), AnyType)
    real = all(as_base(each, "builtins.float") or values.is_size(read(each)) for each in operands)
    is_ours = call.notes.imports_typedtensor
    return call.writer.instance(fullname) if is_any and real and is_ours else call.declared


def yield_to_tensor(method: str, call: Call) -> Type:
    """In `3 == x` and `np.float64(2) * x`, it is the tensor that answers."""
    assert isinstance(call.ctx, MethodContext)
    match call.ctx.arg_types:
        case [[operand]] if all(as_base(each, TENSOR) for each in members(operand)):
            name = ALIASES[operators.reverse_op_methods[method]]
        case _:
            return call.declared
    tensor, number, *_ = binding.parameters(RULES[name])
    answer = binding.ask(
        RULES[name], {tensor: read(operand), number: read(call.ctx.type)}, call.premises
    )
    if answer.error is not None:
        call.refuse(name, answer.error)
    return call.writer.result(answer.result, _any_tensor(call))


def refuse_array(call: Call) -> Type:
    """numpy's stubs let an array take a tensor as its operand, and the run does not."""
    if not any(as_base(each, TENSOR) for group in call.ctx.arg_types for each in group):
        return call.declared
    message = "expected a tensor or a number, got numpy's ndarray; convert it with tt.tensor"
    call.report(message, DTYPE_ERROR)
    return _any_tensor(call)


def _any_tensor(call: Call) -> Type:
    return call.writer.exact(values.any_tensor())
