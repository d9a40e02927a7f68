"""DenseNet: each layer reads the features of all the layers before it."""

from typing import Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Float32, FloorDiv, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
C = TypeVar("C", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)


class DenseLayer(nn.Module, Generic[C, K]):
    def __init__(self, channels: C, growth: K) -> None:
        super().__init__()
        self.norm1 = nn.BatchNorm2d(channels)
        self.conv1 = nn.Conv2d(channels, 4 * growth, kernel_size=1, bias=False)
        self.norm2 = nn.BatchNorm2d(4 * growth)
        self.conv2 = nn.Conv2d(4 * growth, growth, kernel_size=3, padding=1, bias=False)

    def forward(self, x: Tensor[Float32, Shape[B, C, H, W]]) -> Tensor[Float32, Shape[B, K, H, W]]:
        out = self.conv1(F.relu(self.norm1(x)))
        out = self.conv2(F.relu(self.norm2(out)))
        return F.dropout(out, p=0.1, training=self.training)


class DenseBlock(nn.Module, Generic[C, K, N]):
    def __init__(self, channels: C, growth: K, depth: N) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DenseLayer(channels + i * growth, growth) for i in range(depth))

    def forward(
        self, x: Tensor[Float32, Shape[B, C, H, W]]
    ) -> Tensor[Float32, Shape[B, Add[C, Mul[N, K]], H, W]]:
        features = [x]
        for layer in self.layers:
            new = layer(tt.cat(features, 1))
            features.append(new)
        joined = tt.cat(features, 1)
        return joined


class Transition(nn.Module, Generic[C]):
    def __init__(self, channels: C) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.conv = nn.Conv2d(channels, channels // 2, kernel_size=1, bias=False)
        self.pool = nn.AvgPool2d(kernel_size=2, stride=2)

    def forward(
        self, x: Tensor[Float32, Shape[B, C, H, W]]
    ) -> Tensor[Float32, Shape[B, FloorDiv[C, L[2]], FloorDiv[H, L[2]], FloorDiv[W, L[2]]]]:
        x = self.conv(F.relu(self.norm(x)))
        return self.pool(x)


class DenseNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        growth, channels = 4, 8
        self.stem = nn.Conv2d(3, channels, 3, padding=1)
        self.block1 = DenseBlock(channels, growth, 3)
        channels += 3 * growth
        self.transition = Transition(channels)
        channels //= 2
        self.block2 = DenseBlock(channels, growth, 2)
        channels += 2 * growth
        self.norm = nn.BatchNorm2d(channels)
        self.classifier = nn.Linear(channels, 10)

    def forward(self, x: Tensor[Float32, Shape[B, L[3], H, W]]) -> Tensor[Float32, Shape[B, L[10]]]:
        out = self.block1(self.stem(x))
        out = self.block2(self.transition(out))
        out = F.relu(self.norm(out)).mean((2, 3))
        return self.classifier(out)


def main() -> None:
    logits = DenseNet()(tt.randn(2, 3, 12, 12))
    loss = F.nll_loss(logits.log_softmax(dim=1), tt.tensor([0, 4]))
    loss.backward()


main()
