"""Treating some of a batch's dims as one event."""

from __future__ import annotations

from typing import Any, Generic

from typing_extensions import TypeVar

from typedtensor._rules import distributions as rules
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch, Distribution, Event, Value
from typedtensor.distributions.utils import _sum_rightmost

__all__ = ["Independent"]

Base = TypeVar("Base", bound=Distribution, default=Distribution, covariant=True)


class Independent(Distribution[D, Batch, Event, Value], Generic[D, Batch, Event, Value, Base]):
    """A distribution with its last batch dims moved into the event, and so summed in `log_prob`."""

    def __init__(
        self,
        base_distribution: Base,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self._require_distribution(base_distribution)
        self.base_dist, self.has_rsample = base_distribution, base_distribution.has_rsample
        self.reinterpreted_batch_ndims = count = reinterpreted_batch_ndims
        self.has_enumerate_support = base_distribution.has_enumerate_support and not count
        batch, event = self._built_by(rules.independent, base_distribution._law(), count)
        super().__init__(batch.shape, event.shape, validate_args)

    @property
    def support(self) -> Constraint:
        """Blocks of values that the base distribution can give."""
        return constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)

    def _validate_sample(self, value: Tensor) -> None:
        """That is left to the base distribution."""

    def _mean(self) -> Tensor:
        return self.base_dist.mean

    def _mode(self) -> Tensor:
        return self.base_dist.mode

    def _variance(self) -> Tensor:
        return self.base_dist.variance

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def _log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def _entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def _every_value(self) -> Tensor:
        return self.base_dist.enumerate_support(expand=False)

    def _expanded(self, batch_shape: tuple[int, ...]) -> dict[str, Any]:
        moved = self.event_shape[: self.reinterpreted_batch_ndims]
        return {"base_dist": self.base_dist.expand(batch_shape + moved)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
