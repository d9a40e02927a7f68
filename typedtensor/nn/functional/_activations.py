"""Activations."""

import math
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.primitives import apply
from typedtensor._limits import finfo
from typedtensor._ops.creation.random import rand
from typedtensor._rules.memory import INPUT_IF_ASKED
from typedtensor._rules.nn import activations as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.pointwise import arithmetic
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.elementwise import fused, fused_into
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.result_layouts import as_made, like_input, like_tensors
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import update
from typedtensor._typing import D, S
from typedtensor.nn.functional._precision import rounded, wide

# The constants with which `selu` keeps a mean of 0 and a variance of 1.
SELU_ALPHA: Final = 1.6732632423543772
SELU_SCALE: Final = 1.0507009873554805


def _widely(chain: Callable[..., Tensor], input: Tensor, *options: Tensor | float) -> Tensor:
    """A chain of elementwise ops in the dtype that arithmetic is done in, and in one pass."""
    return fused(lambda x, *rest: rounded(chain(wide(x), *rest), x), input, *options)


def applied(function: Callable[[Tensor], Tensor], input: Tensor, inplace: bool) -> Tensor:
    """An elementwise `function(input)`, written over the input if `inplace`."""
    if not inplace:
        return function(input)
    return input if fused_into(input, function) else update(input, function)


@op(arithmetic.relu, COMPOSED, writes=INPUT_IF_ASKED, layout=like_tensors)
def relu(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """Each element, or zero if it is negative."""
    return Tensor.relu_(input) if inplace else Tensor.relu(input)


@op(rules.hardtanh, writes=INPUT_IF_ASKED, layout=like_tensors)
def relu6(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """Each element, held between 0 and 6."""
    return hardtanh(input, 0, 6, inplace)


@op(rules.hardtanh, writes=INPUT_IF_ASKED, layout=like_tensors)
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


@op(rules.hardtanh, COMPOSED, writes=INPUT_IF_ASKED, layout=like_tensors)
def threshold(
    input: Tensor[D, S], threshold: float, value: float, inplace: bool = False
) -> Tensor[D, S]:
    """Each element that is above `threshold`, and `value` in place of the rest."""
    infer(rules.hardtanh, input)
    if not input._dtype.is_floating_point:
        threshold, value = int(threshold), int(value)
    return applied(lambda x: fused(_thresholded, x, threshold, value), input, inplace)


def _thresholded(x: Tensor, threshold: float, value: float) -> Tensor:
    return x.masked_fill(wide(x) <= threshold, value)


@op(rules.floating, writes=INPUT_IF_ASKED, layout=like_tensors)
def leaky_relu(
    input: Tensor[D, S], negative_slope: float = 0.01, inplace: bool = False
) -> Tensor[D, S]:
    """Each element, times `negative_slope` if it is negative."""
    infer(rules.floating, input)
    return applied(lambda x: leaky_relu_of(x, negative_slope), input, inplace)


@op(rules.prelu, COMPOSED, layout=like_input)
def prelu(input: Tensor[D, S], weight: Tensor[D]) -> Tensor[D, S]:
    """`leaky_relu` with a slope that is learnt: one in all, or one for each channel in dim 1."""
    infer(rules.prelu, input, weight)
    slopes = wide(weight).reshape((-1, *[1] * (input.ndim - 2)) if input.ndim else ())
    return _widely(_sloped, input, slopes)


def _sloped(x: Tensor, slopes: Tensor) -> Tensor:
    return x.where(x > 0, x * slopes)


@op(rules.floating, COMPOSED, writes=INPUT_IF_ASKED)
def rrelu(
    input: Tensor[D, S],
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor[D, S]:
    """`leaky_relu` with a slope between two bounds: drawn for each element, or else their mean."""
    infer(rules.floating, input)
    if lower > upper:
        raise ValueError(f"rrelu needs lower <= upper, got {lower} and {upper}")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    draws = rand(input.shape, dtype=accumulator(input._dtype), device=input.device)
    slopes = lower + (upper - lower) * draws
    return applied(lambda x: x.where(x > 0, rounded(x * slopes, x)), input, inplace)


@op(rules.floating, writes=INPUT_IF_ASKED, layout=like_tensors)
def elu(input: Tensor[D, S], alpha: float = 1.0, inplace: bool = False) -> Tensor[D, S]:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    infer(rules.floating, input)
    return applied(lambda x: _widely(_elu, x, alpha), input, inplace)


@op(rules.floating, COMPOSED, writes=INPUT_IF_ASKED, layout=like_tensors)
def selu(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """`elu`, scaled so that standard normal input keeps its mean and variance."""
    infer(rules.floating, input)
    return applied(lambda x: _widely(_selu, x), input, inplace)


@op(rules.floating, COMPOSED, writes=INPUT_IF_ASKED, layout=like_tensors)
def celu(input: Tensor[D, S], alpha: float = 1.0, inplace: bool = False) -> Tensor[D, S]:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    infer(rules.floating, input)
    if alpha == 0:
        raise ValueError("celu needs an alpha other than 0")
    return applied(lambda x: _widely(_elu, x, alpha, alpha), input, inplace)


def _selu(x: Tensor) -> Tensor:
    return SELU_SCALE * _elu(x, SELU_ALPHA)


def _elu(x: Tensor, alpha: float, width: float = 1) -> Tensor:
    positive = x > 0
    # Zeroed where it is not used, the exponential cannot overflow into a NaN gradient.
    exponent = x.masked_fill(positive, 0)
    return x.where(positive, alpha * (exponent if width == 1 else exponent / width).expm1())


@op(rules.floating, layout=like_tensors)
def gelu(input: Tensor[D, S], approximate: str = "none") -> Tensor[D, S]:
    """`x` times the chance that a standard normal is below it, exactly or through tanh."""
    infer(rules.floating, input)
    require_choice("approximate", approximate, "none", "tanh")
    return gelu_of(input, approximate == "tanh")


@op(rules.silu, writes=INPUT_IF_ASKED, layout=like_tensors)
def silu(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """`x * sigmoid(x)`."""
    infer(rules.silu, input)
    return applied(silu_of, input, inplace)


@op(rules.floating, COMPOSED, writes=INPUT_IF_ASKED, layout=like_tensors)
def mish(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """`x * tanh(softplus(x))`."""
    infer(rules.floating, input)
    return applied(lambda x: _widely(_mish, x), input, inplace)


def _mish(x: Tensor) -> Tensor:
    # The same from one exponential. Past 20 the tanh is 1 in every dtype.
    rise = x.clamp(max=20).exp()
    odds = rise * (rise + 2)
    return x * (odds / (odds + 2))


@op(rules.glu, COMPOSED, layout=as_made)
def glu(input: Tensor[D], dim: int = -1) -> Tensor[D]:
    """The first half of a dim, times the sigmoid of the second."""
    infer(rules.glu, input, dim)
    half = input.shape[dim] // 2
    values, gates = input.narrow(dim, 0, half), input.narrow(dim, half, half)
    return _widely(lambda x, gates: x * wide(gates).sigmoid(), values, gates)


@op(rules.floating, writes=INPUT_IF_ASKED, layout=like_tensors)
def hardsigmoid(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """A straight ramp from 0 at -3 to 1 at 3, and flat outside."""
    infer(rules.floating, input)
    return applied(lambda x: _widely(_ramp, x), input, inplace)


@op(rules.floating, writes=INPUT_IF_ASKED, layout=like_tensors)
def hardswish(input: Tensor[D, S], inplace: bool = False) -> Tensor[D, S]:
    """`x * hardsigmoid(x)`."""
    infer(rules.floating, input)
    return applied(lambda x: _widely(_swish, x), input, inplace)


def _ramp(x: Tensor) -> Tensor:
    return (hardtanh_of(x, -3, 3) + 3) / 6


def _swish(x: Tensor) -> Tensor:
    return x * _ramp(x)


@op(rules.floating)
def logsigmoid(input: Tensor[D, S]) -> Tensor[D, S]:
    """`log(sigmoid(x))`, without underflow."""
    infer(rules.floating, input)
    x = wide(input)
    values = apply(_log_of_sigmoid, x._array)
    return rounded(record(values, (x, lambda grad: fused(_sigmoid_of_minus, grad, x))), input)


def _log_of_sigmoid(array: Array) -> Any:
    return np.minimum(array, 0) - np.log1p(np.exp(-np.abs(array)))


def _sigmoid_of_minus(factor: Tensor, x: Tensor) -> Tensor:
    return factor * (-x).sigmoid()


@op(rules.floating, layout=like_tensors)
def softplus(input: Tensor[D, S], beta: float = 1.0, threshold: float = 20.0) -> Tensor[D, S]:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`."""
    infer(rules.floating, input)
    return _widely(_softplus, input, beta, threshold)


def _softplus(x: Tensor, beta: float, threshold: float) -> Tensor:
    scaled = x * beta
    return x.where(scaled > threshold, (0 - logsigmoid(-scaled)) / beta)


@op(rules.promoted, COMPOSED, layout=like_tensors)
def softsign(input: Tensor[Any, S]) -> Tensor[Any, S]:
    """`x / (1 + |x|)`. Integers give Float32."""
    x = input.to(infer(rules.promoted, input).dtype)
    return _widely(lambda x: x / (x.abs() + 1), x)


@op(rules.promoted, COMPOSED, layout=like_tensors)
def tanhshrink(input: Tensor[Any, S]) -> Tensor[Any, S]:
    """`x - tanh(x)`. Integers give Float32."""
    x = input.to(infer(rules.promoted, input).dtype)
    return _widely(lambda x: x - x.tanh(), x)


@op(rules.floating, COMPOSED, layout=like_tensors)
def softshrink(input: Tensor[D, S], lambd: float = 0.5) -> Tensor[D, S]:
    """Each element moved towards zero by `lambd`, and no further than zero."""
    infer(rules.floating, input)
    most = finfo(input._dtype).max
    if not 0 <= lambd <= most:
        raise ValueError(f"softshrink needs a lambd from 0 to {most:g}, got {lambd}")
    return fused(_shrunk, input, lambd)


def _shrunk(input: Tensor, lambd: float) -> Tensor:
    moved = (input - lambd).where(input > 0, input + lambd)
    return moved.masked_fill(input.abs() <= lambd, 0)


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
