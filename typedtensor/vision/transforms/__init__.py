"""Transforms of images, whose types follow the sizes and the dtype."""

from typedtensor.vision.transforms._compose import Compose
from typedtensor.vision.transforms._geometry import (
    CenterCrop,
    RandomCrop,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    Resize,
)
from typedtensor.vision.transforms._preprocessing import Preprocessing
from typedtensor.vision.transforms._values import Normalize, ToFloat

__all__ = [
    "CenterCrop",
    "Compose",
    "Normalize",
    "Preprocessing",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomVerticalFlip",
    "Resize",
    "ToFloat",
]
