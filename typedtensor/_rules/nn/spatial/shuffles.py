"""Rules for moving elements between channels and pixels."""

from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.sizes.dims import Dim, evenly_divided, indivisible
from typedtensor._rules.spec import Spec, require_at_least


def _require_images(input: Spec) -> None:
    if input.ndim < 3:
        raise RankError(f"needs input of shape (..., C, H, W), got {input}")


def _divided(input: Spec, position: int, divisor: Dim, name: str) -> Dim:
    if indivisible(input.shape[position], divisor):
        raise ShapeError(f"needs {name} divisible by {divisor}, got input {input}")
    return evenly_divided(input.shape[position], divisor)


def pixel_shuffle(input: Spec, upscale_factor: Dim) -> Spec:
    require_at_least(1, upscale_factor=upscale_factor)
    _require_images(input)
    channels = _divided(input, -3, upscale_factor * upscale_factor, "channels")
    sizes = (size * upscale_factor for size in input.shape[-2:])
    return input.with_shape((*input.shape[:-3], channels, *sizes))


def pixel_unshuffle(input: Spec, downscale_factor: Dim) -> Spec:
    require_at_least(1, downscale_factor=downscale_factor)
    _require_images(input)
    channels = input.shape[-3] * downscale_factor * downscale_factor
    sizes = (_divided(input, dim, downscale_factor, "a height and width") for dim in (-2, -1))
    return input.with_shape((*input.shape[:-3], channels, *sizes))


def channel_shuffle(input: Spec, groups: Dim) -> Spec:
    require_at_least(1, groups=groups)
    if input.ndim < 3:
        raise RankError(f"needs input of shape (N, C, L, ...), got {input}")
    _divided(input, 1, groups, "channels")
    return input


@layer
class PixelShuffle:
    upscale_factor: Dim

    def __post_init__(self) -> None:
        require_at_least(1, upscale_factor=self.upscale_factor)

    def forward(self, input: Spec) -> Spec:
        return pixel_shuffle(input, self.upscale_factor)


@layer
class PixelUnshuffle:
    downscale_factor: Dim

    def __post_init__(self) -> None:
        require_at_least(1, downscale_factor=self.downscale_factor)

    def forward(self, input: Spec) -> Spec:
        return pixel_unshuffle(input, self.downscale_factor)


@layer
class ChannelShuffle:
    groups: Dim

    def __post_init__(self) -> None:
        require_at_least(1, groups=self.groups)

    def forward(self, input: Spec) -> Spec:
        return channel_shuffle(input, self.groups)
