"""Max pooling. Of equal elements the first wins, and takes the whole gradient."""

from typing import Literal, TypeAlias, overload

import numpy as np

from typedtensor._backend import pooling as kernels
from typedtensor._backend.arrays import Array, widened
from typedtensor._backend.devices import moved
from typedtensor._backend.windows import Windows
from typedtensor._ops.indexing.scatter import picked
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.nn import pooling as rules
from typedtensor._rules.nn.windows import to_input
from typedtensor._tensor import result_layouts
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record, tracked
from typedtensor._tensor.result_layouts import as_made
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._image_layouts import of_pooling
from typedtensor.nn.functional._resampling import adaptive_windows
from typedtensor.nn.functional._windows import OutputSize, Sizes, pooling_windows

# The maxima, and the index of each among the flattened spatial dims.
WithIndices: TypeAlias = tuple[Tensor[D], Tensor[Int64]]


@overload
def max_pool1d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor[D]: ...
@overload
def max_pool1d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> WithIndices[D]: ...
@overload
def max_pool1d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.MAX_POOL[1], layout=as_made)
def max_pool1d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor[D] | WithIndices[D]:
    """The largest element of each window of sequences (N, C, L), or one (C, L)."""
    found = _maxima(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
    has_indices = return_indices or tracked(input)  # without them, PyTorch has a kernel of its own
    result_layouts.apply(of_pooling(1) if has_indices else result_layouts.row_major, found, [input])
    return found


@overload
def max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor[D]: ...
@overload
def max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> WithIndices[D]: ...
@overload
def max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.MAX_POOL[2], layout=of_pooling(2))
def max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor[D] | WithIndices[D]:
    """The largest element of each window of images (N, C, H, W), or one (C, H, W)."""
    return _maxima(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@overload
def max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Tensor[D]: ...
@overload
def max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> WithIndices[D]: ...
@overload
def max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.MAX_POOL[3], layout=of_pooling(3))
def max_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor[D] | WithIndices[D]:
    """The largest element of each window of volumes (N, C, D, H, W), or one (C, D, H, W)."""
    return _maxima(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@overload
def adaptive_max_pool1d(
    input: Tensor[D], output_size: OutputSize, return_indices: Literal[False] = False
) -> Tensor[D]: ...
@overload
def adaptive_max_pool1d(
    input: Tensor[D], output_size: OutputSize, return_indices: Literal[True]
) -> WithIndices[D]: ...
@overload
def adaptive_max_pool1d(
    input: Tensor[D], output_size: OutputSize, return_indices: bool = False
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.ADAPTIVE_MAX_POOL[1], layout=of_pooling(1))
def adaptive_max_pool1d(
    input: Tensor[D], output_size: OutputSize, return_indices: bool = False
) -> Tensor[D] | WithIndices[D]:
    """`max_pool1d` with windows that are chosen to give `output_size`."""
    return _adaptive_maxima(1, input, output_size, return_indices)


@overload
def adaptive_max_pool2d(
    input: Tensor[D], output_size: OutputSize, return_indices: Literal[False] = False
) -> Tensor[D]: ...
@overload
def adaptive_max_pool2d(
    input: Tensor[D], output_size: OutputSize, return_indices: Literal[True]
) -> WithIndices[D]: ...
@overload
def adaptive_max_pool2d(
    input: Tensor[D], output_size: OutputSize, return_indices: bool = False
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.ADAPTIVE_MAX_POOL[2], layout=of_pooling(2))
def adaptive_max_pool2d(
    input: Tensor[D], output_size: OutputSize, return_indices: bool = False
) -> Tensor[D] | WithIndices[D]:
    """`max_pool2d` with windows that are chosen to give `output_size`."""
    return _adaptive_maxima(2, input, output_size, return_indices)


@overload
def adaptive_max_pool3d(
    input: Tensor[D], output_size: OutputSize, return_indices: Literal[False] = False
) -> Tensor[D]: ...
@overload
def adaptive_max_pool3d(
    input: Tensor[D], output_size: OutputSize, return_indices: Literal[True]
) -> WithIndices[D]: ...
@overload
def adaptive_max_pool3d(
    input: Tensor[D], output_size: OutputSize, return_indices: bool = False
) -> Tensor[D] | WithIndices[D]: ...
@op(rules.ADAPTIVE_MAX_POOL[3])
def adaptive_max_pool3d(
    input: Tensor[D], output_size: OutputSize, return_indices: bool = False
) -> Tensor[D] | WithIndices[D]:
    """`max_pool3d` with windows that are chosen to give `output_size`."""
    return _adaptive_maxima(3, input, output_size, return_indices)


def _maxima(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    return_indices: bool,
) -> Tensor | WithIndices:
    rule = rules.MAX_POOL[rank]
    windows = infer(
        pooling_windows, rule, rank, input, kernel_size, stride, padding, ceil_mode, dilation
    )
    if input._array.ndim == rank + 2:
        return _max_pool(input, windows) if return_indices else window_maxima(input, windows)
    values, indices = _max_pool(input.unsqueeze(0), windows)
    return (values.squeeze(0), indices.squeeze(0)) if return_indices else values.squeeze(0)


@fusable
def window_maxima(input: Tensor, windows: Windows) -> Tensor:
    """Max pooling of a batch, where nobody asks for the indices."""
    return _max_pool(input, windows)[0]


def _max_pool(input: Tensor, windows: Windows) -> WithIndices:
    values, places = kernels.max_pool(input._array, windows)
    indices = wrap(places)
    return record(values, (input, lambda grad: spread_to_winners(grad, indices, windows))), indices


@inner_op(to_input)
def spread_to_winners(output: Tensor, indices: Tensor, windows: Windows) -> Tensor:
    """The gradient of max pooling: each element added to its window's winner."""

    def gradient(grad: Tensor) -> Tensor:
        return picked(grad.flatten(2), 2, indices.flatten(2)).reshape(indices.shape)

    return record(
        kernels.spread_to_winners(output._array, indices._array, windows), (output, gradient)
    )


def _adaptive_maxima(
    rank: int, input: Tensor, output_size: OutputSize, return_indices: bool
) -> Tensor | WithIndices:
    shape = infer(rules.ADAPTIVE_MAX_POOL[rank], input, output_size).shape
    members = moved(_window_members(input.shape[-rank:], shape[-rank:]), input.device)
    planes = input.flatten(-rank)
    winners = np.take(widened(planes._array), members, -1).argmax(-1)
    starts = moved(np.arange(len(members)) * members.shape[1], input.device)
    indices = wrap(np.take(members, starts + winners))
    values = picked(planes, -1, indices).reshape(shape)
    return (values, indices.reshape(shape)) if return_indices else values


def _window_members(sizes: tuple[int, ...], counts: tuple[int, ...]) -> Array:
    """A row of flat indices for each window. A small window repeats its last to fill the row."""
    members = np.zeros((1, 1), np.int64)
    for size, count in zip(sizes, counts, strict=True):
        starts, stops = (edge[:, None] for edge in adaptive_windows(size, count))
        along = np.minimum(starts + np.arange((stops - starts).max(initial=1)), stops - 1)
        joint = members[:, None, :, None] * size + along[None, :, None, :]
        members = joint.reshape(len(members) * count, members.shape[1] * along.shape[1])
    return members
