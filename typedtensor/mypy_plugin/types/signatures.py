"""Signatures that are written with shapes.

mypy's solver cannot do arithmetic, and its message for a mismatch names no shape. So the plugin
takes the dtype and size variables out of a signature, and solves for them itself.
"""

from collections.abc import Iterator
from typing import Final

from mypy.expandtype import expand_type
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.solver import Demand, Solver
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, DTypeVariable, Run, Value
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Symbol, Symbolic, Unknown, symbols_of
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.types.reading import (
    read,
    read_dtype,
    read_packed,
    read_shape,
    read_size,
)
from typedtensor.mypy_plugin.types.typetools import (
    ARITHMETIC,
    DTYPE,
    LAYER,
    PACKED,
    SHAPE,
    TENSOR,
    as_base,
    is_bound_by,
    is_instance_of,
    members,
    parts_of,
    repacked,
    rewritten,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer

# A helper that returns `Layer[Tensor[D, Shape[B, In]], ...]` leaves B to each call of the layer.
# Such variables are moved to this namespace, where no function can take them for its own.
_LEFT_OPEN: Final = "typedtensor.open"


def _symbols_in(typ: Type) -> dict[Symbol, TypeVarLikeType]:
    variables = (each for each in parts_of(typ) if isinstance(each, TypeVarLikeType))
    return {Symbol(each.name, each): each for each in variables}


def _is_size(typ: ProperType) -> bool:
    if isinstance(typ, LiteralType):
        return type(typ.value) is int
    is_arithmetic = isinstance(typ, Instance) and typ.type.fullname in ARITHMETIC
    return is_arithmetic or is_bound_by(typ, "builtins.int")


def _is_ours_to_check(variable: ProperType) -> bool:
    return _is_size(variable) or is_bound_by(variable, DTYPE)


def _is_left_open(symbol: Symbol) -> bool:
    variable = symbol.identity
    return isinstance(variable, TypeVarLikeType) and variable.id.namespace == _LEFT_OPEN


def _forget_open(size: Symbolic) -> Value:
    return Unknown() if any(map(_is_left_open, symbols_of(size))) else size


def _checkable(wanted: Type) -> ProperType | None:
    """The one member of a parameter's type that the plugin can hold an argument to."""
    options = [each for each in members(wanted) if read(each) is not None]
    tensors = [each for each in options if as_base(each, TENSOR)]
    only = options if len(options) == 1 else tensors
    return only[0] if len(only) == 1 else None


class Signature:
    """One call's view of a signature: the variables that the plugin solves, and their values."""

    def __init__(self, written: CallableType, writer: Writer, premises: Premises) -> None:
        self.written, self._writer = written, writer
        tensors = filter(
            None, (as_base(each, TENSOR) or as_base(each, PACKED) for each in parts_of(written))
        )
        in_shapes = {symbol for tensor in tensors for symbol in _symbols_in(tensor.args[1])}
        self._variables = {
            symbol: variable
            for symbol, variable in _symbols_in(written).items()
            if _is_left_open(symbol)
            or (
                variable in written.variables
                and (symbol in in_shapes or _is_ours_to_check(variable))
            )
        }
        self._given: set[Symbol] = set()
        self.solver = Solver(self._variables, premises)

    def loosened(self) -> CallableType:
        """The signature without what the plugin will check. Its result keeps the variables."""
        ours = self._variables.values()
        return self.written.copy_modified(
            arg_types=[
                self._erased(rewritten(each, self._loosen)) for each in self.written.arg_types
            ],
            variables=[each for each in self.written.variables if each not in ours],
        )

    def _erased(self, typ: Type) -> Type:
        anything = self._writer.instance("builtins.tuple", unknown_type())
        erasure: dict[TypeVarId, Type] = {
            each.id: anything if isinstance(each, TypeVarTupleType) else unknown_type()
            for each in self._variables.values()
        }
        return typ if isinstance(typ, UnpackType) else expand_type(typ, erasure)

    def _loosen(self, part: ProperType) -> Type | None:
        if isinstance(part, UnionType):
            checked = _checkable(part)
            return UnionType.make_union(
                [
                    rewritten(each, self._loosen) if each == checked else each
                    for each in members(part)
                ]
            )
        if packed := repacked(part, unknown_type(), unknown_type()):
            return packed
        if _is_size(part):
            return self._writer.instance("builtins.int")
        if is_bound_by(part, DTYPE) and part in self._variables.values():
            return self._writer.instance(DTYPE)
        if isinstance(part, Instance) and (as_base(part, TENSOR) or is_instance_of(part, LAYER)):
            ours = self._variables.values()
            theirs = [each for each in self.written.variables if each not in ours]
            return part.copy_modified(
                args=[each if each in theirs else unknown_type() for each in part.args]
            )
        if isinstance(part, Instance) and any(map(_is_ours_to_check, part.type.defn.type_vars)):
            pairs = zip(part.type.defn.type_vars, part.args, strict=False)
            return part.copy_modified(
                args=[unknown_type() if _is_ours_to_check(each) else arg for each, arg in pairs]
            )
        return part if isinstance(part, CallableType) else None

    def demands(self, position: int, given: Value, given_type: Type | None = None) -> list[Demand]:
        """What the parameter at a position asks of an argument, by its value and its type."""
        wanted = self.written.arg_types[position]
        name = self.written.arg_names[position] or f"argument {position + 1}"
        self._given.update(_symbols_in(wanted))
        return [Demand(name, *pair) for pair in _pairs(wanted, given, given_type)]

    def result(self, declared: Type | None = None) -> Type:
        """The result's type, with the solutions in place of the variables."""
        return rewritten(declared or self.written.ret_type, self._solved)

    def _solved(self, part: ProperType) -> Type | None:
        write, solver = self._writer, self.solver
        if isinstance(part, UnpackType):
            return (
                self._erased(UnpackType(self._erased(part.type)))
                if _symbols_in(part).keys() & self._variables.keys()
                else None
            )
        if isinstance(part, Instance) and is_instance_of(part, LAYER):
            self._leave_open(part)
        if is_instance_of(part, SHAPE):
            return write.shape(solver.resolved(read_shape(part)))
        if not isinstance(part, TypeVarType):
            return write.exact(solver.resolved(read_size(part))) if _is_size(part) else None
        symbol = Symbol(part.name, part)
        if symbol not in self._variables:
            return None
        if symbol not in self._given and symbol not in solver.solved and part.has_default():
            return rewritten(part.default, self._solved)
        if _is_ours_to_check(part) or values.is_size(solver.solved.get(symbol)):
            return write.exact(solver.solved.get(symbol, ANYTHING))
        return write.shape(solver.resolved(read_shape(part)))

    def _leave_open(self, layer: Instance) -> None:
        for symbol, variable in _symbols_in(layer.args[0]).items():
            if symbol in self._variables and symbol not in self._given:
                reopened = variable.copy_modified(
                    id=TypeVarId(variable.id.raw_id, namespace=_LEFT_OPEN)
                )
                stand_in = (
                    read_dtype(reopened) if is_bound_by(variable, DTYPE) else read_size(reopened)
                )
                if isinstance(variable, TypeVarTupleType):
                    stand_in = (values.Variadic(Symbol(reopened.name, reopened)),)
                elif variable in (
                    each.args[1]
                    for each in map(get_proper_type, layer.args)
                    if isinstance(each, Instance) and as_base(each, TENSOR)
                ):
                    stand_in = read_shape(reopened)
                self.solver.solved[symbol] = stand_in


def _pairs(wanted: Type, given: Value, given_type: Type | None) -> Iterator[tuple[Value, Value]]:
    """Walk a parameter's type and an argument together, down to tensors, sizes and dtypes."""
    formal, actual = _checkable(wanted), given_type and _checkable(given_type)
    options = [each for each in values.alternatives(given) if each is not None]
    given = values.map_sizes(values.joined(options), _forget_open) if options else ANYTHING
    if formal is None:
        return
    if as_base(formal, TENSOR):
        yield read(formal), given if isinstance(given, Spec) else values.any_tensor()
    elif packed := read_packed(formal):
        yield packed, read_packed(actual) or values.any_tensor()
    elif _is_size(formal):
        yield read_size(formal), given if values.is_size(given) else Unknown()
    elif is_bound_by(formal, DTYPE) or as_base(formal, DTYPE):
        yield read_dtype(formal), given if isinstance(given, DType | DTypeVariable) else AnyDType()
    elif isinstance(formal, TupleType) and values.is_sequence(given):
        types = actual.items if isinstance(actual, TupleType) else [None] * len(given)
        if len(given) == formal.length() and values.is_fixed(given):
            for item in zip(formal.items, given, types, strict=False):
                yield from _pairs(*item)
    elif isinstance(formal, Instance) and len(formal.args) == 1 and values.is_sequence(given):
        for each in given:
            item = each.item if isinstance(each, Run) else each
            yield from _pairs(
                formal.args[0], item, item.type if isinstance(item, values.Typed) else None
            )
    elif isinstance(formal, Instance) and (base := as_base(actual, formal.type.fullname)):
        for wanted_arg, given_arg in zip(formal.args, base.args, strict=False):
            yield from _pairs(wanted_arg, read(given_arg), given_arg)
