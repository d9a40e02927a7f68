"""The Dirichlet distribution."""

from __future__ import annotations

from typedtensor._limits import finfo
from typedtensor._ops import functions as tt
from typedtensor._ops.creation.variates import gamma_variates
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Parametric,
)
from typedtensor.distributions.distribution import Batch, Event

__all__ = ["Dirichlet"]


class Dirichlet(Parametric[D, Batch, Event, D]):
    """Vectors of shares that add up to 1, in proportion on average to `concentration`."""

    concentration: Tensor[D]
    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        self._keep(validate_args, **self._converted(rules.dirichlet, concentration=concentration))

    def _mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    def _mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        # Where every corner is a peak, the first stands for them.
        at_corners = (self.concentration < 1).all(-1, keepdim=True)
        first = tt.arange(self.event_shape[0], device=self._device) == 0
        excess = excess + (at_corners & first)
        return excess / excess.sum(-1, keepdim=True)

    def _variance(self) -> Tensor:
        mean = self._mean()
        return mean * (1 - mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        # With small concentrations, all of a vector's draws could underflow in a narrower dtype.
        draws = gamma_variates(
            self.concentration.double().expand(self._extended_shape(sample_shape))
        )
        shares, limits = (draws / draws.sum(-1, keepdim=True)).to(self._dtype), finfo(self._dtype)
        return shares.clamp(limits.tiny, 1 - limits.eps / 2)

    def _log_normalizer(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    def _log_prob(self, value: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_normalizer()

    def _entropy(self) -> Tensor:
        return self._log_normalizer() - ((self.concentration - 1) * self._mean_log()).sum(-1)
