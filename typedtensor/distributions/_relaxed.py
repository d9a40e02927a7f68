"""Smooth stand-ins for discrete distributions, which near them as the temperature falls."""

from __future__ import annotations

import math
from typing import Final

from typedtensor._limits import finfo
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    OfClasses,
    OfTrials,
    Parameter,
)
from typedtensor.distributions.distribution import Batch, Event
from typedtensor.distributions.transforms import SigmoidTransform
from typedtensor.nn import functional as F

_SIGMOID: Final = SigmoidTransform()


class RelaxedBernoulli(OfTrials[D, Batch]):
    """A number between 0 and 1 that is above a half with probability `probs`."""

    temperature: Tensor[D, Batch]
    arg_constraints = {"temperature": constraints.positive, **OfTrials.arg_constraints}
    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self,
        temperature: Parameter,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = {"temperature": temperature, "probs": probs, "logits": logits}
        self._set_up(rules.relaxed_bernoulli, validate_args, **given)

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        noisy = self.logits + self._uniform(sample_shape).logit()
        return _SIGMOID((noisy / self.temperature).to(self._dtype))

    def _log_prob(self, value: Tensor) -> Tensor:
        unsquashed = _SIGMOID.inv(value)
        noise = unsquashed * self.temperature - self.logits
        logistic = F.logsigmoid(noise) + F.logsigmoid(-noise) + self.temperature.log()
        return logistic - _SIGMOID.log_abs_det_jacobian(unsquashed, value)


class RelaxedOneHotCategorical(OfClasses[D, Batch, Event, D]):
    """Vectors of shares whose largest is each class with its probability: the Gumbel softmax."""

    temperature: Tensor[D]
    support = constraints.simplex
    has_rsample = True

    def __init__(
        self,
        temperature: Parameter,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = {"temperature": temperature, "probs": probs, "logits": logits}
        self._set_up(rules.relaxed_one_hot, validate_args, **given)
        self.temperature = self.temperature.reshape(())
        if self._validate_args:
            self._require(constraints.positive, self.temperature, "temperature")

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        noisy = self.logits - (-self._uniform(sample_shape).log()).log()
        shares = (noisy / self.temperature).softmax(-1).to(self._dtype)
        return shares.clamp(min=finfo(self._dtype).tiny)  # so that it can be scored

    def _log_prob(self, value: Tensor) -> Tensor:
        logs = value.log()
        scores = (self.logits - logs * self.temperature).log_softmax(-1) - logs
        scale = math.lgamma(self._classes) + (self._classes - 1) * self.temperature.log()
        return scores.sum(-1) + scale
