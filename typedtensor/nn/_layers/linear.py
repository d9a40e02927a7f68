"""Dense layers, and layers that only pass a tensor on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic

from typing_extensions import TypeVar

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.dtypes import float32
from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import blank, check_options, draw_for_fan_in
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter

In2 = TypeVar("In2", bound=int, default=Any)
_T = TypeVar("_T")


class Linear(Module, Generic[D, In, Out]):
    """`input @ weight.T + bias`, over the last dim."""

    weight: Parameter[D, Shape[Out, In]]
    bias: Parameter[D, Shape[Out]] | None
    _shown = ("in_features", "out_features", "bias")

    def __init__(
        self: Linear[Chosen, Any, Any],
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(rules.Linear, dtype=dtype, in_features=in_features, out_features=out_features)
        self.in_features, self.out_features = in_features, out_features
        self.weight = blank((out_features, in_features), device, dtype)
        self.bias = blank((out_features,), device, dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and bias afresh."""
        draw_for_fan_in(self.weight.shape[1], self.weight, self.bias)

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Map (..., in_features) to (..., out_features)."""
        return F.linear(input, self.weight, self.bias)


class Bilinear(Module, Generic[D, In, In2, Out]):
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature k."""

    weight: Parameter[D, Shape[Out, In, In2]]
    bias: Parameter[D, Shape[Out]] | None
    _shown = ("in1_features", "in2_features", "out_features", "bias")

    def __init__(
        self: Bilinear[Chosen, Any, Any, Any],
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(
            rules.Bilinear,
            dtype=dtype,
            in1_features=in1_features,
            in2_features=in2_features,
            out_features=out_features,
        )
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features = out_features
        self.weight = blank((out_features, in1_features, in2_features), device, dtype)
        self.bias = blank((out_features,), device, dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and bias afresh."""
        draw_for_fan_in(self.weight.shape[1], self.weight, self.bias)

    def forward(self, input1: Tensor[D], input2: Tensor[D]) -> Tensor[D]:
        """Map (..., in1_features) and (..., in2_features) to (..., out_features)."""
        return F.bilinear(input1, input2, self.weight, self.bias)


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def forward(self, input: _T) -> _T:
        """Return the input itself."""
        return input


class Flatten(Module, Generic[Options]):
    """Merge a range of dims into one: by default, all but the batch."""

    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Flatten the input."""
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Module, Generic[Options]):
    """Split one dim into several, of which one size may be -1."""

    _shown = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Unflatten the input."""
        return input.unflatten(self.dim, self.unflattened_size)
