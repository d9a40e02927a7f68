"""Rebinding, optional arguments, state, leading dims and arithmetic in signatures."""

from typing import Any, TypeVar, TypeVarTuple, assert_type
from typing import Literal as L

import typing_extensions

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Bool, Float16, Float32, Int64, Mul, Shape, Sub, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)
T = TypeVar("T", bound=int)
D = typing_extensions.TypeVar("D", bound=tt.Floating, default=Float32)
Ts = TypeVarTuple("Ts")


def branches(x: Tensor[Float32, Shape[B, T, E]], first: bool) -> None:
    if first:
        x = x[:, 0]
        x = x.tanh()
    else:
        x = x.mean(1)
    assert_type(x, Tensor[Float32, Shape[B, E]])


def optional_mask(x: Tensor[Float32, Shape[B, T]], keep: Tensor[Bool, Shape[B, T]] | None) -> None:
    if keep is not None:
        x = x.masked_fill(~keep, 0)
    assert_type(x, Tensor[Float32, Shape[B, T]])


def state(x: Tensor[Float32, Shape[T, B, E]], e: E, h: H) -> None:
    cell = nn.LSTMCell(e, h)
    carried = None
    for step in x:
        carried = cell(step, carried)
        assert_type(carried[1], Tensor[Float32, Shape[B, H]])
    outputs, (last, _) = nn.LSTM(e, h, num_layers=3, bidirectional=True)(x)
    assert_type(outputs, Tensor[Float32, Shape[T, B, Mul[L[2], H]]])
    assert_type(last, Tensor[Float32, Shape[L[6], B, H]])


def a_sequence_that_grows(tokens: Tensor[Int64, Shape[B, T]], turns: int) -> None:
    for _ in range(turns):
        tokens = tt.cat([tokens, tokens[:, -1:]], 1)
    assert_type(tokens.clone(), Tensor[Int64, Shape[B, Any]])


def project(
    x: Tensor[D, Shape[*Ts, E]], weight: Tensor[D, Shape[K, E]]
) -> Tensor[D, Shape[*Ts, K]]:
    return F.linear(x - x.mean(-1, keepdim=True), weight)


def leading_dims(x: Tensor[Float16, Shape[B, T, E]], weight: Tensor[Float16, Shape[K, E]]) -> None:
    assert_type(project(x, weight), Tensor[Float16, Shape[B, T, K]])
    assert_type(project(x[0, 0], weight), Tensor[Float16, Shape[K]])


def differences(x: Tensor[Float32, Shape[Add[T, L[1]]]]) -> Tensor[Float32, Shape[T]]:
    return x[1:] - x[:-1]


def gate(x: Tensor[Float32, Shape[Mul[L[2], E]]]) -> Tensor[Float32, Shape[E]]:
    value, switch = x.chunk(2)
    return value * switch.sigmoid()


def arithmetic_in_signatures(x: Tensor[Float32, Shape[N]]) -> None:
    assert_type(gate(differences(tt.randn(9))), Tensor[Float32, Shape[L[4]]])
    assert_type(differences(x), Tensor[Float32, Shape[Sub[N, L[1]]]])


def asserted_divisibility(e: E) -> None:
    assert e % 2 == 0
    angles = tt.arange(e // 2)
    assert_type(tt.cat([angles.sin(), angles.cos()]), Tensor[Float32, Shape[E]])


def numbers_on_the_left_of_a_union(x: Tensor[Float32, Shape[L[2], L[3]]], flag: bool) -> None:
    if flag:
        x = x.T
    assert_type(1 != x, Tensor[Bool, Shape[Any, Any]])  # noqa: SIM300


def the_shape_of_a_union_with_holes(x: Tensor[Float32, Shape[*Ts, L[2], L[3]]], turns: int) -> None:
    for _ in range(turns):
        x = tt.dstack([x, x, x])
    x.shape[-2]


def a_quotient_of_a_quotient(x: Tensor[Float32, Shape[T, L[4]]]) -> None:
    tt.cat([x.view(len(x) // 3, 3, -1), tt.ones(5, 3, 4)])


def a_list_of_several_ranks(x: Tensor[Float32, Shape[*Ts, int, E]]) -> None:
    tt.dstack([x, tt.ones(1, x.shape[-1])])
