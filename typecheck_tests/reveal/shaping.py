"""Views, pieces, joins, einsum and indexing keep symbolic shapes."""

from typing import Any, TypeVar, assert_type
from typing import Literal as L

import numpy as np

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Float32, FloorDiv, Int64, Mul, Shape, Sub, Tensor

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)
S = TypeVar("S", bound=int)
T = TypeVar("T", bound=int)


def heads(x: Tensor[Float32, Shape[B, T, E]], h: H) -> None:
    b, t, e = x.shape
    split = x.view(b, t, h, e // h).transpose(1, 2)
    assert_type(split, Tensor[Float32, Shape[B, H, T, FloorDiv[E, H]]])
    assert_type(split @ split.mT, Tensor[Float32, Shape[B, H, T, T]])
    assert_type(split.transpose(1, 2).reshape(b, t, -1), Tensor[Float32, Shape[B, T, E]])
    assert_type(split.transpose(1, 2).flatten(2), Tensor[Float32, Shape[B, T, E]])
    assert_type(x.view(-1, e), Tensor[Float32, Shape[Mul[B, T], E]])


def pieces(x: Tensor[Float32, Shape[B, Mul[L[3], E]]], e: E) -> None:
    q, _, _ = x.split(e, dim=1)
    assert_type(q, Tensor[Float32, Shape[B, E]])
    _, k, _ = x.chunk(3, dim=-1)
    assert_type(k, Tensor[Float32, Shape[B, E]])
    _, _, v = x.unflatten(1, (3, e)).unbind(1)
    assert_type(v, Tensor[Float32, Shape[B, E]])
    _, rest = x.split([e, 2 * e], dim=1)
    assert_type(rest, Tensor[Float32, Shape[B, Mul[L[2], E]]])


def joins(x: Tensor[Float32, Shape[B, T]], y: Tensor[Int64, Shape[B, S]]) -> None:
    assert_type(tt.cat([x, y], 1), Tensor[Float32, Shape[B, Add[S, T]]])
    assert_type(tt.cat([x] * 2), Tensor[Float32, Shape[Mul[L[2], B], T]])
    assert_type(tt.stack((x, x, x), -1), Tensor[Float32, Shape[B, T, L[3]]])
    assert_type(tt.stack([x[:, i] for i in range(x.size(1))]), Tensor[Float32, Shape[T, B]])
    columns = []
    for i in range(y.size(1)):
        columns.append(y[:, i])
    assert_type(tt.stack(columns, 1), Tensor[Int64, Shape[B, S]])


def einsum(q: Tensor[Float32, Shape[B, T, E]], k: Tensor[Float32, Shape[B, S, E]]) -> None:
    assert_type(tt.einsum("bte,bse->bts", q, k), Tensor[Float32, Shape[B, T, S]])
    assert_type(tt.einsum("... t e, ... s e -> ... s", q, k), Tensor[Float32, Shape[B, S]])
    assert_type(tt.einsum("bte,bse", q, k), Tensor[Float32, Shape[S, T]])


def indexing(
    x: Tensor[Float32, Shape[B, T, E]], at: Tensor[Int64, Shape[B]], ids: Tensor[Int64, Shape[N, K]]
) -> None:
    assert_type(x[tt.arange(len(x)), at], Tensor[Float32, Shape[B, E]])
    assert_type(x[:, ids], Tensor[Float32, Shape[B, N, K, E]])
    assert_type(x[:, [-1]], Tensor[Float32, Shape[B, L[1], E]])
    assert_type(x[None, ..., 0], Tensor[Float32, Shape[L[1], B, T]])
    assert_type(x[:, 1:], Tensor[Float32, Shape[B, Sub[T, L[1]], E]])
    assert_type(tt.zeros(2, 3)[[True, False]], Tensor[Float32, Shape[Any, L[3]]])


def sizes_that_depend_on_data(x: Tensor[Float32, Shape[B, E]], y: Tensor[Int64, Shape[B]]) -> None:
    assert_type(x[y > 0], Tensor[Float32, Shape[Any, E]])
    assert_type(x.nonzero(), Tensor[Int64, Shape[Any, L[2]]])
    assert_type(y.unique(), Tensor[Int64, Shape[Any]])
    assert_type(F.one_hot(y), Tensor[Int64, Shape[B, Any]])


def items(x: Tensor[Float32, Shape[B]]) -> None:
    assert_type(x.sum().item(), float)
    assert_type(x.argmax().item(), int)
    assert_type(x.isnan().any().item(), bool)


def numbers(x: Tensor[Float32, Shape[B]]) -> None:
    assert_type(x * len(x) ** -0.5, Tensor[Float32, Shape[B]])
    assert_type(x / np.sqrt(len(x)), Tensor[Float32, Shape[B]])
    assert_type(np.float32(2) * x, Tensor[Float32, Shape[B]])
