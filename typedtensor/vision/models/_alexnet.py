"""AlexNet."""

from typing import Generic
from typing import Literal as L

from typedtensor import Shape, Tensor, default_dtype, nn
from typedtensor._backend.devices import DeviceLike
from typedtensor.vision._types import B, H, W
from typedtensor.vision.models._heads import IMAGENET_CLASSES, Classes, D, Outputs, check_classes


class AlexNet(nn.Module, Generic[D, Outputs]):
    """Five convolutions and three dense layers, for images of at least 63 pixels a side."""

    def __init__(
        self,
        num_classes: Outputs = IMAGENET_CLASSES,
        dropout: float = 0.5,
        *,
        device: DeviceLike = None,
        dtype: D = default_dtype,
    ) -> None:
        super().__init__()
        check_classes(num_classes)
        self.features = nn.Sequential(
            nn.Conv2d(3, 64, 11, stride=4, padding=2, device=device, dtype=dtype),
            nn.ReLU(),
            nn.MaxPool2d(3, stride=2),
            nn.Conv2d(64, 192, 5, padding=2, device=device, dtype=dtype),
            nn.ReLU(),
            nn.MaxPool2d(3, stride=2),
            nn.Conv2d(192, 384, 3, padding=1, device=device, dtype=dtype),
            nn.ReLU(),
            nn.Conv2d(384, 256, 3, padding=1, device=device, dtype=dtype),
            nn.ReLU(),
            nn.Conv2d(256, 256, 3, padding=1, device=device, dtype=dtype),
            nn.ReLU(),
            nn.MaxPool2d(3, stride=2),
        )
        self.avgpool = nn.AdaptiveAvgPool2d(6)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(256 * 6 * 6, 4096, device=device, dtype=dtype),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(4096, 4096, device=device, dtype=dtype),
            nn.ReLU(),
            nn.Linear(4096, num_classes, device=device, dtype=dtype),
        )

    def forward(self, images: Tensor[D, Shape[B, L[3], H, W]]) -> Tensor[D, Shape[B, Outputs]]:
        """The logits of each image."""
        return self.classifier(self.avgpool(self.features(images)).flatten(1))


def alexnet(
    *,
    num_classes: Classes = IMAGENET_CLASSES,
    dropout: float = 0.5,
    device: DeviceLike = None,
    dtype: D = default_dtype,
) -> AlexNet[D, Classes]:
    """An untrained `AlexNet`."""
    return AlexNet(num_classes, dropout, device=device, dtype=dtype)
