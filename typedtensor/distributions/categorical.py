"""Distributions over classes."""

from __future__ import annotations

import math

import numpy as np

from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._rules.dtypes import Int64
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Shape
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    OfClasses,
)
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch, Distribution, Event
from typedtensor.nn import functional as F

__all__ = ["Categorical", "OneHotCategorical", "OneHotCategoricalStraightThrough"]


def _picked(logits: Tensor, labels: Tensor) -> Tensor:
    """Each label's logit, where the labels broadcast with the batch."""
    shape = np.broadcast_shapes(labels.shape, logits.shape[:-1])
    return logits.expand(*shape, -1).gather(-1, labels.expand(shape).unsqueeze(-1)).squeeze(-1)


class Categorical(OfClasses[D, Batch, Shape[()], Int64]):
    """The index of a class, by `probs` or `logits` along a last dim. They are normalized."""

    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(rules.categorical, validate_args, probs=probs, logits=logits)

    @property
    def support(self) -> Constraint:
        """The classes' indices."""
        return constraints.integer_interval(0, self._classes - 1)

    def _accepted(self, caller: str, value: Tensor, *, is_event: bool = True) -> Tensor:
        return Distribution._accepted(self, caller, value, is_event=is_event).long()

    def _mean(self) -> Tensor:
        return self._full(self.batch_shape, math.nan)

    def _mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def _variance(self) -> Tensor:
        return self._mean()

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._labels(sample_shape)

    def _log_prob(self, value: Tensor) -> Tensor:
        return _picked(self.logits, value)

    def _entropy(self) -> Tensor:
        return self._class_entropy()

    def _every_value(self) -> Tensor:
        return tt.arange(self._classes, device=self._device)


class OneHotCategorical(OfClasses[D, Batch, Event, D]):
    """`Categorical`, with each draw as a vector of zeros that has a 1 for its class."""

    support = constraints.one_hot
    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(rules.one_hot, validate_args, probs=probs, logits=logits)

    def _as_vectors(self, labels: Tensor) -> Tensor:
        return F.one_hot(labels, self._classes).to(self._dtype)

    def _mean(self) -> Tensor:
        return self.probs

    def _mode(self) -> Tensor:
        return self._as_vectors(self.probs.argmax(-1))

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._as_vectors(self._labels(sample_shape))

    def _log_prob(self, value: Tensor) -> Tensor:
        return _picked(self.logits, value.argmax(-1)).to(value.dtype)

    def _entropy(self) -> Tensor:
        return self._class_entropy()

    def _every_value(self) -> Tensor:
        return tt.eye(self._classes, dtype=self._dtype, device=self._device)


class OneHotCategoricalStraightThrough(OneHotCategorical[D, Batch, Event]):
    """`OneHotCategorical`, whose `rsample` has the gradient of `probs`."""

    has_rsample = True

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._sample(sample_shape) + (self.probs - self.probs.detach())
