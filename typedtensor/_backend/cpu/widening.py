"""Giving 16-bit floats to the kernels that take float32 alone."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, Array, converted, widened
from typedtensor._backend.precision import mixed_precision
from typedtensor._rules.dtypes import DType

_Function = TypeVar("_Function", bound=Callable[..., Any])


def through_float32(stand_in: _Function) -> _Function:
    """Let a stand-in for a `kernel` or a `fusable` work on float32 copies of 16-bit arguments.

    Its first result is rounded to their dtype. Gradients are left for the backward pass to round.
    """

    @wraps(stand_in)
    def run(first: Array, *others: Any) -> Any:
        if first.itemsize != 2 or not (dtype := DTYPE_OF[first.dtype]).is_floating_point:
            return stand_in(first, *others)
        with mixed_precision(enabled=False):
            found = stand_in(*map(_widened, (first, *others)))
        if not isinstance(found, tuple):
            return None if found is None else converted(found, dtype)
        results, pullback = found
        return _first_rounded(results, dtype), lambda *given: pullback(*map(_widened, given))

    return cast("_Function", run)


def _widened(value: object) -> object:
    return widened(value) if isinstance(value, np.ndarray) else value


def _first_rounded(results: Array | tuple[Array, ...], dtype: DType) -> Array | tuple[Array, ...]:
    if isinstance(results, tuple):
        return converted(results[0], dtype), *results[1:]
    return converted(results, dtype)
