"""Numbers, strings, vectors and containers of them: copied, compared, and made fit to save."""

from collections import deque
from typing import Any, Final

import numpy as np

from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._tensor.tensor import Tensor

_INTEGERS: Final = {int, np.int32, np.int64}
_SCALARS: Final = {type(None), bool, float, str, np.float32, np.float64, *_INTEGERS}


class NotPlainError(Exception):
    """A value is of none of the plain kinds."""


def copied(value: Any) -> Any:
    """A deep copy, with lists for deques. Matrices are left out: they are data, and may be huge."""
    kind = list if type(value) is deque else type(value)
    if kind in _SCALARS:
        return value
    if kind in (list, tuple, set):
        return kind(value if set(map(type, value)) <= _SCALARS else map(copied, value))
    if isinstance(value, dict):
        return {copied(key): copied(item) for key, item in value.items()}
    if isinstance(value, Tensor) and value.ndim <= 1:
        return value.detach().clone()
    if kind is np.ndarray and value.ndim <= 1 and value.dtype.char in "?bBhilqefd":
        return value.copy()
    raise NotPlainError


def same(first: Any, second: Any) -> bool:
    """Whether two copies have the same values."""
    if type(first) in _SCALARS and type(second) in _SCALARS:
        return first is second or bool(first == second)
    if type(first) is not type(second):
        return False
    if isinstance(first, Tensor):
        return same(first.tolist(), second.tolist())
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    if isinstance(first, dict):
        return same(list(first.items()), list(second.items()))
    if isinstance(first, set) or {*map(type, first), *map(type, second)} <= _SCALARS:
        return bool(first == second)
    return len(first) == len(second) and all(map(same, first, second))


def stored(value: Any) -> Any:
    """A copy as `save` takes it. Each container becomes a pair of its kind and its contents."""
    if isinstance(value, np.ndarray):
        return "array", from_numpy(value.copy())
    if isinstance(value, dict):
        return "dict", [(stored(key), stored(item)) for key, item in value.items()]
    if not isinstance(value, list | tuple | set):
        return value
    items = np.array(list(value)) if set(map(type, value)) <= _INTEGERS else None
    if items is not None and items.dtype == np.int64 and len(items) > 1000:  # spare the header
        return type(value).__name__, from_numpy(items)
    return type(value).__name__, list(map(stored, value))


def loaded(value: Any) -> Any:
    """A new copy of what was `stored`."""
    if not isinstance(value, tuple):
        return copied(value)
    kind, contents = value
    if kind == "array":
        return contents.numpy(force=True).copy()
    if kind == "dict":
        return {loaded(key): loaded(item) for key, item in contents}
    items = contents.tolist() if isinstance(contents, Tensor) else map(loaded, contents)
    return {"list": list, "tuple": tuple, "set": set}[kind](items)
