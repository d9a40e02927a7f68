"""Reading users' functions and classes, whose annotations may not exist at run time."""

import inspect
import sys
import typing
from collections.abc import Callable, Mapping
from types import GenericAlias, SimpleNamespace
from typing import (
    Annotated,
    Any,
    Final,
    TypeVar,
    TypeVarTuple,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

import typing_extensions
from typing_extensions import Format, NoDefault, TypeAliasType, get_annotations

# The class of `type` statements came in Python 3.12, and its backport is not always the same class.
_ALIAS_CLASSES: Final = (TypeAliasType, getattr(typing, "TypeAliasType", TypeAliasType))


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A function's signature. An annotation that cannot be evaluated stays a forward reference.

    From Python 3.14 a name that is imported under `TYPE_CHECKING` needs no quotes, and a plain
    `inspect.signature` raises NameError for it.
    """
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def field_annotation(cls: object, name: object) -> Any:
    """The annotation of one of a class's own fields, evaluated, or None if it has no such field.

    Those of its other fields need not exist at run time.
    """
    if not isinstance(cls, type) or not isinstance(name, str):
        return None
    written = get_annotations(cls, format=Format.FORWARDREF)
    if name not in written:
        return None
    alone = type(cls.__name__, (), {"__annotations__": {name: written[name]}})
    variables = {each.__name__: each for each in getattr(cls, "__type_params__", ())}
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    # As for `get_type_hints` of a class, a field's default does not hide a name of its module.
    return get_type_hints(alone, dict(vars(cls)), module | variables)[name]


def item_annotation(container: Any, key: object) -> Any:
    """What the annotation of a sequence, a mapping or a record says of one of its items."""
    cls, args = get_origin(container) or container, get_args(container)
    if (field := field_annotation(cls, key)) is not None:
        given = dict(zip(getattr(cls, "__parameters__", ()), args, strict=False))
        if isinstance(field, TypeVar):
            return given.get(field, field)
        variables = getattr(field, "__parameters__", ()) if get_args(field) else ()
        return field[tuple(given.get(v, v) for v in variables)] if variables else field
    if cls is tuple and isinstance(key, int) and args:
        return args[0] if args[-1] is ... or key >= len(args) else args[key]
    return args[-1] if args else Any


def evaluated(
    written: object, method: Callable[..., Any], local_names: Mapping[str, object] | None = None
) -> Any:
    """One of a function's annotations, with any string in it evaluated."""
    function = inspect.unwrap(method)
    owner = type(getattr(method, "__self__", None))
    scopes = (*reversed(owner.__mro__), function)
    variables = {p.__name__: p for each in scopes for p in getattr(each, "__type_params__", ())}
    holder = SimpleNamespace(__annotations__={"it": written})
    names = {**(local_names or {}), **variables}
    return get_type_hints(holder, getattr(function, "__globals__", {}), names)["it"]


def is_unpacked(annotation: Any) -> bool:
    """Whether it stands for any number of types, as `*Ts` does."""
    unpacks = (Unpack, typing_extensions.Unpack)
    return get_origin(annotation) in unpacks or getattr(annotation, "__unpacked__", False)


def expanded(annotation: Any) -> Any:
    """What an annotation stands for, past `Annotated` and the aliases of `type` statements."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return expanded(args[0])
    alias = origin or annotation
    if not isinstance(alias, _ALIAS_CLASSES):
        return annotation
    if origin is None:
        # As for a checker, parameters that are left out take their defaults, or else are unknown.
        args = tuple(map(_default, alias.__type_params__))
    if not alias.__type_params__:
        return expanded(alias.__value__)
    # Substitution goes by the order in which variables first appear, so put the declared one first.
    declared = (Unpack[p] if isinstance(p, TypeVarTuple) else p for p in alias.__type_params__)
    template: Any = GenericAlias(tuple, (*declared, alias.__value__))
    return expanded(get_args(template[args])[-1])


def _default(parameter: Any) -> Any:
    if (default := getattr(parameter, "__default__", NoDefault)) is not NoDefault:
        return default
    return Unpack[tuple[Any, ...]] if isinstance(parameter, TypeVarTuple) else Any
