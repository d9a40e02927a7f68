"""Spelling values as mypy's types."""

from collections.abc import Sequence
from functools import reduce
from typing import cast

from mypy.nodes import MypyFile, TypeInfo
from mypy.typeops import make_simplified_union
from mypy.types import (
    AnyType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeVarLikeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import (
    DTypeVariable,
    Layer,
    OneOf,
    Run,
    Typed,
    Value,
    Variadic,
)
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Factor, Opaque, Symbol, Symbolic
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.types.typetools import (
    IMMUTABLE,
    SEQUENCES,
    SHAPE,
    TENSOR,
    as_base,
    members,
    repacked,
    unknown_type,
)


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
            case Typed():
                return cast("Type", value.type)
            case Layer():
                is_vision = value.rule.__module__.endswith(".vision")
                module = "typedtensor.vision.transforms" if is_vision else "typedtensor.nn"
                name = self._modules[module].names[value.rule.__name__]
                return self.layer(name.node, value.fields)
            case tuple() if values.is_fixed(value):
                return self.tuple_of([self.exact(each) for each in value])
            case tuple():
                return self.instance("builtins.tuple", self.exact(values.item_of(value)))
        return unknown_type()

    def immutable(self, tensor: Type) -> Type:
        """The `Immutable` with a tensor's dtype and shape."""
        base = as_base(tensor, TENSOR)
        return self.instance(IMMUTABLE, *base.args) if base else tensor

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
        if isinstance(proper, AnyType):
            return self.exact(value) if isinstance(value, tuple | None) else declared
        if isinstance(value, OneOf):
            return make_simplified_union([self.result(each, declared) for each in value.options])
        if isinstance(proper, UnionType):
            fitting = [each for each in members(proper) if _is_kind_of(value, each)]
            fitting = fitting or [each for each in members(proper) if isinstance(each, AnyType)]
            return self.result(value, fitting[0]) if len(fitting) == 1 else declared
        if isinstance(value, DType):
            return self.exact(value)
        if isinstance(value, Spec) and isinstance(proper, TupleType):
            return repacked(proper, self.exact(value.dtype), self.shape(value.shape)) or declared
        if isinstance(value, Spec) and isinstance(proper, Instance):
            if proper.type.fullname in ("typing.Iterator", "typing.Generator"):
                return proper.copy_modified(args=[self.exact(value), *proper.args[1:]])
            if proper.type.fullname == IMMUTABLE:
                return self.immutable(self.exact(value))
            return self.exact(value) if proper.type.fullname == TENSOR else declared
        if values.is_sequence(value) and isinstance(proper, TupleType):
            return self._record(value, proper) if len(value) == proper.length() else declared
        if (
            values.is_sequence(value)
            and isinstance(proper, Instance)
            and proper.type.fullname in SEQUENCES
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
