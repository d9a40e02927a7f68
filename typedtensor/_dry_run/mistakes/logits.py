"""Probabilities passed to a loss that wants logits, and the other way round."""

from typing import Final, NamedTuple

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.events import Done, Events
from typedtensor._dry_run.mistakes.finding import Detector
from typedtensor._dry_run.tensor_map import TensorMap
from typedtensor._rules.suspicions import PROBABILITIES, WANTED, wrong_input

_SCORES: Final = frozenset({"linear", "conv1d", "conv2d", "conv3d"})
# Besides those that only move elements, the ops after which values are still of the same kind.
_KEEPING: Final = frozenset(
    {"clamp", "dropout", "index", "index_select", "interpolate", "mean", "adaptive_avg_pool2d"}
)
_MOVING: Final = ("typedtensor._ops.shape.", "typedtensor._ops.conversion.casts")


class _Source(NamedTuple):
    op: str
    site: Site


class Logits(Detector):
    """Follows what each softmax, sigmoid and last layer gives to the loss that it reaches."""

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self._sources = TensorMap[_Source]()

    def computed(self, done: Done) -> None:
        source = self._sources.get(done.inputs[0]) if done.inputs else None
        if source is not None and done.name in WANTED:
            self._check(done.name, source)
        if done.name in PROBABILITIES or done.name in _SCORES:
            source = _Source(done.name, dry.caller())
        elif source is not None and not _keeps(done, source):
            source = None
        for result in done.results:
            if source is None:
                self._sources.discard(result)  # the op may have been in place
            else:
                self._sources[result] = source

    def _check(self, loss: str, source: _Source) -> None:
        if message := wrong_input(loss, source.op, f" at {source.site}"):
            self._report(dry.caller(), "loss-input", message)


def _keeps(done: Done, source: _Source) -> bool:
    if done.name == "log_softmax":  # of probabilities, it is the same mistake in two steps
        return source.op in PROBABILITIES
    return done.name in _KEEPING or done.call.op.function.__module__.startswith(_MOVING)
