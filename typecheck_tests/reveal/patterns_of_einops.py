"""einops gives the shape that its pattern says, or an unknown one."""

from functools import partial
from typing import Any, TypeVar, TypeVarTuple, assert_type
from typing import Literal as L

import einops
import numpy as np
from einops import einsum, pack, parse_shape, rearrange, reduce, repeat, unpack
from numpy.typing import NDArray

import typedtensor as tt
from typedtensor import Add, Bool, Float32, FloorDiv, Int64, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
T = TypeVar("T", bound=int)
Ts = TypeVarTuple("Ts")

spread = repeat


def heads(x: Tensor[Float32, Shape[B, T, E]], h: H) -> Tensor[Float32, Shape[B, T, E]]:
    q = rearrange(x, "b t (h d) -> b h t d", h=h)
    assert_type(q, Tensor[Float32, Shape[B, H, T, FloorDiv[E, H]]])
    assert_type(einsum(q, q, "b h i d, b h j d -> b h i j"), Tensor[Float32, Shape[B, H, T, T]])
    return einops.rearrange(q, "b h t d -> b t (h d)")


def others(x: Tensor[Float32, Shape[B, T, E]]) -> None:
    assert_type(reduce(x, "b t e -> b 1", "max"), Tensor[Float32, Shape[B, L[1]]])
    assert_type(reduce(x > 0, "b ... -> b", "sum"), Tensor[Int64, Shape[B]])
    assert_type(reduce(x, "b ... -> b", reduction="any"), Tensor[Bool, Shape[B]])
    assert_type(repeat(x[0, 0], "e -> b (e 2)", b=len(x)), Tensor[Float32, Shape[B, Mul[L[2], E]]])
    assert_type(
        rearrange([x, x], "k b t e -> (b t) e k"), Tensor[Float32, Shape[Mul[B, T], E, L[2]]]
    )
    packed, shapes = pack([x[:, 0], x], "b * e")
    assert_type(packed, Tensor[Float32, Shape[B, Add[T, L[1]], E]])
    assert_type(unpack(packed, shapes, "b * e"), list[Tensor[Float32]])
    turn = rearrange
    assert_type(turn(x, "b t e -> e t b"), Tensor[Float32, Shape[E, T, B]])
    assert_type(spread(x[0, 0], "e -> e 2"), Tensor[Float32, Shape[E, L[2]]])
    token = nn.Parameter(tt.zeros(4))
    assert_type(rearrange(token, "e -> 1 e"), Tensor[Float32, Shape[L[1], L[4]]])


def any_batch(x: Tensor[Float32, Shape[*Ts, L[6]]]) -> None:
    split = rearrange(x, "... (a b) -> ... a b", a=2)
    assert_type(split, Tensor[Float32, Shape[*Ts, L[2], L[3]]])


def partly_known(x: Tensor[Float32, Shape[B, T]], bare: Tensor, pattern: str, n: int) -> None:
    assert_type(rearrange(x, pattern), Tensor[Float32])
    assert_type(reduce(x, "b t -> b", lambda each, dims: each.sum(dims)), Tensor)
    assert_type(rearrange(x, "b (t k) -> b t k", k=n), Tensor[Float32, Shape[B, Any, Any]])
    sizes = parse_shape(x, "b t")
    assert_type(rearrange(x, "b (t k) -> k b t", **sizes), Tensor[Float32, Shape[Any, B, Any]])
    assert_type(
        rearrange(bare, "a b c d e f g h -> (a b c d e f g h) 1"), Tensor[Any, Shape[Any, L[1]]]
    )
    assert_type(rearrange(bare, "a b c d e f ... -> ... a b c d e f"), Tensor)
    assert_type(partial(rearrange, pattern="b t -> t b")(x), Any)


def layers(images: Tensor[Float32, Shape[B, L[3], L[32], L[32]]], n: int) -> None:
    stem = nn.Sequential(
        nn.Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=8, q=8),
        nn.Linear(192, 64),
        nn.Reduce("b n d -> b d", "mean"),
    )
    assert_type(stem(images), Tensor[Float32, Shape[B, L[64]]])
    mixed = nn.EinMix("b c (h p) w -> b h (w d)", "c p d", c=3, p=8, d=2)(images)
    assert_type(mixed, Tensor[Float32, Shape[B, L[4], L[64]]])
    rows = nn.Rearrange("b c (h p) w -> b c h (p w)", p=n)
    assert_type(rows(images), Tensor[Float32, Shape[B, L[3], Any, Any]])


def arrays(x: NDArray[np.uint8]) -> None:
    assert_type(rearrange(x, "h w c -> c h w"), NDArray[np.uint8])
    assert_type(rearrange([x, x], "k h w -> h w k"), NDArray[np.uint8])
    assert_type(pack([x, x], "h *")[0], NDArray[np.uint8])
