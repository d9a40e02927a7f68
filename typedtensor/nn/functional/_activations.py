"""Activations."""

import math

from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn.functional._precision import rounded, wide


@fusable
def gelu_of(input: Tensor, tanh_form: bool) -> Tensor:
    """`gelu` of a floating tensor."""
    x = wide(input)
    if tanh_form:
        odd_part = (math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))).tanh()
    else:
        odd_part = (x * math.sqrt(0.5)).erf()
    return rounded(0.5 * x * (1 + odd_part), input)


@fusable
def silu_of(input: Tensor) -> Tensor:
    """`silu` of a floating or complex tensor."""
    x = wide(input)
    return rounded(x * x.sigmoid(), input)


@fusable
def hardtanh_of(input: Tensor, low: float, high: float) -> Tensor:
    """`hardtanh`. Unlike `clamp`, it has no gradient at the bounds."""
    return input.masked_fill(input <= low, low).masked_fill(input >= high, high)


@fusable
def leaky_relu_of(input: Tensor, slope: float) -> Tensor:
    """`leaky_relu` of a floating tensor."""
    return input.where(input > 0, input * slope)
