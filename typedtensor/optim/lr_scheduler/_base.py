"""What all schedulers share. Attributes have PyTorch's names, so its states and subclasses fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from typedtensor.optim._optimizer import Optimizer, require_keys, set_option
from typedtensor.optim.lr_scheduler import _state

_T = TypeVar("_T")


class LRScheduler:
    """The base of schedulers. A subclass defines `get_lr`, from `last_epoch` and `base_lrs`.

    Building one sets the rates for step 0, and each `step()` those for the next. A `last_epoch`
    other than -1 goes on after that step, with an optimizer whose state has been loaded.
    """

    _step_count = 0
    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        if last_epoch == -1:
            for group in optimizer.param_groups:
                group.setdefault("initial_lr", float(group["lr"]))
        elif not all("initial_lr" in group for group in optimizer.param_groups):
            raise KeyError(
                f"last_epoch={last_epoch} resumes a schedule, and the optimizer has no initial_lr; "
                "load its state first"
            )
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> Sequence[float]:
        """Each group's rate for step `last_epoch`. `step` calls this; users call `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method")

    def get_last_lr(self) -> list[float]:
        """The rates that this scheduler last gave to the groups."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Set the rates for the next step, or for step `epoch`. Call it after the optimizer's."""
        self._step_count += 1
        self._move(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Its attributes, without the optimizer and any functions. Save the optimizer's too."""
        return _state.attributes(self)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in a `state_dict`, ours or PyTorch's. If it does not fit, nothing changes."""
        self._check_state(state_dict)
        _state.put_attributes(self, state_dict)

    def _check_state(self, saved: Mapping[str, Any]) -> None:
        if type(self).__module__.startswith(f"{__package__}."):  # a user's may have grown since
            required = [name for name in self.state_dict() if not name.startswith("_")]
            require_keys(saved, *required, owner=self)
        count = len(self.optimizer.param_groups)
        if (saved_count := len(saved.get("base_lrs", range(count)))) != count:
            raise ValueError(
                f"the saved scheduler had {saved_count} groups, and the optimizer has {count}"
            )

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__} needs an optimizer, got {type(optimizer).__name__}"
            )
        self.optimizer = optimizer
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _move(self, epoch: int | None) -> None:
        """Go on by one step, or jump to another."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates_by(self.get_lr if epoch is None else self._get_closed_form_lr)

    def _get_closed_form_lr(self) -> Sequence[float]:
        """The rates for step `last_epoch`, whatever the present ones are."""
        return self.get_lr()

    def _rates(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates_by(self, formula: Callable[[], Iterable[float]]) -> None:
        self._get_lr_called_within_step = True
        try:
            rates = list(map(float, formula()))
        finally:
            self._get_lr_called_within_step = False
        groups = self.optimizer.param_groups
        if len(rates) != len(groups):
            raise ValueError(
                f"{type(self).__name__} has rates for {len(rates)} groups, and the optimizer has "
                f"{len(groups)}; add groups before making the scheduler"
            )
        for group, rate in zip(groups, rates, strict=True):
            set_option(group, "lr", rate)
        self._last_lr = rates

    def _for_each_group(self, name: str, option: _T | Sequence[_T]) -> list[_T]:
        """An option that was given once for all groups, or once for each."""
        count = len(self.optimizer.param_groups)
        values = list(option) if isinstance(option, Sequence) else [option] * count
        if len(values) != count:
            raise ValueError(f"{name} has {len(values)} values, for {count} groups of parameters")
        return values
