"""Ops on complex tensors, written on their real and imaginary parts."""

import math
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, Final

from typedtensor import _trees
from typedtensor._rules import promotion
from typedtensor._rules.dtypes import DType
from typedtensor._rules.spec import Spec
from typedtensor.onnx._errors import Unsupported
from typedtensor.onnx._lowerings import (  # noqa: F401 - their lowerings are built on here
    arithmetic,
    creation,
    indexing,
    pointwise,
    reductions,
    shaping,
    windows,
)
from typedtensor.onnx._lowerings.registry import LOWERINGS, Lowering, lowers_complex, op_named
from typedtensor.onnx._values import (
    Operand,
    Value,
    as_pairs,
    as_value,
    from_pairs,
    node,
    paired,
    parts_of,
    where,
    widened,
)

# The ops that move, choose or add up elements, under the parameters that hold those elements.
_PART_BY_PART: Final = {
    "input": """chunk clone contiguous cumsum diagonal expand flatten flip gather index index_select
    masked_select mean movedim moveaxis neg permute repeat reshape reshape_to_read roll select split
    squeeze sum tensor_split tile transpose tril triu unbind unflatten unfold unsqueeze view
    zeros_like empty_like zero_""",
    "tensors": "broadcast_tensors cat concat concatenate stack",
    "input other": "where",
    "input value": "fill_ masked_fill pad set_item",
    "input src": "copy_",
    "input source": "index_add",
    "input fill_value": "full_like",
    "fill_value": "full new_full",
    "": "empty new_empty new_zeros zeros",
}
_CONVERSIONS: Final = (
    """cpu cuda detach requires_grad_ to to_complex64 to_complex128 to_type type_as"""
)


def _part_by_part(lowering: Lowering, elements: Sequence[str]) -> Lowering:
    def part(position: int, operand: Any) -> Any:
        if isinstance(operand, Value):
            return parts_of(operand)[position]
        if operand is None or isinstance(operand, int | float):
            return 0 if position and operand is not None else operand
        return (operand.real, operand.imag)[position]

    @wraps(lowering)
    def lower(**given: Any) -> Any:
        if "result" in given:
            given["result"] = _real_spec(given["result"])
        if isinstance(given.get("alpha"), complex):
            raise Unsupported("with a complex alpha")
        operands = {name: given[name] for name in elements}
        real, imag = (lowering(**given | _trees.mapped(partial(part, i), operands)) for i in (0, 1))
        return paired(real, imag) if isinstance(real, Value) else list(map(paired, real, imag))

    return lower


def _real_spec(spec: Spec) -> Spec:
    return spec.with_dtype(promotion.real_part(spec.dtype))


for _elements, _names in _PART_BY_PART.items():
    for _name in _names.split():
        lowers_complex(_name)(_part_by_part(LOWERINGS[op_named(_name)], _elements.split()))
lowers_complex(*_CONVERSIONS.split())(pointwise.same)


def _parts(operand: Operand | complex, dtype: DType) -> tuple[Value, Value]:
    return parts_of(as_value(operand, dtype))  # type: ignore[arg-type]


def _is_complex(operand: object) -> bool:
    return operand.dtype.is_complex if isinstance(operand, Value) else isinstance(operand, complex)


def _product(times: Callable[[Value, Value], Value], a: Operand, b: Operand, dtype: DType) -> Value:
    """A product of any kind, given that kind for real values."""
    (p, q), (r, s) = _parts(a, dtype), _parts(b, dtype)
    if not _is_complex(b):
        return paired(times(p, r), times(q, r))
    if not _is_complex(a):
        return paired(times(p, r), times(p, s))
    return paired(times(p, r) - times(q, s), times(p, s) + times(q, r))


@lowers_complex()
def mul(input: Operand, other: Operand, result: Spec) -> Value:
    return _product(Value.__mul__, input, other, result.dtype)


@lowers_complex()
def matmul(input: Value, other: Value, result: Spec) -> Value:
    return _product(reductions.matmul, input, other, result.dtype)


@lowers_complex()
def einsum(equation: str, operands: Sequence[Any], result: Spec) -> Value:
    def contracted(*parts: Value) -> Value:
        return reductions.contraction(equation, parts, _real_spec(result))

    match shaping.sizes_in(operands):
        case [only]:
            return paired(*map(contracted, parts_of(only)))
        case [first, second]:
            return _product(contracted, first, second, result.dtype)
    raise Unsupported("of more than two complex tensors; contract two at a time")


def _sum(input: Operand, other: Operand, alpha: Operand, result: Spec) -> Value:
    scaled = other if type(alpha) is int and alpha == 1 else mul(other, alpha, result)
    (p, q), (r, s) = _parts(input, result.dtype), _parts(scaled, result.dtype)
    return paired(p + r, q + s)


lowers_complex("add")(_sum)


@lowers_complex()
def sub(input: Operand, other: Operand, alpha: Operand, result: Spec) -> Value:
    return _sum(input, other, -alpha, result)


@lowers_complex()
def rsub(input: Operand, other: Operand, alpha: Operand, result: Spec) -> Value:
    return _sum(other, input, -alpha, result)


@lowers_complex("div", "true_divide")
def div(input: Operand, other: Operand, result: Spec) -> Value:
    real, imag = _parts(other, result.dtype)
    if not _is_complex(other):
        return paired(*(each / real for each in _parts(input, result.dtype)))
    length = arithmetic.hypot(real, imag)  # divided by twice, as its square may overflow
    turned = mul(input, paired(real / length, -imag / length), result)
    return paired(*(each / length for each in parts_of(turned)))


@lowers_complex()
def rdiv(input: Operand, other: Operand, result: Spec) -> Value:
    return div(other, input, result)


@lowers_complex()
def reciprocal(input: Value, result: Spec) -> Value:
    return div(1, input, result)


@lowers_complex()
def square(input: Value, result: Spec) -> Value:
    return mul(input, input, result)


@lowers_complex("pow")
def power(input: Operand, exponent: Operand, result: Spec) -> Value:
    if not (isinstance(input, Value) and type(exponent) in (int, float) and exponent == 2):
        raise Unsupported("of a complex tensor but for its square; use abs, angle and tt.polar")
    return square(input, result)


@lowers_complex()
def exp(input: Value) -> Value:
    real, imag = parts_of(input)
    return paired(*(node("Exp", real) * node(wave, imag) for wave in ("Cos", "Sin")))


@lowers_complex("abs")
def magnitude(input: Value) -> Value:
    return arithmetic.hypot(*parts_of(input))


@lowers_complex()
def angle(input: Value, result: Spec) -> Value:
    if input.dtype.is_complex:
        return arithmetic.atan2(*reversed(parts_of(input)))
    x = widened(input.to(result.dtype))
    return where(arithmetic.isnan(x), x, (x < 0).to(x.dtype) * math.pi)


@lowers_complex()
def real(input: Value) -> Value:
    return parts_of(input)[0]


@lowers_complex()
def imag(input: Value) -> Value:
    return parts_of(input)[1]


@lowers_complex("conj", "conj_physical")
def conjugate(input: Value) -> Value:
    real, imag = parts_of(input)
    return paired(real, -imag)


@lowers_complex()
def view_as_real(input: Value) -> Value:
    return as_pairs(input)


@lowers_complex()
def view_as_complex(input: Value) -> Value:
    return from_pairs(input)
