"""A size that would grow without bound becomes unknown, and the other sizes are kept."""

from typing import Any, TypeVar, assert_type

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
T = TypeVar("T", bound=int)


def padded_and_pooled(x: Tensor[Float32, Shape[B, C, T]]) -> None:
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    x = F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 3, 2)
    assert_type(x.relu(), Tensor[Float32, Shape[B, C, Any]])


def multiplied_out(b: B, c: C, t: T) -> None:
    assert_type(tt.zeros(b, (b + c + t + 1) ** 32), Tensor[Float32, Shape[B, Any]])
