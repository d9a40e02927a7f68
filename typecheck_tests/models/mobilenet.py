"""MobileNetV2: inverted residual blocks, built up in lists."""

from typing import Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Float32, FloorDiv, Shape, Tensor, nn

B = TypeVar("B", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
C = TypeVar("C", bound=int)
Out = TypeVar("Out", bound=int)
Classes = TypeVar("Classes", bound=int)


class InvertedResidual(nn.Module, Generic[C]):
    def __init__(self, channels: C, expansion: int) -> None:
        super().__init__()
        hidden = channels * expansion
        self.conv = nn.Sequential(
            nn.Conv2d(channels, hidden, 1, bias=False),
            nn.BatchNorm2d(hidden),
            nn.ReLU6(inplace=True),
            nn.Conv2d(hidden, hidden, 3, 1, 1, groups=hidden, bias=False),
            nn.BatchNorm2d(hidden),
            nn.ReLU6(inplace=True),
            nn.Conv2d(hidden, channels, 1, bias=False),
            nn.BatchNorm2d(channels),
        )

    def forward(self, x: Tensor[Float32, Shape[B, C, H, W]]) -> Tensor[Float32, Shape[B, C, H, W]]:
        change = self.conv(x)
        return x + change


class Stage(nn.Module, Generic[C, Out]):
    def __init__(self, in_channels: C, out_channels: Out, repeats: int) -> None:
        super().__init__()
        hidden = 6 * in_channels
        layers: list[nn.Module] = [nn.Conv2d(in_channels, hidden, 1, bias=False)]
        layers += [nn.BatchNorm2d(hidden), nn.ReLU6()]
        layers.append(nn.Conv2d(hidden, hidden, 3, stride=2, padding=1, groups=hidden, bias=False))
        layers.extend([nn.BatchNorm2d(hidden), nn.ReLU6(), nn.Conv2d(hidden, out_channels, 1)])
        for _ in range(repeats):
            layers.append(InvertedResidual(out_channels, expansion=6))
        self.layers = nn.Sequential(*layers)

    def forward(
        self, x: Tensor[Float32, Shape[B, C, H, W]]
    ) -> Tensor[Float32, Shape[B, Out, FloorDiv[Add[H, L[1]], L[2]], FloorDiv[Add[W, L[1]], L[2]]]]:
        x = self.layers(x)
        return x


class MobileNetV2(nn.Module, Generic[Classes]):
    def __init__(self, classes: Classes, dropout: float = 0.2) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU6())
        self.features = nn.Sequential(
            stem,
            InvertedResidual(16, expansion=1),
            Stage(16, 24, repeats=1),
            Stage(24, 32, repeats=2),
            nn.Conv2d(32, 128, 1),
        )
        self.classifier = nn.Sequential(nn.Dropout(p=dropout), nn.Linear(128, classes))
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")

    def forward(
        self, x: Tensor[Float32, Shape[B, L[3], H, W]]
    ) -> Tensor[Float32, Shape[B, Classes]]:
        x = self.features(x)
        x = F.adaptive_avg_pool2d(x, (1, 1))
        x = tt.flatten(x, 1)
        return self.classifier(x)


def main() -> None:
    logits = MobileNetV2(10)(tt.randn(2, 3, 30, 33))
    loss = nn.CrossEntropyLoss()(logits, tt.tensor([3, 7]))
    loss.backward()


main()
