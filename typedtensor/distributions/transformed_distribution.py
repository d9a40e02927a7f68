"""The distribution of a function of a draw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch, Distribution, Event, Value
from typedtensor.distributions.independent import Independent
from typedtensor.distributions.transforms import ComposeTransform, Transform
from typedtensor.distributions.utils import _sum_rightmost

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution[D, Batch, Event, Value]):
    """Draws from a base distribution, passed through a transform or through several in turn."""

    base_dist: Any
    """The base distribution. Checkers do not know its class, as it may have been wrapped in an
    `Independent` to fit the transforms."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self._require_distribution(base := base_distribution)
        self.transforms = list(transforms) if isinstance(transforms, Sequence) else [transforms]
        whole, drawn = ComposeTransform(self.transforms), base._extended_shape()
        if len(drawn) < whole.domain.event_dim:
            with naming(type(self).__name__):
                raise ShapeError(f"needs draws with {whole.domain.event_dim} dims, got {drawn}")
        shape = whole.forward_shape(drawn)
        if (needed := whole.inverse_shape(shape)) != drawn:  # a transform's parameters broadcast
            base = base.expand(needed[: len(needed) - len(base.event_shape)])
        if (missing := whole.domain.event_dim - len(base.event_shape)) > 0:
            base = Independent(base, missing)
        self.base_dist, self.has_rsample = base, base.has_rsample
        count = len(base.batch_shape)
        super().__init__(shape[:count], shape[count:], validate_args)

    @property
    def _base(self) -> Distribution:
        base: Distribution = self.base_dist
        return base

    @property
    def support(self) -> Constraint:
        """The values that the last transform can give."""
        if not self.transforms:
            return self._base.support
        last = self.transforms[-1].codomain
        missing = len(self.event_shape) - last.event_dim
        return constraints.independent(last, missing) if missing > 0 else last

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return ComposeTransform(self.transforms)(self._base.sample(sample_shape))

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return ComposeTransform(self.transforms)(self._base.rsample(sample_shape))

    def _log_prob(self, value: Tensor) -> Tensor:
        event_dim, stretches = len(self.event_shape), []
        for transform in reversed(self.transforms):
            source, own = transform.inv(value), event_dim - transform.codomain.event_dim
            stretches.append(_sum_rightmost(transform.log_abs_det_jacobian(source, value), own))
            value, event_dim = source, own + transform.domain.event_dim
        return self._base.log_prob(value) - sum(stretches)

    def _in_order(self, shares: Tensor) -> Tensor:
        """Shares of the draws from below, or from above where the transforms reverse the order."""
        sign = ComposeTransform(self.transforms).sign
        return shares if isinstance(sign, int) and sign == 1 else sign * (shares - 0.5) + 0.5

    def _cdf(self, value: Tensor) -> Tensor:
        self._require_numbers("cdf")
        return self._in_order(self._base.cdf(ComposeTransform(self.transforms).inv(value)))

    def _icdf(self, value: Tensor) -> Tensor:
        self._require_numbers("icdf")
        return ComposeTransform(self.transforms)(self._base.icdf(self._in_order(value)))

    def _require_numbers(self, member: str) -> None:
        if self.event_shape:
            self._lacks(f"{member} for events with dims")

    def _expanded(self, batch_shape: tuple[int, ...]) -> dict[str, Any]:
        return {"base_dist": self._base.expand(batch_shape)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.transforms})"
