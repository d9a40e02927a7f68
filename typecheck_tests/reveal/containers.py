"""Shapes pass through Sequential, ModuleList, skips and subclasses of layers."""

import copy
from typing import (
    Generic,
    TypeVar,
    assert_type,
)
from typing import Literal as L

import typedtensor.nn.functional as F
from typedtensor import (
    Float32,
    Mul,
    Shape,
    Tensor,
    nn,
)

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
E = TypeVar("E", bound=int)
K = TypeVar("K", bound=int)
T = TypeVar("T", bound=int)


class Widen(nn.Module, Generic[E]):
    def __init__(self, width: E) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 2 * width)

    def forward(self, x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, Mul[L[2], E]]]:
        return self.linear(x)


def chains(x: Tensor[Float32, Shape[B, L[8]]]) -> None:
    inner = nn.Sequential(nn.Linear(8, 4), nn.ReLU())
    outer = nn.Sequential(inner, Widen(4), Widen(8))
    assert_type(outer(x), Tensor[Float32, Shape[B, L[16]]])
    assert_type(outer[:1](x), Tensor[Float32, Shape[B, L[4]]])
    assert_type(inner[0], nn.Linear[Float32, L[8], L[4]])
    assert_type(copy.deepcopy(outer).eval()(x), Tensor[Float32, Shape[B, L[16]]])


def from_a_list(x: Tensor[Float32, Shape[B, L[8]]], depth: int) -> None:
    layers: list[nn.Module] = [nn.Linear(8, 4)]
    for _ in range(depth):
        layers += [nn.ReLU(), nn.Linear(4, 4)]
    layers.append(nn.Linear(4, 2))
    assert_type(nn.Sequential(*layers)(x), Tensor[Float32, Shape[B, L[2]]])


def a_changed_chain_is_followed(x: Tensor[Float32, Shape[B, L[8]]]) -> None:
    chain = nn.Sequential(nn.Linear(8, 4), nn.Linear(4, 2))
    chain[1] = nn.Linear(4, 7)
    assert_type(chain(x), Tensor[Float32, Shape[B, L[7]]])


def module_lists(x: Tensor[Float32, Shape[B, E]], e: E) -> None:
    blocks = nn.ModuleList(nn.Linear(e, e) for _ in range(3))
    assert_type(blocks[0], nn.Linear[Float32, E, E])
    for block in blocks:
        x = block(x)
    assert_type(x, Tensor[Float32, Shape[B, E]])


class Skips(nn.Module, Generic[C, K]):
    def __init__(self, inputs: C, outputs: K) -> None:
        super().__init__()
        self.body = nn.Linear(inputs, outputs)
        self.chosen = nn.Linear(inputs, outputs) if inputs != outputs else nn.Identity()
        self.replaced = nn.Sequential()
        if inputs != outputs:
            self.replaced = nn.Sequential(nn.Linear(inputs, outputs))

    def forward(self, x: Tensor[Float32, Shape[B, C]]) -> None:
        assert_type(self.body(x) + self.chosen(x), Tensor[Float32, Shape[B, K]])
        assert_type(self.body(x) + self.replaced(x), Tensor[Float32, Shape[B, K]])


class ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor[Float32, Shape[B, C, T]]) -> Tensor[Float32, Shape[B, C, T]]:
        return F.layer_norm(x.mT, self.normalized_shape, self.weight, self.bias).mT


def a_subclass_is_typed_by_its_own_forward(x: Tensor[Float32, Shape[B, L[3], L[8]]]) -> None:
    assert_type(ChannelNorm(3)(x), Tensor[Float32, Shape[B, L[3], L[8]]])
