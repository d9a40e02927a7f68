"""What can be trusted of a numpy array's static type."""

import re
from collections.abc import Callable
from typing import Final, TypeAlias

from mypy import nodes
from mypy.types import CallableType, Instance, TupleType, Type, get_proper_type

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import AnyDType, Value
from typedtensor._rules.dtypes import DTYPES
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.source.flow import Event, Flow
from typedtensor.mypy_plugin.types.typetools import as_base

_TypeOf: TypeAlias = Callable[[nodes.Expression], Type | None]

NDARRAY: Final = "numpy.ndarray"
# The constructors whose first argument is the shape.
_SIZED: Final = ("zeros", "ones", "empty", "full")
# numpy's stubs are often wrong about promotion: they call `uint8 + int64` uint8. They are right
# about these, whose dtype hangs on no other array's,
_CONSTRUCTORS: Final = (
    *_SIZED,
    *("arange", "linspace", "eye", "identity", "loadtxt", "frombuffer", "fromfile", "astype"),
    *("rand", "randn", "random", "normal", "uniform", "standard_normal", "randint", "integers"),
    *("argmax", "argmin", "argsort", "isnan", "isfinite"),
)
# and about these, if they are right about the one array whose dtype these keep.
_KEEPING: Final = (
    *("array", "asarray", "ascontiguousarray", "copy", "zeros_like", "ones_like", "empty_like"),
    *("reshape", "transpose", "swapaxes", "moveaxis", "flatten", "ravel", "squeeze"),
    *("expand_dims", "flip", "roll", "tile", "repeat", "sort", "stack", "concatenate"),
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
    type_of: _TypeOf,
    evaluate: Callable[[nodes.Expression], Value],
) -> Spec:
    """A numpy array as the tensor that it would become."""
    dtype = static_dtype(typ) if _is_vouched_for(array, flow, type_of, set()) else AnyDType()
    match _origin(array, flow):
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


def _is_vouched_for(
    array: nodes.Expression, flow: Flow, type_of: _TypeOf, seen: set[nodes.Expression]
) -> bool:
    """Whether an array's static dtype goes back to a constructor, `astype` or an annotation."""
    if array in seen:
        return True
    seen.add(array)
    sources: list[nodes.Expression | None] = [None]
    match array:
        case nodes.ComparisonExpr():
            return True
        case nodes.IndexExpr(base=inner) | nodes.MemberExpr(name="T" | "mT", expr=inner):
            sources = [inner]
        case nodes.ConditionalExpr(if_expr=left, else_expr=right):
            sources = [left, right]
        case nodes.NameExpr() | nodes.MemberExpr():
            sources = _sources_of_variable(array, flow, type_of)
        case nodes.CallExpr():
            sources = _sources_of_call(array, type_of)
    return all(each is not None and _is_vouched_for(each, flow, type_of, seen) for each in sources)


def _definition(name: nodes.NameExpr | nodes.MemberExpr, type_of: _TypeOf) -> nodes.Node | None:
    owner = get_proper_type(type_of(name.expr)) if isinstance(name, nodes.MemberExpr) else None
    owner = owner.partial_fallback if isinstance(owner, TupleType) else owner
    symbol = owner.type.get(name.name) if isinstance(owner, Instance) else None
    return symbol.node if symbol and not (symbol.fullname or "").startswith("numpy.") else name.node


def _sources_of_variable(
    name: nodes.NameExpr | nodes.MemberExpr, flow: Flow, type_of: _TypeOf
) -> list[nodes.Expression | None]:
    """What it may have been set to without an annotation, with None for what cannot be seen."""
    variable = _definition(name, type_of)
    is_annotated = isinstance(variable, nodes.Var) and not variable.is_inferred
    if isinstance(variable, nodes.Decorator) or (
        is_annotated and isinstance(name, nodes.MemberExpr)
    ):
        return []
    history = flow.history(name) if isinstance(name, nodes.NameExpr) else None
    sets = [each for each in history or () if each.kind == "set"]
    if history != []:
        sets = sets or [each for each in flow.events_of(name) if each.kind == "set"]
    if not sets:
        return [] if is_annotated else [None]
    return [
        None if each.unpacked_from else each.source or _iterated(each)
        for each in sets
        if not getattr(each.place.statement, "unanalyzed_type", None)
    ]


def _iterated(event: Event) -> nodes.Expression | None:
    loop = event.place.statement
    return loop.expr if isinstance(loop, nodes.ForStmt) and loop.index is event.target else None


def _sources_of_call(call: nodes.CallExpr, type_of: _TypeOf) -> list[nodes.Expression | None]:
    """The arrays whose dtype the result has, with None for a dtype that is worked out."""
    callee = call.callee
    if not isinstance(callee, nodes.NameExpr | nodes.MemberExpr):
        return [None]
    function = _definition(callee, type_of)
    if isinstance(function, nodes.FuncDef) and not function.fullname.startswith("numpy."):
        signature = function.type
        return [] if isinstance(signature, CallableType) and not signature.variables else [None]
    for argument in call.args:
        if isinstance(argument, nodes.MemberExpr) and argument.name == "dtype":
            return [argument.expr]
    converts = callee.name in ("array", "asarray") and len(call.args) > 1 and not call.arg_names[1]
    if converts or "dtype" in call.arg_names or callee.name in _CONSTRUCTORS:
        return []
    if callee.name not in _KEEPING:
        return [None]
    if isinstance(callee, nodes.MemberExpr) and not callee.fullname:  # a method
        return [callee.expr]
    return [next(iter(call.args), None)]
