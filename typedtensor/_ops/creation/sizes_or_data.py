"""`Tensor(2, 3)`, `LongTensor([1, 2])` and their like: the older way to make a tensor."""

from __future__ import annotations

from typing import Any

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.constructors import empty
from typedtensor._ops.creation.from_data import as_tensor
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import DTypeError
from typedtensor._size import Size
from typedtensor._tensor.base import Tensor


def from_sizes_or_data(args: tuple[Any, ...], dtype: DType, device: DeviceLike) -> Tensor:
    """Integers or a `Size` give elements that are not set. Anything else is the data."""
    if len(args) != 1 or isinstance(args[0], Size) or _is_a_size(args[0]):
        return empty(*args or (0,), dtype=dtype, device=device)
    if isinstance(args[0], float):
        raise TypeError("expected sizes or a sequence, got a float; use tt.tensor(number)")
    if isinstance(args[0], Tensor) and args[0].dtype is not dtype:
        wanted, got = map(dtypes.show_dtype, (dtype, args[0].dtype))
        raise DTypeError(f"expected {wanted}, got {got}; convert it with .to(tt.{dtype.name})")
    return as_tensor(args[0], dtype, device)


def _is_a_size(value: object) -> bool:
    return hasattr(value, "__index__") and not hasattr(value, "__len__")
