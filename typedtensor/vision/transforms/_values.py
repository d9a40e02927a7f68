"""Transforms that change the values of pixels."""

from collections.abc import Sequence
from typing import Generic

from typedtensor import Tensor, UInt8, default_dtype, tensor
from typedtensor._rules import vision as rules
from typedtensor._typing import Chosen, D, Options, S
from typedtensor.vision.transforms._base import Transform


class ToFloat(Transform, Generic[Chosen]):
    """Bytes from 0 to 255 as floats from 0 to 1."""

    _rule = rules.ToFloat

    def __init__(self, dtype: Chosen = default_dtype) -> None:
        self.dtype = dtype
        self._checked_options()

    def forward(self, image: Tensor[UInt8, S]) -> Tensor[Chosen, S]:
        """Convert an image or a batch."""
        self._result_sides(image)
        scaled: Tensor = image.to(self.dtype) / 255
        return scaled


class Normalize(Transform, Generic[Options]):
    """`(image - mean) / std`, with one value for each channel or one for all."""

    _rule, _shown = rules.Normalize, ("mean", "std")

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        self.mean, self.std = tuple(map(float, mean)), tuple(map(float, std))
        if not self.mean or not self.std or not all(self.std):
            raise ValueError(f"Normalize needs a mean, and a std with no zero, got {mean}, {std}")

    def forward(self, image: Tensor[D, S]) -> Tensor[D, S]:
        """Normalize a floating image or a batch."""
        self._result_sides(image)
        mean: Tensor = tensor(self.mean, dtype=image.dtype, device=image.device).view(-1, 1, 1)
        std: Tensor = tensor(self.std, dtype=image.dtype, device=image.device).view(-1, 1, 1)
        return (image - mean) / std
