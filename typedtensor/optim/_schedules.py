"""Learning rates as functions of the step. They hold no state, so resuming needs only the step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from typedtensor._options import require_at_least_zero, require_count

Schedule: TypeAlias = Callable[[int], float]


@dataclass(frozen=True)
class Constant:
    """The same rate at every step."""

    base: float

    def __post_init__(self) -> None:
        require_at_least_zero(base=self.base)

    def __call__(self, step: int) -> float:
        """The rate at a step, counted from 0."""
        require_count(0, step=step)
        return self.base


@dataclass(frozen=True)
class StepDecay:
    """`base`, multiplied by `gamma` after each `every` steps."""

    base: float
    every: int
    gamma: float = 0.1

    def __post_init__(self) -> None:
        require_at_least_zero(base=self.base, gamma=self.gamma)
        require_count(1, every=self.every)

    def __call__(self, step: int) -> float:
        """The rate at a step, counted from 0."""
        require_count(0, step=step)
        return self.base * self.gamma ** (step // self.every)


@dataclass(frozen=True)
class CosineAnnealing:
    """Half a cosine from `base` at step 0 to `floor` at step `total`, and flat from there."""

    base: float
    total: int
    floor: float = 0.0

    def __post_init__(self) -> None:
        require_at_least_zero(base=self.base, floor=self.floor)
        require_count(1, total=self.total)

    def __call__(self, step: int) -> float:
        """The rate at a step, counted from 0."""
        require_count(0, step=step)
        return _cosine(self.base, self.floor, step / self.total)


@dataclass(frozen=True)
class OneCycle:
    """A line from `peak / 25` to `peak` over 30% of `total`, then a cosine to `peak / 10_000`."""

    peak: float
    total: int

    def __post_init__(self) -> None:
        require_at_least_zero(peak=self.peak)
        require_count(1, total=self.total)

    def __call__(self, step: int) -> float:
        """The rate at a step, counted from 0."""
        require_count(0, step=step)
        start, top = self.peak / 25, 0.3 * self.total
        if step < top:
            return start + (self.peak - start) * step / top
        return _cosine(self.peak, self.peak / 10_000, (step - top) / (self.total - top))


@dataclass(frozen=True)
class Warmup:
    """Another schedule, scaled by `(step + 1) / steps` until that reaches 1."""

    inner: Schedule
    steps: int

    def __post_init__(self) -> None:
        if not callable(self.inner):
            raise TypeError(f"Warmup wraps a schedule, such as Constant({self.inner!r})")
        require_count(0, steps=self.steps)

    def __call__(self, step: int) -> float:
        """The rate at a step, counted from 0."""
        require_count(0, step=step)
        return self.inner(step) * ((step + 1) / self.steps if step < self.steps else 1)


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * min(progress, 1))) / 2
