"""Distributions whose tails are heavier than the normal's."""

from __future__ import annotations

import math

import numpy as np

from typedtensor._ops.creation.variates import gamma_variates
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Located,
    Parameter,
    Univariate,
)
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch


class Laplace(Located[D, Batch]):
    """The density falls exponentially with the distance from `loc`, by e for each `scale`."""

    def _mean(self) -> Tensor:
        return self.loc

    def _variance(self) -> Tensor:
        return 2 * self.scale.square()

    def _log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).abs() - (2 * self.scale).log()

    def _cdf(self, value: Tensor) -> Tensor:
        standard = self._standardized(value)
        return 0.5 - 0.5 * standard.sign() * (-standard.abs()).expm1()

    def _icdf(self, value: Tensor) -> Tensor:
        return self._placed((0.5 - value).sign() * (2 * value.minimum(1 - value)).log())

    def _entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


class Cauchy(Located[D, Batch]):
    """The median is `loc`, and half of all draws are within `scale` of it. There is no mean."""

    def _mean(self) -> Tensor:
        return self._full(self.batch_shape, math.nan)

    def _variance(self) -> Tensor:
        return self._full(self.batch_shape, math.inf)

    def _log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).square().log1p() - (math.pi * self.scale).log()

    def _cdf(self, value: Tensor) -> Tensor:
        return self._standardized(value).atan() / math.pi + 0.5

    def _icdf(self, value: Tensor) -> Tensor:
        return self._placed((math.pi * (value - 0.5)).tan())

    def _entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()


class Gumbel(Located[D, Batch]):
    """The limit of the largest of many draws, with its mode at `loc`."""

    def _mean(self) -> Tensor:
        return self.loc + self.scale * np.euler_gamma

    def _variance(self) -> Tensor:
        return (math.pi * self.scale).square() / 6

    def _log_prob(self, value: Tensor) -> Tensor:
        standard = self._standardized(value)
        return -standard - (-standard).exp() - self.scale.log()

    def _cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standardized(value)).exp()).exp()

    def _icdf(self, value: Tensor) -> Tensor:
        return self._placed(-(-value.log()).log())

    def _entropy(self) -> Tensor:
        return self.scale.log() + (1 + np.euler_gamma)


class StudentT(Located[D, Batch]):
    """Student's t-distribution with `df` degrees of freedom, shifted and stretched."""

    df: Tensor[D, Batch]
    arg_constraints = {"df": constraints.positive, **Located.arg_constraints}

    def __init__(
        self,
        df: Parameter,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(rules.student_t, validate_args, df=df, loc=loc, scale=scale)

    def _mean(self) -> Tensor:
        return self.loc.where(self.df > 1, math.nan)

    def _variance(self) -> Tensor:
        is_finite = self.df > 2
        finite = self.scale.square() * self.df / (self.df - 2).where(is_finite, 1)
        return finite.where(is_finite, math.inf).where(self.df > 1, math.nan)

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        half = self.df.expand(self._extended_shape(sample_shape)) / 2
        return self._placed(self._normal(sample_shape) * half.sqrt() * gamma_variates(half).rsqrt())

    def _log_normalizer(self) -> Tensor:
        gammas = (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()
        return self.scale.log() + 0.5 * (math.pi * self.df).log() + gammas

    def _log_prob(self, value: Tensor) -> Tensor:
        spread = (self._standardized(value).square() / self.df).log1p()
        return -(self.df + 1) / 2 * spread - self._log_normalizer()

    def _entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) + self._log_normalizer()


class _ByQuantiles(Univariate[D, Batch]):
    scale: Tensor[D, Batch]
    has_rsample = True

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._icdf(self._uniform(sample_shape)).to(self._dtype)


class HalfCauchy(_ByQuantiles[D, Batch]):
    """The size of a draw from a `Cauchy` around 0."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative

    def __init__(self, scale: Parameter, validate_args: bool | None = None) -> None:
        self._set_up(rules.scaled, validate_args, scale=scale)

    def _mean(self) -> Tensor:
        return self._full(self.batch_shape, math.inf)

    def _mode(self) -> Tensor:
        return self._full(self.batch_shape, 0)

    def _variance(self) -> Tensor:
        return self._mean()

    def _log_prob(self, value: Tensor) -> Tensor:
        inside = -(value / self.scale).square().log1p() - (math.pi / 2 * self.scale).log()
        return inside.where(value >= 0, -math.inf)

    def _cdf(self, value: Tensor) -> Tensor:
        return (value / self.scale).atan() * (2 / math.pi)

    def _icdf(self, value: Tensor) -> Tensor:
        return self.scale * (math.pi / 2 * value).tan()

    def _entropy(self) -> Tensor:
        return (2 * math.pi * self.scale).log()


class Pareto(_ByQuantiles[D, Batch]):
    """A power law from `scale` up: the share of draws above x is `(scale / x) ** alpha`."""

    alpha: Tensor[D, Batch]
    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}

    def __init__(
        self, scale: Parameter, alpha: Parameter, validate_args: bool | None = None
    ) -> None:
        self._set_up(rules.pareto, validate_args, scale=scale, alpha=alpha)

    @property
    def support(self) -> Constraint:
        """The numbers from `scale` up."""
        return constraints.greater_than_eq(self.scale)

    def _mean(self) -> Tensor:
        alpha = self.alpha.clamp(min=1)
        return self.scale * alpha / (alpha - 1)

    def _mode(self) -> Tensor:
        return self.scale

    def _variance(self) -> Tensor:
        alpha = self.alpha.clamp(min=2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def _log_prob(self, value: Tensor) -> Tensor:
        return (self.alpha / value).log() + self.alpha * (self.scale / value).log()

    def _cdf(self, value: Tensor) -> Tensor:
        return -(self.alpha * (self.scale / value).log()).expm1()

    def _icdf(self, value: Tensor) -> Tensor:
        return self.scale * (-(-value).log1p() / self.alpha).exp()

    def _entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 / self.alpha + 1


class Weibull(_ByQuantiles[D, Batch]):
    """A lifetime that passes x with the chance `exp(-(x / scale) ** concentration)`."""

    concentration: Tensor[D, Batch]
    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive

    def __init__(
        self, scale: Parameter, concentration: Parameter, validate_args: bool | None = None
    ) -> None:
        self._set_up(rules.weibull, validate_args, scale=scale, concentration=concentration)

    def _moment(self, order: int) -> Tensor:
        return self.scale**order * (1 + order / self.concentration).lgamma().exp()

    def _mean(self) -> Tensor:
        return self._moment(1)

    def _mode(self) -> Tensor:
        return self.scale * (1 - 1 / self.concentration) ** (1 / self.concentration)

    def _variance(self) -> Tensor:
        return self._moment(2) - self._moment(1).square()

    def _log_prob(self, value: Tensor) -> Tensor:
        log_hazard = self.concentration * (value / self.scale).log()
        return (self.concentration / value).log() + log_hazard - log_hazard.exp()

    def _cdf(self, value: Tensor) -> Tensor:
        return -(-((value / self.scale) ** self.concentration)).expm1()

    def _icdf(self, value: Tensor) -> Tensor:
        return self.scale * (-(-value).log1p()) ** (1 / self.concentration)

    def _entropy(self) -> Tensor:
        spread = (self.scale / self.concentration).log()
        return (1 - 1 / self.concentration) * np.euler_gamma + spread + 1
