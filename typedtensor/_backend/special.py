"""Special functions, from SciPy or from CuPy's copy of it. Neither is imported until needed."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, Final, cast

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array
from typedtensor._backend.primitives import apply

MODULES: Final = {"cpu": "scipy.special", "cuda": "cupyx.scipy.special"}


def _is_cupy(operand: Any) -> bool:
    return not isinstance(operand, int | float | complex | np.generic) and devices.is_cupy(operand)


def function(name: str) -> Callable[..., Any]:
    """The function of that name, on whichever device holds its arguments."""

    def call(*arguments: Any) -> Any:
        module = MODULES["cuda" if any(map(_is_cupy, arguments)) else "cpu"]
        values = getattr(importlib.import_module(module), name)(*arguments)
        return values.astype(arguments[-1].dtype, copy=False)

    return call


def lgamma(array: Array) -> Any:
    """The logarithm of the gamma function's magnitude, which is +inf at both infinities."""
    return np.where(np.isinf(array), np.abs(array), function("gammaln")(array))


def ndtr(array: Array) -> Any:
    """The standard normal distribution function, by way of `erfc`, for which we have a loop."""
    return function("erfc")(array * -(0.5**0.5)) / 2


def _trigamma(array: Array) -> Any:
    """From a half on: ten terms of its sum, and an asymptotic series for the rest."""
    inverse = 1 / (array + 10)
    square, rest = inverse * inverse, 0.0
    for bernoulli in (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6):
        rest = (rest + bernoulli) * square
    total = inverse * (1 + inverse / 2 + rest)
    for step in reversed(range(10)):
        total = total + 1 / np.square(array + step)
    return total


def polygamma(order: int, array: Array) -> Any:
    """A derivative of the digamma function."""
    if order == 0:
        return function("digamma")(array)
    wide = array.astype(np.float64)
    if order == 1:  # by reflection, since the series do not hold left of zero
        mirrored = wide < 0.5
        series = _trigamma(np.where(mirrored, 1 - wide, wide))
        reflected = (np.pi / np.sin(np.pi * array)) ** 2 - series
        return np.where(mirrored, reflected, series).astype(array.dtype)
    factorial = importlib.import_module(MODULES["cpu"]).gamma(order + 1.0)
    values = function("zeta")(order + 1.0, wide) * factorial
    return (values if order % 2 else -values).astype(array.dtype)


def on_host(formula: Callable[..., Any]) -> Callable[..., Array]:
    """A formula in functions that CuPy lacks. It is given SciPy's module, then its operands."""

    def call(*operands: Array) -> Array:
        bound = partial(formula, importlib.import_module(MODULES["cpu"]))
        if not all(map(devices.has_data, operands)):
            return cast("Array", bound(*operands))
        return devices.through_host(lambda *arrays: [apply(bound, *arrays)], *operands)[0]

    return call
