"""The activations that PyTorch also spells with an underscore, for `inplace=True`."""

from typedtensor._rules.nn import activations as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.registry import COMPOSED, WRITES_INPUT
from typedtensor._tensor.views import Target
from typedtensor.nn.functional import _activations as activations


@op(rules.hardtanh, WRITES_INPUT)
def hardtanh_(input: Target, min_val: float = -1.0, max_val: float = 1.0) -> Target:
    """`hardtanh`, in place."""
    activations.hardtanh(input, min_val, max_val, inplace=True)
    return input


@op(rules.hardtanh, WRITES_INPUT | COMPOSED)
def threshold_(input: Target, threshold: float, value: float) -> Target:
    """`threshold`, in place."""
    activations.threshold(input, threshold, value, inplace=True)
    return input


@op(rules.floating, WRITES_INPUT)
def leaky_relu_(input: Target, negative_slope: float = 0.01) -> Target:
    """`leaky_relu`, in place."""
    activations.leaky_relu(input, negative_slope, inplace=True)
    return input


@op(rules.floating, WRITES_INPUT | COMPOSED)
def rrelu_(
    input: Target, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False
) -> Target:
    """`rrelu`, in place."""
    activations.rrelu(input, lower, upper, training, inplace=True)
    return input


@op(rules.floating, WRITES_INPUT)
def elu_(input: Target, alpha: float = 1.0) -> Target:
    """`elu`, in place."""
    activations.elu(input, alpha, inplace=True)
    return input


@op(rules.floating, WRITES_INPUT | COMPOSED)
def selu_(input: Target) -> Target:
    """`selu`, in place."""
    activations.selu(input, inplace=True)
    return input


@op(rules.floating, WRITES_INPUT | COMPOSED)
def celu_(input: Target, alpha: float = 1.0) -> Target:
    """`celu`, in place."""
    activations.celu(input, alpha, inplace=True)
    return input
