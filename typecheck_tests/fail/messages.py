"""A message names the op and the shapes as a person writes them, and the fix where there is one."""
# ruff: noqa: E501

from typing import Literal as L
from typing import TypeVar, TypeVarTuple

import numpy as np

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Bool, Float32, Int64, Shape, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
T = TypeVar("T", bound=int)
Ts = TypeVarTuple("Ts")

# fmt: off


def symbols(x: Tensor[Float32, Shape[B, T, E]], rest: Tensor[Float32, Shape[*Ts, L[8]]], e: E) -> None:
    nn.Linear(e, e)(nn.Linear(e, 4 * e)(x))  # error: Linear has in_features=E, but input (B, T, 4*E) needs in_features=4*E  [tensor-shape]
    x @ x  # error: matmul cannot multiply (B, T, E) by (B, T, E): E is not T; transpose the second with .mT  [tensor-shape]
    nn.Linear(4, 2)(rest)  # error: Linear has in_features=4, but input (*Ts, 8) needs in_features=8  [tensor-shape]


def layers(images: Tensor[Float32, Shape[B, L[1], L[28], L[28]]]) -> None:
    nn.Linear(784, 10)(images)  # error: Linear has in_features=784, but input (B, 1, 28, 28) needs in_features=28; or flatten it with .flatten(1)  [tensor-shape]
    nn.Conv2d(1, 4, 3)(images.permute(0, 2, 3, 1))  # error: Conv2d has in_channels=1, but input (B, 28, 28, 1) needs in_channels=28; move its channels before the spatial dims with permute  [tensor-shape]
    nn.Conv2d(1, 4, 3)(images[:, 0])  # error: Conv2d has in_channels=1, but input (B, 28, 28) needs in_channels=B; if it is a batch, give it a channel with .unsqueeze(1)  [tensor-shape]
    nn.BatchNorm1d(8)(tt.randn(4, 5, 8))  # error: BatchNorm1d has num_features=8, but input (4, 5, 8) needs num_features=5; or move that size with .movedim(2, 1)  [tensor-shape]
    nn.Conv1d(2, 2, 3, dilation=8)(tt.randn(1, 2, 10))  # error: Conv1d has a kernel (3,) that is larger than input (1, 2, 10), once dilated to (17,)  [tensor-shape]
    nn.Sequential(nn.Flatten(), nn.Linear(780, 10))(images)  # error: Linear has in_features=780, but input (B, 784) needs in_features=784 (module [1] of the Sequential)  [tensor-shape]
    nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(3))  # error: BatchNorm2d has num_features=3, but input (?, 8, ?, ?) needs num_features=8 (module [1] of the Sequential)  [tensor-shape]
    nn.Sequential(nn.LSTM(2, 3), nn.Linear(3, 1))(tt.randn(4, 1, 2))  # error: Linear needs a tensor, got a tuple of results (module [1] of the Sequential)  [tensor-shape]


def dtypes(x: Tensor[Float32, Shape[B, B]], counts: Tensor[Int64, Shape[B]]) -> None:
    counts.mean()  # error: mean needs a floating or complex tensor, got Int64; convert it with .float()  [tensor-dtype]
    ~x  # error: bitwise_not needs a Bool or integer tensor, got Float32  [tensor-dtype]
    x @ x.double()  # error: matmul needs input and other of one dtype, got Float32 and Float64; convert other with .to(tt.float32)  [tensor-dtype]
    nn.Parameter(counts)  # error: Parameter needs a floating or complex dtype for requires_grad, got Int64  [tensor-dtype]
    counts[:] = x[0]  # error: item assignment cannot store Float32 values in a tensor of Int64; convert one of them first  [tensor-dtype]
    np.zeros(3) + x[0, 0]  # error: expected a tensor or a number, got numpy's ndarray; convert it with tt.tensor  [tensor-dtype]


def conversions(x: Tensor[Float32, Shape[B]]) -> None:
    float(x)  # error: float() needs a tensor of one element, got (B,); reduce it first, or use .tolist()  [tensor-shape]
    first, second = tt.randn(3, 4)  # error: iter() gives 3 rows of (3, 4), not 2  [tensor-shape]
    while x > 0:  # error: bool() needs a tensor of one element, got (B,); use .any() or .all()  [tensor-shape]
        x = x - first.sum() * second.sum()


def pool(x: Tensor[Float32, Shape[B, T, E]], keep: Tensor[Bool, Shape[B, T]]) -> Tensor[Float32, Shape[B, E]]:
    return (x * keep[..., None]).sum(2)  # error: pool returns (B, T), but its annotation says (B, E)  [tensor-shape]


def calls(x: Tensor[Float32, Shape[B, T, E]], keep: Tensor[Bool, Shape[B, T]]) -> None:
    pool(x, keep.T)  # error: pool needs keep of shape (B, T), got (T, B)  [tensor-shape]
    pool(x.double(), keep)  # error: pool needs x of Float32, got Float64; convert it with .to(tt.float32)  [tensor-dtype]


def halves(e: E) -> Tensor[Float32, Shape[E]]:
    return tt.ones(e // 2).repeat(2)  # error: halves returns (2*(E//2),), but its annotation says (E,); they agree if 2 divides E, so assert that with %  [tensor-shape]


def a_group_as_a_dtype(x: Tensor[tt.Floating]) -> None: ...  # error: Floating is a group of dtypes; write D = TypeVar("D", bound=Floating) and use Tensor[D]  [tensor-dtype]


def no_cascade(x: Tensor[Float32, Shape[B, L[8]]], labels: Tensor[Int64, Shape[B]]) -> Tensor[Float32, Shape[()]]:
    hidden = nn.Linear(4, 16)(x)  # error: Linear has in_features=4, but input (B, 8) needs in_features=8  [tensor-shape]
    logits = nn.Linear(16, 3)(hidden.relu())
    loss = F.cross_entropy(logits, labels)
    loss.backward()
    return loss
