"""Means of metrics over batches of unlike sizes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from typedtensor._backend.dry import is_dry_run
from typedtensor._rules import dtypes
from typedtensor._tensor.tensor import Tensor


class Means:
    """Running means by name, in which each batch counts by its weight."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[float, float]] = {}  # of the weighted values, and the weights

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(self, metrics: Mapping[str, Tensor | float], weight: float = 1) -> None:
        """Count in a batch's metrics. A tensor stands for the mean of its elements."""
        if weight:  # the mean of nothing is NaN
            for name, value in metrics.items():
                self._add(name, _number(name, value) * weight, weight)

    def merge(self, other: "Means") -> None:
        """Count in all that another has counted."""
        for name, (total, weight) in other._sums.items():
            self._add(name, total, weight)

    def result(self) -> dict[str, float]:
        """Each metric's mean over the batches that had it."""
        return {name: total / weight for name, (total, weight) in self._sums.items()}

    def state_dict(self) -> dict[str, Any]:
        """The sums so far."""
        return dict(self._sums)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from the sums of a `state_dict`."""
        self._sums = {name: (total, weight) for name, (total, weight) in state_dict.items()}

    def _add(self, name: str, total: float, weight: float) -> None:
        old_total, old_weight = self._sums.get(name, (0.0, 0.0))
        self._sums[name] = old_total + total, old_weight + weight


def _number(name: str, value: object) -> float:
    if isinstance(value, Tensor) and not value.dtype.is_complex:
        if is_dry_run():  # there is nothing to read
            return 1.0
        mean = value.detach().to(dtypes.float64).mean() if value.ndim else value
        return float(mean._array.item())
    if isinstance(value, Real | np.bool_):
        return float(value)
    raise TypeError(f"the metric {name!r} must be a real number or tensor, got {value!r}")
