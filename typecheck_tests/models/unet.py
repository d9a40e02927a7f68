"""U-Net: an encoder and a decoder joined by skip connections at each resolution."""

from typing import Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, FloorDiv, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
In = TypeVar("In", bound=int)
Out = TypeVar("Out", bound=int)
Classes = TypeVar("Classes", bound=int)


class DoubleConv(nn.Module, Generic[In, Out]):
    def __init__(self, in_channels: In, out_channels: Out) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(out_channels, out_channels, 3, padding="same", bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
        )

    def forward(
        self, x: Tensor[Float32, Shape[B, In, H, W]]
    ) -> Tensor[Float32, Shape[B, Out, H, W]]:
        return self.layers(x)


class Down(nn.Module, Generic[In]):
    def __init__(self, channels: In) -> None:
        super().__init__()
        self.conv = DoubleConv(channels, 2 * channels)

    def forward(
        self, x: Tensor[Float32, Shape[B, In, H, W]]
    ) -> Tensor[Float32, Shape[B, Mul[L[2], In], FloorDiv[H, L[2]], FloorDiv[W, L[2]]]]:
        pooled = F.max_pool2d(x, 2)
        return self.conv(pooled)


class Up(nn.Module, Generic[Out]):
    def __init__(self, channels: Out) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(2 * channels, channels, kernel_size=2, stride=2)
        self.conv = DoubleConv(2 * channels, channels)

    def forward(
        self,
        x: Tensor[Float32, Shape[B, Mul[L[2], Out], FloorDiv[H, L[2]], FloorDiv[W, L[2]]]],
        skip: Tensor[Float32, Shape[B, Out, H, W]],
    ) -> Tensor[Float32, Shape[B, Out, H, W]]:
        x = self.up(x)
        extra_h, extra_w = skip.size(2) - x.size(2), skip.size(3) - x.size(3)
        x = F.pad(x, [extra_w // 2, extra_w - extra_w // 2, extra_h // 2, extra_h - extra_h // 2])
        x = tt.cat([skip, x], dim=1)
        return self.conv(x)


class UNet(nn.Module, Generic[In, Classes]):
    def __init__(self, in_channels: In, classes: Classes) -> None:
        super().__init__()
        self.stem = DoubleConv(in_channels, 8)
        self.down1, self.down2, self.down3 = Down(8), Down(16), Down(32)
        self.up3, self.up2, self.up1 = Up(32), Up(16), Up(8)
        self.head = nn.Conv2d(8, classes, kernel_size=1)

    def forward(
        self, x: Tensor[Float32, Shape[B, In, H, W]]
    ) -> Tensor[Float32, Shape[B, Classes, H, W]]:
        x1 = self.stem(x)
        x2 = self.down1(x1)
        x3 = self.down2(x2)
        x = self.down3(x3)
        x = self.up3(x, x3)
        x = self.up2(x, x2)
        x = self.up1(x, x1)
        return self.head(x)


def main() -> None:
    images, masks = tt.randn(2, 3, 21, 18), tt.randint(5, (2, 21, 18))
    logits = UNet(3, 5)(images)
    loss = F.cross_entropy(logits, masks)
    loss.backward()


main()
