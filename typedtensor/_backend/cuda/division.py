"""Whole quotients and remainders, as exact as numpy's.

For floats CuPy rounds `x / y` before it takes the floor, and its `fmod` of integers goes through
float64. The other halves are exact, and these are built on them.
"""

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


def _remainder_of_floats(dividend: Array, divisor: Array) -> Array:
    rest = np.fmod(dividend, divisor)
    return np.where(_overshoots(rest, divisor), rest + divisor, np.copysign(rest, divisor))


def _floor_divide_of_floats(dividend: Array, divisor: Array) -> Array:
    rest, rough = np.fmod(dividend, divisor), dividend / divisor
    nearly = (dividend - rest) / divisor - _overshoots(rest, divisor)
    whole = np.floor(nearly)
    whole += nearly - whole > 0.5
    return np.where(divisor == 0, rough, np.copysign(whole, rough))


@offers("divide_beside", any_array)
def divide_beside(
    array: Array, function: np.ufunc, dividend: Array, divisor: Array
) -> Array | None:
    """What CuPy's own function would get wrong."""
    if array.dtype.kind != "f":
        return _fmod_of_integers(dividend, divisor) if function is np.fmod else None
    if function is np.remainder:
        return _remainder_of_floats(dividend, divisor)
    return _floor_divide_of_floats(dividend, divisor) if function is np.floor_divide else None
