"""Functions of two operands, as exact as numpy's.

For floats CuPy rounds `x / y` before it takes the floor, and its `fmod` of integers goes through
float64. The other halves are exact, and these are built on them. Its shifts are undefined for a
count out of range, and its `logaddexp2` rounds a small term away.
"""

import math
from typing import Any

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.offering import any_array, offers


def _overshoots(rest: Array, divisor: Array) -> Any:
    """Where rounding towards zero and rounding down differ, given the remainder of either."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


def _fmod_of_integers(dividend: Array, divisor: Array) -> Array:
    rest = np.remainder(dividend, divisor)
    return np.where(_overshoots(rest, dividend), rest - divisor, rest)


def _floor_divide_of_floats(dividend: Array, divisor: Array) -> Array:
    rest, rough = np.fmod(dividend, divisor), dividend / divisor
    nearly = (dividend - rest) / divisor - _overshoots(rest, divisor)
    whole = np.floor(nearly)
    whole += nearly - whole > 0.5
    return np.where(divisor == 0, rough, np.copysign(whole, rough))


def _logaddexp2(left: Array, right: Array) -> Array:
    gap = np.where(left == right, 0, np.abs(left - right))  # two infinities have none
    result: Array = np.maximum(left, right) + np.log1p(np.exp2(-gap)) / math.log(2)
    return result


def _shifted(function: np.ufunc, array: Array, count: Array) -> Array:
    last = 8 * array.itemsize - 1
    too_far = (count < 0) | (count > last)
    # A number must stay a scalar, since a GPU takes no array from the host.
    result: Array = function(array, np.where(too_far, last, count)[()])
    return np.where(too_far, function(result, 1), result)


@offers("apply_beside", any_array)
def apply_beside(array: Array, function: np.ufunc, left: Array, right: Array) -> Array | None:
    """What CuPy's own function would get wrong."""
    if function in (np.left_shift, np.right_shift):
        return _shifted(function, left, right)
    if array.dtype.kind != "f":
        return _fmod_of_integers(left, right) if function is np.fmod else None
    if function is np.logaddexp2:
        return _logaddexp2(left, right)
    return _floor_divide_of_floats(left, right) if function is np.floor_divide else None
