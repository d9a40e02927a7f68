"""What signatures alone decide: each correct form, beside a mistake that is much like it."""

from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar, assert_type
from typing import Literal as L

import einops
from einops import rearrange

import typedtensor as tt
from typedtensor import Float32, Float64, Int64, Shape, Tensor, nn
from typedtensor.data import DataLoader

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
K = TypeVar("K", bound=int)
D = TypeVar("D", bound=tt.Floating)

# fmt: off


class Fits(nn.Module, Generic[E, H, K]):
    def __init__(self, width: E, heads: H, part: K) -> None:
        super().__init__()
        self.plain = nn.Identity() if width == part else nn.Linear(width, part)
        projects = not (heads == 1 and part == width)
        self.flagged = nn.Sequential(nn.Linear(heads * part, width)) if projects else nn.Identity()
        self.spread = nn.Linear(width, heads * part)
        self.replaced = nn.Sequential()
        if width != part:
            self.replaced = nn.Sequential(nn.Linear(width, part))
        self.unrelated = nn.Identity() if heads == 1 else nn.Linear(width, part)

    def by_comparison(self, x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, K]]:
        return self.plain(x)

    def by_flag(self, x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, E]]:
        return x + self.flagged(self.spread(x))

    def by_default(self, x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, K]]:
        return self.replaced(x)

    def by_another_test(self, x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, K]]:
        return self.unrelated(x)  # error: by_another_test returns (B, E)  [tensor-shape]


@dataclass(frozen=True)
class Plan(Generic[E, H, K]):
    width: E = 16
    heads: H = field(default=2)
    part: K = 8

    def __post_init__(self) -> None:
        assert self.width == self.heads * self.part


class Sizes(NamedTuple, Generic[E]):
    width: E = 16


@dataclass(frozen=True)
class Fractional(Generic[E, H]):
    width: E = 1.5  # error: Incompatible types in assignment  [assignment]
    heads: H = field(default=None)  # error: Incompatible types in assignment  [assignment]


def defaults() -> None:
    nn.Linear(Plan().width, Sizes().width)(tt.randn(3, 16))


def split(x: Tensor[Float32, Shape[B, H]], plan: Plan[H, K, E]) -> None:
    x.view(x.size(0), plan.heads, plan.part)
    x.view(x.size(0), plan.heads, plan.width)  # error: view  [tensor-shape]


def not_cast_back(x: Tensor[D, Shape[B, E]], gain: Tensor[D, Shape[E]]) -> Tensor[D, Shape[B, E]]:
    return gain * x.float()  # error: not_cast_back returns Float32 when D is  [tensor-dtype]


def not_cast_back_later(x: Tensor[D, Shape[B, E]]) -> tuple[Tensor[D, Shape[E, B]], int]:
    y = x + tt.ones(1)
    z = (y * x).transpose(0, 1)
    return z, 0  # error: not_cast_back_later returns Float32 when D is  [tensor-dtype]


def cast_back(x: Tensor[D, Shape[B, E]], unknown: Tensor) -> Tensor[D, Shape[B, E]]:
    if x.dtype in (tt.float32, tt.float64):
        return x * unknown
    y = x * x.float()
    return y.to(x.dtype)


def nested(rows: list[list[int]], cells: list[tuple[int, float]]) -> None:
    assert_type(tt.tensor(rows).sum(), Tensor[Int64, Shape[()]])
    assert_type(tt.tensor(cells).sum(), Tensor[Float32, Shape[()]])
    nn.Linear(2, 2)(tt.tensor(rows))  # error: Linear  [tensor-dtype]
    nn.Linear(2, 2)(tt.tensor(rows, dtype=tt.float32))


@dataclass
class Sample:
    image: Tensor[Float32, Shape[L[3]]]
    label: int

    def doubled(self) -> Tensor[Float32, Shape[L[3]]]:
        return self.image * 2


class Pair(NamedTuple):
    image: Tensor[Float32]
    weight: float


def batches(samples: list[Sample], pairs: list[Pair], kept: list[Pair]) -> None:
    for batch in DataLoader(samples, batch_size=4, drop_last=True):
        assert_type(batch.image, Tensor[Float32, Shape[L[4], L[3]]])
        assert_type(batch.label, Tensor[Int64, Shape[L[4]]])
        assert_type(batch.doubled(), Tensor[Any, Any])
        samples.append(batch)
        batch.label = batch.label + 1
        batch.labels  # error: "Sample" has no attribute "labels"  [attr-defined]
    for pair in DataLoader(pairs):
        assert_type(pair.weight, Tensor[Float64, Shape[L[1]]])
        kept.append(pair)
        pair.weights  # error: "Pair" has no attribute "weights"  [attr-defined]
    assert_type(samples[0].label, int)


class Registers(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.register_buffer("mask", tt.ones(2))
        self.table = nn.Buffer(tt.ones(2))
        self.head = nn.Linear(2, 2)
        self.register_buffer(name, tt.ones(3))
        self.add_module(f"layer_{name}", nn.Linear(3, 3))


def registered(model: Registers) -> None:
    model.mask @ tt.ones(3)
    model.table @ tt.ones(3)
    model.head(tt.ones(3))  # error: Linear has in_features=2  [tensor-shape]


def passed_on(x: Tensor[Float32, Shape[L[2], L[3]]]) -> None:
    [y] = map(rearrange, [x], ["a b -> b a"])
    y @ tt.ones(2)
    [z] = map(einops.repeat, [x], ["a b -> a b 4"])
    z @ tt.ones(4)
    rearrange(x, "a b -> b a") @ tt.ones(3)  # error: matmul  [tensor-shape]
