"""Calls of einops. It declares `T -> T`, which is false of a type that holds a shape."""

from typing import Final

from mypy import nodes
from mypy.erasetype import erase_typevars
from mypy.types import AnyType, CallableType, FunctionLike, Overloaded, Type, get_proper_type

from typedtensor._analysis.inference import binding, values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._rules import einops as rules
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.adapter import subexpressions
from typedtensor.mypy_plugin.callees.ops import given_values
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import (
    TENSOR,
    as_base,
    members,
    rewritten,
)

FUNCTIONS: Final = {
    *(f"einops.einops.{name}" for name in ("rearrange", "reduce", "repeat", "einsum")),
    *("einops.packing.pack", "einops.packing.unpack"),
}


def is_its_type(typ: Type | None) -> bool:
    """Whether a type is that of a function of einops."""
    function = get_proper_type(typ)
    signatures = function.items if isinstance(function, FunctionLike) else []
    return any(v.fullname.startswith("einops.") for each in signatures for v in each.variables)


def loosened(notes: Notes, ctx: SignatureContext) -> CallableType:
    """A signature in which the type that is wanted of the result says nothing of the arguments."""
    return _erased(ctx.default_signature) if notes.imports_typedtensor else ctx.default_signature


def erase_where_passed_on(notes: Notes) -> None:
    """In `map(rearrange, ...)` no hook sees the calls, so the function itself is to give `Any`."""
    if "einops" not in notes.checker.modules or not (notes.analysed or notes.imports_typedtensor):
        return
    everything = subexpressions(notes.checker.tree)
    called = {each.callee for each in everything if isinstance(each, nodes.CallExpr)}
    for each in everything:
        if isinstance(each, nodes.RefExpr) and each.fullname in FUNCTIONS and each not in called:
            function = get_proper_type(getattr(each.node, "type", None))
            if isinstance(function, FunctionLike):
                forms = list(map(_erased, function.items))
                erased = Overloaded(forms) if len(forms) > 1 else forms[0]
                each.node = nodes.Var(each.fullname.rpartition(".")[2], erased)


def _erased(signature: CallableType) -> CallableType:
    erased = get_proper_type(erase_typevars(signature))
    assert isinstance(erased, CallableType)
    return erased.copy_modified(variables=[])


def check_call(name: str, call: Call) -> Type:
    """Check a call by its rule, if it is on tensors of ours."""
    if not call.arguments:
        return call.declared
    subject = _subject(call)
    given = _given(name, call)
    tensors = [each for each in values.parts(tuple(given.values())) if isinstance(each, Spec)]
    if not any(isinstance(each, Spec) for each in values.alternatives(read(subject))):
        return _in_place_of_any(call.declared, subject)
    # A Parameter gives a plain tensor, and only these three are sure to keep the dtype.
    keeps_dtype = name in ("rearrange", "repeat", "unpack") and len(tensors) == 1
    dtype = tensors[0].dtype if keeps_dtype else values.AnyDType()
    unknown = call.writer.exact(values.tensor(dtype, values.any_shape()))
    declared = rewritten(call.declared, lambda part: unknown if _is_the_tensor(part) else None)
    if call.is_indirect:
        return declared
    answer = binding.ask(getattr(rules, name), given, call.premises)
    if answer.error is not None:
        call.refuse(name, answer.error)
    if answer.result is ANYTHING or answer.result is None:
        return declared
    result = call.settled(name, tuple(given.values()), answer.result, answer.divisions)
    return call.writer.result(result, declared)


def _given(name: str, call: Call) -> dict[str, Value]:
    if name != "einsum":
        return given_values(call, getattr(rules, name))
    *tensors, pattern = map(call.value, call.arguments)
    return {"tensors": tuple(tensors), "pattern": pattern}


def _subject(call: Call) -> Type:
    """The type of the first tensor. A list's own type may have lost that to its context."""
    first = call.arguments[0]
    match first.expression:
        case (
            nodes.ListExpr(items=[item, *_])
            | nodes.TupleExpr(items=[item, *_])
            | nodes.ListComprehension(generator=nodes.GeneratorExpr(left_expr=item))
        ):
            item = item.expr if isinstance(item, nodes.StarExpr) else item
            typ = call.checker.type_of(item) or first.type
        case _:
            typ = first.type
    sequence = as_base(typ, "typing.Sequence")
    return sequence.args[0] if sequence else typ


def _is_the_tensor(typ: Type) -> bool:
    return all(isinstance(each, AnyType) or as_base(each, TENSOR) for each in members(typ))


def _in_place_of_any(declared: Type, subject: Type) -> Type:
    """What einops declares, for another library's arrays."""
    return rewritten(declared, lambda part: subject if isinstance(part, AnyType) else None)
