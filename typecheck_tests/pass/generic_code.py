"""Named dims, aliases, records of tensors, and code that is generic in its dtype."""

from dataclasses import dataclass
from typing import Generic, NewType, TypeAlias, TypeVar, TypeVarTuple
from typing import Literal as L

import typing_extensions

import typedtensor as tt
from typedtensor import Bool, Float32, Shape, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
T = TypeVar("T", bound=int)
D = typing_extensions.TypeVar("D", bound=tt.Floating, default=Float32)
Ts = TypeVarTuple("Ts")
Real = TypeVar("Real", bound=tt.Floating)
Whole = TypeVar("Whole", bound=tt.Integer)
Element = TypeVar("Element", bound=tt.DType)


class Batch(tt.Dim): ...


Time = NewType("Time", int)
Signal: TypeAlias = Tensor[Float32, Shape[Batch, Time]]


def energy(x: Signal, keep: Tensor[Bool, Shape[Batch, Time]]) -> Tensor[Float32, Shape[Batch]]:
    return (x.square() * keep).sum(1) / keep.sum(1).clamp(min=1)


def soft_sign(x: Tensor[Real, Shape[*Ts]]) -> Tensor[Real, Shape[*Ts]]:
    return x / (1 + x.abs())


def additive_mask(keep: Tensor[Whole, Shape[B, T]], dtype: Real) -> Tensor[Real, Shape[B, L[1], T]]:
    return (1 - keep[:, None].to(dtype)) * tt.finfo(dtype).min


def delayed(x: Tensor[Element, Shape[B, T]]) -> Tensor[Element, Shape[B, T]]:
    result = x.new_zeros(x.shape)
    result[:, 1:] = x[:, :-1]
    return result


class Scale(nn.Module, Generic[E, D]):
    weight: nn.Parameter[D, Shape[E]]

    def __init__(self, width: E, dtype: D = tt.default_dtype) -> None:
        super().__init__()
        self.weight = nn.Parameter(tt.ones(width, dtype=dtype))

    def forward(self, x: Tensor[D, Shape[*Ts, E]]) -> Tensor[D, Shape[*Ts, E]]:
        wide = x.float()
        return (wide / wide.norm(dim=-1, keepdim=True)).type_as(x) * self.weight


@dataclass
class Result(Generic[B]):
    scores: Tensor[Float32, Shape[B]]
    loss: Tensor[Float32, Shape[()]] | None = None


def score(x: Tensor[Float32, Shape[B, E]]) -> Result[B]:
    return Result(scores=x.sum(1))


signal = tt.randn(Batch(2), Time(3))
assert energy(signal, signal > 0).shape == score(signal).scores.shape == (2,)
assert Scale(3, tt.float64)(soft_sign(tt.ones(2, 4, 3).double())).dtype == tt.float64
assert additive_mask(delayed(tt.ones(2, 3).long()), tt.float16).shape == (2, 1, 3)
