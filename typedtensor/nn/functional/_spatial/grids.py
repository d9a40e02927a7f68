"""Sampling images at a grid of points."""

import math
from collections.abc import Sequence

from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.shape.joining import stack
from typedtensor._rules.nn.spatial import grids as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._activations import hardtanh_of
from typedtensor.nn.functional._embedding import embedding
from typedtensor.nn.functional._padding import pad
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.affine_grid, COMPOSED)
def affine_grid(
    theta: Tensor[D], size: Sequence[int], align_corners: bool | None = None
) -> Tensor[D]:
    """The points at which `grid_sample` reads, to warp images by affine maps (N, 2, 3).

    `size` is that of the warped images, (N, C, H, W). Volumes take maps (N, 3, 4). Give both
    functions the same `align_corners`.
    """
    infer(rules.affine_grid, theta, size)
    rank, maps = len(size) - 2, wide(theta)
    *columns, grid = maps.reshape(size[0], *[1] * rank, rank, rank + 1).unbind(-1)
    for trailing, (column, count) in enumerate(zip(columns, size[:1:-1], strict=True), 1):
        steps = 2 * arange(count, dtype=maps.dtype, device=maps.device) - (count - 1)
        centres = steps / (steps[-1].clamp(min=1) if align_corners else count)
        grid = grid + column * centres.reshape(count, *[1] * trailing)
    return rounded(grid, theta)


@op(rules.grid_sample, COMPOSED)
def grid_sample(
    input: Tensor[D],
    grid: Tensor[D],
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor[D]:
    """Read images (N, C, H, W) at the points (N, H', W', 2), or volumes at (N, D', H', W', 3).

    A point is (x, y) or (x, y, z), with x along the last dim. Each runs from -1 to 1: between the
    centres of the corner pixels with `align_corners`, and else between their outer edges. `mode`
    is "bilinear", "nearest" or "bicubic". Outside lie "zeros", the "border" or a "reflection".
    """
    infer(rules.grid_sample, input, grid, mode, padding_mode)
    batch, channels, *sizes = input.shape
    # A row for each pixel, with a frame of zeros that every tap outside the image reads.
    framed = pad(wide(input), (1, 1) * len(sizes)).movedim(1, -1)
    rows = framed.reshape(math.prod(framed.shape[:-1]), channels)
    # Both are (taps, N, *points). Each dim multiplies the number of taps.
    places = arange(batch, device=input.device).reshape(1, batch, *[1] * len(sizes))
    weights = rows.new_ones(places.shape)
    for size, coordinates in zip(sizes, wide(grid).unbind(-1)[::-1], strict=True):
        pixels, shares = _taps(coordinates, size, mode, padding_mode, bool(align_corners))
        in_frame = pixels.detach().nan_to_num(-1).clamp(-1, size).long() + 1
        places = (places.unsqueeze(1) * (size + 2) + in_frame).flatten(0, 1)
        weights = (weights.unsqueeze(1) * shares).flatten(0, 1)
    samples = (embedding(places, rows) * weights.unsqueeze(-1)).sum(0)
    return rounded(samples, input).movedim(-1, 1).clone(memory_format=contiguous_format)


def _taps(
    coordinates: Tensor, size: int, mode: str, padding_mode: str, align_corners: bool
) -> tuple[Tensor, Tensor]:
    """The pixels that each point reads along one dim, and their weights, in a new first dim."""
    if align_corners:
        positions = (coordinates + 1) * ((size - 1) / 2)
    else:
        positions = (coordinates + 1) * (size / 2) - 0.5
    if mode != "bicubic":
        positions = _brought_inside(positions, size, padding_mode, align_corners)
    if mode == "nearest":
        nearest = positions.round().unsqueeze(0)
        return nearest, nearest**0  # ones, through which the grid gets a gradient of zero
    left = positions.detach().floor()
    past, short = positions - left, left + 1 - positions
    if mode == "bilinear":
        return stack([left, left + 1]), stack([short, past])
    pixels = stack([left - 1, left, left + 1, left + 2])
    weights = [_far(past, short), _near(past), _near(short), _far(short, past)]
    return _brought_inside(pixels, size, padding_mode, align_corners), stack(weights)


def _near(distance: Tensor) -> Tensor:
    """Keys' cubic kernel, with a = -0.75, within one pixel."""
    return (1.25 * distance - 2.25) * distance * distance + 1


def _far(beyond_one: Tensor, short_of_two: Tensor) -> Tensor:
    """The same kernel, from one pixel away to two."""
    return -0.75 * beyond_one * short_of_two * short_of_two


def _brought_inside(positions: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return positions
    if padding_mode == "reflection":
        edge, span = (0, max(size - 1, 1)) if align_corners else (-0.5, size)
        along = (positions - edge).abs() % (2 * span)
        positions = along.where(along < span, 2 * span - along) + edge
    return hardtanh_of(positions.nan_to_num(0), 0, size - 1)
