"""The numbers that each dtype can hold."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType, Inexact, Integer

__all__ = ["finfo", "iinfo"]


@dataclass(init=False, unsafe_hash=True)
class finfo:  # noqa: N801 - PyTorch's spelling
    """The range and precision of a floating dtype, or of a complex one's parts.

    `eps` is the step from 1 to the next number, and `tiny` the smallest at full precision.
    """

    dtype: str
    bits: int
    min: float
    max: float
    eps: float
    tiny: float
    smallest_normal: float
    resolution: float

    def __init__(self, type: DType = dtypes.float32) -> None:
        if not isinstance(type, Inexact):
            raise TypeError(f"finfo needs a floating or complex dtype, got {type!r}; try iinfo")
        part = promotion.real_part(type)
        library: Any = import_module("ml_dtypes") if part is dtypes.bfloat16 else np
        limits = library.finfo(NUMPY_DTYPE[part])
        self.dtype, self.bits = part.name, limits.bits
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution = 10.0 ** -int(limits.precision)


@dataclass(init=False, unsafe_hash=True)
class iinfo:  # noqa: N801 - PyTorch's spelling
    """The range of an integer dtype."""

    dtype: str
    bits: int
    min: int
    max: int

    def __init__(self, type: DType) -> None:
        if not isinstance(type, Integer):
            raise TypeError(f"iinfo needs an integer dtype, got {type!r}; try finfo")
        limits = np.iinfo(NUMPY_DTYPE[type])
        self.dtype, self.bits, self.min, self.max = type.name, limits.bits, limits.min, limits.max
