"""The steps from a photo to a trained model's input."""

from dataclasses import dataclass
from typing import Final
from typing import Literal as L

from typedtensor import Float32, Shape, Tensor, UInt8
from typedtensor.vision._types import H, W
from typedtensor.vision.transforms._compose import Compose
from typedtensor.vision.transforms._geometry import CenterCrop, Interpolation, Resize
from typedtensor.vision.transforms._values import Normalize, ToFloat

_LONGEST_ASPECT: Final = 16


# Not a module, so that a model that holds one has the children that it has in torchvision.
@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, convert to floats and normalize. The defaults are ImageNet's."""

    crop_size: int = 224
    resize_size: int = 256
    interpolation: Interpolation = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def __post_init__(self) -> None:
        if not 1 <= self.crop_size <= self.resize_size:
            raise ValueError(
                f"crop_size must be from 1 to resize_size, got {self.crop_size} and "
                f"{self.resize_size}"
            )
        self._steps()

    def _steps(self) -> Compose:
        return Compose(
            Resize(self.resize_size, self.interpolation),
            CenterCrop(self.crop_size),
            ToFloat(),
            Normalize(self.mean, self.std),
        )

    def __call__(
        self, image: Tensor[UInt8, Shape[L[3], H, W]]
    ) -> Tensor[Float32, Shape[L[3], int, int]]:
        """Prepare one image."""
        sides = image.shape[-2:] if isinstance(image, Tensor) else ()
        if sides and max(sides) > (longest := _LONGEST_ASPECT * min(sides)) > 0:
            # A thin strip would be enlarged to gigabytes, nearly all of it to be cropped away.
            return self(CenterCrop([min(side, longest) for side in sides])(image))
        return self._steps()(image)
