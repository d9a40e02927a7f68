"""Pooling."""

from typing import Any

import numpy as np

from typedtensor._backend import pooling as kernels
from typedtensor._backend.arrays import converted
from typedtensor._backend.devices import moved
from typedtensor._backend.windows import Windows, padded
from typedtensor._rules.nn import pooling as rules
from typedtensor._rules.nn.windows import per_dim
from typedtensor._rules.spec import Spec
from typedtensor._tensor.base import wrap
from typedtensor._tensor.creation import arange
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._convolution import Sizes
from typedtensor.nn.functional._precision import rounded, wide


@op
def max_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Tensor[D]:
    """The largest element of each window of images (N, C, H, W), or of one (C, H, W)."""
    result = infer(rules.MAX_POOL[2], input, kernel_size, stride, padding, dilation, ceil_mode)
    windows = infer(
        _windows, 2, input, result, kernel_size, stride or kernel_size, padding, dilation
    )
    if input.ndim == 3:
        return window_maxima(input.unsqueeze(0), windows).squeeze(0)
    return window_maxima(input, windows)


def _windows(rank: int, input: Spec, result: Spec, *options: Sizes) -> Windows:
    spread = [per_dim(option, rank, "a window", least=0) for option in options]
    fields: Any = (input.shape[-rank:], result.shape[-rank:], *spread)
    return Windows(*fields)


@fusable
def window_maxima(input: Tensor, windows: Windows) -> Tensor:
    """Max pooling of a batch, where nobody asks for the indices."""
    return _max_pool(input, windows)[0]


def _max_pool(input: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
    values, places = kernels.max_pool(input._array, windows)
    indices = wrap(places)
    return record(values, (input, lambda grad: _unpool(grad, indices, windows))), indices


def _unpool(output: Tensor, indices: Tensor, windows: Windows) -> Tensor:
    def gradient(grad: Tensor) -> Tensor:
        planes = grad.flatten(0, 1).flatten(1)
        rows = arange(len(planes), device=grad.device).unsqueeze(1)
        return planes[rows, indices.flatten(0, 1).flatten(1)].reshape(indices.shape)

    return record(kernels.max_unpool(output._array, indices._array, windows), (output, gradient))


@fusable
def window_means(
    input: Tensor, windows: Windows, count_include_pad: bool, divisor: int | None
) -> Tensor:
    """Average pooling of a floating batch."""
    totals = _window_sums(wide(input), windows)
    if divisor is not None:
        return rounded(totals / divisor, input)
    counts = converted(_window_sizes(windows, count_include_pad), totals.dtype)
    return rounded(totals / wrap(moved(counts, input.device)), input)


def _window_sizes(windows: Windows, count_include_pad: bool) -> Any:
    """How many elements each window has. What overhangs the padding never counts."""
    sizes = np.ones((), np.int64)
    for size, count, width, step, pad, _ in zip(*windows, strict=True):
        starts, margin = np.arange(count) * step - pad, pad * count_include_pad
        sizes = sizes[..., None] * ((starts + width).clip(max=size + margin) - starts.clip(-margin))
    return sizes


def _window_sums(input: Tensor, windows: Windows) -> Tensor:
    source = padded(input._array, windows, 0)
    totals = np.zeros_like(source, shape=source.shape[:2] + windows.output_size)
    for tap in windows.taps():
        totals += source[tap]
    return record(totals, (input, lambda grad: _spread_over_windows(grad, windows)))


def _spread_over_windows(output: Tensor, windows: Windows) -> Tensor:
    values = output._array
    totals = np.zeros_like(values, shape=values.shape[:2] + windows.padded_size())
    for tap in windows.taps():
        totals[tap] += values
    return record(totals[windows.interior()], (output, lambda grad: _window_sums(grad, windows)))
