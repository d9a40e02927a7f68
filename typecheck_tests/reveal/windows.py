"""The arithmetic of convolution and pooling, on literals and on symbols."""

from typing import Literal as L
from typing import TypeVar, assert_type

import typedtensor.nn.functional as F
from typedtensor import Add, Float32, FloorDiv, Mul, Shape, Sub, Tensor, nn

B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
K = TypeVar("K", bound=int)
T = TypeVar("T", bound=int)


def literal(x: Tensor[Float32, Shape[B, L[4], L[32], L[20]]]) -> None:
    assert_type(nn.Conv2d(4, 8, 5)(x), Tensor[Float32, Shape[B, L[8], L[28], L[16]]])
    tuples = nn.Conv2d(4, 8, (3, 5), stride=(2, 1), padding=(1, 0))
    assert_type(tuples(x), Tensor[Float32, Shape[B, L[8], L[16], L[16]]])
    dilated = nn.Conv2d(4, 4, 3, dilation=3, groups=4)
    assert_type(dilated(x), Tensor[Float32, Shape[B, L[4], L[26], L[14]]])
    assert_type(F.max_pool2d(x, 3), Tensor[Float32, Shape[B, L[4], L[10], L[6]]])
    assert_type(F.avg_pool2d(x, 3, ceil_mode=True), Tensor[Float32, Shape[B, L[4], L[11], L[7]]])
    assert_type(nn.AdaptiveAvgPool2d((2, None))(x), Tensor[Float32, Shape[B, L[4], L[2], L[20]]])


def symbolic(x: Tensor[Float32, Shape[B, C, T]], c: C, k: K) -> None:
    assert_type(nn.Conv1d(c, k, 3)(x), Tensor[Float32, Shape[B, K, Sub[T, L[2]]]])
    assert_type(nn.Conv1d(c, k, 4, padding="same")(x), Tensor[Float32, Shape[B, K, T]])
    depthwise = nn.Conv1d(c, c, 3, padding=2, dilation=2, groups=c)
    assert_type(depthwise(x), Tensor[Float32, Shape[B, C, T]])
    assert_type(nn.Conv1d(c, k, 4, 2, 1)(x), Tensor[Float32, Shape[B, K, FloorDiv[T, L[2]]]])
    assert_type(nn.MaxPool1d(2)(x), Tensor[Float32, Shape[B, C, FloorDiv[T, L[2]]]])
    doubled = nn.ConvTranspose1d(c, k, 3, 2, 1, output_padding=1)(x)
    assert_type(doubled, Tensor[Float32, Shape[B, K, Mul[L[2], T]]])
    assert_type(F.avg_pool1d(doubled, 2), Tensor[Float32, Shape[B, K, T]])
    assert_type(F.interpolate(x, size=k), Tensor[Float32, Shape[B, C, K]])
    assert_type(F.pad(x, (2, 0)), Tensor[Float32, Shape[B, C, Add[T, L[2]]]])
