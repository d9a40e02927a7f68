"""Whether float32 products round their operands to bfloat16. Each thread has its own setting.

Sums and results stay float32, and other dtypes are left alone. A gradient is computed in the
precision of its forward pass: keep `current()` there, and enter it again.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from typedtensor._backend.arrays import Array, converted
from typedtensor._rules import dtypes

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _Setting(threading.local):
    mixed = False

    def __init__(self) -> None:
        self.outer: list[bool] = []


_setting = _Setting()


def is_mixed() -> bool:
    """Whether this thread is inside `mixed_precision`."""
    return _setting.mixed


class mixed_precision:  # noqa: N801 - reads as a call, like `no_grad`
    """Run float32 matmul, convolution and attention on operands rounded to bfloat16.

    Products are summed in float32 and results keep their dtype. Gradients use the precision of
    their forward pass, wherever `backward` is called. A context manager and a decorator, for this
    thread only. `enabled=False` restores full precision inside an outer block.
    """

    def __init__(self, enabled: bool = True) -> None:
        self._enabled = enabled

    def __enter__(self) -> None:
        _setting.outer.append(_setting.mixed)
        _setting.mixed = self._enabled

    def __exit__(self, *_: object) -> None:
        _setting.mixed = _setting.outer.pop()

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        """Apply the setting to every call of a function."""

        @wraps(function)
        def switched(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with self:
                return function(*args, **kwargs)

        return switched


def current() -> mixed_precision:
    """The present setting, for a gradient to enter again."""
    return _MIXED if _setting.mixed else _FULL


_MIXED, _FULL = mixed_precision(), mixed_precision(enabled=False)


def rounded(operand: Array) -> Array:
    """An operand of a product as the present setting sees it."""
    if _setting.mixed and operand.dtype == np.float32:
        return converted(converted(operand, dtypes.bfloat16), dtypes.float32)
    return operand
