"""ParameterList and ParameterDict, which hold tensors of any dtypes and shapes unless annotated."""

from mypy import nodes
from mypy.erasetype import replace_meta_vars
from mypy.expandtype import expand_type
from mypy.types import AnyType, CallableType, Instance, Type, get_proper_type

from typedtensor.mypy_plugin.adapter import has_erased_component
from typedtensor.mypy_plugin.callees.containers import item_type
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping.variables import common_type
from typedtensor.mypy_plugin.types.typetools import TENSOR, as_base, members, unknown_type


def expecting_a_dict(_: Notes, ctx: SignatureContext) -> CallableType:
    """Where pairs would do as well, mypy types a dict that is written out by its values alone."""
    signature = ctx.default_signature
    match ctx.args:
        case [[nodes.DictExpr() | nodes.DictionaryComprehension()]]:
            if mappings := [
                each for each in members(signature.arg_types[0]) if as_base(each, "typing.Mapping")
            ]:
                return signature.copy_modified(arg_types=[mappings[0]])
    return signature


def loosened(notes: Notes, ctx: SignatureContext) -> CallableType:
    """The constructor, which holds its tensors only to what an annotation says of them."""
    signature = expecting_a_dict(notes, ctx)
    built = get_proper_type(signature.ret_type)
    context = notes.checker.expected_type
    assert isinstance(built, Instance)
    options = members(replace_meta_vars(context, unknown_type())) if context else []
    expected = next(filter(None, (as_base(each, built.type.fullname) for each in options)), None)
    is_annotated = expected is not None and not has_erased_component(expected)
    arguments = expected.args if expected and is_annotated else [unknown_type()] * 2
    solved = {each.id: typ for each, typ in zip(signature.variables, arguments, strict=False)}
    return expand_type(signature, solved).copy_modified(variables=[])


def build_list(call: Call) -> Type:
    """A ParameterList has what its tensors have in common, unless others may join them."""
    declared, notes = get_proper_type(call.declared), call.notes
    assert isinstance(declared, Instance)
    is_annotated = not all(isinstance(get_proper_type(each), AnyType) for each in declared.args)
    if is_annotated or not call.arguments:
        return declared
    if any(
        notes.flow.is_changed(each) or notes.alterations.is_altered(each) for each in call.targets
    ):
        return declared
    items = call.evaluator.spread(call.arguments[0].expression)
    types = [item_type(each, call.writer) for each in items]
    common = as_base(common_type(types, call.writer), TENSOR) if types else None
    return declared.copy_modified(args=list(common.args)) if common else declared
