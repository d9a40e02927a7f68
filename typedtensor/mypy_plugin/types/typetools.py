"""Looking into mypy's types, and the names by which mypy knows our classes."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

from mypy.maptype import map_instance_to_supertype
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypeOfAny,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules import dtypes
from typedtensor._rules.sizes.dims import Dim

TENSOR: Final = "typedtensor._tensor.tensor.Tensor"
IMMUTABLE: Final = "typedtensor._tensor.tensor.Immutable"
FLOATING: Final = "typedtensor._rules.dtypes.Floating"
PARAMETER: Final = "typedtensor.nn._parameter.Parameter"
BUFFER: Final = "typedtensor.nn._parameter.Buffer"
PACKED: Final = "typedtensor.nn._packed.PackedSequence"
SHAPE: Final = "typedtensor._shape.Shape"
SIZE: Final = "typedtensor._size.Size"
MODULE: Final = "typedtensor.nn._module.Module"
LAYER: Final = "typedtensor.nn._protocol.Layer"
SEQUENTIAL: Final = "typedtensor.nn._layers.containers.Sequential"
MODULE_LIST: Final = "typedtensor.nn._layers.containers.ModuleList"
MODULE_DICT: Final = "typedtensor.nn._layers.containers.ModuleDict"
PARAMETER_DICT: Final = "typedtensor.nn._layers.parameter_containers.ParameterDict"
SEQUENCES: Final = ("builtins.tuple", "builtins.list", "typing.Sequence")
DTYPE: Final = f"{dtypes.__name__}.DType"

ARITHMETIC: Final[dict[str, Callable[[Any, Any], Dim]]] = {
    "typedtensor._typing.Add": operator.add,
    "typedtensor._typing.Sub": operator.sub,
    "typedtensor._typing.Mul": operator.mul,
    "typedtensor._typing.FloorDiv": operator.floordiv,
}


def unknown_type() -> AnyType:
    """`Any`, of the kind that mypy's strictness flags leave alone."""
    return AnyType(TypeOfAny.special_form)


def as_base(typ: Type | None, fullname: str) -> Instance | None:
    """A type seen as an instance of one of its bases, if that is one."""
    typ = get_proper_type(typ)
    if isinstance(typ, TupleType):
        typ = typ.partial_fallback
    if not (isinstance(typ, Instance) and typ.type.has_base(fullname)):
        return None
    if typ.type.fullname == fullname:
        return typ
    return map_instance_to_supertype(typ, next(e for e in typ.type.mro if e.fullname == fullname))


def is_instance_of(typ: ProperType, fullname: str) -> bool:
    """Whether a type is an instance of exactly that class."""
    return isinstance(typ, Instance) and typ.type.fullname == fullname


def members(typ: Type) -> list[ProperType]:
    """The members of a union, or the type alone."""
    proper = get_proper_type(typ)
    if isinstance(proper, UnionType):
        return [each for item in proper.items for each in members(item)]
    return [proper]


def components(typ: Type) -> Sequence[Type]:
    """The types that a type is written with, one level down."""
    if isinstance(typ, TypeAliasType) and typ.is_recursive:
        return ()
    match get_proper_type(typ):
        case Instance() as instance:
            return instance.args
        case UnionType() | TupleType() as several:
            fallback = [several.partial_fallback] if isinstance(several, TupleType) else []
            return [*several.items, *(each for each in fallback if each.type.tuple_type)]
        case UnpackType() as unpack:
            return [unpack.type]
        case CallableType() as function:
            return [*function.arg_types, function.ret_type]
    return ()


def parts_of(typ: Type) -> Iterator[ProperType]:
    """A type, and all that it is written with."""
    yield get_proper_type(typ)
    for each in components(typ):
        yield from parts_of(each)


def mentions(typ: Type, test: Callable[[ProperType], bool]) -> bool:
    """Whether a type, or any that it is written with, passes a test."""
    pending = [typ]
    while pending:
        if test(get_proper_type(each := pending.pop())):
            return True
        pending += each.args if type(each) is Instance else components(each)
    return False


def has_unknowns(typ: Type) -> bool:
    """Whether a type holds an `Any` of any kind."""
    if type(typ) is Instance:  # as most are
        return any(map(has_unknowns, typ.args))
    return type(typ) is not LiteralType and mentions(typ, lambda part: isinstance(part, AnyType))


def rewritten(typ: Type, change: Callable[[ProperType], Type | None]) -> Type:
    """Replace the outermost parts of a type for which `change` has an answer."""
    if isinstance(typ, TypeAliasType) and typ.is_recursive:
        return typ
    proper = get_proper_type(typ)
    if (changed := change(proper)) is not None:
        return changed
    inner = [rewritten(each, change) for each in components(proper)]
    match proper:
        case Instance() if inner:
            return proper.copy_modified(args=inner)
        case UnionType():
            return UnionType.make_union(inner)
        case TupleType():
            items, fallback = inner[: len(proper.items)], inner[len(proper.items) :]
            named = get_proper_type(fallback[0]) if fallback else None
            return proper.copy_modified(
                items=items, fallback=named if isinstance(named, Instance) else None
            )
        case CallableType():
            return proper.copy_modified(arg_types=inner[:-1], ret_type=inner[-1])
    return typ


def repacked(typ: ProperType, dtype: Type, shape: Type) -> TupleType | None:
    """A PackedSequence with another dtype and shape, or None for any other type."""
    if not isinstance(typ, TupleType) or not is_instance_of(typ.partial_fallback, PACKED):
        return None
    data, *others = map(get_proper_type, typ.items)
    assert isinstance(data, Instance)
    return typ.copy_modified(
        items=[data.copy_modified(args=[dtype, unknown_type()]), *others],
        fallback=typ.partial_fallback.copy_modified(args=[dtype, shape]),
    )


def blurred(typ: Type) -> Type:
    """A type with nothing known of its tensors, which can draw no second error."""

    def blur(part: ProperType) -> Type | None:
        if isinstance(part, Instance) and part.type.fullname in (TENSOR, IMMUTABLE):
            return part.copy_modified(args=[unknown_type()] * 2)
        return repacked(part, unknown_type(), unknown_type())

    return rewritten(typ, blur)


def is_bound_by(typ: ProperType, fullname: str) -> bool:
    """Whether a type is a TypeVar for subclasses of a class."""
    if not isinstance(typ, TypeVarType):
        return False
    options = [each for option in typ.values or [typ.upper_bound] for each in members(option)]
    return all(as_base(option, fullname) for option in options)
