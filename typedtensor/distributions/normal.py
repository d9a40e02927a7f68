"""The normal distribution, and those of its exponential and its magnitude."""

from __future__ import annotations

import math
from typing import Final

from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Located,
    Parameter,
    Univariate,
)
from typedtensor.distributions.distribution import Batch

__all__ = ["HalfNormal", "LogNormal", "Normal"]

_LOG_ROOT_TAU: Final = 0.5 * math.log(math.tau)


def _log_density(standard: Tensor, scale: Tensor) -> Tensor:
    return -0.5 * standard.square() - scale.log() - _LOG_ROOT_TAU


def _cdf(standard: Tensor) -> Tensor:
    return 0.5 * (-standard * math.sqrt(0.5)).erfc()


def _quantile(share: Tensor) -> Tensor:
    return (2 * share - 1).erfinv() * math.sqrt(2)


def _entropy(scale: Tensor) -> Tensor:
    return scale.log() + (0.5 + _LOG_ROOT_TAU)


class Normal(Located[D, Batch]):
    """The Gaussian distribution with mean `loc` and standard deviation `scale`."""

    def _mean(self) -> Tensor:
        return self.loc

    def _variance(self) -> Tensor:
        return self.scale.square()

    def _stddev(self) -> Tensor:
        return self.scale

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._placed(self._normal(sample_shape))

    def _log_prob(self, value: Tensor) -> Tensor:
        return _log_density(self._standardized(value), self.scale)

    def _cdf(self, value: Tensor) -> Tensor:
        return _cdf(self._standardized(value))

    def _icdf(self, value: Tensor) -> Tensor:
        return self._placed(_quantile(value))

    def _entropy(self) -> Tensor:
        return _entropy(self.scale)


class LogNormal(Located[D, Batch]):
    """The exponential of a draw from `Normal(loc, scale)`."""

    support = constraints.positive

    def _mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    def _mode(self) -> Tensor:
        return (self.loc - self.scale.square()).exp()

    def _variance(self) -> Tensor:
        return self.scale.square().expm1() * self._mean().square()

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._placed(self._normal(sample_shape)).exp()

    def _log_prob(self, value: Tensor) -> Tensor:
        logs = value.log()
        return _log_density(self._standardized(logs), self.scale) - logs

    def _cdf(self, value: Tensor) -> Tensor:
        return _cdf(self._standardized(value.log()))

    def _icdf(self, value: Tensor) -> Tensor:
        return self._placed(_quantile(value)).exp()

    def _entropy(self) -> Tensor:
        return _entropy(self.scale) + self.loc


class HalfNormal(Univariate[D, Batch]):
    """The magnitude of a draw from `Normal(0, scale)`."""

    scale: Tensor[D, Batch]
    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, scale: Parameter, validate_args: bool | None = None) -> None:
        self._set_up(rules.scaled, validate_args, scale=scale)

    def _mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    def _mode(self) -> Tensor:
        return self._full(self.batch_shape, 0)

    def _variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._normal(sample_shape).abs() * self.scale

    def _log_prob(self, value: Tensor) -> Tensor:
        doubled = _log_density(value / self.scale, self.scale) + math.log(2)
        return doubled.where(value >= 0, -math.inf)

    def _cdf(self, value: Tensor) -> Tensor:
        return (value / self.scale * math.sqrt(0.5)).erf()

    def _icdf(self, value: Tensor) -> Tensor:
        return self.scale * value.erfinv() * math.sqrt(2)

    def _entropy(self) -> Tensor:
        return _entropy(self.scale) - math.log(2)
