"""The Bernoulli distribution."""

from __future__ import annotations

import math

from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    OfTrials,
    Parameter,
)
from typedtensor.distributions.distribution import Batch

__all__ = ["Bernoulli"]


class Bernoulli(OfTrials[D, Batch]):
    """1 with probability `probs`, and otherwise 0. Give either that or `logits`."""

    support = constraints.boolean
    has_enumerate_support = True

    def __init__(
        self,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(rules.bernoulli, validate_args, probs=probs, logits=logits)

    def _mean(self) -> Tensor:
        return self.probs

    def _mode(self) -> Tensor:
        return (self.probs > 0.5).to(self._dtype).where(self.probs != 0.5, math.nan)

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return (self._uniform(sample_shape) < self.probs).to(self._dtype)

    def _log_prob(self, value: Tensor) -> Tensor:
        return self._mean_log_prob(value)

    def _entropy(self) -> Tensor:
        return -self._mean_log_prob(self.probs)

    def _every_value(self) -> Tensor:
        return tt.arange(2, dtype=self._dtype, device=self._device)
