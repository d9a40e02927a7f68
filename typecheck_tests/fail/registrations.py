"""Mistakes with members that are registered by name."""

import typedtensor as tt
from typedtensor import Float32, Tensor, nn


class Masked(nn.Module):
    def __init__(self) -> None:
        self.register_buffer("mask", tt.ones(3))
        self.register_buffer("cache", None)
        self.register_buffer("sizes", [1, 2])  # error: Argument 2 to "register_buffer"  [arg-type]
        self.register_buffer("a", tt.ones(1), "no")  # error: Argument 3 to  [arg-type]
        self.register_parameter("w", tt.ones(1))  # error: Argument 2 to  [arg-type]
        self.register_buffer("b", tt.ones(2) @ tt.ones(3))  # error: matmul  [tensor-shape]

    def forward(self, x: Tensor) -> None:
        self.maks  # error: "Masked" has no attribute "maks"  [attr-defined]
        self.mask + tt.ones(4)  # error: add  [tensor-shape]
        self.cache.sum()  # error: Item "None"  [union-attr]


class Bystander:
    def register_buffer(self, name: str, value: object) -> None:
        self.register_buffer("mask", value)
        self.mask  # error: "Bystander" has no attribute "mask"  [attr-defined]


def from_outside(other: nn.Linear) -> None:
    layer = nn.Linear(2, 2)
    layer.register_buffer("keep", tt.ones(2))
    layer.kepe  # error: "Linear  [attr-defined]
    other.keep  # error: "Linear  [attr-defined]
    normed = nn.utils.weight_norm(nn.Linear(2, 2))
    normed.weight_orig  # error: "Linear  [attr-defined]
    nn.utils.remove_weight_norm(normed)
    normed.weight_g  # error: "Linear  [attr-defined]


def annotated(x: Tensor[Float32]) -> None:
    held: nn.ParameterList[Float32] = nn.ParameterList([x])
    held.append(x.double())  # error: append needs  [tensor-dtype]
    _: nn.ParameterList[Float32] = nn.ParameterList([x.double()])  # error: List item  [list-item]
