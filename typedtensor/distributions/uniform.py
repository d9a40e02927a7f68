"""The uniform distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping

from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Parameter,
    Univariate,
)
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch

__all__ = ["Uniform"]


class Uniform(Univariate[D, Batch]):
    """Every number from `low` up to `high` alike."""

    low: Tensor[D, Batch]
    high: Tensor[D, Batch]
    has_rsample = True

    def __init__(self, low: Parameter, high: Parameter, validate_args: bool | None = None) -> None:
        self._set_up(rules.uniform, validate_args, low=low, high=high)

    @property
    def arg_constraints(self) -> Mapping[str, Constraint]:
        """Each bound must be on its own side of the other."""
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @property
    def support(self) -> Constraint:
        """The numbers between the bounds."""
        return constraints.interval(self.low, self.high)

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _mode(self) -> Tensor:
        return self._full(self.batch_shape, math.nan)

    def _variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return self._icdf(tt.rand(shape, dtype=self._dtype, device=self._device))

    def _log_prob(self, value: Tensor) -> Tensor:
        is_inside = (self.low <= value) & (value < self.high)
        return is_inside.to(value.dtype).log() - self._entropy()

    def _cdf(self, value: Tensor) -> Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def _icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def _entropy(self) -> Tensor:
        return (self.high - self.low).log()
