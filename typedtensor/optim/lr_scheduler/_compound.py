"""Schedulers that are made of others."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from typedtensor.optim._optimizer import Optimizer, require_keys, set_option
from typedtensor.optim.lr_scheduler._base import LRScheduler
from typedtensor.optim.lr_scheduler._plateau import ReduceLROnPlateau


class _Compound(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name, self._schedulers = type(self).__name__, list(schedulers)
        if not self._schedulers:
            raise ValueError(f"{name} needs at least one scheduler")
        for each in self._schedulers:
            if not isinstance(each, LRScheduler):
                raise TypeError(f"{name} needs schedulers, got {type(each).__name__}")
            if isinstance(each, ReduceLROnPlateau):
                raise ValueError(f"{name} has no metric for ReduceLROnPlateau; step that yourself")
        self._attach(self._schedulers[0].optimizer if optimizer is None else optimizer)
        if any(each.optimizer is not self.optimizer for each in self._schedulers):
            raise ValueError(f"{name} needs schedulers that all belong to its optimizer")

    def _check_state(self, saved: Mapping[str, Any]) -> None:
        super()._check_state(saved)
        require_keys(saved, "_schedulers", owner=self)
        if len(states := saved["_schedulers"]) != len(self._schedulers):
            raise ValueError(
                f"{type(self).__name__} has {len(self._schedulers)} schedulers, and the saved one "
                f"had {len(states)}"
            )
        for each, state in zip(self._schedulers, states, strict=True):
            each._check_state(state)

    def _leaves(self) -> Iterator[LRScheduler]:
        for each in self._schedulers:
            yield from each._leaves() if isinstance(each, _Compound) else [each]


class ChainedScheduler(_Compound):
    """Steps several schedulers of one optimizer at each step, in order."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        """Set the rates for the next step."""
        for each in self._schedulers:
            each.step()
        self._last_lr = self._rates()


class SequentialLR(_Compound):
    """One scheduler after another. At each of the `milestones`, the next starts from its step 0."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        self._milestones = list(milestones)
        if len(milestones) != len(schedulers) - 1 or self._milestones != sorted(milestones):
            raise ValueError(
                f"{len(schedulers)} schedulers need {len(schedulers) - 1} milestones in rising "
                f"order, got {self._milestones}"
            )
        turn = bisect_right(self._milestones, 0)
        if any(isinstance(each, _Compound) for each in self._schedulers[turn + 1 :]):
            raise ValueError("only the first of SequentialLR's schedulers can be made of others")
        self.last_epoch = last_epoch + 1
        # Each took its first step when it was built. Only the one whose turn it is should have.
        for group in optimizer.param_groups:
            set_option(group, "lr", group["initial_lr"])
        for each in self._leaves():
            each.last_epoch -= 1
        self._schedulers[turn]._initial_step()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        """Set the rates for the next step."""
        self.last_epoch += 1
        acting = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            acting._move(0)
        else:
            acting.step()
        self._last_lr = self._rates()
