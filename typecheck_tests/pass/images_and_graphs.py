"""Windows, gates, feature pyramids, boxes and message passing."""

from typing import Generic, TypeVar, TypeVarTuple
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
M = TypeVar("M", bound=int)
N = TypeVar("N", bound=int)
S = TypeVar("S", bound=int)
W = TypeVar("W", bound=int)
Ts = TypeVarTuple("Ts")


def to_windows(
    x: Tensor[Float32, Shape[B, H, W, C]], side: S
) -> Tensor[Float32, Shape[int, S, S, C]]:
    b, h, w, c = x.shape
    x = x.view(b, h // side, side, w // side, side, c)
    return x.transpose(2, 3).reshape(-1, side, side, c)


def regions(side: int) -> Tensor[Float32, Shape[int, int]]:
    ids = tt.zeros(side, side)
    halves = (slice(0, side // 2), slice(side // 2, None))
    for i, rows in enumerate(halves):
        for j, columns in enumerate(halves):
            ids[rows, columns] = 2 * i + j
    return ids


def shuffle_channels(
    x: Tensor[Float32, Shape[B, C, H, W]], groups: int
) -> Tensor[Float32, Shape[B, C, H, W]]:
    b, c, h, w = x.size()
    return x.view(b, groups, c // groups, h, w).transpose(1, 2).reshape(b, -1, h, w)


def drop_samples(x: Tensor[Float32, Shape[*Ts]], keep: float) -> Tensor[Float32, Shape[*Ts]]:
    return x * x.new_empty((len(x),) + (1,) * (x.ndim - 1)).bernoulli_(keep) / keep


class ChannelGate(nn.Module, Generic[C]):
    def __init__(self, channels: C, shrink: int = 2) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(channels, channels // shrink),
            nn.ReLU(inplace=True),
            nn.Linear(channels // shrink, channels),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor[Float32, Shape[B, C, H, W]]) -> Tensor[Float32, Shape[B, C, H, W]]:
        return x * self.gate(x.mean((2, 3)))[..., None, None]


class Pyramid(nn.Module):
    """One variable takes another width and size at each turn."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList([nn.Conv2d(3, 4, 3, 2, 1), nn.Conv2d(4, 8, 3, 2, 1)])
        self.sides = nn.ModuleList([nn.Conv2d(width, 4, 1) for width in (4, 8)])

    def forward(
        self, x: Tensor[Float32, Shape[B, L[3], H, W]]
    ) -> Tensor[Float32, Shape[B, L[4], int, int]]:
        levels = []
        for stage, side in zip(self.stages, self.sides, strict=True):
            x = stage(x)
            levels.append(side(x))
        coarse, fine = levels.pop(), levels.pop()
        return fine + F.interpolate(coarse, size=fine.shape[-2:])


def overlap(
    a: Tensor[Float32, Shape[N, L[4]]], b: Tensor[Float32, Shape[M, L[4]]]
) -> Tensor[Float32, Shape[N, M]]:
    (a_low, a_high), (b_low, b_high) = a[:, None].chunk(2, -1), b[None].chunk(2, -1)
    shared = (tt.min(a_high, b_high) - tt.max(a_low, b_low)).clamp(0).prod(2)
    return shared / ((a_high - a_low).prod(2) + (b_high - b_low).prod(2) - shared)


def suppress(
    boxes: Tensor[Float32, Shape[N, L[4]]], scores: Tensor[Float32, Shape[N]]
) -> list[int]:
    order = scores.argsort(descending=True)
    kept = []
    while order.numel():
        kept.append(order[0].item())
        order = order[1:][overlap(boxes[order[:1]], boxes[order[1:]])[0] < 0.5]
    return kept


def pass_messages(
    x: Tensor[Float32, Shape[N, C]], edges: Tensor[Int64, Shape[L[2], E]]
) -> Tensor[Float32, Shape[N, C]]:
    edges = tt.cat([edges, tt.arange(len(x)).repeat(2, 1)], dim=1)
    sources, targets = edges
    degree = tt.zeros(len(x)).scatter_add_(0, targets, tt.ones(edges.size(1)))
    return tt.zeros_like(x).index_add_(0, targets, x[sources]) / degree.view(-1, 1)


features = ChannelGate(4)(Pyramid()(tt.randn(2, 3, 8, 8)))
features = drop_samples(shuffle_channels(features, 2), 0.9)
assert to_windows(features.permute(0, 2, 3, 1), 2).shape == (8, 2, 2, 4)
assert regions(4).sum().item() == 24
assert suppress(tt.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2], [3, 3, 4, 4]]), tt.arange(3.0)) == [2, 1]
assert pass_messages(tt.ones(3, 2), tt.tensor([[0, 1], [1, 2]])).sum().item() == 6
