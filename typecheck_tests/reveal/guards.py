"""Correct code that rests on a condition, or on an attribute that is set more than once."""

from typing import Generic, TypeVar, assert_type
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, FloorDiv, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)
T = TypeVar("T", bound=int)
W = TypeVar("W", bound=int)


def a_branch_that_cannot_run(x: Tensor[Float32, Shape[B, T]]) -> None:
    if x.dim() == 3:
        x.mean(2)
    if not x.is_floating_point():
        ~x


def repeated(x: Tensor[Float32, Shape[B]], times: N) -> Tensor[Float32, Shape[Mul[B, N]]]:
    if times == 1:
        return x
    return x.repeat(times)


def fitted(x: Tensor[Float32, Shape[T]], length: N) -> Tensor[Float32, Shape[N]]:
    if len(x) > length:
        return x[:length]
    if len(x) < length:
        return F.pad(x, (0, length - len(x)))
    return x


def padded_if_odd(width: E) -> Tensor[Float32, Shape[E]]:
    waves = tt.ones(width // 2).repeat(2)
    if width % 2:
        waves = F.pad(waves, (0, 1))
    return waves


def as_a_grid(x: Tensor[Float32, Shape[N]], h: H, w: W) -> Tensor[Float32, Shape[H, W]]:
    assert len(x) == h * w
    return x.view(h, w)


Element = TypeVar("Element", bound=tt.DType)


def mean_of_floats(x: Tensor[Element, Shape[B]]) -> None:
    if x.is_floating_point():
        x.mean()


class Residual(nn.Module, Generic[C, K]):
    def __init__(self, inputs: C, outputs: K) -> None:
        super().__init__()
        assert outputs % 2 == 0
        self.linear = nn.Linear(inputs, outputs // 2)
        self.adds = inputs == outputs

    def forward(self, x: Tensor[Float32, Shape[B, C]]) -> Tensor[Float32, Shape[B, K]]:
        y = self.linear(x).repeat(1, 2)
        return x + y if self.adds else y


class Chosen(nn.Module):
    def __init__(self, deep: bool) -> None:
        super().__init__()
        if deep:
            self.head = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))
        else:
            self.head = nn.Linear(4, 2)
        self.mean = nn.Buffer(tt.zeros(2))

    def forward(self, x: Tensor[Float32, Shape[B, L[4]]]) -> None:
        y = self.head(x)
        assert_type(y.relu(), Tensor[Float32, Shape[B, L[2]]])
        self.mean = 0.9 * self.mean + 0.1 * y.mean(0)


class Placeholders:
    def __init__(self) -> None:
        self.seen = tt.empty(0)
        self.grids = [tt.empty(0) for _ in range(3)]

    def update(self, x: Tensor[Float32, Shape[B, L[2]]]) -> None:
        self.seen = tt.cat([self.seen, x])
        self.grids[0] = x
        x + self.grids[0]


def powers(x: Tensor[Float32, Shape[B]], n: int) -> None:
    assert_type(x * 2**n, Tensor[Float32, Shape[B]])


def grouped_queries(
    x: Tensor[Float32, Shape[B, E]], k: Tensor[Float32, Shape[B, K, FloorDiv[E, H]]], heads: H
) -> Tensor[Float32, Shape[B, E]]:
    b, e = x.shape
    q = x.view(b, -1, e // heads)
    k = k.repeat_interleave(heads // k.size(1), dim=1)
    return nn.Linear(heads * (e // heads), e)((q * k).reshape(b, -1))


def sines(e: E, heads: H) -> Tensor[Float32, Shape[L[64], E]]:
    assert e % heads == 0
    table = tt.zeros(64, e)
    table[:, 0::2] = (tt.arange(64).unsqueeze(1) * tt.arange(0, e, 2)).sin()
    return table


def even_only_in_a_branch(x: Tensor[Float32, Shape[B, T]], flag: bool) -> None:
    if flag:
        x.view(x.size(0), 2, -1)
    cropped = x[:, : x.size(1) // 2 * 2]
    assert_type(cropped, Tensor[Float32, Shape[B, Mul[L[2], FloorDiv[T, L[2]]]]])


def counted_in_other_ways(x: Tensor[Float32, Shape[B, T, E]], heads: H) -> None:
    b, t, e = x.shape
    split = x.view(b, t, heads, int(e / heads))
    assert_type(split, Tensor[Float32, Shape[B, T, H, FloorDiv[E, H]]])
    steps = [step.tanh() for step in x.unbind(1)]
    assert_type(tt.stack(steps), Tensor[Float32, Shape[T, B, E]])
