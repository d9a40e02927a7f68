"""Ops that work element by element."""

import math
import operator
from collections.abc import Callable
from typing import Final

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.spec import Spec, common_dtype
from typedtensor.onnx._lowerings import arithmetic
from typedtensor.onnx._lowerings.arithmetic import isnan, trunc
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._sizes import plain
from typedtensor.onnx._values import Operand, Value, as_value, node, where, working


def _in(dtype: DType, *operands: Operand) -> list[Value]:
    """Operands rounded to a dtype, and ready to be worked on."""
    return [as_value(each, dtype).to(working(dtype)) for each in operands]


def _applying(op: str) -> Callable[..., Value]:
    return lambda *operands: node(op, *operands)


def _unless_whole(op: str) -> Callable[[Value], Value]:
    return lambda x: node(op, x) if x.dtype.is_floating_point else x


def _sign(x: Value) -> Value:
    return (x > 0).to(x.dtype) - (x < 0)


def _log1p(x: Value) -> Value:
    # The quotient makes up for what rounding took from 1 + x.
    whole = 1 + x
    corrected = node("Log", whole) * (x / (whole - 1))
    return where(whole.equals(1) | x.equals(math.inf), x, corrected)


def _expm1(x: Value) -> Value:
    power, half = node("Exp", x), node("Tanh", x / 2)
    return where(abs(x) < 1, half * (power + 1), power - 1)


def _log_sigmoid(x: Value) -> Value:
    return 0 - node("Softplus", -x)


def _logaddexp(a: Value, b: Value) -> Value:
    return node("Max", a, b) + node("Softplus", -where(a.equals(b), 0, abs(a - b)))


def _bitwise(op: str) -> Callable[[Value, Value], Value]:
    return _applying(f"Bitwise{op}")


_NAMESAKES: Final = (
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp"),
    *("Log", "Neg", "Reciprocal", "Sigmoid", "Sin", "Sinh", "Sqrt", "Tan", "Tanh"),
)
_UNARY: Final[dict[str, Callable[[Value], Value]]] = {
    **{op.lower(): _applying(op) for op in _NAMESAKES},
    "ceil": _unless_whole("Ceil"),
    "deg2rad": lambda x: x * (math.pi / 180),
    "erfc": lambda x: 1 - node("Erf", x),
    "exp2": lambda x: 2**x,
    "expm1": _expm1,
    "floor": _unless_whole("Floor"),
    "frac": lambda x: x - trunc(x),
    "hardsigmoid": lambda x: node("HardSigmoid", x, alpha=1 / 6),
    "hardswish": _applying("HardSwish"),
    "log10": lambda x: node("Log", x) / math.log(10),
    "log1p": _log1p,
    "log2": lambda x: node("Log", x) / math.log(2),
    "logsigmoid": _log_sigmoid,
    "rad2deg": lambda x: x * (180 / math.pi),
    "relu": lambda x: node("Relu", x) if x.dtype.is_floating_point else where(x < 0, 0, x),
    "relu6": lambda x: node("Clip", x, as_value(0, x.dtype), as_value(6, x.dtype)),
    "rsqrt": lambda x: node("Reciprocal", node("Sqrt", x)),
    "sgn": _sign,
    "sign": _sign,
    "silu": lambda x: x * node("Sigmoid", x),
    "sinc": lambda x: where(x.equals(0), 1, node("Sin", math.pi * x) / (math.pi * x)),
    "square": lambda x: x * x,
    "trunc": trunc,
}
_BINARY: Final[dict[str, Callable[[Value, Value], Value]]] = {
    "atan2": arithmetic.atan2,
    "bitwise_and": _bitwise("And"),
    "bitwise_or": _bitwise("Or"),
    "bitwise_xor": _bitwise("Xor"),
    "floor_divide": arithmetic.floored_quotient,
    "fmod": arithmetic.fmod,
    "hypot": arithmetic.hypot,
    "logaddexp": _logaddexp,
    "logaddexp2": lambda a, b: _logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "maximum": _applying("Max"),
    "minimum": _applying("Min"),
    "mul": operator.mul,
    "rdiv": lambda a, b: b / a,
    "remainder": arithmetic.remainder,
    "rfloor_divide": lambda a, b: arithmetic.floored_quotient(b, a),
    "rpow": lambda a, b: arithmetic.power(b, a),
    "rremainder": lambda a, b: arithmetic.remainder(b, a),
    "true_divide": operator.truediv,
    "xlogy": lambda a, b: where(a.equals(0) & ~isnan(b), 0, a * node("Log", b)),
}
_COMPARISONS: Final[dict[str, Callable[[Value, Value], Value]]] = {
    "eq": lambda a, b: a.equals(b),
    "ge": operator.ge,
    "gt": operator.gt,
    "le": operator.le,
    "lt": operator.lt,
    "ne": lambda a, b: ~a.equals(b),
}
_LOGICAL: Final[dict[str, Callable[[Value, Value], Value]]] = {
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
}
_TESTS: Final[dict[str, Callable[[Value], Value]]] = {
    "isfinite": lambda x: abs(x) < math.inf,
    "isinf": lambda x: abs(x).equals(math.inf),
    "isnan": isnan,
    "isneginf": lambda x: x.equals(-math.inf),
    "isposinf": lambda x: x.equals(math.inf),
}


def _common(*operands: Operand) -> DType:
    return common_dtype(
        *[Spec(x.dtype, ()) if isinstance(x, Value) else plain(x) for x in operands]
    )


def _unary(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda input, result: formula(*_in(result.dtype, input))


def _binary(formula: Callable[..., Value]) -> Callable[..., Value]:
    def lowering(input: Operand, other: Operand, result: Spec) -> Value:
        dtype = result.dtype
        # Beside 16-bit floats, a number keeps float32's precision.
        return formula(*_in(working(dtype) if dtype.is_floating_point else dtype, input, other))

    return lowering


def _comparison(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda input, other: formula(*_in(_common(input, other), input, other))


def _logical(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda input, other: formula(input.to(dtypes.bool_), other.to(dtypes.bool_))


def _test(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda input: formula(*_in(_common(input, 1.0), input))


for _table, _kind in (
    (_UNARY, _unary),
    (_BINARY, _binary),
    (_COMPARISONS, _comparison),
    (_LOGICAL, _logical),
    (_TESTS, _test),
):
    for _name, _formula in _table.items():
        lowers(_name)(_kind(_formula))


def _scaled(value: Value, factor: Operand) -> Value:
    return value if type(factor) is int and factor == 1 else value * factor


@lowers()
def add(input: Operand, other: Operand, alpha: Operand, result: Spec) -> Value:
    left, right = _in(result.dtype, input, other)
    return left + _scaled(right, alpha)


@lowers()
def sub(input: Operand, other: Operand, alpha: Operand, result: Spec) -> Value:
    left, right = _in(result.dtype, input, other)
    return left - _scaled(right, alpha)


@lowers()
def rsub(input: Operand, other: Operand, alpha: Operand, result: Spec) -> Value:
    return sub(other, input, alpha, result)


@lowers()
def div(input: Operand, other: Operand, rounding_mode: str | None, result: Spec) -> Value:
    left, right = _in(result.dtype, input, other)
    if rounding_mode == "floor":
        return arithmetic.floored_quotient(left, right)
    return left / right if rounding_mode is None else arithmetic.truncated_quotient(left, right)


@lowers("pow", "float_power")
def power(input: Operand, exponent: Operand, result: Spec) -> Value:
    base, degree = _in(result.dtype, input, exponent)
    if type(exponent) is float and abs(exponent) == 0.5:  # roots differ from powers at -0 and -inf
        return node("Sqrt", base) if exponent > 0 else node("Reciprocal", node("Sqrt", base))
    if type(exponent) is int and exponent > 0 and not base.dtype.is_floating_point:
        return arithmetic.whole_power(base, exponent)
    return arithmetic.power(base, degree)


@lowers()
def addcmul(input: Value, tensor1: Value, tensor2: Value, value: Operand, result: Spec) -> Value:
    base, first, second = _in(result.dtype, input, tensor1, tensor2)
    return base + _scaled(first, value) * second


@lowers()
def addcdiv(input: Value, tensor1: Value, tensor2: Value, value: Operand, result: Spec) -> Value:
    base, first, second = _in(result.dtype, input, tensor1, tensor2)
    return base + _scaled(first, value) / second


@lowers()
def lerp(input: Value, end: Value, weight: Operand, result: Spec) -> Value:
    first, last, share = _in(result.dtype, input, end, weight)
    span = last - first
    return where(abs(share) < 0.5, first + share * span, last - span * (1 - share))


@lowers()
def isclose(input: Value, other: Value, rtol: float, atol: float, equal_nan: bool) -> Value:
    a, b = _in(_common(input, other, 1.0), input, other)
    gap = abs(a - b)
    close = a.equals(b) | ((gap <= atol + rtol * abs(b)) & (gap < math.inf))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


@lowers()
def logical_not(input: Value) -> Value:
    return ~input.to(dtypes.bool_)


@lowers()
def bitwise_not(input: Value) -> Value:
    return ~input if input.dtype is dtypes.bool_ else node("BitwiseNot", input)


@lowers("round")
def rounded(input: Value, decimals: int) -> Value:
    (x,) = _in(input.dtype, input)
    if not x.dtype.is_floating_point:
        return x
    return node("Round", x * 10.0**decimals) / 10.0**decimals if decimals else node("Round", x)


@lowers("where")
def choice(condition: Value, input: Operand | None, other: Operand | None, result: Spec) -> Value:
    if input is None or other is None:
        return NotImplemented  # type: ignore[no-any-return]
    return where(condition.to(dtypes.bool_), *_in(result.dtype, input, other))


@lowers()
def masked_fill(input: Value, mask: Value, value: Operand) -> Value:
    return where(mask, as_value(value, input.dtype), input)


@lowers()
def clamp(input: Value, min: Operand | None, max: Operand | None, result: Spec) -> Value:
    (x,) = _in(result.dtype, input)
    low, high = (None if each is None else _in(result.dtype, each)[0] for each in (min, max))
    if type(min) in (int, float) and type(max) in (int, float):
        return node("Clip", x, low, high)
    x = x if low is None else node("Max", x, low)
    return x if high is None else node("Min", x, high)


@lowers()
def clamp_min(input: Value, min: Operand, result: Spec) -> Value:
    return clamp(input, min, None, result)


@lowers()
def clamp_max(input: Value, max: Operand, result: Spec) -> Value:
    return clamp(input, None, max, result)


@lowers()
def hardtanh(input: Value, min_val: float, max_val: float, result: Spec) -> Value:
    return clamp(input, min_val, max_val, result)


@lowers()
def nan_to_num(
    input: Value, nan: float | None, posinf: float | None, neginf: float | None
) -> Value:
    if not input.dtype.is_floating_point:
        return input
    (x,), largest = _in(input.dtype, input), float(np.finfo(NUMPY_DTYPE[input.dtype]).max)
    finite = where(x.equals(math.inf), largest if posinf is None else posinf, x)
    finite = where(x.equals(-math.inf), -largest if neginf is None else neginf, finite)
    return where(isnan(x), 0 if nan is None else nan, finite)


@lowers()
def logit(input: Value, eps: float | None, result: Spec) -> Value:
    (x,) = _in(result.dtype, input if eps is None else clamp(input, eps, 1 - eps, result))
    return node("Log", x / (1 - x))


@lowers()
def leaky_relu(input: Value, negative_slope: float) -> Value:
    return node("LeakyRelu", input, alpha=float(negative_slope))


@lowers()
def elu(input: Value, alpha: float) -> Value:
    return node("Elu", input, alpha=float(alpha))


@lowers()
def gelu(input: Value, approximate: str) -> Value:
    return node("Gelu", input, approximate=approximate)


@lowers()
def softplus(input: Value, beta: float, threshold: float) -> Value:
    (x,) = _in(input.dtype, input)
    return where(x * beta > threshold, x, abs(node("Softplus", x * beta)) / beta)


@lowers("clone", "conj", "conj_physical", "contiguous", "cpu", "cuda", "detach", "positive", "real")
@lowers("requires_grad_", "to", "to_bool", "to_type", "type_as", "to_uint8")
@lowers(*(f"to_int{bits}" for bits in (8, 16, 32, 64)))
@lowers("to_bfloat16", "to_float16", "to_float32", "to_float64")
def same(input: Value) -> Value:
    """Ops that at most change the dtype, which the tracer sees to."""
    return input
