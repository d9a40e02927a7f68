"""Filling in what a call's type leaves unknown, from what the analysis found in the callee."""

from typing import Final

from mypy import nodes
from mypy.typeops import make_simplified_union
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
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
    AnyDType,
    DTypeVariable,
    Value,
    Variadic,
)
from typedtensor._analysis.state.objects import TypeVariable
from typedtensor._rules.sizes.dims import Symbol, Unknown, substituted, symbols_of
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.adapter import Checker
from typedtensor.mypy_plugin.analysis.session import Analysed
from typedtensor.mypy_plugin.types.reading import read_dtype, read_shape, read_size
from typedtensor.mypy_plugin.types.typetools import (
    BUFFER,
    IMMUTABLE,
    PARAMETER,
    TENSOR,
    has_unknowns,
    is_instance_of,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer

_CLASSES: Final[dict[object, str]] = {
    "Parameter": PARAMETER,
    "Buffer": BUFFER,
    "Immutable": IMMUTABLE,
}
_EXPRESSIONS = (
    *(nodes.CallExpr, nodes.IndexExpr, nodes.MemberExpr),
    *(nodes.OpExpr, nodes.UnaryExpr, nodes.ComparisonExpr),
)


def refined(typ: Type, node: nodes.Context, analysed: Analysed, checker: Checker) -> Type:
    """The type of an expression. What that says already stands, whatever the analysis says."""
    if not (isinstance(node, _EXPRESSIONS) and has_unknowns(typ) and checker.is_in_checked_code):
        return typ
    value = analysed.value_of(node)
    return _Filler(checker).filled(get_proper_type(typ), value, analysed.role_of(node))


class _Filler:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._writer = checker, Writer(checker.modules)

    def filled(self, typ: ProperType, value: Value, role: object) -> Type:
        if isinstance(typ, UnionType):
            return make_simplified_union(
                [self.filled(get_proper_type(t), value, role) for t in typ.items]
            )
        options = values.alternatives(value)
        if not isinstance(typ, AnyType):  # whether it may be None is for the type to say
            options = tuple(each for each in options if each is not None)
        if options and all(isinstance(each, Spec) for each in options):
            return self._tensor(typ, values.joined(options), _CLASSES.get(role, TENSOR))
        if options and all(map(values.is_sequence, options)):
            return self._tuple(typ, values.joined(options), role)
        return typ

    def _tuple(self, typ: ProperType, items: tuple[Value, ...], role: object) -> Type:
        if not values.is_fixed(items):
            return typ
        roles = role if isinstance(role, tuple) and len(role) == len(items) else [None] * len(items)
        if isinstance(typ, AnyType):
            types = [self.filled(typ, *each) for each in zip(items, roles, strict=True)]
            return self._writer.tuple_of(types) if any(each != typ for each in types) else typ
        if (
            isinstance(typ, TupleType)
            and is_instance_of(typ.partial_fallback, "builtins.tuple")
            and typ.length() == len(items)
            and not any(isinstance(each, UnpackType) for each in typ.items)
        ):
            rows = zip(map(get_proper_type, typ.items), items, roles, strict=True)
            return typ.copy_modified(items=[self.filled(*row) for row in rows])
        return typ

    def _tensor(self, typ: ProperType, tensor: Spec, cls: str) -> Type:
        if isinstance(typ, AnyType):
            typ = self._writer.instance(cls, unknown_type(), unknown_type())
        elif not (isinstance(typ, Instance) and typ.type.fullname in (TENSOR, IMMUTABLE)):
            return typ
        dtype, shape = typ.args
        if isinstance(get_proper_type(dtype), AnyType):
            dtype = self._writer.exact(self._dtype(tensor.dtype))
        own, found = read_shape(shape), [dim for each in tensor.shape for dim in self._dims(each)]
        if isinstance(get_proper_type(shape), AnyType):
            shape = self._writer.shape(found)
        elif len(own) == len(found) and values.is_fixed([*own, *found]):
            pairs = zip(own, found, strict=True)
            shape = self._writer.shape([b if isinstance(a, Unknown) else a for a, b in pairs])
        return typ.copy_modified(args=[dtype, shape])

    def _dtype(self, dtype: Value) -> Value:
        if not isinstance(dtype, DTypeVariable):
            return dtype
        variable = self._variable(dtype.symbol)
        return read_dtype(variable) if variable else AnyDType()

    def _dims(self, dim: Value) -> tuple[Value, ...]:
        if isinstance(dim, Variadic):
            variable = self._variable(dim.symbol)
            return (Variadic(Symbol(variable.name, variable)),) if variable else values.any_shape()
        sizes = {
            symbol: read_size(variable) if (variable := self._variable(symbol)) else Unknown()
            for symbol in symbols_of(dim)
        }
        return (substituted(dim, sizes),)

    def _variable(self, symbol: Symbol) -> TypeVarLikeType | None:
        """The TypeVar of that name in the functions and classes around the expression."""
        # Inside the function that it annotates, the analysis has the TypeVar in a tuple.
        is_a_type_variable = any(isinstance(e, TypeVariable) for e in values.parts(symbol.identity))
        if symbol.is_free or not is_a_type_variable:
            return None
        for scope in reversed(self._checker.scopes):
            signature = scope.type if isinstance(scope, nodes.FuncItem) else None
            variables = signature.variables if isinstance(signature, CallableType) else ()
            for each in scope.defn.type_vars if isinstance(scope, nodes.TypeInfo) else variables:
                if each.name.rpartition(".")[2] == symbol.name:
                    # mypy checks the body once for each of a TypeVar's values, with that in place.
                    return None if isinstance(each, TypeVarType) and each.values else each
        return None
