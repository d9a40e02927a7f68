"""Moving elements between channels and pixels."""

from collections.abc import Sequence

from typedtensor._rules.nn.spatial import shuffles as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import like_any_image
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S


@op(rules.pixel_shuffle, COMPOSED, layout=like_any_image)
def pixel_shuffle(input: Tensor[D], upscale_factor: int) -> Tensor[D]:
    """Turn channels into pixels: (..., C*r*r, H, W) becomes (..., C, H*r, W*r)."""
    infer(rules.pixel_shuffle, input, upscale_factor)
    (*batch, channels, height, width), r = input.shape, upscale_factor
    blocks = input.reshape(*batch, channels // (r * r), r, r, height, width)
    shape = (*batch, channels // (r * r), height * r, width * r)
    return _merged(blocks.movedim((-4, -3), (-3, -1)), shape)


@op(rules.pixel_unshuffle, COMPOSED, layout=like_any_image)
def pixel_unshuffle(input: Tensor[D], downscale_factor: int) -> Tensor[D]:
    """Turn pixels into channels: (..., C, H*r, W*r) becomes (..., C*r*r, H, W)."""
    infer(rules.pixel_unshuffle, input, downscale_factor)
    (*batch, channels, height, width), r = input.shape, downscale_factor
    blocks = input.reshape(*batch, channels, height // r, r, width // r, r)
    shape = (*batch, channels * r * r, height // r, width // r)
    return _merged(blocks.movedim((-3, -1), (-4, -3)), shape)


@op(rules.channel_shuffle, COMPOSED, layout=like_any_image)
def channel_shuffle(input: Tensor[D, S], groups: int) -> Tensor[D, S]:
    """Cut the channels of (N, C, ...) into groups, and take one from each group in turn."""
    infer(rules.channel_shuffle, input, groups)
    grouped = input.unflatten(1, (groups, input.shape[1] // groups))
    return _merged(grouped.transpose(1, 2), input.shape)


def _merged(view: Tensor, shape: Sequence[int]) -> Tensor:
    """A copy in another shape. For some sizes, `reshape` alone would share the input's memory."""
    return view.clone(memory_format=contiguous_format).reshape(shape)
