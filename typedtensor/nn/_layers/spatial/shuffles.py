"""Layers that move elements between channels and pixels."""

from typing import Generic

from typedtensor._rules.nn.spatial import shuffles as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options, S
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import check_options
from typedtensor.nn._module import Module


class PixelShuffle(Module, Generic[Options]):
    """Turn channels into pixels: (..., C*r*r, H, W) becomes (..., C, H*r, W*r)."""

    _shown = ("upscale_factor",)

    def __init__(self, upscale_factor: int) -> None:
        check_options(rules.PixelShuffle, upscale_factor=upscale_factor)
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Rearrange a copy of the input."""
        return F.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module, Generic[Options]):
    """Turn pixels into channels: (..., C, H*r, W*r) becomes (..., C*r*r, H, W)."""

    _shown = ("downscale_factor",)

    def __init__(self, downscale_factor: int) -> None:
        check_options(rules.PixelUnshuffle, downscale_factor=downscale_factor)
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Rearrange a copy of the input."""
        return F.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Module, Generic[Options]):
    """Cut the channels of (N, C, ...) into groups, and take one from each group in turn."""

    _shown = ("groups",)

    def __init__(self, groups: int) -> None:
        check_options(rules.ChannelShuffle, groups=groups)
        self.groups = groups

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Rearrange a copy of the input."""
        return F.channel_shuffle(input, self.groups)
