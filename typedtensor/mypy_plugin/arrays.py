"""What can be trusted of a numpy array's static type."""

import re
from collections.abc import Callable
from typing import Final

from mypy import nodes
from mypy.types import Instance, Type, get_proper_type

from typedtensor._rules.dtypes import DTYPES, Complex128, Float64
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
    origin = array
    match flow.history(array) if isinstance(array, nodes.NameExpr) else None:
        case [Event(kind="set", source=nodes.Expression() as source, unpacked_from=None), *_]:
            origin = source
    dtype = static_dtype(typ)
    if _needs_a_witness(dtype) and not (_is_witness(array) or _is_witness(origin)):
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


def _needs_a_witness(dtype: Value) -> bool:
    """Whether the stubs also give this dtype to arithmetic on narrower arrays."""
    return isinstance(dtype, Float64 | Complex128)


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
