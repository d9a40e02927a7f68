"""The types that the files of this package share."""

import os
from typing import Literal, TypeAlias, TypeVar

from typedtensor._rules.dtypes import UInt8
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Shape

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)

FilePath: TypeAlias = str | os.PathLike[str]
Pixels: TypeAlias = Tensor[UInt8, Shape[Literal[3], int, int]]


class RefusedError(Exception):
    """Why a file is not read, as the rest of a sentence that starts with its name."""
