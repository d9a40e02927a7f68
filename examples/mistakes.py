"""Typical mistakes, each of which mypy refuses. `make demo` shows what it says."""

from typing import Literal as L
from typing import TypeVar

import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn

B = TypeVar("B", bound=int)


def wrong_width(x: Tensor[Float32, Shape[B, L[1], L[28], L[28]]]) -> None:
    x = F.max_pool2d(nn.Conv2d(1, 6, 5)(x), 2)
    x = F.max_pool2d(nn.Conv2d(6, 16, 5)(x), 2)
    nn.Linear(16 * 5 * 5, 120)(x.flatten(1))  # error: Linear has in_features=400


def channels_last(x: Tensor[Float32, Shape[B, L[28], L[28], L[1]]]) -> None:
    nn.Conv2d(1, 6, 5)(x)  # error: Conv2d has in_channels=1


def missing_transpose(queries: Tensor[Float32, Shape[B, L[64]]]) -> None:
    print(queries @ queries)  # error: matmul cannot multiply


def mean_of_integers(labels: Tensor[Int64, Shape[B]]) -> None:
    labels.mean()  # error: mean needs a floating or complex tensor


def float_labels(logits: Tensor[Float32, Shape[B, L[10]]], y: Tensor[Float32, Shape[B]]) -> None:
    F.cross_entropy(logits, y)  # error: cross_entropy needs Int64 class labels
