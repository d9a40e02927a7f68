"""What is legal and almost surely a mistake, beside the look-alikes that are meant."""
# ruff: noqa: E501

from typing import Literal as L
from typing import TypeVar

import typedtensor as tt
from typedtensor import Float32, Shape, Tensor

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
T = TypeVar("T", bound=int)

# fmt: off


def broadcasts(column: Tensor[Float32, Shape[B, L[1]]], row: Tensor[Float32, Shape[B]]) -> None:
    column - row  # error: sub broadcasts (B, 1) with (B,) into (B, B); squeeze the last dim of (B, 1)  [tensor-suspicious]
    row * column  # error: mul broadcasts (B,) with (B, 1) into (B, B)  [tensor-suspicious]
    row[:, None] - row
    row.unsqueeze(1) == row
    column - row[None]
    column + column.T


def views(x: Tensor[Float32, Shape[B, T, E]], h: H) -> None:
    b, t, e = x.shape
    x.view(b, e, t)  # error: view turns (B, T, E) into (B, E, T), which scrambles T; move dims with transpose or permute  [tensor-suspicious]
    x.reshape(b, h, t, e // h)  # error: reshape turns (B, T, E) into (B, H, T, E//H), which scrambles  [tensor-suspicious]
    x.reshape(b, t, h, e // h)
    x.view(b * t, e).view(b, t, e)
    x.transpose(1, 2).reshape(b * e, t)
    tt.zeros(2, 3).view(3, 2)


def squeezes(x: Tensor[Float32, Shape[B, L[1]]]) -> None:
    x.squeeze()  # error: squeeze would also drop B from (B, 1) when B is 1; name the dim  [tensor-suspicious]
    tt.squeeze(x)  # error: squeeze would also drop B  [tensor-suspicious]
    x.squeeze(1)
    tt.zeros(4, 1).squeeze()
