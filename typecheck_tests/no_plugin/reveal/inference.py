from typing import Literal as L
from typing import TypeVar, reveal_type

import numpy as np

import typedtensor as tt
from typedtensor import DType, Float32, Float64, Floating, Int64, Integer, Shape, Tensor, nn

D = TypeVar("D", bound=DType)
F = TypeVar("F", bound=Floating)
G = TypeVar("G", bound=Floating)
N = TypeVar("N", bound=Integer)


def generic(d: Tensor[D], f: Tensor[F], g: Tensor[G], n: Tensor[N], x: Tensor[Float32]) -> None:
    reveal_type(d + d)  # Tensor[D]
    reveal_type(tt.add(d, d))  # Tensor[D]
    reveal_type(f * 2.0)  # Tensor[F]
    reveal_type(2 * f)  # Tensor[F]
    reveal_type(tt.mul(f, 2.0))  # Tensor[F]
    reveal_type(f / f)  # Tensor[F]
    reveal_type(f * n)  # Tensor[F] or Tensor[?]
    reveal_type(f * n.long())  # Tensor[F]
    reveal_type(n * f)  # Tensor[F]
    reveal_type(f.exp())  # Tensor[F]
    reveal_type(f.sum())  # Tensor[F]
    reveal_type(f.mean(0))  # Tensor[F]
    reveal_type(f.abs())  # Tensor[F]
    reveal_type(n + 1)  # Tensor[N]
    reveal_type(n / n)  # Tensor[Float32]
    reveal_type(n * 0.5)  # Tensor[Float32]
    reveal_type(n + x)  # Tensor[Float32]
    reveal_type(n.sum())  # Tensor[Int64]

    # Each of these depends on which dtype the variable stands for.
    reveal_type(f + g)  # Tensor[?]
    reveal_type(f + x)  # Tensor[?]
    reveal_type(tt.add(x, f))  # Tensor[?]
    reveal_type(d + 1)  # Tensor[?]
    reveal_type(d / d)  # Tensor[?]
    reveal_type(f * 1j)  # Tensor[?]
    reveal_type(d.exp())  # Tensor[?]
    reveal_type(d.sum())  # Tensor[?]


def options(x: Tensor[Float32], counts: Tensor[Int64], chosen: DType | None) -> None:
    reveal_type(counts.sum(0, dtype=tt.float64))  # Tensor[Float64]
    reveal_type(tt.sum(x, dtype=tt.int64))  # Tensor[Int64]
    reveal_type(counts.mean(dtype=tt.float64))  # Tensor[Float64]
    reveal_type(tt.mean(counts, 0, dtype=tt.float32))  # Tensor[Float32]
    reveal_type(x.sum(dtype=chosen))  # Tensor[?] or Tensor[DType] | Tensor[?]
    reveal_type(x.add(counts, alpha=2))  # Tensor[Float32]
    reveal_type(counts.div(2, rounding_mode="floor"))  # Tensor[?] or Tensor[Int64]
    reveal_type(counts.pow(exponent=0.5))  # Tensor[?]
    reveal_type(counts * np.float32(2))  # Tensor[?]


def parameters(weight: nn.Parameter[Float64], x: Tensor[Float32]) -> None:
    reveal_type(weight * x)  # Tensor[Float64]
    reveal_type(x * weight)  # Tensor[Float64]
    reveal_type(tt.add(weight, weight))  # Tensor[Float64]
    reveal_type(weight.mean())  # Tensor[Float64]


class Classifier(nn.Module):
    def forward(self, x: Tensor[Float32]) -> Tensor[Int64]:
        return x.argmax(-1)


class Doubler(nn.Module):
    def forward(self, x: Tensor[F]) -> Tensor[F]:
        return x * 2


def modules(x: Tensor[Float32], wide: Tensor[Float64], unknown: Tensor) -> None:
    reveal_type(Classifier()(x))  # Tensor[Int64]
    reveal_type(Doubler()(wide))  # Tensor[Float64]
    reveal_type(tt.zeros(3))  # Tensor[Float32] or Tensor[?]
    reveal_type(tt.zeros(3, dtype=tt.int64))  # Tensor[Int64]
    reveal_type(nn.Linear(3, 4)(x))  # Tensor[Float32] or Tensor[?]
    reveal_type(nn.Linear(3, 4, dtype=tt.float64)(wide))  # Tensor[Float64] or Tensor[?]
    reveal_type(nn.Conv2d(3, 4, 1, dtype=tt.float64)(wide))  # Tensor[Float64] or Tensor[?]
    reveal_type(tt.zeros(3, dtype=unknown.dtype))  # Tensor[?]
    reveal_type(tt.zeros_like(wide))  # Tensor[Float64] or Tensor[?]
    reveal_type(unknown.checked(Tensor[Int64]))  # Tensor[Int64]
    reveal_type(unknown.checked(Tensor[Int64, Shape[int, L[3]]]).sum())  # Tensor[Int64]
