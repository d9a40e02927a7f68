"""Writes into immutable tensors and their views, beside the look-alikes that are allowed."""
# ruff: noqa: E501

from typing import Literal as L
from typing import TypeVar

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Bool, Float32, Immutable, Int64, Shape, Tensor, nn

T = TypeVar("T", bound=int)

# fmt: off


def direct(m: Immutable[Float32, Shape[T, L[3]]], x: Tensor[Float32, Shape[T, L[3]]]) -> None:
    m.zero_()  # error: zero_ cannot write into an immutable tensor; .clone() it first  [tensor-immutable]
    m[0] = 1  # error: item assignment cannot write into an immutable tensor  [tensor-immutable]
    m[0] += 1  # error: add_ cannot write into an immutable tensor  [tensor-immutable]
    m.data = x  # error: assigning to .data cannot write into an immutable tensor  [tensor-immutable]
    m.real = x  # error: item assignment cannot write into an immutable tensor  [tensor-immutable]
    m *= 2  # error: mul_ cannot write into an immutable tensor  [tensor-immutable]
    x += m
    x[0] = m[0]
    x.data = m
    m.clone().zero_()
    (m + 1).zero_()


def views(m: Immutable[Float32, Shape[T, L[3]]], rows: Tensor[Int64, Shape[T]], i: int, device: tt.device) -> None:
    m[0].zero_()  # error: zero_ cannot write  [tensor-immutable]
    m.T[0] = 1  # error: item assignment cannot write  [tensor-immutable]
    m[:i, i].zero_()  # error: zero_ cannot write  [tensor-immutable]
    m.data.zero_()  # error: zero_ cannot write  [tensor-immutable]
    m.detach().T.reshape(-1).zero_()  # error: zero_ cannot write  [tensor-immutable]
    m.to(device).float().zero_()  # error: zero_ cannot write  [tensor-immutable]
    tt.unsqueeze(m, 0).zero_()  # error: zero_ cannot write  [tensor-immutable]
    nn.Flatten()(m).zero_()  # error: zero_ cannot write  [tensor-immutable]
    for row in m:
        row.zero_()  # error: zero_ cannot write  [tensor-immutable]
    for _, each in enumerate(m):
        each.zero_()  # error: zero_ cannot write  [tensor-immutable]
    first, _, _ = m.unbind(1)
    first.zero_()  # error: zero_ cannot write  [tensor-immutable]
    m[rows].zero_()
    m[[0]].zero_()
    m.double().zero_()
    m.to(device, copy=True).zero_()


def of_any_dtype_and_shape(m: Immutable, device: str, maybe: Immutable | None) -> None:
    m.to(device)[0].T.zero_()  # error: zero_ cannot write  [tensor-immutable]
    m.chunk(2)[0].zero_()  # error: zero_ cannot write  [tensor-immutable]
    m.float().zero_()
    if maybe is not None:
        maybe.zero_()  # error: zero_ cannot write  [tensor-immutable]


def functions(m: Immutable[Float32, Shape[L[2], L[3]]], x: Tensor[Float32, Shape[L[2], L[3]]], flag: bool) -> None:
    tt.relu_(m)  # error: relu_ cannot write  [tensor-immutable]
    F.relu(m, inplace=True)  # error: relu cannot write  [tensor-immutable]
    F.dropout(m, 0.5, True, True)  # error: dropout cannot write  [tensor-immutable]
    nn.init.zeros_(m[0])  # error: zeros_ cannot write  [tensor-immutable]
    F.embedding(x.long(), m, max_norm=1.0)  # error: embedding cannot write into weight, which is immutable  [tensor-immutable]
    F.batch_norm(x, x[0], m[0], training=True)  # error: batch_norm cannot write into running_var  [tensor-immutable]
    F.relu(m, inplace=flag)
    F.dropout(m, training=False, inplace=True)
    F.embedding(x.long(), m)
    F.batch_norm(m, m[0], m[1])
    nn.init.zeros_(nn.Parameter(m))


class Masked(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mask", tt.ones(8, 8, dtype=tt.bool).tril().immutable())
        self.table = nn.Buffer(tt.randn(8, 4).immutable())

    def forward(self, x: Tensor[Float32, Shape[T, L[5]]]) -> None:
        self.mask[:2, :2].logical_not_()  # error: logical_not_ cannot write  [tensor-immutable]
        self.table -= 1  # error: sub_ cannot write  [tensor-immutable]
        x + self.table[0]  # error: add cannot broadcast (T, 5) with (4,)  [tensor-shape]


def square(mask: Immutable[Bool, Shape[T, T]]) -> Immutable[Bool, Shape[T]]:
    return mask[0]


def wrong(mask: Immutable[Bool, Shape[T, T]]) -> Immutable[Bool, Shape[T]]:
    return mask.T  # error: wrong returns (T, T), but its annotation says (T,)  [tensor-shape]


def contracts() -> None:
    mask = tt.ones(3, 3, dtype=tt.bool)
    square(mask.immutable()).zero_()  # error: zero_ cannot write  [tensor-immutable]
    square(mask)  # error: Argument 1 to "square" has incompatible type  [arg-type]
    square(mask[:2].immutable())  # error: square needs  [tensor-shape]
    square(mask.float().immutable())  # error: square needs  [tensor-dtype]
    nn.Linear(4, 2)(mask.float().immutable())  # error: Linear has in_features=4  [tensor-shape]
