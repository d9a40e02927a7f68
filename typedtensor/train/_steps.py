"""The user's step function, and how it is called."""

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Final, Generic, NamedTuple, Protocol, TypeAlias

from typing_extensions import TypeVar

from typedtensor._backend import precision
from typedtensor._ops.conversion.batches import to_device
from typedtensor._rules.dtypes import Floating, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Shape
from typedtensor.nn import Module

Model = TypeVar("Model", bound=Module, default=Any)
Batch = TypeVar("Batch", default=Any)


class Loss(Protocol):
    """The type of a floating tensor of shape `()`, for a step function's result."""

    # Settable, so that the shape must match both ways. mypy takes one that is made only of
    # untracked sizes, such as that of a loss for each sample, for a subtype of any other.
    @property
    def grad(self) -> Tensor[Any, Shape[()]] | None:
        """Its gradient, if that is retained."""

    @grad.setter
    def grad(self, grad: Tensor[Any, Shape[()]] | None) -> None: ...

    @property
    def dtype(self) -> Floating:
        """Its dtype."""

    def backward(self) -> None:
        """Compute gradients."""

    def item(self) -> float:
        """Its value."""


Metrics: TypeAlias = Mapping[str, Tensor | float]
Step: TypeAlias = Callable[[Model, Batch], Loss | tuple[Loss, Metrics]]
Count: TypeAlias = Callable[[Batch], float]

VALIDATION_PREFIX: Final = "val_"
_RESERVED: Final = frozenset({"step", "epoch", "lr", "loss"})


class Weighted(NamedTuple):
    """A batch, and how much it counts beside others."""

    batch: Any
    weight: float


@dataclass(frozen=True)
class Objective(Generic[Model, Batch]):
    """A step function with its model. Called with a batch, it gives the loss and all metrics."""

    model: Model
    step: Step[Model, Batch]
    mixed_precision: bool = False

    def __call__(self, batch: Batch) -> tuple[Tensor, Metrics]:
        if self._anchor is not None:
            batch = to_device(batch, self._anchor.device)
        with precision.mixed_precision() if self.mixed_precision else nullcontext():
            result = self.step(self.model, batch)
        if not (isinstance(result, tuple) and len(result) == 2):
            return (loss := _checked_loss(result)), {"loss": loss}
        return (loss := _checked_loss(result[0])), {"loss": loss, **_checked_metrics(result[1])}

    @cached_property
    def _anchor(self) -> Tensor | None:
        """A tensor that is wherever the model is."""
        return next(chain(self.model.parameters(), self.model.buffers()), None)


def weight_of(batch: Batch, count: Count[Batch]) -> float:
    """What `count` says of a batch, which must be a number of things."""
    weight = float(count(batch))
    if not 0 <= weight < math.inf:
        raise ValueError(f"count must give a finite number of at least 0, got {weight}")
    return weight


def _checked_loss(loss: object) -> Tensor:
    if not isinstance(loss, Tensor):
        raise TypeError(
            "the step function must return a loss tensor, or a pair of that and a dict of metrics; "
            f"got {type(loss).__name__}"
        )
    if loss.ndim:
        raise ShapeError(f"the loss must be a scalar, got shape {tuple(loss.shape)}; take its mean")
    if not loss.dtype.is_floating_point:
        raise DTypeError(f"the loss must be a floating tensor, got {show_dtype(loss.dtype)}")
    return loss


def _checked_metrics(metrics: object) -> Metrics:
    if not isinstance(metrics, Mapping):
        raise TypeError(f"the step function's metrics must be a dict, got {type(metrics).__name__}")
    for name in metrics:
        if not isinstance(name, str) or name in _RESERVED or name.startswith(VALIDATION_PREFIX):
            raise ValueError(
                f"{name!r} cannot name a metric: use a string other than step, epoch, lr and loss, "
                f"that does not start with {VALIDATION_PREFIX}"
            )
    return metrics
