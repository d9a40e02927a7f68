"""ONNX values, which hold the nodes that compute them, and the means to build more."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Final, TypeAlias, Union

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType
from typedtensor.onnx._errors import Place, Unsupported, current_place
from typedtensor.onnx._sizes import Size, clock

# ONNX's codes for the dtypes that ONNX Runtime can take from numpy.
ELEMENT_TYPES: Final[dict[DType, int]] = {
    dtypes.float32: 1,
    dtypes.uint8: 2,
    dtypes.int8: 3,
    dtypes.int16: 5,
    dtypes.int32: 6,
    dtypes.int64: 7,
    dtypes.bool_: 9,
    dtypes.float16: 10,
    dtypes.float64: 11,
}


# ONNX has no complex numbers. This node holds the two parts of one, and never reaches a file.
_PAIR: Final = "Pair"


def lacking(dtype: DType) -> Unsupported:
    """The refusal of a dtype."""
    if dtype.is_complex:
        return Unsupported(
            f"in {dtypes.show_dtype(dtype)}, which ONNX lacks; use tt.view_as_real, or the real "
            "and imaginary parts"
        )
    return Unsupported(f"in {dtypes.show_dtype(dtype)}, which ONNX Runtime lacks")


class Varies(enum.Flag):
    """What may differ about a value from one run of the file to the next."""

    NEVER = 0
    WITH_DATA = enum.auto()
    WITH_AXES = enum.auto()
    IN_SHAPE_WITH_DATA = enum.auto()


@dataclass(frozen=True, eq=False)
class Node:
    """An ONNX operator, or one of three sources: an Input, a Literal, or a Stored tensor."""

    op: str
    inputs: tuple[Value | None, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    place: Place | None = field(default_factory=current_place)
    time: int = field(default_factory=clock.__next__)


Operand: TypeAlias = Union["Value", float]


def _operator(
    op: str, result: DType | None = None, *, reflected: bool = False
) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        pair = (self, as_value(other, self.dtype))
        return node(op, *(reversed(pair) if reflected else pair), dtype=result)

    return method


@dataclass(frozen=True, eq=False)
class Value:
    """An output of a node. Its operators work in the dtype of the value on the left."""

    node: Node
    dtype: DType
    varies: Varies = Varies.NEVER
    index: int = 0
    # The shape in this run, for a value that stands for a tensor.
    example: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.dtype not in ELEMENT_TYPES and self.node.op != _PAIR:
            raise lacking(self.dtype)

    @property
    def ndim(self) -> int:
        """The number of dims."""
        assert self.example is not None
        return len(self.example)

    @property
    def shape(self) -> tuple[int, ...]:
        """The dims, with a `Size` for each one that is not known to be fixed."""
        assert self.example is not None
        from_data = Varies.IN_SHAPE_WITH_DATA in self.varies
        if not from_data and Varies.WITH_AXES not in self.varies:
            return self.example
        declared = self.node.attributes["dims"] if self.node.op == "Input" else [None] * self.ndim
        sizes: list[Any] = [
            size if isinstance(dim, int) else Size(size, None, (self, position), from_data)
            for position, (size, dim) in enumerate(zip(self.example, declared, strict=True))
        ]
        return tuple(sizes)

    @property
    def assumed_shape(self) -> tuple[int, ...]:
        """`shape`, for choosing a node that fails when it is run on a shape that does not fit."""
        if Varies.IN_SHAPE_WITH_DATA not in self.varies:
            return self.shape
        return replace(self, varies=Varies.WITH_AXES).shape

    def to(self, dtype: DType) -> Value:
        """The value in another dtype."""
        if dtype is self.dtype:
            return self
        if dtype.is_complex or self.dtype.is_complex:
            real, imag = (each.to(promotion.real_part(dtype)) for each in parts_of(self))
            if dtype is dtypes.bool_:
                return (real | imag).shaped_like(self)
            return (paired(real, imag) if dtype.is_complex else real).shaped_like(self)
        cast = node("Cast", self, dtype=dtype, to=ELEMENT_TYPES.get(dtype))
        return replace(cast, example=self.example)

    def shaped_like(self, other: Value) -> Value:
        """The value, noting that it has the shape of another."""
        flag = Varies.IN_SHAPE_WITH_DATA
        return replace(
            self, varies=self.varies & ~flag | other.varies & flag, example=other.example
        )

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", reflected=True)
    __lt__, __le__ = _operator("Less", dtypes.bool_), _operator("LessOrEqual", dtypes.bool_)
    __gt__, __ge__ = _operator("Greater", dtypes.bool_), _operator("GreaterOrEqual", dtypes.bool_)
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")
    equals = _operator("Equal", dtypes.bool_)

    def __neg__(self) -> Value:
        return node("Neg", self)

    def __abs__(self) -> Value:
        return node("Abs", self)

    def __invert__(self) -> Value:
        return node("Not", self)

    def __mod__(self, other: Operand) -> Value:
        divisor = as_value(other, self.dtype)
        if not self.dtype.is_floating_point:
            return node("Mod", self, divisor)
        rest = node("Mod", self, divisor, fmod=1)  # has the dividend's sign, not the divisor's
        return where(~rest.equals(0) & ((rest < 0) ^ (divisor < 0)), rest + divisor, rest)

    def __floordiv__(self, other: Operand) -> Value:
        quotient = (self - self % other) / other
        return node("Round", quotient) if self.dtype.is_floating_point else quotient

    def __bool__(self) -> bool:
        raise Unsupported("with a tensor in place of a number")


def nodes(count: int, op: str, *inputs: Value | None, **attributes: Any) -> list[Value]:
    """The outputs of a new node, in the dtype of its first input."""
    given = [each for each in inputs if each is not None]
    if refused := [each.dtype for each in given if each.dtype.is_complex]:
        raise lacking(refused[0])
    varies = reduce(operator.or_, [each.varies for each in given])
    while inputs[-1] is None:  # ONNX Runtime can crash on a last input that is left blank
        inputs = inputs[:-1]
    made = Node(op, inputs, attributes, count)
    return [Value(made, given[0].dtype, varies, index) for index in range(count)]


def node(op: str, *inputs: Value | None, dtype: DType | None = None, **attributes: Any) -> Value:
    """The one output of a new node."""
    (value,) = nodes(1, op, *inputs, **attributes)
    return value if dtype is None else replace(value, dtype=dtype)


def paired(real: Value, imag: Value) -> Value:
    """The complex value with these parts, which have one shape and one dtype."""
    dtype = promotion.promoted(real.dtype, dtypes.complex64)
    return Value(Node(_PAIR, (real, imag)), dtype, real.varies | imag.varies, 0, real.example)


def parts_of(value: Value) -> tuple[Value, Value]:
    """A value's real and imaginary parts."""
    if value.dtype.is_complex:
        real, imag = (each.shaped_like(value) for each in value.node.inputs if each is not None)
        return real, imag
    return value, expanded(as_value(0, value.dtype), shape_of(value)).shaped_like(value)


def from_pairs(pairs: Value) -> Value:
    """The complex value whose parts lie side by side in a last dim."""
    return paired(*(node("Gather", pairs, as_value(i, dtypes.int64), axis=-1) for i in (0, 1)))


def as_pairs(value: Value) -> Value:
    """The inverse of `from_pairs`."""
    return node("Concat", *(unsqueezed(each, -1) for each in parts_of(value)), axis=-1)


def stored(array: Array, name: str | None) -> Value:
    """A tensor that the model holds. A complex one is kept as pairs of floats."""
    is_complex = array.dtype.kind == "c"
    kept = array[..., None].view(array.real.dtype) if is_complex else array
    made = Node("Stored", (), {"array": kept, "name": name, "source": array})
    value = Value(made, DTYPE_OF[kept.dtype])
    return from_pairs(value) if is_complex else value


def literal(array: Array) -> Value:
    """A constant that the traced code made."""
    if array.dtype.kind == "c":
        return paired(literal(np.array(array.real)), literal(np.array(array.imag)))
    made = Node("Literal", attributes={"array": array})
    return Value(made, DTYPE_OF[array.dtype], example=array.shape)


def as_value(operand: Operand | Size, dtype: DType) -> Value:
    """A value, a size or a number, in a dtype."""
    if isinstance(operand, Value):
        return operand.to(dtype)
    if isinstance(operand, Size):
        return replace(_computed(operand), example=()).to(dtype)
    return literal(np.asarray(operand).astype(NUMPY_DTYPE[dtype]))


_ROUNDINGS: Final[dict[Callable[..., Any], str]] = {math.floor: "Floor", math.ceil: "Ceil"}


def _computed(size: Size) -> Value:
    if size.function is None:
        value, position = size.operands
        return dim_of(value, position)
    exact = all(isinstance(each, int) for each in (size, *size.operands))
    operands = [as_value(each, dtypes.int64 if exact else dtypes.float64) for each in size.operands]
    if size.function in _ROUNDINGS:
        return operands[0] if exact else node(_ROUNDINGS[size.function], *operands).to(dtypes.int64)
    result: Value = size.function(*operands)
    return result


def shape_of(value: Value) -> Value:
    """A value's dims, as a vector."""
    real = parts_of(value)[0] if value.dtype.is_complex else value
    shape = node("Shape", real, dtype=dtypes.int64)
    if Varies.IN_SHAPE_WITH_DATA in value.varies:
        return shape
    return replace(shape, varies=value.varies & Varies.WITH_AXES)


def dim_of(value: Value, position: int) -> Value:
    """One of a value's dims, as a scalar."""
    return node("Gather", shape_of(value), as_value(position, dtypes.int64))


def vector(items: Sequence[Operand], dtype: DType = dtypes.int64) -> Value:
    """Numbers, sizes and scalar values side by side."""
    if not any(isinstance(each, Size | Value) for each in items):
        return literal(np.array(items, NUMPY_DTYPE[dtype]))
    parts = [
        unsqueezed(as_value(each, dtype), 0)
        if isinstance(each, Size | Value)
        else vector([each], dtype)
        for each in items
    ]
    return parts[0] if len(parts) == 1 else node("Concat", *parts, axis=0)


def reshaped(value: Value, shape: Sequence[Operand] | Value) -> Value:
    """The elements in another shape, whose dims vary with the data only if `shape` does."""
    dims = shape if isinstance(shape, Value) else vector(shape)
    result = node("Reshape", value, dims, allowzero=1)
    is_open = not isinstance(shape, Value) and any(type(n) is int and n == -1 for n in shape)
    return result if is_open else replace(result.shaped_like(dims), example=None)


def unsqueezed(value: Value, *axes: int) -> Value:
    """The value with new dims of size 1, at these places in the result."""
    return node("Unsqueeze", value, vector(axes)) if axes else value


def squeezed(value: Value, *axes: int) -> Value:
    """The value without these dims of size 1."""
    return node("Squeeze", value, vector(axes)) if axes else value


def transposed(value: Value, order: Sequence[int]) -> Value:
    """The value with its dims in another order."""
    return value if list(order) == sorted(order) else node("Transpose", value, perm=tuple(order))


def expanded(value: Value, shape: Value) -> Value:
    """The value broadcast against a shape."""
    return node("Expand", value, shape)


def counting(end: Operand, start: Operand = 0, step: Operand = 1) -> Value:
    """The integers from `start` up to `end`."""
    return sizing(node("Range", *[as_value(each, dtypes.int64) for each in (start, end, step)]))


def sizing(value: Value) -> Value:
    """The value, noting that the data which goes into it decides a shape."""
    if Varies.WITH_DATA not in value.varies:
        return value
    return replace(value, varies=value.varies | Varies.IN_SHAPE_WITH_DATA)


def working(dtype: DType) -> DType:
    """A dtype that holds this one's values, and in which ONNX Runtime has most operators."""
    if dtype.is_floating_point:
        return dtypes.float32 if dtype is dtypes.float16 else dtype
    return dtype if dtype.is_complex else dtypes.int64


def widened(value: Value) -> Value:
    """A value in its working dtype."""
    return value.to(working(value.dtype))


def where(condition: Value, chosen: Operand, other: Operand) -> Value:
    """An elementwise choice, in the dtype of the first alternative that is a value."""
    dtype = next(each.dtype for each in (chosen, other) if isinstance(each, Value))
    wide = working(dtype)

    def choice(flags: Value, first: Operand, second: Operand) -> Value:
        if flags.node.op == "Not":  # which ONNX Runtime would drop, and swap the alternatives
            flags = flags & True
        return node("Where", flags, as_value(first, wide), as_value(second, wide), dtype=wide)

    # ONNX Runtime keeps the sign of a zero only in the second alternative.
    if not wide.is_floating_point or not _may_be_minus_zero(chosen):
        return choice(condition, chosen, other).to(dtype)
    if not _may_be_minus_zero(other):
        return choice(condition ^ True, other, chosen).to(dtype)
    return (choice(condition, 1, other) * choice(condition ^ True, 1, chosen)).to(dtype)


def _may_be_minus_zero(operand: Operand) -> bool:
    if isinstance(operand, Value):
        is_literal = operand.node.op == "Literal"
        return not is_literal or _has_minus_zero(operand.node.attributes["array"])
    return isinstance(operand, Size) or _has_minus_zero(np.asarray(operand, float))


def _has_minus_zero(array: Array) -> bool:
    return bool((np.signbit(array) & (array == 0)).any())


def positions_in(value: Value) -> Value:
    """Each element's place in row-major order."""
    shape = shape_of(value)
    places = reshaped(counting(node("ReduceProd", shape, keepdims=0)), shape)
    return replace(places, varies=value.varies, example=value.example)


def scattered(base: Value, positions: Value, source: Operand, reduction: str = "none") -> Value:
    """`base` with `source` written at some of `positions_in(base)`."""
    flat = reshaped(widened(base), [-1])
    updates = expanded(as_value(source, base.dtype).to(flat.dtype), shape_of(positions))
    places, updates = reshaped(positions, [-1]), reshaped(updates, [-1])
    written = node("ScatterElements", flat, places, updates, reduction=reduction)
    return reshaped(written, shape_of(base)).to(base.dtype).shaped_like(base)
