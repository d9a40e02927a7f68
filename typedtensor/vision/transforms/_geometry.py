"""Transforms that move pixels. Each treats all the images of a batch alike."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Literal, TypeAlias, get_args

import numpy as np

from typedtensor import Tensor, from_numpy, rand, randint, uint8
from typedtensor._extras import require
from typedtensor._rules import vision as rules
from typedtensor._typing import D, Options, S
from typedtensor.nn import functional as F
from typedtensor.vision.transforms._base import Transform

Interpolation: TypeAlias = Literal["nearest", "nearest-exact", "bilinear", "bicubic"]
PaddingMode: TypeAlias = Literal["constant", "edge", "reflect"]


def _require_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {', '.join(get_args(choices))}, got {value!r}")


class Resize(Transform, Generic[Options]):
    """Scale to a size (H, W), or with one number so that the shorter side has that length.

    Shrinking is smoothed. Bytes on the CPU get Pillow's result, which most weights were trained on.
    """

    _rule, _shown = rules.Resize, ("size", "interpolation")

    def __init__(
        self, size: int | Sequence[int], interpolation: Interpolation = "bilinear"
    ) -> None:
        _require_choice("interpolation", interpolation, Interpolation)
        self.size, self.interpolation = size, interpolation
        self._checked_options()

    def forward(self, image: Tensor[D]) -> Tensor[D]:
        """Resize an image or a batch."""
        sides = self._result_sides(image)
        planes: Tensor = image.reshape(-1, 1, *image.shape[-2:])
        mode = self.interpolation
        if mode.startswith("nearest"):
            planes = F.interpolate(planes, sides, mode=mode)
        elif planes.dtype is not uint8:
            planes = F.interpolate(planes, sides, mode=mode, antialias=True)
        elif planes.device.type == "cpu":
            planes = _resized_by_pillow(planes, sides, mode)
        else:
            smooth = F.interpolate(planes.float(), sides, mode=mode, antialias=True)
            planes = smooth.round().clamp(0, 255).to(uint8)
        return planes.reshape(*image.shape[:-2], *sides)


def _resized_by_pillow(planes: Tensor, sides: Sequence[int], mode: str) -> Tensor:
    pillow = require("PIL.Image", "vision")
    resized = np.empty((len(planes), *sides), np.uint8)
    for source, target in zip(planes.numpy(), resized, strict=True):
        target[...] = pillow.fromarray(source[0]).resize(
            sides[::-1], pillow.Resampling[mode.upper()]
        )
    return from_numpy(resized)


class CenterCrop(Transform, Generic[Options]):
    """Cut a size (H, W), or a square, from the middle. A smaller image is padded with zeros."""

    _rule, _shown = rules.CenterCrop, ("size",)

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = size
        self._checked_options()

    def forward(self, image: Tensor[D]) -> Tensor[D]:
        """Crop an image or a batch."""
        margins: list[int] = []
        for wanted, own in zip(self._result_sides(image)[::-1], image.shape[::-1], strict=False):
            # A negative margin cuts. Halves are rounded as torchvision rounds them.
            extra = wanted - own
            before = extra // 2 if extra > 0 else round(extra / 2)
            margins += [before, extra - before]
        return F.pad(image, margins)


class RandomCrop(Transform, Generic[Options]):
    """Cut a size (H, W), or a square, from a random place.

    `padding` is added first: one value, two for the sides and the ends, or four for left, top,
    right and bottom. With `pad_if_needed`, so is what an image lacks of the size.
    """

    _rule, _shown = rules.RandomCrop, ("size", "padding")

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: float = 0,
        padding_mode: PaddingMode = "constant",
    ) -> None:
        _require_choice("padding_mode", padding_mode, PaddingMode)
        self.size, self.padding, self.pad_if_needed = size, padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode
        self._checked_options()

    @staticmethod
    def get_params(img: Tensor, output_size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Draw a crop's top, left, height and width, as for cutting an image and its mask alike."""
        height, width = output_size
        spare_rows, spare_columns = img.shape[-2] - height, img.shape[-1] - width
        if min(spare_rows, spare_columns) < 0:
            raise ValueError(f"cannot crop {output_size} from an image of {img.shape[-2:]}")
        return int(randint(spare_rows + 1, ())), int(randint(spare_columns + 1, ())), height, width

    def _padded(self, image: Tensor[D], *margins: Any) -> Tensor[D]:
        if not any(margins):
            return image
        if self.padding_mode == "constant":
            return F.pad(image, margins, value=self.fill)
        planes = image.reshape(-1, *image.shape[-2:])
        padded = F.pad(planes, margins, "replicate" if self.padding_mode == "edge" else "reflect")
        return padded.reshape(*image.shape[:-2], *padded.shape[-2:])

    def forward(self, image: Tensor[D]) -> Tensor[D]:
        """Crop an image or a batch."""
        height, width = self._result_sides(image)
        left, top, right, bottom = rules.margins(self.padding)
        image = self._padded(image, left, right, top, bottom)
        down, across = max(height - image.shape[-2], 0), max(width - image.shape[-1], 0)
        image = self._padded(image, across, across, down, down)
        row, column, height, width = self.get_params(image, (height, width))
        return image[..., row : row + height, column : column + width]


class _RandomFlip(Transform):
    _dim: ClassVar[int]
    _shown = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"p must be from 0 to 1, got {p}")
        self.p = p

    def forward(self, image: Tensor[D, S]) -> Tensor[D, S]:
        """Flip an image or a batch, or leave it."""
        self._result_sides(image)
        return image.flip(self._dim) if rand(()).item() < self.p else image


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `p`."""

    _rule, _dim = rules.RandomHorizontalFlip, -1


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `p`."""

    _rule, _dim = rules.RandomVerticalFlip, -2
