"""A Griffe extension that shows mkdocstrings the package as its users see it.

Griffe reads source. There, functions sit in private modules, and a method of `Tensor` is an
assignment in a private base class. So the names come from the imported package, and Griffe's
reading of each definition lends its signature, as it is written.
"""

import importlib
import inspect
import re
from typing import Any

import griffe

from scripts.manual import public_api


class PublicNames(griffe.Extension):
    """Gives each public module its public names as members of its own."""

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        griffe.DataclassesExtension().on_package(pkg=pkg)  # which would otherwise come after this
        source = pkg.modules_collection
        # All are described before any is replaced, since definitions are found through `source`.
        described = {
            module: [_described(source, *each) for each in public_api.exports(module).items()]
            for module in public_api.modules()
        }
        for name, members in described.items():
            module = source[name]
            module.docstring = griffe.Docstring(importlib.import_module(name).__doc__ or "")
            module.exports = [member.name for member in members]
            for member in members:
                module.members.pop(member.name, None)
                module.imports.pop(member.name, None)
                module.set_member(member.name, member)


def _described(source: griffe.ModulesCollection, name: str, value: Any) -> griffe.Object:
    described: griffe.Object
    if inspect.isclass(value):
        described = _class(source, name, value)
    elif inspect.isfunction(inspect.unwrap(value)):
        described = _function(name, _definition(source, value))
    else:
        kind = type(value).__name__ if type(value) in public_api.class_paths() else None
        described = griffe.Attribute(name, annotation=kind)
    described.docstring = griffe.Docstring(public_api.docstring(value))
    return described


def _definition(source: griffe.ModulesCollection, value: Any) -> Any:
    """Griffe's reading of the `def` or `class` statement that made a value."""
    value = inspect.unwrap(value)
    if "<locals>" in value.__qualname__:
        raise TypeError(f"{value.__qualname__} is public, so it needs a definition of its own")
    return source[value.__module__][value.__qualname__]


def _class(source: griffe.ModulesCollection, name: str, cls: type) -> griffe.Class:
    described = griffe.Class(name, bases=[each.__name__ for each in public_api.public_bases(cls)])
    lineage = [_definition(source, each) for each in cls.__mro__ if public_api.is_ours(each)]
    inits = [each.members["__init__"] for each in lineage if "__init__" in each.members]
    arguments = list(inits[0].parameters)[1:] if inits else []
    if any(str(each.annotation) != "NoReturn" for each in arguments):
        described.set_member("__init__", _function("__init__", inits[0], is_method=True))
    for owner in reversed(public_api.owners(cls)):
        for field in _definition(source, owner).members.values():
            is_field = isinstance(field, griffe.Attribute) and (field.annotation or field.docstring)
            if is_field and not field.name.startswith("_"):
                described.set_member(field.name, _attribute(field.name, field))
    for attribute, member in public_api.members(cls).items():
        described.set_member(attribute, _member(source, attribute, member))
    return described


def _member(source: griffe.ModulesCollection, name: str, member: Any) -> griffe.Object:
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    definition = _definition(source, function)
    described: griffe.Object
    if isinstance(member, property):
        described = _attribute(name, definition)
    else:
        described = _function(name, definition, is_method=not isinstance(member, staticmethod))
        if name.endswith("_") and not definition.name.endswith("_"):  # derived from that op
            described.returns = "Self"
    if not inspect.isfunction(member):
        described.labels.add(type(member).__name__)
    described.docstring = griffe.Docstring(public_api.docstring(member))
    return described


def _attribute(name: str, definition: griffe.Attribute | griffe.Function) -> griffe.Attribute:
    annotation = _spelt(definition.annotation, is_method=True)
    return griffe.Attribute(name, annotation=annotation, docstring=definition.docstring)


def _function(name: str, definition: griffe.Function, is_method: bool = False) -> griffe.Function:
    parameters = [
        griffe.Parameter(
            each.name,
            annotation=_spelt(each.annotation, is_method),
            kind=each.kind,
            default=_spelt(each.default, is_method),
        )
        for each in definition.parameters
    ]
    returns = None if name == "__init__" else _spelt(definition.returns, is_method)
    described = griffe.Function(
        name, parameters=griffe.Parameters(*parameters[is_method:]), returns=returns
    )
    described.overloads = [_function(name, each, is_method) for each in definition.overloads or ()]
    return described


def _spelt(expression: str | griffe.Expr | None, is_method: bool) -> str | None:
    """An expression in the names that users know."""
    if expression is None:
        return None
    text = re.sub(r"\bTensorBase\b", "Tensor", str(expression))
    text = re.sub(r"\b(devices|dtypes)\.", "", text)
    return re.sub(r"\bTarget\b", "Self", text) if is_method else text
