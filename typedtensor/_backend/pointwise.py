"""Functions of elements where numpy has no ufunc, or where its answer is not PyTorch's.

Operands come in one dtype, never a 16-bit float, and any of them may be a numpy scalar.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import CPU, device_of
from typedtensor._backend.kernels import LARGE, kernel
from typedtensor._backend.primitives import apply_exactly


class IntegerDivisionError(ZeroDivisionError, RuntimeError):
    """Python's error for it, and PyTorch's."""


def _whole(array: Array) -> bool:
    return array.dtype.kind in "biu"


def _refuse_zero(divisor: Array) -> None:
    # A GPU is not made to wait for this check, as it is not in PyTorch.
    if _whole(divisor) and device_of(divisor) is CPU and not divisor.all():
        raise IntegerDivisionError("integer division by zero")


def floor_divide(dividend: Array, divisor: Array) -> Any:
    """The quotient rounded down."""
    _refuse_zero(divisor)
    return apply_exactly(np.floor_divide, dividend, divisor)


def trunc_divide(dividend: Array, divisor: Array) -> Any:
    """The quotient rounded towards zero."""
    if not _whole(divisor):
        return np.trunc(dividend / divisor)
    return np.floor_divide(dividend - fmod(dividend, divisor), divisor)


def remainder(dividend: Array, divisor: Array) -> Any:
    """The remainder with the divisor's sign. A zero has the dividend's, where numpy's does not."""
    _refuse_zero(divisor)
    if _whole(divisor):
        return np.remainder(dividend, divisor)
    rest = np.fmod(dividend, divisor)
    return np.where((rest != 0) & ((rest < 0) != (divisor < 0)), rest + divisor, rest)


def fmod(dividend: Array, divisor: Array) -> Any:
    """The remainder with the dividend's sign."""
    _refuse_zero(divisor)
    return apply_exactly(np.fmod, dividend, divisor)


def left_shift(array: Array, count: Array) -> Any:
    """The bits moved up. A count that is negative or too large moves all of them out."""
    return apply_exactly(np.left_shift, array, count)


def right_shift(array: Array, count: Array) -> Any:
    """Like `left_shift`, but down, and keeping the sign."""
    return apply_exactly(np.right_shift, array, count)


def power(base: Array, exponent: Array) -> Any:
    """A power. An integer to a negative power is rounded towards zero."""
    if base.dtype.kind != "i":
        return np.power(base, exponent)
    negative = exponent < 0
    # A number must stay a scalar, since a GPU takes no array from the host.
    powers = np.power(base, np.where(negative, exponent & 1, exponent)[()])
    return np.where(negative & (np.abs(base) != 1), 0, powers)


def cube(array: Array) -> Any:
    """The third power."""
    return array * array * array


def inverse_square(array: Array) -> Any:
    """One over the square."""
    return 1 / (array * array)


def rsqrt(array: Array) -> Any:
    """One over the square root."""
    return 1 / np.sqrt(array)


def apply_in_place(target: Array, function: Callable[..., Array], *others: Array | float) -> None:
    """Write the elementwise `function(target, *others)` over the target."""
    if target.size < LARGE and isinstance(function, np.ufunc):
        function(target, *others, out=target)
    else:
        apply_large_in_place(target, function, *others)


@kernel
def apply_large_in_place(
    target: Array, function: Callable[..., Array], *others: Array | float
) -> Array:
    """`apply_in_place`, for a target big enough to share out. Returns the target."""
    if isinstance(function, np.ufunc):
        function(target, *others, out=target)
    else:
        target[...] = function(target, *others)
    return target


@kernel
def writer_of(
    target: Array, function: Callable[..., Array], *others: Array
) -> Callable[[], object] | None:
    """What does `apply_in_place` with no array in between, if the device can do that.

    The writer returns something false, and has written nothing, if the arrays overlap in part.
    """
    return None


@kernel
def rectify_in_place(target: Array) -> Array:
    """Raise the negative elements to zero, and return the target. NaN stays."""
    np.maximum(target, target.dtype.type(0), out=target)
    return target


@kernel
def logistic(array: Array) -> Any:
    """The sigmoid function."""
    return 1 / (1 + np.exp(-array))


def sign(array: Array) -> Any:
    """The element over its magnitude, with zero for zero and for a real NaN."""
    if array.dtype.kind == "c":
        return np.where(array == 0, 0, array / np.abs(array))
    if array.dtype.kind == "b":
        return array.copy()
    if array.dtype.kind in "iu":
        return np.sign(array)
    number = array.dtype.type
    return np.where(array > 0, number(1), np.where(array < 0, number(-1), number(0)))


def angle(array: Array) -> Any:
    """The argument of a complex number. Of a real one it is 0 or pi, whatever the sign of zero."""
    if array.dtype.kind == "c":
        return np.arctan2(array.imag, array.real)
    number = array.dtype.type
    return np.where(np.isnan(array), array, np.where(array < 0, number(np.pi), number(0)))


def lerp(start: Array, end: Array, weight: Array) -> Any:
    """Interpolate from the nearer end, so that weights of 0 and 1 are exact."""
    return np.where(
        np.abs(weight) < 0.5, lerp_from_start(start, end, weight), lerp_from_end(start, end, weight)
    )


def lerp_from_start(start: Array, end: Array, weight: Array) -> Any:
    """`lerp` for weights below a half."""
    return start + weight * (end - start)


def lerp_from_end(start: Array, end: Array, weight: Array) -> Any:
    """`lerp` for the other weights."""
    return end - (end - start) * (1 - weight)


def logaddexp(left: Array, right: Array) -> Any:
    """The logarithm of a sum of exponentials, of complex numbers too."""
    if left.dtype.kind != "c":
        return np.logaddexp(left, right)
    ordered = left.real < right.real
    low, high = np.where(ordered, left, right), np.where(ordered, right, left)
    infinite = np.isinf(low.real) & (low.real == high.real)
    limit = np.where(low.real < 0, low, np.log(np.exp(low) + np.exp(high)))
    return np.where(infinite, limit, high + log1p(np.exp(low - high)))


def logaddexp2(left: Array, right: Array) -> Any:
    """`logaddexp` to base 2, of real numbers."""
    return apply_exactly(np.logaddexp2, left, right)


def complex_expm1(array: Array) -> Any:
    """`exp(x) - 1`, exact near zero, where CuPy's is not."""
    x, y, result = array.real, array.imag, np.empty_like(array)
    result.real = np.expm1(x) * np.cos(y) - 2 * np.square(np.sin(y / 2))
    result.imag = np.exp(x) * np.sin(y)
    return result


def log1p(array: Array) -> Any:
    """`log(1 + x)`, exact near zero for complex numbers too, where numpy's is not."""
    if array.dtype.kind != "c":
        return np.log1p(array)
    x, y = array.real, array.imag
    near_zero = np.log1p(x * (2 + x) + y * y) / 2 + 1j * np.arctan2(y, 1 + x)
    return np.where(np.abs(array) < 0.5, near_zero, np.log(1 + array))


def xlogy(x: Array, y: Array) -> Any:
    """`x * log(y)`, and zero where x is zero and y is a number."""
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))


def sinc(array: Array) -> Any:
    """`sin(pi x) / (pi x)`, and one at zero."""
    scaled = array * np.pi
    return np.where(array == 0, 1, np.sin(scaled) / scaled)
