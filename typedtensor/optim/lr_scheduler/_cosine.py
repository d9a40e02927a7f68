"""Cosine annealing (Loshchilov and Hutter, 2017)."""

import math

from typedtensor._options import require_above_zero, require_at_least_zero, require_count
from typedtensor.optim._optimizer import Optimizer
from typedtensor.optim.lr_scheduler._base import LRScheduler


def height(progress: float) -> float:
    """Half a cosine, from 1 at a progress of 0 to 0 at a progress of 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """A cosine from the first rate down to `eta_min` at step `T_max`, after which it rises."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_max: int,  # noqa: N803 - PyTorch's spelling
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        require_above_zero(T_max=T_max)
        require_at_least_zero(eta_min=eta_min)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Each group's rate for step `last_epoch`, from its present one."""
        if self._is_initial:
            return self._rates()
        floor, rates = self.eta_min, self._rates()
        before, now = (height(step / self.T_max) for step in (self.last_epoch - 1, self.last_epoch))
        if before:
            return [floor + (rate - floor) * now / before for rate in rates]
        # At the bottom there is no height left to scale.
        pairs = zip(rates, self.base_lrs, strict=False)
        return [rate + (base - floor) * now for rate, base in pairs]

    def _get_closed_form_lr(self) -> list[float]:
        now = height(self.last_epoch / self.T_max)
        return [self.eta_min + (base - self.eta_min) * now for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine down to `eta_min` in `T_0` steps, then again, each `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,  # noqa: N803 - PyTorch's spelling
        T_mult: int = 1,  # noqa: N803
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        require_count(1, T_0=T_0, T_mult=T_mult)
        require_at_least_zero(eta_min=eta_min)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i = T_0  # the length of the present period
        self.T_cur: float = last_epoch  # the place in it
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Each group's rate at the present place in the period."""
        now = height(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * now for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Set the rates for the next step, or for `epoch`, which may have a fraction."""
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            self._seek(epoch or 0)
        self._set_rates_by(self.get_lr)

    def _seek(self, epoch: float) -> None:
        require_at_least_zero(epoch=epoch)
        place, period = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
        while place >= period:
            place, period = place - period, period * self.T_mult
        self.last_epoch, self.T_cur, self.T_i = math.floor(epoch), place, period
