"""Activations and dropout as layers."""

from typing import Any, ClassVar, Generic

from typedtensor._rules.nn.common import require_choice
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Options, S
from typedtensor.nn import functional as F
from typedtensor.nn._module import Module
from typedtensor.nn.functional._dropout import require_probability


class _MayOverwrite(Module):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def extra_repr(self) -> str:
        return ", ".join(filter(None, [super().extra_repr(), "inplace=True" * self.inplace]))


class ReLU(_MayOverwrite):
    """Each element, or zero if it is negative."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.relu(input, self.inplace)


class Hardtanh(_MayOverwrite):
    """Each element, held between two bounds."""

    _shown: ClassVar[tuple[str, ...]] = ("min_val", "max_val")

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        if min_val >= max_val:
            raise ValueError(f"Hardtanh needs min_val < max_val, got {min_val} and {max_val}")
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)


class ReLU6(Hardtanh):
    """Each element, held between 0 and 6."""

    _shown = ()

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


class LeakyReLU(_MayOverwrite):
    """Each element, times `negative_slope` if it is negative."""

    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class ELU(_MayOverwrite):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.elu(input, self.alpha, self.inplace)


class GELU(Module):
    """`x` times the chance that a standard normal is below it, exactly or through tanh."""

    _shown = ("approximate",)

    def __init__(self, approximate: str = "none") -> None:
        require_choice("approximate", approximate, "none", "tanh")
        self.approximate = approximate

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.gelu(input, self.approximate)


class SiLU(_MayOverwrite):
    """`x * sigmoid(x)`."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.silu(input, self.inplace)


class Hardsigmoid(_MayOverwrite):
    """A straight ramp from 0 at -3 to 1 at 3, and flat outside."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.hardsigmoid(input, self.inplace)


class Hardswish(_MayOverwrite):
    """`x * hardsigmoid(x)`."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.hardswish(input, self.inplace)


class Softplus(Module):
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`."""

    _shown = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.softplus(input, self.beta, self.threshold)


class LogSigmoid(Module):
    """`log(sigmoid(x))`, without underflow."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.logsigmoid(input)


class Sigmoid(Module):
    """`1 / (1 + exp(-x))`. Integers give Float32."""

    def forward(self, input: Tensor[Any, S]) -> Tensor[Any, S]:
        """Apply the function to each element."""
        return input.sigmoid()


class Tanh(Module):
    """The hyperbolic tangent. Integers give Float32."""

    def forward(self, input: Tensor[Any, S]) -> Tensor[Any, S]:
        """Apply the function to each element."""
        return input.tanh()


class Softmax(Module, Generic[Options]):
    """Exponentials scaled to sum to 1 along a dim."""

    _shown = ("dim",)

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Turn scores into probabilities."""
        return input.softmax(self.dim)


class LogSoftmax(Module, Generic[Options]):
    """The logarithm of `Softmax`, without its overflow."""

    _shown = ("dim",)

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Turn scores into log-probabilities."""
        return input.log_softmax(self.dim)


class _Dropout(_MayOverwrite):
    _shown = ("p",)

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        require_probability(p)
        self.p, self.inplace = p, inplace


class Dropout(_Dropout):
    """In training, zero each element with probability `p`, and scale the rest to keep the mean."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop elements, or in evaluation mode return the input."""
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """`Dropout` of whole channels of (N, C, H, W) or (N, C, L)."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop channels, or in evaluation mode return the input."""
        return F.dropout2d(input, self.p, self.training, self.inplace)
