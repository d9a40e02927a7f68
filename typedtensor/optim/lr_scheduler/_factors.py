"""Schedulers that multiply the rates by a factor."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from typedtensor._options import require_above_zero, require_at_least_zero, require_fraction
from typedtensor.optim._optimizer import Optimizer
from typedtensor.optim.lr_scheduler._base import LRScheduler

Factor: TypeAlias = Callable[[int], float]


class _ByFunctions(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas: list[Factor] = self._for_each_group("lr_lambda", lr_lambda)
        for each in self.lr_lambdas:
            if not callable(each):
                raise TypeError(f"lr_lambda must be a function, got {type(each).__name__}")
        super().__init__(optimizer, last_epoch)

    def _scaled(self, rates: Sequence[float]) -> list[float]:
        pairs = zip(rates, self.lr_lambdas, strict=False)  # a later group is refused by `step`
        return [rate * factor(self.last_epoch) for rate, factor in pairs]


class LambdaLR(_ByFunctions):
    """The first rate times `lr_lambda(step)`. Each group may have a function of its own."""

    def get_lr(self) -> list[float]:
        """Each group's rate for step `last_epoch`."""
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_ByFunctions):
    """The previous rate times `lr_lambda(step)`. Each group may have a function of its own."""

    def get_lr(self) -> list[float]:
        """Each group's rate for step `last_epoch`."""
        return self._rates() if self._is_initial else self._scaled(self._rates())


class _ByFormula(LRScheduler):
    """Scales the present rates, so that it composes with whatever else changes them."""

    def _factor(self, step: int) -> float:
        """The rate at a step over the first rate."""
        raise NotImplementedError

    def _change(self, step: int) -> float:
        """The rate at a step over the one before. Factors may underflow, so it is not theirs."""
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        """Each group's rate for step `last_epoch`."""
        change = self._change(self.last_epoch)
        return [rate * change for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        factor = self._factor(self.last_epoch)
        return [rate * factor for rate in self.base_lrs]


class StepLR(_ByFormula):
    """Multiplies the rate by `gamma` after each `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        require_above_zero(step_size=step_size)
        require_at_least_zero(gamma=gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.gamma ** (step // self.step_size)

    def _change(self, step: int) -> float:
        return self.gamma if step and not step % self.step_size else 1


class MultiStepLR(_ByFormula):
    """Multiplies the rate by `gamma` at each of the steps in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        require_at_least_zero(gamma=gamma)
        self.milestones: dict[int, int] = Counter(milestones)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.gamma ** sum(times for at, times in self.milestones.items() if at <= step)

    def _change(self, step: int) -> float:
        return self.gamma ** self.milestones.get(step, 0)


class ExponentialLR(_ByFormula):
    """Multiplies the rate by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        require_at_least_zero(gamma=gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.gamma**step

    def _change(self, step: int) -> float:
        return 1 if self._is_initial else self.gamma


class ConstantLR(_ByFormula):
    """The rate times `factor` for the first `total_iters` steps, and then the rate itself."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_fraction(factor=factor)
        require_at_least_zero(total_iters=total_iters)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return self.factor if step < self.total_iters else 1

    def _change(self, step: int) -> float:
        if not step:
            return self.factor
        if step == self.total_iters and not self.factor:
            raise ValueError("ConstantLR cannot undo a factor of 0; end it with a SequentialLR")
        return 1 / self.factor if step == self.total_iters else 1


class LinearLR(_ByFormula):
    """The rate times a factor that goes from `start_factor` to `end_factor` in `total_iters`."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_fraction(start_factor=start_factor, end_factor=end_factor)
        require_above_zero(start_factor=start_factor)
        require_at_least_zero(total_iters=total_iters)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        done = _progress(step, self.total_iters)
        return self.start_factor * (1 - done) + self.end_factor * done

    def _change(self, step: int) -> float:
        if not step:
            return self.start_factor
        if self._is_initial or step > self.total_iters:
            return 1
        return self._factor(step) / self._factor(step - 1)


class PolynomialLR(_ByFormula):
    """The rate times `(1 - step / total_iters) ** power`, and 0 from then on."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        require_at_least_zero(total_iters=total_iters, power=power)
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, step: int) -> float:
        return float((1 - _progress(step, self.total_iters)) ** self.power)

    def _change(self, step: int) -> float:
        left = self.total_iters - step
        return 1 if self._is_initial or left < 0 else float((left / (left + 1)) ** self.power)


def _progress(step: int, total: int) -> float:
    return step / total if step < total else 1
