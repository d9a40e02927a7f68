"""Mistakes are still found through the constructs that real models use."""
# ruff: noqa: E501

from dataclasses import dataclass
from typing import Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
from typedtensor import Bool, Float32, Int64, Shape, Tensor, nn
from typedtensor.data import DataLoader, Dataset

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
T = TypeVar("T", bound=int)

# fmt: off


@dataclass(frozen=True)
class Config(Generic[E, H]):
    width: E
    heads: H


class Attention(nn.Module, Generic[E, H]):
    def __init__(self, config: Config[E, H]) -> None:
        super().__init__()
        self.heads = config.heads
        self.head_width = config.width // config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)

    def forward(self, x: Tensor[Float32, Shape[B, T, E]], keep: Tensor[Bool, Shape[B, T]] | None) -> Tensor[Float32, Shape[B, T, E]]:
        b, t, _ = x.shape
        q, k, v = self.qkv(x).view(b, t, 3, self.heads, self.head_width).permute(2, 0, 3, 1, 4).unbind()
        scores = q @ k.mT
        if keep is not None:
            scores = scores.masked_fill(keep[:, None], 0)  # error: masked_fill cannot broadcast (B, H, T, T) with (B, 1, T): H is not B  [tensor-shape]
        return self.out((q @ k.mT @ v).transpose(1, 2))  # error: Linear has in_features=E, but input (B, T, H, E//H) needs in_features=E//H  [tensor-shape]


def plain_sizes_leave_the_rest_checked(x: Tensor[Float32, Shape[B, T, E]], n: int) -> None:
    hidden = nn.Linear(n, n)(x)
    hidden + hidden.transpose(0, 1)  # error: add cannot broadcast (B, T, ?) with (T, B, ?): T is not B  [tensor-shape]
    nn.Embedding(n, n)(hidden)  # error: Embedding needs Int64 or Int32 indices, got Float32; convert them with .long()  [tensor-dtype]


def after_a_list_of_blocks(x: Tensor[Float32, Shape[B, L[8]]]) -> None:
    for block in nn.ModuleList(nn.Linear(8, 8) for _ in range(4)):
        x = block(x)
    nn.Linear(4, 2)(x)  # error: Linear has in_features=4, but input (B, 8) needs in_features=8  [tensor-shape]


def after_branches(x: Tensor[Float32, Shape[B, T, L[8]]], first: bool) -> None:
    x = x[:, 0] if first else x.mean(1)
    nn.Linear(4, 2)(x)  # error: Linear has in_features=4, but input (B, 8) needs in_features=8  [tensor-shape]


def while_a_sequence_grows(tokens: Tensor[Int64, Shape[B, T]]) -> None:
    for _ in range(4):
        tokens = tt.cat([tokens, tokens[:, -1:]], 1)
    tt.cat([tokens, tokens[:, -1]], 1)  # error: cat needs shapes that differ only in dim 1, got (B, T+1) and (B,)  [tensor-shape]


def after_a_size_is_lost(x: Tensor[Float32, Shape[B, L[8]]], n: int) -> None:
    x = x[:n, :4]
    nn.Linear(8, 2)(x)  # error: Linear has in_features=8, but input (?, 4) needs in_features=4  [tensor-shape]


def in_a_second_loop(a: Dataset[Tensor[Float32, Shape[L[8]]]], b: Dataset[Tensor[Float32, Shape[L[4]]]]) -> None:
    layer = nn.Linear(8, 2)
    for x in DataLoader(a, batch_size=4):
        layer(x)
    for x in DataLoader(b, batch_size=4):
        layer(x)  # error: Linear has in_features=8, but input (?, 4) needs in_features=4  [tensor-shape]


def in_a_tuple_of_state(x: Tensor[Float32, Shape[B, L[8]]]) -> None:
    state = nn.LSTMCell(8, 16)(x)
    nn.LSTMCell(8, 32)(x, state)  # error: LSTMCell needs a hidden state of shape (B, 32), got (B, 16)  [tensor-shape]


def with_named_dims() -> None:
    x = tt.randn(Batch(4), Time(4))
    x + x.T  # error: add cannot broadcast (Batch, Time) with (Time, Batch): Time is not Batch  [tensor-shape]


class Batch(tt.Dim): ...


class Time(tt.Dim): ...
