"""Activations."""

import math
from collections.abc import Callable

import numpy as np

from typedtensor._rules.nn import activations as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.pointwise import arithmetic
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED, input_if_asked
from typedtensor._tensor.result_layouts import like_tensors
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import update
from typedtensor._typing import D, S
from typedtensor.nn.functional._precision import rounded, wide


def applied(function: Callable[[Tensor], Tensor], input: Tensor, inplace: bool) -> Tensor:
    """`function(input)`, written over the input if `inplace`."""
    return update(input, function) if inplace else function(input)


@op(arithmetic.relu, COMPOSED, writes=input_if_asked, layout=like_tensors)
def relu(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """Each element, or zero if it is negative."""
    return Tensor.relu_(input) if inplace else Tensor.relu(input)


@op(rules.hardtanh, writes=input_if_asked, layout=like_tensors)
def relu6(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """Each element, held between 0 and 6."""
    return hardtanh(input, 0, 6, inplace)


@op(rules.hardtanh, writes=input_if_asked, layout=like_tensors)
def hardtanh(
    input: Tensor[D, S], min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor[D, S]:
    """Each element, held between two bounds."""
    infer(rules.hardtanh, input)
    if min_val > max_val:
        raise ValueError(f"hardtanh needs min_val <= max_val, got {min_val} and {max_val}")
    if not input._dtype.is_floating_point:
        limits = np.iinfo(input._array.dtype)
        min_val, max_val = int(min_val), int(max_val)
        if min_val < limits.min or max_val > limits.max:
            raise ValueError(
                f"hardtanh needs bounds that {input._dtype.name} can hold, "
                f"got {min_val} and {max_val}"
            )
    return applied(lambda x: hardtanh_of(x, min_val, max_val), input, inplace)


@op(rules.floating, writes=input_if_asked, layout=like_tensors)
def leaky_relu(
    input: Tensor[D, S], negative_slope: float = 0.01, inplace: bool = False
) -> Tensor[D, S]:
    """Each element, times `negative_slope` if it is negative."""
    infer(rules.floating, input)
    return applied(lambda x: leaky_relu_of(x, negative_slope), input, inplace)


@op(rules.floating, writes=input_if_asked, layout=like_tensors)
def elu(input: Tensor[D, S], alpha: float = 1.0, inplace: bool = False) -> Tensor[D, S]:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    infer(rules.floating, input)

    def elu_of(x: Tensor) -> Tensor:
        positive = x > 0
        # Zeroed where it is not used, the exponential cannot overflow into a NaN gradient.
        return x.where(positive, rounded(alpha * wide(x).masked_fill(positive, 0).expm1(), x))

    return applied(elu_of, input, inplace)


@op(rules.floating, layout=like_tensors)
def gelu(input: Tensor[D, S], approximate: str = "none") -> Tensor[D, S]:
    """`x` times the chance that a standard normal is below it, exactly or through tanh."""
    infer(rules.floating, input)
    require_choice("approximate", approximate, "none", "tanh")
    return gelu_of(input, approximate == "tanh")


@op(rules.silu, writes=input_if_asked, layout=like_tensors)
def silu(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """`x * sigmoid(x)`."""
    infer(rules.silu, input)
    return applied(silu_of, input, inplace)


@op(rules.floating, writes=input_if_asked, layout=like_tensors)
def hardsigmoid(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """A straight ramp from 0 at -3 to 1 at 3, and flat outside."""
    infer(rules.floating, input)
    return applied(lambda x: rounded(_ramp(wide(x)), x), input, inplace)


@op(rules.floating, writes=input_if_asked, layout=like_tensors)
def hardswish(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """`x * hardsigmoid(x)`."""
    infer(rules.floating, input)
    return applied(lambda x: rounded(_swish(wide(x)), x), input, inplace)


def _ramp(x: Tensor) -> Tensor:
    return (hardtanh_of(x, -3, 3) + 3) / 6


def _swish(x: Tensor) -> Tensor:
    return x * _ramp(x)


@op(rules.floating, layout=like_tensors)
def logsigmoid(input: Tensor[D, S]) -> Tensor[D, S]:
    """`log(sigmoid(x))`, without underflow."""
    infer(rules.floating, input)
    x = wide(input)
    values = np.minimum(x._array, 0) - np.log1p(np.exp(-np.abs(x._array)))
    return rounded(record(values, (x, lambda grad: grad * (-x).sigmoid())), input)


@op(rules.floating, layout=like_tensors)
def softplus(input: Tensor[D, S], beta: float = 1.0, threshold: float = 20.0) -> Tensor[D, S]:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`."""
    infer(rules.floating, input)
    x = wide(input)
    scaled = x * beta
    return rounded(x.where(scaled > threshold, logsigmoid(-scaled) / -beta), input)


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
