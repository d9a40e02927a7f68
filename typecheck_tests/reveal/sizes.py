"""Integers are followed from shapes, constants, attributes and dataclasses into new tensors."""

from dataclasses import dataclass
from typing import Any, Final, Generic, NewType, TypeVar, assert_type
from typing import Literal as L

import typing_extensions

import typedtensor as tt
from typedtensor import Add, Float32, Float64, Int64, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
S = TypeVar("S", bound=int)
T = TypeVar("T", bound=int)
V = TypeVar("V", bound=int)
D = typing_extensions.TypeVar("D", bound=tt.Floating, default=Float32)
WIDTH: Final = 16
HIDDEN: Final = 4 * WIDTH


def from_shapes(x: Tensor[Float32, Shape[B, T, E]]) -> None:
    b, t, e = x.shape
    assert_type(tt.zeros(b, t + 1, 2 * e), Tensor[Float32, Shape[B, Add[T, L[1]], Mul[L[2], E]]])
    assert_type(tt.ones(x.size(0), x.shape[-1]), Tensor[Float32, Shape[B, E]])
    assert_type(tt.arange(len(x)), Tensor[Int64, Shape[B]])
    assert_type(x.new_zeros(x.shape[:2]), Tensor[Float32, Shape[B, T]])
    assert_type(tt.full((*x.shape[:-1], 1), 0), Tensor[Int64, Shape[B, T, L[1]]])
    assert_type(tt.zeros(x.shape[:1] + x.shape[2:]), Tensor[Float32, Shape[B, E]])


def into_slices(table: Tensor[Float32, Shape[L[512], E]], t: T, start: S) -> None:
    assert_type(table[:t], Tensor[Float32, Shape[T, E]])
    assert_type(table[-t:], Tensor[Float32, Shape[T, E]])
    assert_type(table[start : start + t], Tensor[Float32, Shape[T, E]])


def from_constants() -> None:
    assert_type(nn.Linear(WIDTH, HIDDEN), nn.Linear[Float32, L[16], L[64]])
    assert_type(tt.zeros(HIDDEN // 8, WIDTH - 1), Tensor[Float32, Shape[L[8], L[15]]])


@dataclass(frozen=True)
class Config(Generic[V, E]):
    vocabulary: V
    width: E


class Model(nn.Module, Generic[V, E, D]):
    def __init__(self, config: Config[V, E], dtype: D = tt.default_dtype) -> None:
        super().__init__()
        self.config = config
        self.hidden = 4 * config.width
        self.embedding = nn.Embedding(config.vocabulary, config.width, dtype=dtype)
        self.up = nn.Linear(config.width, self.hidden, dtype=dtype)

    def forward(self, tokens: Tensor[Int64, Shape[B]]) -> Tensor[D, Shape[B, Mul[L[4], E]]]:
        assert_type(tt.zeros(self.hidden), Tensor[Float32, Shape[Mul[L[4], E]]])
        assert_type(tt.zeros(self.config.vocabulary), Tensor[Float32, Shape[V]])
        return self.up(self.embedding(tokens))


def from_a_configuration(tokens: Tensor[Int64, Shape[B]]) -> None:
    config = Config(100, WIDTH)
    assert_type(Model(config)(tokens), Tensor[Float32, Shape[B, L[64]]])
    assert_type(Model(config, tt.float64)(tokens), Tensor[Float64, Shape[B, L[64]]])


def plain_integers_are_unknown(x: Tensor[Float32, Shape[B, T, E]], n: int) -> None:
    assert_type(nn.Linear(n, n)(x), Tensor[Float32, Shape[B, T, Any]])
    assert_type(nn.Linear(n, 3)(x), Tensor[Float32, Shape[B, T, L[3]]])


def sizes_that_change_are_followed() -> None:
    width = 4
    for _ in range(3):
        width *= 2
    assert_type(tt.zeros(width), Tensor[Float32, Shape[L[32]]])
    size = [2, 3]
    size[0] = 5
    assert_type(tt.zeros(size), Tensor[Float32, Shape[L[5], L[3]]])


class Batch(tt.Dim): ...


Time = NewType("Time", int)


def named_dims() -> None:
    x = tt.randn(Batch(2), Time(5), 3)
    assert_type(x.transpose(0, 1), Tensor[Float32, Shape[Time, Batch, L[3]]])
