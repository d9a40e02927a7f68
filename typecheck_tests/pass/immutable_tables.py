"""Immutable masks and tables, used as any other tensor is."""

from typing import Literal as L
from typing import TypeAlias, TypeVar

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Immutable, Shape, Tensor, nn

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
Hidden: TypeAlias = Tensor[Float32, Shape[B, T, L[4]]]
Table: TypeAlias = Immutable[Float32, Shape[T, L[4]]]


def placed(x: Hidden[B, T], table: Table[T]) -> Hidden[B, T]:
    return x + table


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mask = nn.Buffer(tt.ones(8, 8, dtype=tt.bool).tril().immutable(), persistent=False)
        self.table = nn.Buffer(tt.randn(8, 4).immutable())
        self.out = nn.Linear(4, 4)

    def forward(self, x: Hidden[B, T]) -> Hidden[B, T]:
        t = x.shape[1]
        x = placed(x, self.table[:t].immutable())
        return self.out(F.scaled_dot_product_attention(x, x, x, self.mask[:t, :t]))


def total(start: Immutable[Float32, Shape[L[4]]], parts: Table[T]) -> Tensor[Float32, Shape[L[4]]]:
    result = start.clone()
    for part in parts:
        result += part
    return tt.stack([start, result]).sum(0)


model = Block()
model(tt.randn(2, 5, 4).immutable()).sum().backward()
model.load_state_dict(Block().state_dict())
total(tt.zeros(4).immutable(), tt.randn(3, 4).immutable())


def first_rows(table):  # type: ignore[no-untyped-def]
    return table[:2]


total(tt.zeros(4).immutable(), first_rows(tt.randn(3, 4).immutable()))  # type: ignore[no-untyped-call]
