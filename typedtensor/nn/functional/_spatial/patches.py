"""Cutting images into patches, and adding patches up again. Each is the other's gradient."""

import math

from typedtensor._backend.arrays import converted, widened
from typedtensor._backend.windows import Windows, gather_patches, scatter_patches
from typedtensor._rules.nn.spatial import patches as rules
from typedtensor._rules.nn.windows import window_counts
from typedtensor._rules.spec import Spec
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._windows import Sizes, windows_of


@op(rules.unfold)
def unfold(
    input: Tensor[D], kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor[D]:
    """A column for each window of images: (N, C, H, W) becomes (N, C*kH*kW, windows).

    The windows are those of a convolution. The batch dim may be left out.
    """
    shape = infer(rules.unfold, input, kernel_size, dilation, padding, stride).shape
    windows = infer(_windows, input, kernel_size, dilation, padding, stride)
    images = input._array if input.ndim == 4 else input._array[None]
    return record(
        gather_patches(images, windows).reshape(shape),
        (input, lambda grad: fold(grad, windows.input_size, *_options(windows))),
    )


@op(rules.fold)
def fold(
    input: Tensor[D],
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor[D]:
    """Put the columns that `unfold` makes back into images. Where windows overlap they add up."""
    result = infer(rules.fold, input, output_size, kernel_size, dilation, padding, stride)
    windows = infer(_windows, result, kernel_size, dilation, padding, stride)
    planes = (math.prod(result.shape[:-3]), result.shape[-3])
    patches = input._array.reshape(*planes, math.prod(windows.kernel), *windows.output_size)
    images = converted(scatter_patches(widened(patches), windows), input._dtype)
    return record(
        images.reshape(result.shape), (input, lambda grad: unfold(grad, *_options(windows)))
    )


def _windows(images: Spec, *given: Sizes) -> Windows:
    options = rules.patch_options(*given)
    return windows_of(images, images.with_shape(window_counts(images, *options)), *options)


def _options(windows: Windows) -> tuple[Sizes, Sizes, Sizes, Sizes]:
    return windows.kernel, windows.dilation, windows.padding, windows.stride
