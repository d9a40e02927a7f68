"""Activations as layers."""

from __future__ import annotations

from typing import Any, ClassVar, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules.dtypes import float32
from typedtensor._rules.nn import activations as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Options, S, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import Width, blank, check_options, fill
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter


class MayOverwrite(Module):
    """A layer that writes over its input if it is made with `inplace=True`."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def extra_repr(self) -> str:
        """Its settings, with `inplace` only if that is on."""
        return ", ".join(filter(None, [super().extra_repr(), "inplace=True" * self.inplace]))


class ReLU(MayOverwrite):
    """Each element, or zero if it is negative."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.relu(input, self.inplace)


class Hardtanh(MayOverwrite):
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


class Threshold(MayOverwrite):
    """Each element that is above `threshold`, and `value` in place of the rest."""

    _shown = ("threshold", "value")

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        self.threshold, self.value, self.inplace = threshold, value, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.threshold(input, self.threshold, self.value, self.inplace)


class LeakyReLU(MayOverwrite):
    """Each element, times `negative_slope` if it is negative."""

    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class PReLU(Module, Generic[D, Width]):
    """`LeakyReLU` with a slope that is learnt: one in all, or one for each channel in dim 1."""

    weight: Parameter[D, Shape[Width]]
    _shown = ("num_parameters",)

    def __init__(
        self: PReLU[Chosen, Any],
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(rules.PReLU, dtype=dtype, num_parameters=num_parameters)
        self.num_parameters, self.init = num_parameters, init
        self.weight = blank((num_parameters,), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope to `init`."""
        fill(self.init, self.weight)

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.prelu(input, self.weight)


class RReLU(MayOverwrite):
    """`LeakyReLU` with a slope between two bounds: drawn in training, and otherwise their mean."""

    _shown = ("lower", "upper")

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        self.lower, self.upper, self.inplace = lower, upper, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.rrelu(input, self.lower, self.upper, self.training, self.inplace)


class ELU(MayOverwrite):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.elu(input, self.alpha, self.inplace)


class SELU(MayOverwrite):
    """`ELU`, scaled so that standard normal input keeps its mean and variance."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.selu(input, self.inplace)


class CELU(MayOverwrite):
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""

    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.celu(input, self.alpha, self.inplace)


class GELU(Module):
    """`x` times the chance that a standard normal is below it, exactly or through tanh."""

    _shown = ("approximate",)

    def __init__(self, approximate: str = "none") -> None:
        require_choice("approximate", approximate, "none", "tanh")
        self.approximate = approximate

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.gelu(input, self.approximate)


class SiLU(MayOverwrite):
    """`x * sigmoid(x)`."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.silu(input, self.inplace)


class Mish(MayOverwrite):
    """`x * tanh(softplus(x))`."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.mish(input, self.inplace)


class GLU(Module, Generic[Options]):
    """The first half of a dim, times the sigmoid of the second."""

    _shown = ("dim",)

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, input: Tensor[D]) -> Tensor[D]:
        """Gate one half by the other."""
        return F.glu(input, self.dim)


class Hardsigmoid(MayOverwrite):
    """A straight ramp from 0 at -3 to 1 at 3, and flat outside."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.hardsigmoid(input, self.inplace)


class Hardswish(MayOverwrite):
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


class Softsign(Module):
    """`x / (1 + |x|)`. Integers give Float32."""

    def forward(self, input: Tensor[Any, S]) -> Tensor[Any, S]:
        """Apply the function to each element."""
        return F.softsign(input)


class Tanhshrink(Module):
    """`x - tanh(x)`. Integers give Float32."""

    def forward(self, input: Tensor[Any, S]) -> Tensor[Any, S]:
        """Apply the function to each element."""
        return F.tanhshrink(input)


class Hardshrink(Module):
    """Each element, or zero if it is within `lambd` of zero."""

    _shown = ("lambd",)

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.hardshrink(input, self.lambd)


class Softshrink(Module):
    """Each element moved towards zero by `lambd`, and no further than zero."""

    _shown = ("lambd",)

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Apply the function to each element."""
        return F.softshrink(input, self.lambd)
