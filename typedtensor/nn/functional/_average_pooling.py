"""Average pooling."""

import numpy as np

from typedtensor._backend.arrays import Array, converted
from typedtensor._backend.devices import moved
from typedtensor._backend.windows import Windows, padded
from typedtensor._rules.nn import pooling as rules
from typedtensor._rules.nn.windows import to_input, to_output
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._image_layouts import of_averaged_volumes, of_pooling
from typedtensor.nn.functional._precision import rounded, wide
from typedtensor.nn.functional._resampling import averaging_taps, resampled
from typedtensor.nn.functional._windows import OutputSize, Sizes, pooling_windows


@op(rules.AVG_POOL[1], layout=of_pooling(1))
def avg_pool1d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor[D]:
    """The mean of each window of sequences (N, C, L), or one (C, L)."""
    return _means(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


@op(rules.AVG_POOL[2], layout=of_pooling(2))
def avg_pool2d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor[D]:
    """The mean of each window of images (N, C, H, W), or one (C, H, W)."""
    return _means(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@op(rules.AVG_POOL[3])
def avg_pool3d(
    input: Tensor[D],
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor[D]:
    """The mean of each window of volumes (N, C, D, H, W), or one (C, D, H, W)."""
    return _means(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@op(rules.ADAPTIVE_AVG_POOL[1], layout=of_pooling(1))
def adaptive_avg_pool1d(input: Tensor[D], output_size: OutputSize) -> Tensor[D]:
    """`avg_pool1d` with windows that are chosen to give `output_size`."""
    return adaptive_means(input, infer(rules.ADAPTIVE_AVG_POOL[1], input, output_size).shape[-1:])


@op(rules.ADAPTIVE_AVG_POOL[2], layout=of_pooling(2))
def adaptive_avg_pool2d(input: Tensor[D], output_size: OutputSize) -> Tensor[D]:
    """`avg_pool2d` with windows that are chosen to give `output_size`."""
    return adaptive_means(input, infer(rules.ADAPTIVE_AVG_POOL[2], input, output_size).shape[-2:])


@op(rules.ADAPTIVE_AVG_POOL[3], layout=of_averaged_volumes)
def adaptive_avg_pool3d(input: Tensor[D], output_size: OutputSize) -> Tensor[D]:
    """`avg_pool3d` with windows that are chosen to give `output_size`."""
    return adaptive_means(input, infer(rules.ADAPTIVE_AVG_POOL[3], input, output_size).shape[-3:])


def _means(
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    rule = rules.AVG_POOL[rank]
    windows = infer(pooling_windows, rule, rank, input, kernel_size, stride, padding, ceil_mode)
    if divisor == 0:
        raise ValueError("divisor_override cannot be 0")
    if input._array.ndim == rank + 1:
        return window_means(input.unsqueeze(0), windows, count_include_pad, divisor).squeeze(0)
    return window_means(input, windows, count_include_pad, divisor)


def adaptive_means(input: Tensor, counts: tuple[int, ...]) -> Tensor:
    """Average the last dims down to `counts`, which are known to fit."""
    dims = tuple(range(input.ndim - len(counts), input.ndim))
    if all(count == 1 for count in counts):
        return input.mean(dims, keepdim=True)
    sizes = input.shape[-len(counts) :]
    if sizes == counts:
        return input.clone()
    result = wide(input)
    for dim, size, count in zip(dims, sizes, counts, strict=True):
        result = resampled(result, dim, averaging_taps(size, count))
    return rounded(result, input)


@fusable
def window_means(
    input: Tensor, windows: Windows, count_include_pad: bool, divisor: int | None
) -> Tensor:
    """Average pooling of a batch. Integers are rounded towards zero."""
    totals = window_sums(wide(input), windows)
    sizes = _window_sizes(windows, count_include_pad) if divisor is None else np.array(divisor)
    counts = wrap(moved(converted(sizes, totals.dtype), input.device))
    exact = input.dtype.is_floating_point
    return rounded(totals / counts if exact else totals.div(counts, rounding_mode="trunc"), input)


def _window_sizes(windows: Windows, count_include_pad: bool) -> Array:
    """How many elements each window has. What overhangs the padding never counts."""
    sizes = np.ones((), np.int64)
    for size, count, width, step, pad, _ in zip(*windows, strict=True):
        starts, margin = np.arange(count) * step - pad, pad * count_include_pad
        sizes = sizes[..., None] * ((starts + width).clip(max=size + margin) - starts.clip(-margin))
    return sizes


@inner_op(to_output)
def window_sums(input: Tensor, windows: Windows) -> Tensor:
    """The sum of each window of a batch."""
    source = padded(input._array, windows, 0)
    totals = np.zeros_like(source, shape=source.shape[:2] + windows.output_size)
    for tap in windows.taps():
        totals += source[tap]
    return record(totals, (input, lambda grad: spread_over_windows(grad, windows)))


@inner_op(to_input)
def spread_over_windows(output: Tensor, windows: Windows) -> Tensor:
    """The gradient of `window_sums`: each element added to all of its window."""
    values = output._array
    totals = np.zeros_like(values, shape=values.shape[:2] + windows.padded_size())
    for tap in windows.taps():
        totals[tap] += values
    return record(totals[windows.interior()], (output, lambda grad: window_sums(grad, windows)))
