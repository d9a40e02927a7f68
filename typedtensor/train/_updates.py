"""One step of the optimizer, from one batch or several."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from typedtensor._backend.dry import is_dry_run
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn.utils import clip_grad_norm_
from typedtensor.optim import LBFGS, Ema, Optimizer
from typedtensor.train._job import Job
from typedtensor.train._metrics import Means
from typedtensor.train._samples import count_samples
from typedtensor.train._steps import (
    Batch,
    Count,
    Model,
    Objective,
    Step,
    Weighted,
    weight_of,
)


class DivergenceError(FloatingPointError):
    """The loss, a gradient or a weight is not finite. `step` says when, counting from 1."""

    def __init__(self, what: str, step: int) -> None:
        super().__init__(what, step)
        self.step = step

    def __str__(self) -> str:
        return f"{self.args[0]} at step {self.step}"


def accumulate_gradients(
    model: Model,
    step: Step[Model, Batch],
    batches: Iterable[Batch],
    *,
    count: Count[Batch] = count_samples,
) -> dict[str, float]:
    """Add to each `.grad` the gradient of the mean loss over all the samples of some batches.

    Batches are moved to the model's device, and weighted by `count`. Returns the means of the
    step function's "loss" and metrics.
    """
    group = [Weighted(batch, weight_of(batch, count)) for batch in batches]
    total = sum(weight for _, weight in group)
    return _backpropagate(Objective(model, step), group, total).result()


def _backpropagate(
    objective: Objective[Any, Any],
    group: Sequence[Weighted],
    total: float,
    no_sync: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Means:
    means = Means()
    if not total:
        return means
    # The loss of a batch with nothing to count may be 0 / 0. But each rank owes one backward.
    group = [each for each in group if each.weight] or group[:1]
    for number, (batch, weight) in enumerate(group, start=1):
        with no_sync() if number < len(group) else nullcontext():
            loss, metrics = objective(batch)
            factor = weight / total
            (loss if factor == 1 else loss * factor).backward()
        means.add(metrics, weight)
    return means


def require_finite(what: str, value: float, step: int) -> None:
    """Raise a DivergenceError for an infinity or a NaN."""
    if not math.isfinite(value):
        raise DivergenceError(f"{what} is {value}", step)


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    """All that an optimizer moves."""
    return [each for group in optimizer.param_groups for each in group["params"]]


@dataclass(frozen=True)
class Updater:
    """Moves the weights by the gradient of a group of batches, and those of the other ranks."""

    objective: Objective[Any, Any]
    optimizer: Optimizer
    job: Job
    clip_norm: float | None
    ema: Ema | None

    def __call__(self, group: Sequence[Weighted], total: float, step: int) -> Means:
        """Take a step and give its metrics. `total` is the weight of all the ranks' groups."""
        if isinstance(self.optimizer, LBFGS):
            trials: list[Means] = []

            def closure() -> float:
                trials.append(self._differentiate(group, total, step))
                return trials[-1].result().get("loss", 0.0)

            self.optimizer.step(closure)
            means = trials[0]
        else:
            means = self._differentiate(group, total, step)
            self.optimizer.step()
        if self.ema is not None:
            self.ema.update()
        return means

    def _differentiate(self, group: Sequence[Weighted], total: float, step: int) -> Means:
        self.optimizer.zero_grad()
        # The ranks' gradients are averaged, where their weighted sum is wanted.
        own = _backpropagate(self.objective, group, total / self.job.size, self.job.no_sync)
        means = self.job.merged(own)
        require_finite("the loss", means.result().get("loss", 0.0), step)
        if self.clip_norm is not None:
            norm = clip_grad_norm_(parameters_of(self.optimizer), self.clip_norm)
            if not is_dry_run():
                require_finite("the norm of the gradients", norm.item(), step)
        return means
