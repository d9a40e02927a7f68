"""Members that a module is given from outside its class: by name, or by `weight_norm` and its like.

A new member is recorded in the instance's type, as mypy records what `hasattr` has found.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Final

from mypy import nodes
from mypy.plugin import AttributeContext
from mypy.typeops import make_simplified_union
from mypy.types import ExtraAttrs, Instance, ProperType, Type, get_proper_type

from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping.variables import own_variable
from typedtensor.mypy_plugin.source import attributes
from typedtensor.mypy_plugin.source.registrations import Registration, registration
from typedtensor.mypy_plugin.types.typetools import (
    MODULE,
    PARAMETER,
    TENSOR,
    as_base,
    members,
    unknown_type,
)

_CLASSES: Final = {"_buffers": TENSOR, "_parameters": PARAMETER}
# The class of each member that a norm adds, by what it appends to the weight's name.
_NORMS: Final = {
    "weight_norm": {"_g": PARAMETER, "_v": PARAMETER},
    "spectral_norm": {"_orig": PARAMETER, "_u": TENSOR, "_v": TENSOR},
}


def _of_class(notes: Notes, fullname: str) -> Type:
    return notes.writer.instance(fullname, unknown_type(), unknown_type())


def _member_type(notes: Notes, registered: Registration) -> Type:
    """No dtype or shape, as the name may be registered again."""
    if registered.is_none or registered.registry not in _CLASSES:
        return unknown_type()
    return _of_class(notes, _CLASSES[registered.registry])


def attribute(notes: Notes, name: str, ctx: AttributeContext, declared: Type) -> Type:
    """An attribute's type, less what a registration from outside the class may make untrue."""
    if not (isinstance(ctx.context, nodes.MemberExpr) and as_base(ctx.type, MODULE)):
        return declared
    registrations = notes.alterations.registrations_of(ctx.context.expr, name)

    def replaced(held: ProperType) -> list[Type]:
        is_tensor = as_base(held, TENSOR) is not None
        if not (is_tensor or as_base(held, MODULE)):
            return [held]
        alike = [each for each in registrations if (each.registry in _CLASSES) == is_tensor]
        return [_member_type(notes, each) for each in alike] or [held]

    if not registrations:
        return declared
    return make_simplified_union([each for held in members(declared) for each in replaced(held)])


def register(call: Call) -> Type:
    """`layer.register_buffer("mask", ...)` and its like give the layer that attribute."""
    registered, module = registration(call.ctx.context), call.receiver_expression
    if not isinstance(module, nodes.NameExpr | nodes.MemberExpr | nodes.IndexExpr):
        return call.declared
    if registered and not attributes.is_self(module):
        call.checker.forget_members(module)
        if registered.name is not None:
            _change(call.notes, module, {registered.name: _member_type(call.notes, registered)})
    return call.declared


def _norm(added: Mapping[str, str], call: Call, *, is_removed: bool) -> Type:
    module, named = call.named("module"), call.named("name")
    name = call.value(named) if named else "weight"
    if module is None or not isinstance(name, str):
        return call.declared
    changes = {
        name + suffix: None if is_removed else _of_class(call.notes, fullname)
        for suffix, fullname in added.items()
    }
    _change(call.notes, module.expression, changes)
    return _changed(call.declared, changes)


def _change(notes: Notes, module: nodes.Expression, changes: Mapping[str, Type | None]) -> None:
    """Record the changes for what follows, and for other methods if this one set the attribute."""
    present = notes.checker.type_of(module)
    variable = own_variable(notes, module) if isinstance(module, nodes.RefExpr) else None
    if isinstance(module, nodes.RefExpr) and variable and variable.type:
        notes.checker.retype(module, variable, _changed(variable.type, changes))
    if present and notes.checker.can_narrow(module):
        notes.checker.narrow(module, _changed(present, changes))


def _changed(module: Type, changes: Mapping[str, Type | None]) -> Type:
    """A module's type with some more attributes, and without those that map to None."""
    old = get_proper_type(module)
    if not (isinstance(old, Instance) and as_base(old, MODULE)):
        return module
    every = {**(old.extra_attrs.attrs if old.extra_attrs else {}), **changes}
    kept = {name: typ for name, typ in every.items() if typ and not old.type.get(name)}
    new = old.copy_modified()
    new.extra_attrs = ExtraAttrs(kept) if kept else None
    return new


HOOKS: Final[dict[str, Callable[[Call], Type]]] = {
    f"typedtensor.nn.utils._norm_hooks.{prefix}{name}": partial(
        _norm, added, is_removed=bool(prefix)
    )
    for name, added in _NORMS.items()
    for prefix in ("", "remove_")
}
