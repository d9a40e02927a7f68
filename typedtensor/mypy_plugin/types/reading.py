"""What mypy's types say of values."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Final

from mypy.nodes import TypeInfo
from mypy.types import (
    Instance,
    LiteralType,
    NoneType,
    TupleType,
    Type,
    TypeAliasType,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import (
    ANYTHING,
    AnyDType,
    DTypeVariable,
    Layer,
    NumpyInteger,
    NumpyNumber,
    OneOf,
    Run,
    Typed,
    Value,
    Variadic,
)
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DTYPES
from typedtensor._rules.layers import LAYERS
from typedtensor._rules.nn.sequences import Packed
from typedtensor._rules.sizes.dims import Dim, Opaque, Symbol, Symbolic, Unknown
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.types.typetools import (
    ARITHMETIC,
    DTYPE,
    PACKED,
    SEQUENCES,
    SHAPE,
    SIZE,
    TENSOR,
    as_base,
    is_bound_by,
    members,
    unknown_type,
)

_DTYPES_BY_NAME: Final = {dtypes.show_dtype(each): each for each in DTYPES}
_OPAQUE: Final[dict[str, type]] = {
    "builtins.float": float,
    "builtins.complex": complex,
    "builtins.str": str,
}


def layer_rule(info: TypeInfo) -> type[Any] | None:
    """The rule of a class that is one of our layers."""
    is_ours = info.fullname.startswith(("typedtensor.nn.", "typedtensor.vision.transforms."))
    return LAYERS.get(info.name) if is_ours else None


def field_names(rule: type[Any]) -> tuple[str, ...]:
    """The constructor arguments that a layer's type records."""
    return tuple(field.name for field in dataclasses.fields(rule))


def _is_endless(typ: Type | None) -> bool:
    return isinstance(typ, TypeAliasType) and typ.is_recursive


def read(typ: Type | None) -> Value:
    """What a type says of a value."""
    if _is_endless(typ):
        return ANYTHING
    match proper := get_proper_type(typ):
        case Instance():
            return _read_instance(proper)
        case LiteralType():
            return ANYTHING if proper.is_enum_literal() else proper.value
        case NoneType():
            return None
        case UnionType():
            return values.one_of(map(read, proper.items))
        case TupleType():
            return _read_items(proper.items, read)
        case TypeVarType() if is_bound_by(proper, "builtins.int"):
            return read_size(proper)
        case TypeVarType() if is_bound_by(proper, DTYPE):
            return read_dtype(proper)
        case TypeVarType():
            return read(proper.upper_bound)
    return ANYTHING


def read_packed(typ: Type | None) -> Packed | None:
    """A PackedSequence as rules take it. To `read` it is the tuple of its fields."""
    base = as_base(typ, PACKED)
    return Packed(read_dtype(base.args[0]), read_shape(base.args[1])) if base else None


def _read_instance(instance: Instance) -> Value:
    info = instance.type
    if instance.last_known_value is not None:
        return read(instance.last_known_value)
    if base := as_base(instance, TENSOR):
        return values.tensor(read_dtype(base.args[0]), read_shape(base.args[1]))
    if info.fullname == "builtins.bool":
        return OneOf((False, True))
    if info.has_base("builtins.int"):
        return read_size(instance)
    if info.has_base(DTYPE):
        return read_dtype(instance)
    if info.fullname in _OPAQUE:
        return Opaque(_OPAQUE[info.fullname])
    if info.has_base("numpy.generic"):
        return _read_numpy_scalar(info)
    if info.fullname == SIZE:
        return values.any_shape()
    if info.fullname in SEQUENCES:
        return values.any_number_of(read(instance.args[0]))
    if info.fullname in ("builtins.ellipsis", "types.EllipsisType"):
        return ...
    if rule := layer_rule(info):
        return Layer(rule, _read_fields(instance, len(field_names(rule))))
    return ANYTHING if info.fullname == "builtins.object" else Typed(instance)


def _read_numpy_scalar(info: TypeInfo) -> Value:
    """Ops take it as Python's number of that kind."""
    if info.has_base("numpy.integer"):
        return NumpyInteger()
    if info.has_base("numpy.bool"):
        return OneOf((False, True))
    if info.has_base("numpy.floating"):
        return NumpyNumber(float)
    return NumpyNumber(complex) if info.has_base("numpy.complexfloating") else ANYTHING


def _read_fields(layer: Instance, count: int) -> tuple[Value, ...]:
    fields: list[Value] = []
    for variable, arg in zip(layer.type.defn.type_vars, layer.args, strict=True):
        if variable.name != "Options":
            fields.append(read(arg))
        elif isinstance(options := get_proper_type(arg), TupleType):
            fields += map(read, options.items)
    return (*fields, *[ANYTHING] * count)[:count]


def _read_items(items: Sequence[Type], read_item: Callable[[Type], Value]) -> tuple[Value, ...]:
    def read_any(item: Type) -> Value:
        if not isinstance(item, UnpackType):
            return read_item(item)
        unpacked = get_proper_type(item.type)
        if isinstance(unpacked, TypeVarTupleType) and read_item is read_size:
            return Variadic(Symbol(unpacked.name, unpacked))
        element = unpacked.args[0] if isinstance(unpacked, Instance) else unknown_type()
        return Run(read_item(element), Unknown())

    return tuple(map(read_any, items))


def read_dtype(typ: Type) -> Value:
    """The dtype that a type stands for."""
    proper = get_proper_type(typ)
    if isinstance(proper, TypeVarType):
        bounds = [
            each for option in proper.values or [proper.upper_bound] for each in members(option)
        ]
        names = {bound.type.name for bound in bounds if isinstance(bound, Instance)}
        within = [d for d in DTYPES if names & {base.__name__ for base in type(d).__mro__}]
        return DTypeVariable(Symbol(proper.name, proper), tuple(within)) if within else AnyDType()
    if isinstance(proper, Instance) and proper.type.module_name == dtypes.__name__:
        return _DTYPES_BY_NAME.get(proper.type.name) or AnyDType()
    return AnyDType()


def read_shape(typ: Type) -> tuple[Value, ...]:
    """The dims of a `Shape[...]`. A TypeVar for a whole shape is read as a `*Ts`."""
    if _is_endless(typ):
        return values.any_shape()
    proper = get_proper_type(typ)
    if isinstance(proper, TypeVarType):
        return (Variadic(Symbol(proper.name, proper)),)
    if isinstance(proper, Instance) and proper.type.fullname == SHAPE:
        return _read_items(proper.args, read_size)
    if isinstance(proper, UnionType):
        return tuple(
            values.joined(Spec(dtypes.bool_, read_shape(each)) for each in proper.items).shape
        )
    return values.any_shape()


def read_size(typ: Type) -> Dim:
    """The size that a type stands for."""
    if _is_endless(typ):
        return Unknown()
    match proper := get_proper_type(typ):
        case LiteralType() if type(proper.value) is int:
            return proper.value
        case TypeVarType():
            return Symbolic.of(Symbol(proper.name, proper))
        case Instance() if proper.type.fullname in ARITHMETIC:
            left, right = map(read_size, proper.args)
            by_zero = right == 0 and proper.type.name == "FloorDiv"
            return Unknown() if by_zero else ARITHMETIC[proper.type.fullname](left, right)
        case Instance() if _names_a_size(proper.type):
            return Symbolic.of(Symbol(proper.type.name, Instance(proper.type, [])))
    return Unknown()


def _names_a_size(info: TypeInfo) -> bool:
    named = info.has_base("typedtensor._typing.Dim") and info.fullname != "typedtensor._typing.Dim"
    return named or (info.is_newtype and info.has_base("builtins.int"))
