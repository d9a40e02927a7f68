import math
from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import numpy as np

import typedtensor as tt
from typedtensor import Float32, Float64, Floating, Int64, Tensor, nn

F = TypeVar("F", bound=Floating)


def standardised(x: Tensor[F], eps: float = 1e-5) -> Tensor[F]:
    centred = x - x.mean(-1, keepdim=True)
    return centred / ((centred**2).mean(dim=-1, keepdim=True) + eps).sqrt()


def blend(x: Tensor[F], y: Tensor[F], weight: Tensor[F] | float) -> Tensor[F]:
    return weight * x + (1 - weight) * y


def accumulated(x: Tensor[Float32], counts: Tensor[Int64]) -> Tensor[Float32]:
    x += counts
    x *= 2
    x -= x / 3
    x /= 2.0
    for _ in range(2):
        x = x + 2 * x.tanh()
    return x


def deeply_nested(x: Tensor[Float32]) -> Tensor[Float32]:
    # With overloads that are tried at every level, these take hours to check.
    series = 1 + x * (1 + x * (1 + x * (1 + x * (1 + x * (1 + x * (1 + x / 7) / 6) / 5) / 4) / 3))
    gelu = 0.5 * x * (1 + tt.tanh(0.8 * (x + 0.04 * tt.pow(x, 3))))
    return tt.log(tt.sum(tt.exp(tt.mul(tt.add(series, gelu), 2))))


def untyped(x: Tensor, y: Tensor) -> Tensor:
    return (x * y + 1).exp().mean() / y.sum()


x, counts = tt.ones(2, 3), tt.ones(3, dtype=tt.int64)
weight = nn.Parameter(tt.ones(3, dtype=tt.float64))
wide: Tensor[Float64] = weight * x + x * weight - tt.mul(weight, weight)
standardised(blend(x, accumulated(x * 1, counts), 0.5))
untyped(deeply_nested(x), counts)

sum([x, x])
sum((x * k for k in range(3)), start=x)
math.prod([x, x])
abs(x)
pow(x, 2)
reduce(tt.add, [x, x])
list(map(tt.exp, [x, x]))
activation: Callable[[Tensor[Float32]], Tensor[Float32]] = tt.tanh

tt.add(x, other=x)
tt.add(input=x, other=2)
x.add(other=x, alpha=2)
tt.add(x, x, alpha=2)
x.pow(exponent=2)
tt.pow(2, x)
tt.exp(input=x)
tt.sum(input=x, dim=0)
x * np.float32(2)
x * np.float64(2)
counts.div(2, rounding_mode="floor")
counts.mean(dtype=tt.float32)
tt.mean(counts, 0, dtype=tt.float64)
x.sum(dtype=None)
Tensor.add(x, x)
