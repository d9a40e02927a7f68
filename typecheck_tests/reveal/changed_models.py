"""Models whose layers are replaced, take turns or have default sizes."""

from collections import OrderedDict
from typing import Any, Generic, TypeVar, assert_type
from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Mul, Shape, Tensor, nn
from typedtensor.vision import models

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
K = TypeVar("K", bound=int)


def with_a_new_head() -> models.ResNet[Float32, L[5]]:
    model = models.resnet18()
    model.fc = nn.Linear(model.fc.in_features, 5)
    assert_type(model(tt.zeros(2, 3, 32, 32)), Tensor[Float32, Shape[L[2], L[5]]])
    return model


class Grey(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = models.resnet18()
        self.backbone.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
        self.backbone.fc = nn.Identity()

    def forward(self, x: Tensor[Float32, Shape[B, L[1], L[32], L[32]]]) -> Tensor[Float32]:
        return self.backbone(x)


def changed_in_place() -> None:
    conv = nn.Conv2d(1, 1, 3)
    conv.stride = (2, 2)
    assert_type(conv(tt.zeros(1, 1, 9, 9)), Tensor[Float32, Shape[L[1], L[1], L[4], L[4]]])
    chain = nn.Sequential(nn.Sequential(nn.Linear(3, 5)), nn.ReLU())
    chain[0].append(nn.Linear(5, 9))
    assert_type(chain(tt.zeros(2, 3)), Tensor[Float32, Shape[L[2], L[9]]])
    heads = nn.ModuleDict({"a": nn.Linear(3, 4)})
    heads["b"] = nn.Linear(3, 9)
    named = nn.Sequential(OrderedDict(fc=nn.Linear(5, 6)))
    named.fc.weight


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classifier = nn.Linear(4, 10)

    def reset(self, classes: int) -> None:
        self.classifier = nn.Linear(4, classes)

    def forward(self, x: Tensor[Float32, Shape[B, L[4]]]) -> None:
        assert_type(self.classifier(x), Tensor[Float32, Shape[B, Any]])


class Conditioned(nn.Module):
    def forward(self, x: Tensor[Float32], time: Tensor[Float32]) -> Tensor[Float32]:
        return x + time


def projection(
    old: E, new: K
) -> nn.Layer[Tensor[Float32, Shape[B, E]], Tensor[Float32, Shape[B, K]]]:
    return nn.Linear(old, new)


class Alternating(nn.Module):
    def __init__(self, wide: bool) -> None:
        super().__init__()
        self.steps = nn.ModuleList()
        for _ in range(2):
            self.steps.append(nn.Linear(4, 4))
            self.steps.append(Conditioned())
        if wide:
            self.entry = projection(12, 4)
        else:
            self.entry = projection(8, 4)

    def forward(self, x: Tensor[Float32, Shape[B, L[4]]]) -> Tensor[Float32, Shape[B, L[4]]]:
        for i in range(0, 4, 2):
            x = self.steps[i + 1](self.steps[i](x), x)
        return x


class Base(nn.Module, Generic[E]):
    def __init__(self, width: E = 512) -> None:
        super().__init__()
        self.head = nn.Linear(width, 3)


class Wide(Base[Mul[L[2], E]]):
    def __init__(self, width: E) -> None:
        super().__init__(2 * width)


assert_type(Base(), Base[Any])
assert_type(Base(8), Base[L[8]])


def loss_of(model: nn.Module, x: Tensor) -> float:
    loss: Tensor = model(x).sum()
    return loss.item()


def features() -> models.ResNet:
    model = models.resnet18()
    model.fc = nn.Identity()
    return model


assert_type(features()(tt.zeros(2, 3, 32, 32)), Tensor[Float32, Shape[L[2], L[512]]])


class Upsampler(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.last = nn.Linear(4, 10)
        self.ups = nn.ModuleList([nn.ConvTranspose1d(4, 4, 1), Conditioned()])

    def reset(self, classes: int) -> None:
        self.last = nn.Linear(4, classes) if classes else nn.Identity()

    def forward(self, x: Tensor[Float32], level: int) -> Tensor[Float32]:
        return self.last(self.ups[level + 1](self.ups[level](x), x))


def blank(size: K = 4) -> Tensor[Float32, Shape[K]]:
    return tt.zeros(size)


assert_type(blank(), Tensor[Float32, Shape[L[4]]])
