"""`FloatTensor`, `LongTensor` and their like: the older names of tensor types."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.creation.sizes_or_data import from_sizes_or_data
from typedtensor._rules import dtypes
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]


class _TensorType(type):
    """The class of `FloatTensor` and its like, whose instances are plain tensors on the CPU."""

    if not TYPE_CHECKING:

        def __call__(cls, *args, device=None):
            return from_sizes_or_data(args, cls._held, device)

        def __instancecheck__(cls, value):
            return isinstance(value, Tensor) and value.dtype is cls._held and value.is_cpu


class _OfOneDType(Tensor[D], metaclass=_TensorType):
    if TYPE_CHECKING:

        def __init__(self, *args: object, device: DeviceLike = None) -> None: ...


class BoolTensor(_OfOneDType[dtypes.Bool]):
    """`Tensor[Bool]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.bool_


class ByteTensor(_OfOneDType[dtypes.UInt8]):
    """`Tensor[UInt8]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.uint8


class CharTensor(_OfOneDType[dtypes.Int8]):
    """`Tensor[Int8]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.int8


class ShortTensor(_OfOneDType[dtypes.Int16]):
    """`Tensor[Int16]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.int16


class IntTensor(_OfOneDType[dtypes.Int32]):
    """`Tensor[Int32]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.int32


class LongTensor(_OfOneDType[dtypes.Int64]):
    """`Tensor[Int64]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.int64


class HalfTensor(_OfOneDType[dtypes.Float16]):
    """`Tensor[Float16]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.float16


class BFloat16Tensor(_OfOneDType[dtypes.BFloat16]):
    """`Tensor[BFloat16]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.bfloat16


class FloatTensor(_OfOneDType[dtypes.Float32]):
    """`Tensor[Float32]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.float32


class DoubleTensor(_OfOneDType[dtypes.Float64]):
    """`Tensor[Float64]`, which can be called with sizes or data."""

    _held: ClassVar = dtypes.float64
