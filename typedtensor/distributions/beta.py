"""The beta distribution."""

from __future__ import annotations

from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions._parametric import (
    Parameter,
    Univariate,
)
from typedtensor.distributions.dirichlet import Dirichlet
from typedtensor.distributions.distribution import Batch

__all__ = ["Beta"]


class Beta(Univariate[D, Batch]):
    """A number from 0 to 1, drawn towards 1 by `concentration1` and to 0 by `concentration0`."""

    concentration1: Tensor[D, Batch]
    concentration0: Tensor[D, Batch]
    arg_constraints = dict.fromkeys(("concentration1", "concentration0"), constraints.positive)
    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self,
        concentration1: Parameter,
        concentration0: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(
            rules.beta, validate_args, concentration1=concentration1, concentration0=concentration0
        )

    def _as_pair(self) -> Dirichlet:
        """The distribution of the number and of what it leaves of 1."""
        return Dirichlet(tt.stack([self.concentration1, self.concentration0], -1), False)

    def _mean(self) -> Tensor:
        return self._as_pair().mean[..., 0]

    def _mode(self) -> Tensor:
        return self._as_pair().mode[..., 0]

    def _variance(self) -> Tensor:
        return self._as_pair().variance[..., 0]

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._as_pair().rsample(sample_shape)[..., 0].clone()

    def _log_prob(self, value: Tensor) -> Tensor:
        return self._as_pair().log_prob(tt.stack([value, 1 - value], -1))

    def _entropy(self) -> Tensor:
        return self._as_pair().entropy()
