"""The transforms of `func`: what stays true of a function's result once its shapes have changed."""

from collections.abc import Callable
from typing import Final

from mypy.erasetype import erase_typevars
from mypy.subtypes import find_member
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    UnpackType,
    get_proper_type,
)

from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.types.typetools import (
    MODULE,
    TENSOR,
    as_base,
    blurred,
    mentions,
    rewritten,
    unknown_type,
)


def _signature(call: Call) -> CallableType | None:
    """That of the function or module which a transform is given, less its own type variables."""
    given = get_proper_type(call.arguments[0].type) if call.arguments else None
    if isinstance(given, Instance) and as_base(given, MODULE):
        if call.notes.is_stale(call.arguments[0].expression, given):
            return None
        given = get_proper_type(find_member("forward", given, given))
    if not isinstance(given, CallableType):
        return None
    erased = get_proper_type(erase_typevars(given, {each.id for each in given.variables}))
    return erased if isinstance(erased, CallableType) else None


def _without_shapes(typ: Type) -> Type:
    """The tensors' dtypes, and the tuples, lists and dicts around them."""
    proper = get_proper_type(typ)
    if tensor := as_base(proper, TENSOR):
        return tensor.copy_modified(args=[tensor.args[0], unknown_type()])
    if isinstance(proper, TupleType) and proper.partial_fallback.type.fullname == "builtins.tuple":
        items = list(map(_without_shapes, proper.items))
        is_fixed = not any(isinstance(each, UnpackType) for each in proper.items)
        fallback = proper.partial_fallback.copy_modified(args=[unknown_type()])
        return TupleType(items, fallback) if is_fixed else unknown_type()
    containers = ("builtins.tuple", "builtins.list", "builtins.dict")
    if isinstance(proper, Instance) and proper.type.fullname in containers:
        return proper.copy_modified(args=[*proper.args[:-1], _without_shapes(proper.args[-1])])
    return unknown_type()


def _giving(result: Type, call: Call) -> Type:
    declared = get_proper_type(call.declared)
    if not isinstance(declared, CallableType):
        return call.declared
    return declared.copy_modified(ret_type=result)


def _is_record(typ: ProperType) -> bool:
    """Whether its class fixes the shapes of its tensors, so that a batch has another class."""
    is_named = isinstance(typ, TupleType) and typ.partial_fallback.type.is_named_tuple
    return is_named or isinstance(typ, TypedDictType)


def _batched(part: ProperType) -> Type | None:
    if _is_record(part):
        return unknown_type()
    return _without_shapes(part) if as_base(part, TENSOR) else None


def _vmap(call: Call) -> Type:
    """The result has the function's dtypes only if the arguments are held to its dtypes."""
    function, declared = _signature(call), get_proper_type(call.declared)
    if function is None or not isinstance(declared, CallableType):
        return call.declared
    result = _without_shapes(function.ret_type)
    is_unchecked = any(mentions(each, _is_record) for each in function.arg_types)
    return declared.copy_modified(
        arg_types=[rewritten(each, _batched) for each in function.arg_types],
        arg_kinds=function.arg_kinds,
        arg_names=function.arg_names,
        is_ellipsis_args=function.is_ellipsis_args,
        ret_type=blurred(result) if is_unchecked else result,
    )


def _vjp(call: Call) -> Type:
    """Only a lone primal is held to the function's signature."""
    is_checked = {"others", "primals"}.isdisjoint(call.ctx.callee_arg_names)
    return call.declared if is_checked else blurred(call.declared)


def _jacobian(call: Call) -> Type:
    """A tensor's Jacobian is nested as the first argument is, and has its dtypes."""
    function = _signature(call)
    if function is None or call.named("argnums") or call.named("has_aux"):
        return call.declared
    first = function.argument_by_position(0)
    if first is None or not as_base(function.ret_type, TENSOR):
        return call.declared
    return _giving(_without_shapes(first.typ), call)


def _functional_call(call: Call) -> Type:
    """The tensors that stand in for the parameters may have other dtypes, too."""
    forward = _signature(call)
    return blurred(_without_shapes(forward.ret_type)) if forward else call.declared


HOOKS: Final[dict[str, Callable[[Call], Type]]] = {
    "typedtensor.func._gradients.vjp": _vjp,
    "typedtensor.func._jacobians.hessian": _jacobian,
    "typedtensor.func._jacobians.jacrev": _jacobian,
    "typedtensor.func._modules.functional_call": _functional_call,
    "typedtensor.func._vmap.vmap": _vmap,
}
