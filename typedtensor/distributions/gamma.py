"""The gamma distribution and its special cases."""

from __future__ import annotations

from typedtensor._limits import finfo
from typedtensor._ops.creation.variates import gamma_variates
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Parameter,
    Univariate,
)
from typedtensor.distributions.distribution import Batch

__all__ = ["Chi2", "Exponential", "Gamma"]


class Gamma(Univariate[D, Batch]):
    """The wait for `concentration` events that come at a `rate`."""

    concentration: Tensor[D, Batch]
    rate: Tensor[D, Batch]
    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(
        self, concentration: Parameter, rate: Parameter, validate_args: bool | None = None
    ) -> None:
        self._set_up(rules.gamma, validate_args, concentration=concentration, rate=rate)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _mode(self) -> Tensor:
        return (self.concentration - 1).clamp(min=0) / self.rate

    def _variance(self) -> Tensor:
        return self.concentration / self.rate.square()

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        draws = gamma_variates(self.concentration.expand(self._extended_shape(sample_shape)))
        return (draws / self.rate).clamp(min=finfo(self._dtype).tiny)

    def _log_prob(self, value: Tensor) -> Tensor:
        shape, rate = self.concentration, self.rate
        return shape.xlogy(rate) + (shape - 1).xlogy(value) - rate * value - shape.lgamma()

    def _cdf(self, value: Tensor) -> Tensor:
        return self.concentration.to(value.dtype).igamma(self.rate * value)

    def _entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()


class Chi2(Gamma[D, Batch]):
    """The sum of the squares of `df` standard normal draws."""

    df: Tensor[D, Batch]
    arg_constraints = {"df": constraints.positive, **Gamma.arg_constraints}

    def __init__(self, df: Parameter, validate_args: bool | None = None) -> None:
        df = self._converted(rules.chi2, df=df)["df"]
        self._keep(validate_args, df=df, concentration=df / 2, rate=self._full(df.shape, 0.5))


class Exponential(Univariate[D, Batch]):
    """The wait for an event that comes at a `rate`."""

    rate: Tensor[D, Batch]
    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, rate: Parameter, validate_args: bool | None = None) -> None:
        self._set_up(rules.with_rate, validate_args, rate=rate)

    def _mean(self) -> Tensor:
        return self.rate.reciprocal()

    def _mode(self) -> Tensor:
        return self._full(self.batch_shape, 0)

    def _variance(self) -> Tensor:
        return self._mean().square()

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._icdf(self._uniform(sample_shape)).to(self._dtype)

    def _log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * value

    def _cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def _icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def _entropy(self) -> Tensor:
        return 1 - self.rate.log()
