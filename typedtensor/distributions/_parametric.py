"""The bases of distributions that are given by tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

from typedtensor._limits import finfo
from typedtensor._ops import functions as tt
from typedtensor._rules import distributions as rules
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, Shape
from typedtensor.distributions import constraints
from typedtensor.distributions.distribution import Batch, Distribution, Event, Value
from typedtensor.distributions.utils import lazy_property, logits_to_probs, probs_to_logits
from typedtensor.nn import functional as F

Parameter: TypeAlias = Tensor | float


class Parametric(Distribution[D, Batch, Event, Value]):
    """Its parameters have one dtype, and shapes that start with its batch shape."""

    def _converted(
        self, rule: Callable[..., rules.Law], **given: Parameter | None
    ) -> dict[str, Tensor]:
        """Ask a constructor's rule, and give the parameters as tensors of its dtype."""
        for name, each in given.items():
            if not isinstance(each, Tensor | Real | None):
                raise TypeError(
                    f"{type(self).__name__} needs a tensor or a number as its {name}, "
                    f"got {type(each).__name__}; convert it with tt.tensor"
                )
        batch, event = self._built_by(rule, **given)
        self._dtype, self._batch_shape, self._event_shape = batch.dtype, batch.shape, event.shape
        tensors = [each for each in given.values() if isinstance(each, Tensor)]
        self._device = tensors[0].device if tensors else None
        return {
            name: each.to(self._dtype) if isinstance(each, Tensor) else self._full((), each)
            for name, each in given.items()
            if each is not None
        }

    def _keep(self, validate_args: bool | None, **parameters: Tensor) -> None:
        """End a constructor."""
        vars(self).update(parameters)
        Distribution.__init__(self, self._batch_shape, self._event_shape, validate_args)

    def _full(self, shape: tuple[int, ...], value: float) -> Tensor:
        return tt.full(shape, float(value), dtype=self._dtype, device=self._device)

    def _normal(self, sample_shape: tuple[int, ...]) -> Tensor:
        return tt.randn(self._extended_shape(sample_shape), dtype=self._dtype, device=self._device)

    def _uniform(self, sample_shape: tuple[int, ...]) -> Tensor:
        """Draws between 0 and 1, and never those, with at least float32's precision."""
        dtype = accumulator(self._dtype)
        draws = tt.rand(self._extended_shape(sample_shape), dtype=dtype, device=self._device)
        return draws.clamp(min=finfo(dtype).eps / 4)

    def _accepted(self, caller: str, value: Tensor, *, is_event: bool = True) -> Tensor:
        value = super()._accepted(caller, value, is_event=is_event)
        return value.to(rules.scoring_dtype(self._dtype, value.dtype))

    def _expanded(self, batch_shape: tuple[int, ...]) -> dict[str, Any]:
        own = len(self.batch_shape)
        return {
            name: each.expand(batch_shape + each.shape[own:])
            for name, each in vars(self).items()
            if name in self.arg_constraints
        }


class Univariate(Parametric[D, Batch, Shape[()], D]):
    """Its events are numbers, and its parameters have its batch shape."""

    def _set_up(
        self, rule: Callable[..., rules.Law], validate_args: bool | None, **given: Parameter | None
    ) -> None:
        shaped = {
            name: each if each.shape == self._batch_shape else each.expand(self._batch_shape)
            for name, each in self._converted(rule, **given).items()
        }
        self._keep(validate_args, **shaped)


class Located(Univariate[D, Batch]):
    """A family that is shifted by `loc` and stretched by `scale`."""

    loc: Tensor[D, Batch]
    scale: Tensor[D, Batch]
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        self._set_up(rules.located, validate_args, loc=loc, scale=scale)

    def _standardized(self, value: Tensor) -> Tensor:
        return (value - self.loc) / self.scale

    def _placed(self, standard: Tensor) -> Tensor:
        return self.loc + standard * self.scale

    def _mode(self) -> Tensor:
        return self.loc

    def _rsample(self, sample_shape: tuple[int, ...]) -> Tensor:
        return self._icdf(self._uniform(sample_shape)).to(self._dtype)


class OfTrials(Univariate[D, Batch]):
    """A distribution that depends on a chance of success, given as `probs` or as `logits`."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}

    @lazy_property
    def probs(self) -> Tensor[D, Batch]:
        """The probability of success."""
        return logits_to_probs(self.logits, is_binary=True)

    @lazy_property
    def logits(self) -> Tensor[D, Batch]:
        """The logarithm of the odds of success."""
        return probs_to_logits(self.probs, is_binary=True)

    def _mean_log_prob(self, share: Parameter) -> Tensor:
        """The mean log-probability of trials of which a share succeeds."""
        return share * F.logsigmoid(self.logits) + (1 - share) * F.logsigmoid(-self.logits)


class OfClasses(Parametric[D, Batch, Event, Value]):
    """A distribution that depends on a probability for each class, along a last dim."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}

    def _set_up(
        self, rule: Callable[..., rules.Law], validate_args: bool | None, **given: Parameter | None
    ) -> None:
        parameters = self._converted(rule, **given)
        if (probs := parameters.get("probs")) is not None:
            weights = parameters["probs"] = probs / probs.sum(-1, keepdim=True)
        else:
            weights = parameters["logits"] = parameters["logits"].log_softmax(-1)
        self._classes = weights.shape[-1]
        self._keep(validate_args, **parameters)

    @lazy_property
    def probs(self) -> Tensor[D]:
        """The probability of each class."""
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor[D]:
        """The logarithm of each class's probability."""
        return probs_to_logits(self.probs)

    @property
    def param_shape(self) -> tuple[int, ...]:
        """The shape of `probs` and `logits`."""
        return (*self.batch_shape, self._classes)

    def _labels(self, sample_shape: tuple[int, ...]) -> Tensor:
        """A class for each sample of each distribution."""
        shape = sample_shape + self.batch_shape
        if 0 in shape:
            return tt.zeros(shape, device=self._device).long()
        rows = self.probs.reshape(-1, self._classes)
        return tt.multinomial(rows, math.prod(sample_shape), True).t().reshape(shape)

    def _class_entropy(self) -> Tensor:
        logits = self.logits.clamp(min=finfo(self._dtype).min)  # so that 0 times it is 0
        return -(logits * self.probs).sum(-1)
