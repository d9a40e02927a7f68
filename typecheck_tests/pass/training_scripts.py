"""Datasets, loops, metrics and fine-tuning, with annotations that are never evaluated."""

from __future__ import annotations

from collections import OrderedDict
from typing import Generic, TypeAlias, TypeVar, TypeVarTuple
from typing import Literal as L

import numpy as np

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Float32, Int64, Shape, Tensor, nn, optim
from typedtensor.data import DataLoader, Dataset, random_split

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)
T = TypeVar("T", bound=int)
Ts = TypeVarTuple("Ts")
Image: TypeAlias = Tensor[Float32, Shape[L[1], L[4], L[4]]]
Scalar: TypeAlias = Tensor[Float32, Shape[()]]


class Pictures(Dataset[tuple[Image, int]]):
    def __init__(self, count: int) -> None:
        self.pixels = np.zeros((count, 4, 4, 1), dtype=np.uint8)

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, index: int) -> tuple[Image, int]:
        return tt.from_numpy(self.pixels[index]).permute(2, 0, 1) / 255, index % 3


class Adapter(nn.Module, Generic[E, K]):
    """A frozen layer with a low-rank correction."""

    def __init__(self, base: nn.Linear[Float32, E, K], rank: int) -> None:
        super().__init__()
        self.base = base.requires_grad_(False)
        self.down = nn.Parameter(tt.randn(rank, base.in_features))
        self.up = nn.Parameter(base.weight.new_zeros((base.out_features, rank)))

    def merge(self) -> None:
        self.base.weight.data += self.up @ self.down

    def forward(self, x: Tensor[Float32, Shape[*Ts, E]]) -> Tensor[Float32, Shape[*Ts, K]]:
        y = self.base(x)
        y += x @ self.down.T @ self.up.T
        return y


def hits(logits: Tensor[Float32, Shape[B, K]], labels: Tensor[Int64, Shape[B]], k: int) -> int:
    _, guesses = logits.topk(k, 1, True, True)
    return guesses.t().eq(labels.view(1, -1)).sum().item()


def contrastive(a: Tensor[Float32, Shape[B, E]], b: Tensor[Float32, Shape[B, E]]) -> Scalar:
    logits = F.normalize(a) @ F.normalize(b).T / 0.1
    pairs = tt.arange(len(logits), device=logits.device)
    return F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)


def gradient_penalty(
    critic: nn.Layer[Tensor[Float32, Shape[B, E]], Tensor[Float32, Shape[B, L[1]]]],
    x: Tensor[Float32, Shape[B, E]],
) -> Scalar:
    x = x.detach().requires_grad_()
    (slope,) = tt.autograd.grad(critic(x).sum(), x, create_graph=True)
    return (slope.norm(2, dim=1) - 1).square().mean()


def advantages(
    rewards: Tensor[Float32, Shape[T, N]], values: Tensor[Float32, Shape[Add[T, L[1]], N]]
) -> Tensor[Float32, Shape[T, N]]:
    result = tt.zeros_like(rewards)
    later = 0
    for t in reversed(range(len(rewards))):
        result[t] = later = rewards[t] + values[t + 1] - values[t] + 0.9 * later
    return result


def main() -> None:
    device = tt.device("cpu")
    training, held_out = random_split(Pictures(12), [8, 4])
    loaders = {
        "train": DataLoader(training, batch_size=4),
        "test": DataLoader(held_out, batch_size=3),
    }
    adapter = Adapter(nn.Linear(16, 3), rank=2)
    model = nn.Sequential(OrderedDict([("flatten", nn.Flatten()), ("head", adapter)])).to(device)
    optimizer = optim.SGD(filter(lambda each: each.requires_grad, model.parameters()), lr=0.1)
    confusion = tt.zeros(3, 3, dtype=tt.long)
    seen = tt.empty(0)
    correct = 0
    for phase, loader in loaders.items():
        for images, labels in loader:
            images, labels = images.to(device), labels.to(device)
            with tt.set_grad_enabled(phase == "train"):
                logits = model(images)
                loss = F.cross_entropy(logits, labels) + contrastive(logits, logits)
            if phase == "train":
                optimizer.zero_grad(set_to_none=True)
                loss.backward()
                optimizer.step()
            _, predictions = tt.max(logits, 1)
            confusion += tt.bincount(3 * labels + predictions, minlength=9).view(3, 3)
            seen = tt.cat([seen, logits.detach()])
            correct += hits(logits, labels, 3)
    adapter.merge()
    assert correct == confusion.sum().item() == len(seen) == 12
    gradient_penalty(nn.Linear(3, 1), seen).backward()
    assert advantages(tt.ones(2, 3), tt.zeros(3, 3)).shape == (2, 3)


main()
