"""Formulas for arithmetic that ONNX lacks, or that ONNX Runtime gets wrong at the extremes.

Each takes values of one working dtype. The runtime takes int64 through float64 for `Pow`, `Mod`,
`ReduceSum` and `ReduceProd`, and its process dies of dividing the least integer by -1.
"""

import math

from typedtensor._rules import dtypes
from typedtensor.onnx._values import Value, as_value, node, where


def isnan(x: Value) -> Value:
    """Whether each element is NaN."""
    return ~x.equals(x)


def _signbit(x: Value) -> Value:
    return (x < 0) | (1 / x < 0)


def _with_sign_of(magnitude: Value, x: Value) -> Value:
    return magnitude * where(_signbit(x), as_value(-1, x.dtype), 1)


def trunc(x: Value) -> Value:
    """Rounded towards zero."""
    return where(x > 0, node("Floor", x), node("Ceil", x)) if x.dtype.is_floating_point else x


def truncated_quotient(a: Value, b: Value) -> Value:
    """`a / b`, rounded towards zero."""
    if a.dtype.is_floating_point:
        return trunc(a / b)
    negates = b.equals(-1)
    return where(negates, -a, a / where(negates, 1, b))


def fmod(a: Value, b: Value) -> Value:
    """The remainder that has the sign of `a`."""
    if a.dtype.is_floating_point:
        return node("Mod", a, b, fmod=1)
    return a - truncated_quotient(a, b) * b


def _is_on_the_wrong_side(rest: Value, b: Value) -> Value:
    return ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))


def remainder(a: Value, b: Value) -> Value:
    """The remainder that has the sign of `b`, or if it is zero that of `a`."""
    rest = fmod(a, b)
    return where(_is_on_the_wrong_side(rest, b), rest + b, rest)


def floored_quotient(a: Value, b: Value) -> Value:
    """`a / b`, rounded down before it is rounded to the dtype."""
    rest = fmod(a, b)
    excess = _is_on_the_wrong_side(rest, b)
    if not a.dtype.is_floating_point:
        return truncated_quotient(a, b) - excess
    whole = node("Round", (a - rest) / b - excess)
    return where(b.equals(0), a / b, _with_sign_of(abs(whole), a / b))


def power(base: Value, exponent: Value) -> Value:
    """`base ** exponent`. Integers wrap around, and their fractions are cut off."""
    if base.dtype.is_floating_point:
        return node("Pow", base, exponent)
    result, square = as_value(1, base.dtype), base
    for bit in range(63):
        is_set = node("BitwiseAnd", exponent, as_value(1 << bit, base.dtype)).to(dtypes.bool_)
        result, square = where(is_set, result * square, result), square * square
    return where((exponent >= 0) | abs(base).equals(1), result, 0)


def whole_power(base: Value, exponent: int) -> Value:
    """`base ** exponent` by multiplying, for an exponent of at least 1."""
    if exponent == 1:
        return base
    even = whole_power(base * base, exponent // 2)
    return even * base if exponent % 2 else even


def hypot(a: Value, b: Value) -> Value:
    """The length of `(a, b)`, without the squares that would overflow."""
    long, short = node("Max", abs(a), abs(b)), node("Min", abs(a), abs(b))
    ratio = where(long.equals(0), 0, short / long)
    is_infinite = abs(a).equals(math.inf) | abs(b).equals(math.inf)
    return where(is_infinite, math.inf, long * node("Sqrt", 1 + ratio * ratio))


def atan2(y: Value, x: Value) -> Value:
    """The angle of `(x, y)`, in the quadrant that their signs give even if they are zeros."""
    rise, run = abs(y), abs(x)
    slope = where(rise.equals(run), (rise > 0).to(x.dtype), rise / run)
    angle = node("Atan", slope)
    return _with_sign_of(where(_signbit(x), math.pi - angle, angle), y)
