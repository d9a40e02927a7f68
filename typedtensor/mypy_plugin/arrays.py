"""What can be trusted of a numpy array's static type."""

import re
from collections.abc import Callable
from typing import Final

from mypy import nodes
from mypy.server.subexpr import get_subexpressions
from mypy.types import Instance, Type, get_proper_type

from typedtensor._rules.dtypes import DTYPES, Complex128, Float64, Inexact
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin import values
from typedtensor.mypy_plugin.flow import Event, Flow
from typedtensor.mypy_plugin.typetools import as_base
from typedtensor.mypy_plugin.values import AnyDType, Value

NDARRAY: Final = "numpy.ndarray"
# The constructors whose first argument is the shape.
_SIZED: Final = ("zeros", "ones", "empty", "full")
_CONSTRUCTORS: Final = (
    *_SIZED,
    *("array", "asarray", "arange", "linspace", "eye", "identity", "loadtxt", "frombuffer"),
    *("astype", "rand", "randn", "random", "normal", "uniform", "standard_normal"),
)
# The stubs say that these keep an integer dtype, which they may widen or make floating.
_WIDENING: Final = ("cumsum", "cumprod", "cumulative_sum", "cumulative_prod", "sum", "prod", "clip")
_KINDS: Final = {
    "signedinteger": "int",
    "unsignedinteger": "uint",
    "floating": "float",
    "complexfloating": "complex",
}


def as_tensor(
    array: nodes.Expression,
    typ: Type | None,
    flow: Flow,
    evaluate: Callable[[nodes.Expression], Value],
) -> Spec:
    """A numpy array as the tensor that it would become."""
    origin, dtype = _origin(array, flow), static_dtype(typ)
    # The stubs give the widest dtypes to arithmetic on narrower arrays too.
    is_doubtful = isinstance(dtype, Float64 | Complex128) or (
        not isinstance(dtype, Inexact) and _may_have_widened(origin, flow)
    )
    if is_doubtful and not (_is_witness(array) or _is_witness(origin)):
        dtype = AnyDType()
    match origin:
        case nodes.CallExpr(
            callee=nodes.RefExpr(fullname=name), args=[size, *_], arg_kinds=[nodes.ARG_POS, *_]
        ):
            sizes = evaluate(size)
            shape = sizes if values.is_sequence(sizes) else (sizes,)
            is_sized = name.startswith("numpy.") and name.rpartition(".")[2] in _SIZED
            if is_sized and all(map(values.is_size, shape)):
                return values.tensor(dtype, shape)
    return values.tensor(dtype, values.any_shape())


def static_dtype(array: Type | None) -> Value:
    """The dtype that numpy's stubs give an array."""
    base = as_base(array, NDARRAY)
    dtype = as_base(base.args[1], "numpy.dtype") if base else None
    scalar = get_proper_type(dtype.args[0]) if dtype else None
    if not isinstance(scalar, Instance):
        return AnyDType()
    name = scalar.type.name
    if name in _KINDS:
        bits = [
            re.fullmatch(r"numpy\.[\w.]*_(\d+)Bit", str(get_proper_type(arg)))
            for arg in scalar.args
        ]
        name = _KINDS[name] + str(sum(int(each[1]) for each in bits if each)) if all(bits) else ""
    return next((each for each in DTYPES if each.name == name), AnyDType())


def _origin(array: nodes.Expression, flow: Flow) -> nodes.Expression:
    """What a variable was set to, or else the expression itself."""
    match flow.history(array) if isinstance(array, nodes.NameExpr) else None:
        case [Event(kind="set", source=nodes.Expression() as source, unpacked_from=None), *_]:
            return source
    return array


def _may_have_widened(array: nodes.Expression, flow: Flow) -> bool:
    pending, seen = [array], set[nodes.Expression]()
    while pending:
        for each in set(get_subexpressions(pending.pop())) - seen:
            if isinstance(each, nodes.MemberExpr) and each.name in _WIDENING:
                return True
            seen.add(each)
            pending.append(_origin(each, flow))
    return False


def _is_witness(expression: nodes.Expression) -> bool:
    """Whether an expression's dtype comes from a constructor, `astype` or an annotation."""
    if isinstance(expression, nodes.RefExpr):
        variable = expression.node
        return isinstance(variable, nodes.Var) and not variable.is_inferred
    callee = expression.callee if isinstance(expression, nodes.CallExpr) else None
    if not isinstance(callee, nodes.NameExpr | nodes.MemberExpr):
        return False
    annotated = isinstance(callee.node, nodes.FuncDef) and not callee.fullname.startswith("numpy.")
    # These two keep the static dtype of an array that they are given, right or wrong.
    passes_on = (
        callee.name in ("array", "asarray")
        and isinstance(expression, nodes.CallExpr)
        and len(expression.args) == 1
    )
    return annotated or (callee.name in _CONSTRUCTORS and not passes_on)
