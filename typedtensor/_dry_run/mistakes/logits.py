"""Probabilities passed to a loss that wants logits, and the other way round."""

from typing import Final, NamedTuple

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.events import Done, Events
from typedtensor._dry_run.mistakes.finding import Detector
from typedtensor._dry_run.tensor_map import TensorMap

_PROBABILITIES: Final = frozenset({"softmax", "softmin", "gumbel_softmax", "sigmoid", "sigmoid_"})
_SCORES: Final = frozenset({"linear", "conv1d", "conv2d", "conv3d"})
# What each loss wants, and the ops whose results are something else.
_WANTED: Final = {
    "cross_entropy": ("logits", _PROBABILITIES),
    "binary_cross_entropy_with_logits": ("logits", _PROBABILITIES),
    "multilabel_soft_margin_loss": ("logits", _PROBABILITIES),
    "nll_loss": ("log-probabilities", _PROBABILITIES | _SCORES),
    "kl_div": ("log-probabilities", _PROBABILITIES | _SCORES),
    "ctc_loss": ("log-probabilities", _PROBABILITIES | _SCORES),
    "binary_cross_entropy": ("probabilities", _SCORES),
}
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
        if source is not None and done.name in _WANTED:
            self._check(done.name, source)
        if done.name in _PROBABILITIES or done.name in _SCORES:
            source = _Source(done.name, dry.caller())
        elif source is not None and not _keeps(done, source):
            source = None
        for result in done.results:
            if source is None:
                self._sources.discard(result)  # the op may have been in place
            else:
                self._sources[result] = source

    def _check(self, loss: str, source: _Source) -> None:
        wanted, wrong = _WANTED[loss]
        if source.op not in wrong:
            return
        given = "probabilities" if source.op in _PROBABILITIES else "raw scores"
        fix = {
            "logits": f"leave out the {source.op}",
            "log-probabilities": "take the log_softmax of the scores",
            "probabilities": "use binary_cross_entropy_with_logits",
        }[wanted]
        message = f"{loss} wants {wanted}, and gets {given} from the {source.op} at {source.site}"
        self._report(dry.caller(), "loss-input", f"{message}; {fix}")


def _keeps(done: Done, source: _Source) -> bool:
    if done.name == "log_softmax":  # of probabilities, it is the same mistake in two steps
        return source.op in _PROBABILITIES
    return done.name in _KEEPING or done.call.op.function.__module__.startswith(_MOVING)
