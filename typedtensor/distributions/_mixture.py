"""Mixtures."""

from __future__ import annotations

from typing import Any, Generic

from typing_extensions import TypeVar

from typedtensor._rules import distributions as rules
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.distributions import constraints
from typedtensor.distributions.categorical import Categorical
from typedtensor.distributions.constraints import Constraint
from typedtensor.distributions.distribution import Batch, Distribution, Event, Value

Component = TypeVar("Component", bound=Distribution, default=Distribution, covariant=True)


class MixtureSameFamily(
    Distribution[D, Batch, Event, Value], Generic[D, Batch, Event, Value, Component]
):
    """A draw from one of the components along a last batch dim, which a `Categorical` picks."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Component,
        validate_args: bool | None = None,
    ) -> None:
        mixture, components = mixture_distribution, component_distribution
        self._require_distribution(components)
        if not isinstance(mixture, Categorical):
            raise TypeError(f"a mixture needs a Categorical first, got {type(mixture).__name__}")
        batch, event = self._built_by(rules.mixture_same_family, mixture._law(), components._law())
        if (weights := mixture.param_shape[-1]) != (count := components.batch_shape[-1]):
            with naming(type(self).__name__):
                raise ShapeError(f"needs a weight for each of {count} components, got {weights}")
        self.mixture_distribution, self.component_distribution = mixture, components
        super().__init__(batch.shape, event.shape, validate_args)

    @property
    def support(self) -> Constraint:
        """The values that some component can give."""
        each = self.component_distribution.support
        return constraints._Described(
            repr(each),
            lambda value: each.check(self._for_each(value)).any(-1 - self._spare_dims(each)),
            each.event_dim,
            each.is_discrete,
        )

    def _spare_dims(self, constraint: Constraint) -> int:
        return len(self.event_shape) - constraint.event_dim

    @property
    def _dim(self) -> int:
        """Where the components are, in a tensor that ends in the event's dims."""
        return -1 - len(self.event_shape)

    def _for_each(self, value: Tensor) -> Tensor:
        return value.unsqueeze(self._dim)

    def _averaged(self, values: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs[..., *[None] * len(self.event_shape)]
        return (weights * values).sum(self._dim)

    def _mean(self) -> Tensor:
        return self._averaged(self.component_distribution.mean)

    def _variance(self) -> Tensor:
        components = self.component_distribution
        offsets = components.mean - self._for_each(self._mean())
        return self._averaged(components.variance + offsets.square())

    def _sample(self, sample_shape: tuple[int, ...]) -> Tensor:
        # Distributions that share their weights still choose apart.
        labels = self.mixture_distribution.expand(self.batch_shape).sample(sample_shape)
        draws = self.component_distribution.sample(sample_shape)
        chosen = labels[..., *[None] * -self._dim]
        return draws.take_along_dim(chosen, self._dim).squeeze(self._dim)

    def _log_prob(self, value: Tensor) -> Tensor:
        logs = self.component_distribution.log_prob(self._for_each(value))
        return (logs + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def _cdf(self, value: Tensor) -> Tensor:
        return self._averaged(self.component_distribution.cdf(self._for_each(value)))

    def _expanded(self, batch_shape: tuple[int, ...]) -> dict[str, Any]:
        components = self.component_distribution
        return {
            "mixture_distribution": self.mixture_distribution.expand(batch_shape),
            "component_distribution": components.expand(batch_shape + components.batch_shape[-1:]),
        }

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.mixture_distribution}, {self.component_distribution})"
