"""Between mypy's types and the plugin's values."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Final

from mypy.maptype import map_instance_to_supertype
from mypy.nodes import MypyFile, TypeInfo
from mypy.typeops import make_simplified_union
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypeOfAny,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules import dtypes
from typedtensor._rules.dims import Dim, Factor, Opaque, Symbol, Symbolic, Unknown
from typedtensor._rules.dtypes import DTYPES, DType
from typedtensor._rules.registry import LAYERS
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin import values
from typedtensor.mypy_plugin.values import (
    ANYTHING,
    AnyDType,
    DTypeVariable,
    Layer,
    OneOf,
    Run,
    Typed,
    Value,
    Variadic,
)

TENSOR: Final = "typedtensor._tensor.tensor.Tensor"
SHAPE: Final = "typedtensor._shape.Shape"
MODULE: Final = "typedtensor.nn._module.Module"
DTYPE: Final = f"{dtypes.__name__}.DType"

ARITHMETIC: Final[dict[str, Callable[[Any, Any], Dim]]] = {
    "typedtensor._typing.Add": operator.add,
    "typedtensor._typing.Sub": operator.sub,
    "typedtensor._typing.Mul": operator.mul,
    "typedtensor._typing.FloorDiv": operator.floordiv,
}
_OPAQUE: Final[dict[str, type]] = {
    "builtins.float": float,
    "builtins.complex": complex,
    "builtins.str": str,
}
_SEQUENCES: Final = ("builtins.tuple", "builtins.list", "typing.Sequence")


def unknown_type() -> AnyType:
    """`Any`, of the kind that mypy's strictness flags leave alone."""
    return AnyType(TypeOfAny.special_form)


def as_base(typ: Type | None, fullname: str) -> Instance | None:
    """A type seen as an instance of one of its bases, if that is one."""
    typ = get_proper_type(typ)
    if isinstance(typ, TupleType):
        typ = typ.partial_fallback
    if isinstance(typ, Instance):
        for base in typ.type.mro:
            if base.fullname == fullname:
                return map_instance_to_supertype(typ, base)
    return None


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
            return [*several.items, *(each for each in fallback if each.type.is_named_tuple)]
        case UnpackType() as unpack:
            return [unpack.type]
        case CallableType() as function:
            return [*function.arg_types, function.ret_type]
    return ()


def mentions(typ: Type, test: Callable[[ProperType], bool]) -> bool:
    """Whether a type, or any that it is written with, passes a test."""
    return test(get_proper_type(typ)) or any(mentions(each, test) for each in components(typ))


def has_unknowns(typ: Type) -> bool:
    """Whether a type holds an `Any` of any kind."""
    return mentions(typ, lambda part: isinstance(part, AnyType))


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


def is_bound_by(typ: ProperType, fullname: str) -> bool:
    """Whether a type is a TypeVar for subclasses of a class."""
    if not isinstance(typ, TypeVarType):
        return False
    options = [each for option in typ.values or [typ.upper_bound] for each in members(option)]
    return all(as_base(option, fullname) for option in options)


def layer_rule(info: TypeInfo) -> type[Any] | None:
    """The rule of a class that is one of our layers."""
    is_ours = info.fullname.startswith("typedtensor.nn.")
    return LAYERS.get(info.name) if is_ours else None


def field_names(rule: type[Any]) -> list[str]:
    """The constructor arguments that a layer's type records."""
    return [field.name for field in dataclasses.fields(rule)]


def read(typ: Type | None) -> Value:
    """What a type says of a value."""
    if isinstance(typ, TypeAliasType) and typ.is_recursive:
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
    if info.fullname in _SEQUENCES:
        return values.any_number_of(read(instance.args[0]))
    if info.fullname in ("builtins.ellipsis", "types.EllipsisType"):
        return ...
    if rule := layer_rule(info):
        return Layer(rule, _read_fields(instance, len(field_names(rule))))
    return ANYTHING if info.fullname == "builtins.object" else Typed(instance)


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
        return next((d for d in DTYPES if dtypes.show_dtype(d) == proper.type.name), AnyDType())
    return AnyDType()


def read_shape(typ: Type) -> tuple[Value, ...]:
    """The dims of a `Shape[...]`. A TypeVar for a whole shape is read as a `*Ts`."""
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


class Writer:
    """Spells values as types."""

    def __init__(self, modules: dict[str, MypyFile]) -> None:
        self._modules = modules

    def instance(self, fullname: str, *args: Type) -> Instance:
        """An instance of the class of that name."""
        module, _, name = fullname.rpartition(".")
        info = self._modules[module].names[name].node
        assert isinstance(info, TypeInfo)
        return Instance(info, list(args))

    def tuple_of(self, items: Sequence[Type]) -> TupleType:
        """A tuple of fixed length."""
        return TupleType(list(items), self.instance("builtins.tuple", unknown_type()))

    def exact(self, value: Value) -> Type:
        """The type that `read` turns back into this value, or as much of it as types can hold."""
        match value:
            case Spec():
                return self.instance(TENSOR, self.exact(value.dtype), self.shape(value.shape))
            case bool() | int() | str() | float():
                return LiteralType(value, self.instance(f"builtins.{type(value).__name__}"))
            case Symbolic():
                return self._polynomial(value)
            case DType():
                return self.instance(f"{dtypes.__name__}.{dtypes.show_dtype(value)}")
            case DTypeVariable():
                return _type_of(value.symbol)
            case Opaque():
                return self.instance(f"builtins.{value.kind.__name__}")
            case None:
                return NoneType()
            case OneOf():
                return make_simplified_union([self.exact(each) for each in value.options])
            case Typed(Type() as typ):
                return typ
            case Layer():
                return self.layer(
                    self._modules["typedtensor.nn"].names[value.rule.__name__].node, value.fields
                )
            case tuple() if values.is_fixed(value):
                return self.tuple_of([self.exact(each) for each in value])
            case tuple():
                return self.instance("builtins.tuple", self.exact(values.item_of(value)))
        return unknown_type()

    def layer(self, info: object, fields: Sequence[Value]) -> Instance:
        """A layer with its type parameters filled from its rule's fields."""
        assert isinstance(info, TypeInfo)
        types = [self.exact(each) for each in fields]
        args: list[Type] = []
        for variable in info.defn.type_vars:
            args.append(self.tuple_of(types) if variable.name == "Options" else types.pop(0))
        return Instance(info, args)

    def shape(self, dims: Sequence[Value]) -> Type:
        """A `Shape[...]`, or Any if the rank is not known."""
        variables = [_type_of(dim.symbol) for dim in dims if isinstance(dim, Variadic)]
        if any(isinstance(each, TypeVarType) for each in variables):
            return variables[0] if len(dims) == 1 else unknown_type()
        if len(variables) > 1 or any(isinstance(dim, Run) for dim in dims):
            return unknown_type()
        return self.instance(SHAPE, *self.dims(dims))

    def dims(self, dims: Sequence[Value]) -> list[Type]:
        """The arguments of a `Shape[...]`."""
        return [
            UnpackType(_type_of(dim.symbol))
            if isinstance(dim, Variadic)
            else UnpackType(self.instance("builtins.tuple", unknown_type()))
            if isinstance(dim, Run)
            else self.exact(dim)
            for dim in dims
        ]

    def _polynomial(self, dim: Symbolic) -> Type:
        result: Type | None = None
        for monomial, coefficient in sorted(dim.terms, key=lambda term: term[1] < 0):
            scale = [self.exact(abs(coefficient))] if abs(coefficient) != 1 or not monomial else []
            factors = [*scale, *map(self._factor, monomial)]
            term = reduce(lambda a, b: self._apply("Mul", a, b), factors)
            if coefficient < 0:
                result = self._apply("Sub", result or self.exact(0), term)
            else:
                result = term if result is None else self._apply("Add", result, term)
        assert result is not None
        return result

    def _factor(self, factor: Factor) -> Type:
        if isinstance(factor, Symbol):
            return _type_of(factor)
        return self._apply("FloorDiv", self.exact(factor.numerator), self.exact(factor.denominator))

    def _apply(self, name: str, left: Type, right: Type) -> Type:
        return self.instance(f"typedtensor._typing.{name}", left, right)

    def result(self, value: Value, declared: Type) -> Type:
        """The type of a call's result: what was declared, with its tensors as `value` has them."""
        proper = get_proper_type(declared)
        if isinstance(value, OneOf):
            return make_simplified_union([self.result(each, declared) for each in value.options])
        if isinstance(proper, UnionType):
            fitting = [each for each in members(proper) if _is_kind_of(value, each)]
            return self.result(value, fitting[0]) if len(fitting) == 1 else declared
        if isinstance(value, Spec) and isinstance(proper, Instance):
            if proper.type.fullname in ("typing.Iterator", "typing.Generator"):
                return proper.copy_modified(args=[self.exact(value), *proper.args[1:]])
            return self.exact(value) if proper.type.fullname == TENSOR else declared
        if values.is_sequence(value) and isinstance(proper, TupleType):
            return self._record(value, proper) if len(value) == proper.length() else declared
        if (
            values.is_sequence(value)
            and isinstance(proper, Instance)
            and proper.type.fullname in _SEQUENCES
        ):
            if proper.type.fullname == "builtins.tuple" and values.is_fixed(value):
                return self.tuple_of([self.result(each, proper.args[0]) for each in value])
            return proper.copy_modified(args=[self.result(values.item_of(value), proper.args[0])])
        return declared

    def _record(self, value: Sequence[Value], declared: TupleType) -> Type:
        items = [self.result(*pair) for pair in zip(value, declared.items, strict=True)]
        fallback = declared.partial_fallback
        if (template := fallback.type.tuple_type) is not None:
            # A named tuple's attributes are typed through its type parameters.
            pairs = zip(template.items, items, strict=True)
            solved = {each.id: item for each, item in pairs if isinstance(each, TypeVarLikeType)}
            variables = zip(fallback.type.defn.type_vars, fallback.args, strict=True)
            fallback = fallback.copy_modified(args=[solved.get(v.id, arg) for v, arg in variables])
        return declared.copy_modified(items=items, fallback=fallback)


def _type_of(symbol: Symbol) -> Type:
    return symbol.identity if isinstance(symbol.identity, Type) else unknown_type()


def _is_kind_of(value: Value, typ: ProperType) -> bool:
    if isinstance(value, Spec):
        return as_base(typ, TENSOR) is not None
    if values.is_sequence(value):
        return as_base(typ, "typing.Sequence") is not None
    return value is None and isinstance(typ, NoneType)
