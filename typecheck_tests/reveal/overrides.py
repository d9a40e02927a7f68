"""Subclasses that change a step of a layer's `forward`, and so what it gives."""

from typing import Literal as L
from typing import assert_type

import typedtensor as tt
from typedtensor import Float32, Shape, Tensor, nn


class Pooled(nn.Conv2d[Float32, L[3], L[8]]):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return super()._conv_forward(input, weight, bias).mean((2, 3))


class Heir(Pooled): ...


class Zeroed(nn.Conv2d[Float32, L[3], L[8]]):
    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)


class Widened(nn.TransformerEncoderLayer):
    def _ff_block(self, x: Tensor) -> Tensor:
        return x.expand(-1, 6, -1)


class AnyRank(nn.BatchNorm1d):
    def _check_input_dim(self, input: Tensor) -> None: ...


images, sequence = tt.zeros(2, 3, 5, 5), tt.zeros(5, 1, 4)
assert_type(Pooled(3, 8, 1)(images), Tensor[Float32, Shape[L[2], L[8]]])
assert_type(Heir(3, 8, 1)(images), Tensor[Float32, Shape[L[2], L[8]]])
assert_type(nn.Sequential(Pooled(3, 8, 1))(images), Tensor[Float32, Shape[L[2], L[8]]])
assert_type(Zeroed(3, 8, 1)(images), Tensor[Float32, Shape[L[2], L[8], L[5], L[5]]])
assert_type(Widened(4, 2)(sequence), Tensor[Float32, Shape[L[5], L[6], L[4]]])
assert_type(
    nn.TransformerEncoder(Widened(4, 2), 2)(sequence), Tensor[Float32, Shape[L[5], L[6], L[4]]]
)
assert_type(AnyRank(3)(images), Tensor[Float32, Shape[L[2], L[3], L[5], L[5]]])


def an_option_that_is_changed() -> None:
    flatten, loss = nn.Flatten(), nn.MSELoss()
    flatten.start_dim, loss.reduction = 2, "none"
    assert_type(flatten(images), Tensor[Float32, Shape[L[2], L[3], L[25]]])
    assert_type(loss(images, images), Tensor[Float32, Shape[L[2], L[3], L[5], L[5]]])


class Running(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fixed = nn.Buffer(tt.zeros(2))
        self.mean = nn.Buffer(tt.zeros(2))

    def forward(self) -> None:
        self.mean = self.mean + 1


assert_type(Running().fixed, nn.Buffer[Float32, Shape[L[2]]])
assert_type(Running().mean, Tensor[Float32, Shape[L[2]]])
