"""Rules for dense layers, and for layers that only pass a tensor on."""

from typedtensor._rules import dtypes, pointwise, shaping
from typedtensor._rules.dims import Dim, differ
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.registry import layer, rule
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_dtype,
    require_rank,
    require_same_dtype,
    require_shape,
)


def require_parameter_dtype(dtype: DType) -> None:
    """Refuse a layer's dtype if its parameters could not have gradients."""
    require_dtype(dtype, dtypes.Inexact, "a floating or complex dtype")


@rule()
def linear(input: Spec, weight: Spec, bias: Spec | None = None) -> Spec:
    require_same_dtype(input=input, weight=weight, bias=bias)
    require_rank(weight, 2, name="a weight")
    out_features, in_features = weight.shape
    if not input.shape:
        raise ShapeError("needs input with at least one dim")
    if differ(input.shape[-1], in_features):
        raise ShapeError(
            f"has in_features={in_features}, but input {input} needs in_features={input.shape[-1]}"
        )
    require_shape(bias, (out_features,), "a bias")
    return input.with_size(input.ndim - 1, out_features)


@layer
class Linear:
    dtype: DType = dtypes.float32
    in_features: Dim
    out_features: Dim

    def __post_init__(self) -> None:
        require_parameter_dtype(self.dtype)
        require_at_least(0, in_features=self.in_features, out_features=self.out_features)

    def forward(self, input: Spec) -> Spec:
        return linear(input, Spec(self.dtype, (self.out_features, self.in_features)))


@layer
class Flatten:
    start_dim: Dim = 1
    end_dim: Dim = -1

    def forward(self, input: Spec) -> Spec:
        return shaping.flatten(input, self.start_dim, self.end_dim)


@layer
class ReLU:
    def forward(self, input: Spec) -> Spec:
        return pointwise.relu(input)
