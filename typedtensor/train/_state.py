"""How far a run has come."""

from collections.abc import Mapping
from typing import Any, Final, TypeAlias

from typedtensor.train._metrics import Means

Row: TypeAlias = dict[str, float]

_VERSION: Final = 1


class State:
    """`step` and `epoch` count those that are complete. `history` has the rows of the log."""

    def __init__(self) -> None:
        self.step = 0
        self.epoch = 0
        self.history: list[Row] = []


class Ledger:
    """A `State`, and all else that the loop needs to go on from between any two steps."""

    def __init__(self) -> None:
        self.state = State()
        self.description: dict[str, Any] = {}  # of the run, to tell it from others
        self.unlogged = Means()  # the training metrics since the last row
        self.step_epoch = 0  # the epoch, from 1, that the latest step was in
        self.rate = 0.0  # the learning rate of the latest step
        self.validated = 0  # the step of the latest validation
        self.epoch_is_ending = False  # its batches are over, and what follows them is still to do
        self.stopped_under: tuple[int | None, int | None] | None = None  # the limits at a `stop`

    def state_dict(self) -> dict[str, Any]:
        """All but the step and the history, which a checkpoint has under their own names."""
        plain = {name: value for name, value in vars(self).items() if name != "state"}
        return plain | {
            "version": _VERSION,
            "epoch": self.state.epoch,
            "unlogged": self.unlogged.state_dict(),
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take on a `state_dict`, but for the description, which stays this run's."""
        require_known_version(state_dict)
        self.state.epoch = state_dict["epoch"]
        self.unlogged.load_state_dict(state_dict["unlogged"])
        for name in vars(self).keys() - {"state", "unlogged", "description"}:
            setattr(self, name, state_dict[name])


def require_known_version(saved: Mapping[str, Any]) -> None:
    """Refuse the state of a later trainer."""
    if saved["version"] > _VERSION:
        raise ValueError(
            f"the checkpoint is from a trainer of format version {saved['version']}, and this one "
            f"reads up to {_VERSION}; upgrade typedtensor"
        )
