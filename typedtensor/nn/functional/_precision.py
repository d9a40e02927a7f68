"""The 16-bit floats do their arithmetic in float32, and round once at the end."""

from typing import TypeVar, cast

from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.tensor import Tensor

_MaybeTensor = TypeVar("_MaybeTensor", bound=Tensor | None)


def wide(tensor: _MaybeTensor) -> _MaybeTensor:
    """The tensor in the dtype that arithmetic is done in. None stays None."""
    if tensor is None or tensor._dtype.itemsize != 2:
        return tensor
    return cast("_MaybeTensor", tensor.to(accumulator(tensor._dtype)))


def rounded(result: Tensor, like: Tensor) -> Tensor:
    """The result in the dtype of the tensor that it was computed from."""
    return result if result._dtype is like._dtype else result.to(like._dtype)
