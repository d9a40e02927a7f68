"""Evaluation with dropout or batch norm in training mode."""

from collections.abc import Iterable
from typing import Final

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.events import Done, Events, Pass
from typedtensor._dry_run.mistakes.finding import Detector, Finding
from typedtensor._tensor.registry import READS_VALUES

_DECISIONS: Final = frozenset({"argmax", "eq", "topk"})


class Modes(Detector):
    """Finds passes in training mode whose results are scored or read, and never trained on."""

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self._in_training_mode: dict[Pass, tuple[Site, str]] = {}
        self._scored: set[Pass] = set()
        self._has_trained = False

    def starting_backward(self) -> None:
        self._has_trained = True

    def computed(self, done: Done) -> None:
        self.computed_within(done)
        # Samples of images are drawn in training mode on purpose, and have more dims than scores.
        is_read = READS_VALUES in done.call.op.traits and all(each.ndim < 3 for each in done.inputs)
        if is_read or done.is_loss or done.name in _DECISIONS:
            self._scored |= self._events.origins_of(done.inputs)

    def computed_within(self, done: Done) -> None:
        current, modules = self._events.current_pass, self._events.modules
        if current is None or current in self._in_training_mode or not _is_in_training_mode(done):
            return
        what = "batch norm" if done.name == "batch_norm" else "dropout"
        if modules[0].training:
            message = f"{type(modules[0]).__name__} is evaluated with its {what} in training mode"
            self._in_training_mode[current] = current.stack[0], f"{message}; call .eval() first"
        elif not modules[-1].training and not _names_the_mode(done):  # or else it is meant
            message = f"this dropout stays on while {type(modules[-1]).__name__} is evaluated"
            self._in_training_mode[current] = dry.caller(), f"{message}; follow self.training"

    def findings(self) -> Iterable[Finding]:
        # A loop may end between a pass and its backward pass, so what counts is the line.
        trained = {(p.stack, p.is_recorded) for p in self._in_training_mode if p.is_trained}
        for each, (site, message) in self._in_training_mode.items():
            is_evaluation = self._has_trained or not each.is_recorded
            is_trained = (each.stack, each.is_recorded) in trained
            if is_evaluation and each in self._scored and not is_trained:
                self._report(site, "training-mode", message)
        return super().findings()


def _is_in_training_mode(done: Done) -> bool:
    if done.name == "batch_norm":
        return bool(done.argument("training")) and done.argument("running_mean") is not None
    return "dropout" in done.name and bool(done.argument("training") and done.argument("p"))


def _names_the_mode(done: Done) -> bool:
    return "training" in done.call.op.signature.bind(*done.call.args, **done.call.kwargs).arguments
