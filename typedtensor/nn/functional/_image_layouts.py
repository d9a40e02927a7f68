"""When the result of a convolution, a pooling or a resizing seems channels-last.

PyTorch decides that on a batch of 2-D or 3-D images. So one sample counts as a batch of one, and
a sequence as an image of one row.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from typedtensor._tensor.base import Tensor, strides_of
from typedtensor._tensor.layout import strides
from typedtensor._tensor.layout.strides import Shape, Strides
from typedtensor._tensor.result_layouts import Layout, like_any_image


def of_convolution(rank: int) -> Layout:
    """Channels-last if the weight is, or if images are. Sequences have no say."""
    return partial(_of_convolution, rank)


def of_pooling(rank: int) -> Layout:
    """Channels-last if a batch is."""
    return partial(_of_pooling, rank)


def of_batch_norm(shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    """Channels-last if the images are, unless they are row-major as well."""
    steps = strides_of(next(each for each in arguments if isinstance(each, Tensor)))
    if len(shape) not in (4, 5) or strides.agree(shape, steps, strides.row_major(shape)):
        return None
    is_exact = strides.agree(shape, steps, last := strides.channels_last(shape))
    return last if is_exact else like_any_image(shape, arguments)


def of_interpolation(shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    """Channels-last if the images are. The mode "area" is a pooling."""
    if not any(isinstance(each, str) and each == "area" for each in arguments):
        return like_any_image(shape, arguments)
    return of_pooling(len(shape) - 2)(shape, arguments) if len(shape) < 5 else None


def _of_convolution(rank: int, shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    input, weight, *_ = (each for each in arguments if isinstance(each, Tensor))
    voters = [weight] if rank == 1 else [input, weight]
    return _channels_last(rank, shape) if any(_has_it(rank, each) for each in voters) else None


def _of_pooling(rank: int, shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    input = next(each for each in arguments if isinstance(each, Tensor))
    return _channels_last(rank, shape) if len(shape) == rank + 2 and _has_it(rank, input) else None


def _added_dims(rank: int, shape: Shape) -> list[int]:
    return [0] * (len(shape) == rank + 1) + [2] * (rank == 1)


def _has_it(rank: int, tensor: Tensor) -> bool:
    shape, steps = tensor._array.shape, strides_of(tensor)
    for dim in _added_dims(rank, shape):
        shape, steps = (*shape[:dim], 1, *shape[dim:]), strides.unsqueezed(shape, steps, dim)
    return strides.looks_channels_last(shape, steps)


def _channels_last(rank: int, shape: Shape) -> Strides:
    added = _added_dims(rank, shape)
    for dim in added:
        shape = (*shape[:dim], 1, *shape[dim:])
    return tuple(step for dim, step in enumerate(strides.channels_last(shape)) if dim not in added)


def of_averaged_volumes(shape: Shape, arguments: Sequence[Any]) -> Strides | None:
    """Channels stay last only where each volume becomes one number."""
    return like_any_image(shape, arguments) if shape[2:] == (1, 1, 1) else None
