"""Distributions of counts."""

from __future__ import annotations

import math

from typedtensor._ops import functions as tt
from typedtensor._ops.creation.variates import binomial_variates, gamma_variates
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    OfClasses,
    OfTrials,
    Parameter,
    Univariate,
)
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch, Event
from typedtensor.nn import functional as F


class Poisson(Univariate[D, Batch]):
    """How many independent events occur, where `rate` do on average."""

    rate: Tensor[D, Batch]
    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer

    def __init__(self, rate: Parameter, validate_args: bool | None = None) -> None:
        self._set_up(rules.with_rate, validate_args, rate=rate)

    def _mean(self) -> Tensor:
        return self.rate

    def _mode(self) -> Tensor:
        return self.rate.floor()

    def _variance(self) -> Tensor:
        return self.rate

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return tt.poisson(self.rate.expand(self._extended_shape(sample_shape)))

    def _log_prob(self, value: Tensor) -> Tensor:
        return value.xlogy(self.rate) - self.rate - (value + 1).lgamma()


class Geometric(OfTrials[D, Batch]):
    """How many trials fail before the first success. Give either `probs` or `logits`."""

    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(rules.bernoulli, validate_args, probs=probs, logits=logits)
        if self._validate_args and probs is not None:
            self._require(constraints.positive, self.probs, "probs")

    def _mean(self) -> Tensor:
        return 1 / self.probs - 1

    def _mode(self) -> Tensor:
        return self._full(self.batch_shape, 0)

    def _variance(self) -> Tensor:
        return self._mean() / self.probs

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return (self._uniform(sample_shape).log() / (-self.probs).log1p()).floor().to(self._dtype)

    def _log_prob(self, value: Tensor) -> Tensor:
        # With no failures the chance of one does not count, though it may be 0.
        probs = self.probs.where((value != 0) | (self.probs != 1), 0)
        return value * (-probs).log1p() + self.probs.log()

    def _entropy(self) -> Tensor:
        return -self._mean_log_prob(self.probs) / self.probs


class NegativeBinomial(OfTrials[D, Batch]):
    """How many trials succeed before `total_count` fail. Give either `probs` or `logits`."""

    total_count: Tensor[D, Batch]
    arg_constraints = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self,
        total_count: Parameter,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(
            rules.negative_binomial,
            validate_args,
            total_count=total_count,
            probs=probs,
            logits=logits,
        )

    def _mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    def _mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    def _variance(self) -> Tensor:
        return self._mean() / (-self.logits).sigmoid()

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        rates = gamma_variates(self.total_count.expand(self._extended_shape(sample_shape)))
        return tt.poisson(rates * self.logits.exp())

    def _log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count
        orders = (failures + value).lgamma() - failures.lgamma() - (value + 1).lgamma()
        each = failures * F.logsigmoid(-self.logits) + value * F.logsigmoid(self.logits)
        return each + orders.where(failures + value != 0, 0)


class Binomial(OfTrials[D, Batch]):
    """How many of `total_count` trials succeed. Give either `probs` or `logits`."""

    total_count: Tensor[D, Batch]
    arg_constraints = {"total_count": constraints.nonnegative_integer, **OfTrials.arg_constraints}
    has_enumerate_support = True

    def __init__(
        self,
        total_count: Tensor | int = 1,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(
            rules.binomial, validate_args, total_count=total_count, probs=probs, logits=logits
        )

    @property
    def support(self) -> Constraint:
        """The whole numbers up to `total_count`."""
        return constraints.integer_interval(0, self.total_count)

    def _mean(self) -> Tensor:
        return self.total_count * self.probs

    def _mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return binomial_variates(self.total_count.expand(shape), self.probs.expand(shape))

    def _log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - value
        ways = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return ways + value * F.logsigmoid(self.logits) + failures * F.logsigmoid(-self.logits)

    def _entropy(self) -> Tensor:
        logs = self._log_prob(self.enumerate_support(expand=False))
        return -(logs.exp() * logs).sum(0)

    def _every_value(self) -> Tensor:
        counts = self.total_count._whole()
        if counts.min() != counts.max():
            raise NotImplementedError("this needs one total_count for the whole batch of Binomials")
        return tt.arange(int(counts.max()) + 1, dtype=self._dtype, device=self._device)


class Multinomial(OfClasses[D, Batch, Event, D]):
    """How often each class comes up in `total_count` draws from a `Categorical`."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int) or total_count < 0:
            raise ValueError(
                f"Multinomial needs an int of at least 0 as its total_count, got {total_count}"
            )
        self.total_count = total_count
        self._set_up(rules.one_hot, validate_args, probs=probs, logits=logits)

    @property
    def support(self) -> Constraint:
        """Vectors of counts that add up to no more than `total_count`."""
        return constraints.multinomial(self.total_count)

    def _mean(self) -> Tensor:
        return self.total_count * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1 - self.probs)

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        labels = self._labels((self.total_count, *sample_shape)).movedim(0, -1)
        counts = labels.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, labels, tt.ones_like(labels)).to(self._dtype)

    def _log_prob(self, value: Tensor) -> Tensor:
        logits = self.logits.where((value != 0) | (self.logits != -math.inf), 0)
        ways = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return ways + (logits * value).sum(-1)

    def _entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        orders = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._class_entropy() - math.lgamma(self.total_count + 1) + orders
