"""What the detectors of mistakes share."""

from collections.abc import Iterable
from typing import NamedTuple

from typedtensor._backend.dry import Site
from typedtensor._dry_run.events import Events, Watcher


class Finding(NamedTuple):
    """A mistake, at the line that shows it."""

    site: Site
    code: str
    message: str


class Detector(Watcher):
    """Watches for one kind of mistake."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._found: dict[tuple[Site, str], Finding] = {}

    def findings(self) -> Iterable[Finding]:
        """All that it has found, once the script is over."""
        return self._found.values()

    def _report(self, site: Site, code: str, message: str) -> None:
        self._found.setdefault((site, code), Finding(site, code, message))
