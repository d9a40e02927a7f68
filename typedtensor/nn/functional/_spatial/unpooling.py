"""Putting maxima back where they were found."""

import math
from collections.abc import Sequence

from typedtensor._rules.dtypes import Int64
from typedtensor._rules.nn.spatial import unpooling as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._image_layouts import of_pooling
from typedtensor.nn.functional._windows import Sizes


@op(rules.MAX_UNPOOL[1], COMPOSED)
def max_unpool1d(
    input: Tensor[D],
    indices: Tensor[Int64],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor[D]:
    """Zeros, with each result of `max_pool1d` at the index that came with it.

    Inputs of several sizes pool to the same one, and `output_size` chooses among them.
    """
    return _unpooled(1, input, indices, kernel_size, stride, padding, output_size)


@op(rules.MAX_UNPOOL[2], COMPOSED, layout=of_pooling(2))
def max_unpool2d(
    input: Tensor[D],
    indices: Tensor[Int64],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor[D]:
    """`max_unpool1d` for the results of `max_pool2d`."""
    return _unpooled(2, input, indices, kernel_size, stride, padding, output_size)


@op(rules.MAX_UNPOOL[3], COMPOSED)
def max_unpool3d(
    input: Tensor[D],
    indices: Tensor[Int64],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor[D]:
    """`max_unpool1d` for the results of `max_pool3d`."""
    return _unpooled(3, input, indices, kernel_size, stride, padding, output_size)


def _unpooled(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    infer(rules.MAX_UNPOOL[rank], input, indices, kernel_size, stride, padding, output_size)
    leading, counts = input.shape[:-rank], input.shape[-rank:]
    sizes = (output_size or infer(rules.usual_sizes, counts, kernel_size, stride, padding))[-rank:]
    planes = input.new_zeros((*leading, math.prod(sizes)))
    return planes.scatter(-1, indices.flatten(-rank), input.flatten(-rank)).unflatten(-1, sizes)
