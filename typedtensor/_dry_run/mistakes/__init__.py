"""The mistakes that train without an error, and give a bad model."""

from typedtensor._dry_run.events import Events
from typedtensor._dry_run.mistakes.finding import Detector, Finding
from typedtensor._dry_run.mistakes.gradients import Gradients
from typedtensor._dry_run.mistakes.logits import Logits
from typedtensor._dry_run.mistakes.mixing import Mixing
from typedtensor._dry_run.mistakes.modes import Modes

__all__ = ["Detector", "Finding", "detectors"]


def detectors(events: Events) -> list[Detector]:
    """A detector of each kind."""
    return [Logits(events), Mixing(events), Gradients(events), Modes(events)]
