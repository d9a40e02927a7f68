"""Mistakes of devices and gradient flags, and suspicious values, in fully annotated code."""
# ruff: noqa: E501

from typing import Literal as L
from typing import TypeVar

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, UInt8, nn
from typedtensor.data import DataLoader, TensorDataset

B = TypeVar("B", bound=int)

# fmt: off
device = "cuda" if tt.cuda.is_available() else "cpu"


class Shifted(nn.Module):
    def forward(self, x: Tensor[Float32, Shape[B, L[3]]]) -> Tensor[Float32, Shape[B, L[3]]]:
        return x + tt.ones(3)


class Scaled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = tt.ones(3)

    def forward(self, x: Tensor[Float32, Shape[B, L[3]]]) -> Tensor[Float32, Shape[B, L[3]]]:
        return x * self.scale


Shifted().to(device)(tt.randn(2, 3, device=device))  # error: add needs its tensors on one device, got cuda and cpu  [tensor-device]
Scaled().to(device)(tt.randn(2, 3, device=device))  # error: mul needs its tensors on one device, got cuda and cpu; register scale as a buffer  [tensor-device]


def unmoved_batch() -> None:
    model = nn.Linear(3, 2).to(device)
    for x, y in DataLoader(TensorDataset(tt.randn(8, 3), tt.randint(2, (8,))), 4):
        F.cross_entropy(model(x), y.to(device)).backward()  # error: Linear needs its tensors on one device  [tensor-device]


def unmoved_model(device: tt.device) -> None:
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    model(tt.randn(2, 3, device=device))  # error: Linear needs its tensors on one device, got cuda and cpu; move the model  [tensor-device]


def thrown_away(x: Tensor[Float32, Shape[B]], device: str) -> None:
    x.to(device)  # error: to leaves a tensor where it is, and its result is not used; write x = x.to(...)  [tensor-device]


def on_the_host(x: Tensor[Float32, Shape[B]]) -> None:
    x.detach().cuda().numpy()  # error: numpy cannot take a tensor on cuda  [tensor-device]


def with_a_history(x: Tensor[Float32, Shape[B, L[3]]]) -> None:
    nn.Linear(3, 2)(x).numpy()  # error: numpy cannot take a tensor that requires grad  [tensor-grad]


def written() -> None:
    weight = tt.randn(3, requires_grad=True)
    weight -= 0.1  # error: sub_ cannot write into a tensor that is a leaf that requires grad  [tensor-grad]


def without_a_history(x: Tensor[Float32, Shape[B]]) -> None:
    x.detach().sum().backward()  # error: backward needs a tensor that requires grad  [tensor-grad]


def difference(a: Tensor[UInt8, Shape[B]], b: Tensor[UInt8, Shape[B]]) -> Tensor[UInt8, Shape[B]]:
    return a - b  # error: sub of UInt8 tensors wraps around below 0  [tensor-suspicious]


def others(x: Tensor[Float32, Shape[B]], mask: Tensor[Int64, Shape[B]]) -> Tensor:
    return x[~mask]  # error: ~ of an integer mask flips all its bits  [tensor-suspicious]


def attend(x: Tensor[Float32, Shape[B, L[4], L[8]]]) -> Tensor:
    return F.scaled_dot_product_attention(x, x, x, tt.ones(4, 4).tril())  # error: attention adds a floating attn_mask to its scores  [tensor-suspicious]


def loss(scores: Tensor[Float32, Shape[B, L[3]]], labels: Tensor[Int64, Shape[B]]) -> Tensor:
    return F.cross_entropy(scores.softmax(1), labels)  # error: cross_entropy wants logits, and gets probabilities from the softmax  [tensor-suspicious]
