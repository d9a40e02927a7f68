"""Dense layers, and layers that only pass a tensor on."""

from __future__ import annotations

from typing import Any, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.creation import empty
from typedtensor._tensor.dispatch import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter


def uniform_parameter(
    shape: tuple[int, ...], fan_in: int, device: DeviceLike, dtype: DType
) -> Parameter:
    """A parameter drawn evenly from within `1 / sqrt(fan_in)` of zero."""
    bound = fan_in**-0.5 if fan_in else 0.0
    return Parameter(empty(shape, dtype=dtype, device=device).uniform_(-bound, bound))


class Linear(Module, Generic[D, In, Out]):
    """`input @ weight.T + bias`, over the last dim."""

    weight: Parameter[D, Shape[Out, In]]
    bias: Parameter[D, Shape[Out]] | None

    def __init__(
        self: Linear[Chosen, Any, Any],
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = None,
    ) -> None:
        chosen = dtype or dtypes.float32
        with naming("Linear"):
            rules.Linear(dtype=chosen, in_features=in_features, out_features=out_features)
        self.in_features, self.out_features = in_features, out_features
        self.weight = uniform_parameter((out_features, in_features), in_features, device, chosen)
        self.bias = (
            uniform_parameter((out_features,), in_features, device, chosen) if bias else None
        )

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Map (..., in_features) to (..., out_features)."""
        return F.linear(input, self.weight, self.bias)


class Flatten(Module, Generic[Options]):
    """Merge a range of dims into one: by default, all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Flatten the input."""
        return input.flatten(self.start_dim, self.end_dim)
