"""Patches of images, and sampling them at a grid of points."""

import math
from typing import Any

from typedtensor._rules import dtypes
from typedtensor.onnx._lowerings.registry import lowers
from typedtensor.onnx._lowerings.shaping import listed
from typedtensor.onnx._values import (
    Value,
    counting,
    expanded,
    node,
    reshaped,
    shape_of,
    unsqueezed,
    vector,
    widened,
)


def _pair(option: Any) -> list[Any]:
    return (listed(option) * 2)[:2]


def _patch_places(sizes: Any, *options: Any) -> Value:
    """Each place in the kernel, by each window, as an index into a padded and flattened image."""
    (rows, _), (columns, width) = (
        (
            unsqueezed(counting(taps) * gap, 1)
            + counting(size + 2 * pad - gap * (taps - 1), 0, step),
            size + 2 * pad,
        )
        for size, taps, gap, pad, step in zip(sizes, *map(_pair, options), strict=True)
    )
    places = unsqueezed(rows, 1, 3) * width + unsqueezed(columns, 0, 2)
    return node("Flatten", places, axis=2)


def _margins(padding: Any, ndim: int, sign: int) -> Value:
    return vector([*[0] * (ndim - 2), *(sign * pad for pad in _pair(padding))] * 2)


@lowers("nn.unfold")
def unfold(input: Value, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Value:
    *batch, channels, height, width = input.shape
    padded = node("Pad", widened(input), _margins(padding, input.ndim, 1))
    places = _patch_places((height, width), kernel_size, dilation, padding, stride)
    patches = node("Gather", reshaped(padded, [*batch, channels, -1]), places, axis=-1)
    return reshaped(patches, [*batch, channels * math.prod(_pair(kernel_size)), -1])


@lowers("nn.fold")
def fold(
    input: Value, output_size: Any, kernel_size: Any, dilation: Any, padding: Any, stride: Any
) -> Value:
    # Col2Im would do, but ONNX Runtime has it only in float32.
    sizes, (*batch, width, _) = _pair(output_size), input.shape
    planes = [*batch, width // math.prod(_pair(kernel_size))]
    padded = [size + 2 * pad for size, pad in zip(sizes, _pair(padding), strict=True)]
    patches = reshaped(widened(input), [*planes, -1])
    places = reshaped(_patch_places(sizes, kernel_size, dilation, padding, stride), [-1])
    zeros = expanded(vector([0], patches.dtype), vector([*planes, math.prod(padded)]))
    places = expanded(places, shape_of(patches))
    totals = node("ScatterElements", zeros, places, patches, axis=-1, reduction="add")
    return node("Pad", reshaped(totals, [*planes, *padded]), _margins(padding, input.ndim + 1, -1))


@lowers("nn.grid_sample")
def grid_sample(
    input: Value, grid: Value, mode: str, padding_mode: str, align_corners: bool | None
) -> Value:
    # At a border, ONNX Runtime's cubic moves the point inside, and we each pixel that it reads.
    if mode == "bicubic" or input.dtype is dtypes.float64:
        return NotImplemented  # type: ignore[no-any-return]
    return node(
        "GridSample",
        widened(input),
        widened(grid),
        mode=mode.removeprefix("bi"),
        padding_mode=padding_mode,
        align_corners=int(bool(align_corners)),
    )
