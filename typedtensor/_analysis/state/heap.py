"""Changing objects, in a way that can be taken back."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state.objects import ITEMS, MISSING, Dict, List, Slots

_CLOCK: Final = itertools.count()


class Entry(NamedTuple):
    """One slot, and a value that it had."""

    slots: Slots
    key: Any
    value: Value


class Mark(NamedTuple):
    """A moment that the heap can go back to."""

    position: int  # in the journal
    time: int


Entries: TypeAlias = dict[tuple[int, Any], Entry]


class Snapshot(NamedTuple):
    """The slots that had changed since some mark."""

    entries: Entries
    time: int


class Heap:
    """Makes and writes objects, and keeps a journal of writes to those older than `horizon`."""

    def __init__(self) -> None:
        self._journal: list[Entry] = []
        self.horizon = self.now()
        self.start = Mark(0, self.horizon)
        # For remembering calls: the birth of the oldest shared object that has been written.
        self.oldest_written: float = math.inf
        self.watched_until: float = -math.inf
        self.version = 0  # rises when an object older than `watched_until` changes

    def now(self) -> int:
        """A time after that of every object so far."""
        return next(_CLOCK)

    def birth(self, slots: Slots) -> int:
        """When an object was made. What an import makes was always there, however late it runs."""
        return slots.born if slots.maker is self else -1

    def slots(self, entries: Mapping[Any, Value] | None = None, *, is_shared: bool = True) -> Slots:
        """The slots of a new object."""
        slots = Slots(entries or ())
        slots.born, slots.maker, slots.is_shared = next(_CLOCK), self, is_shared
        return slots

    def list(
        self, items: Iterable[Value], kind: Literal["list", "set", "iterator"] = "list"
    ) -> List:
        """A new list."""
        return List(self.slots({ITEMS: tuple(items)}), kind)

    def dict(self, entries: Mapping[Any, Value] | None = None) -> Dict:
        """A new dict."""
        return Dict(self.slots(entries))

    def write(self, slots: Slots, key: object, value: Value) -> None:
        """Set a slot, or with MISSING drop it."""
        old = slots.get(key, MISSING)
        if old is not value:
            if self.birth(slots) < self.horizon:
                self._journal.append(Entry(slots, key, old))
            self._put(slots, key, value)

    def _put(self, slots: Slots, key: object, value: Value) -> None:
        if value is MISSING:
            slots.pop(key, None)
        else:
            slots[key] = value
        if slots.is_shared:
            self.oldest_written = min(self.oldest_written, self.birth(slots))
            self.version += self.birth(slots) < self.watched_until

    @property
    def position(self) -> int:
        """How long the journal is."""
        return len(self._journal)

    def mark(self) -> Mark:
        """Start keeping all that is needed to come back to now."""
        self.horizon = self.now()
        return Mark(len(self._journal), self.horizon)

    def before(self, position: int) -> Entries:
        """What each slot that has been written since a position held then."""
        found: Entries = {}
        for entry in self._journal[position:]:
            found.setdefault((id(entry.slots), entry.key), entry)
        return found

    def snapshot(self, position: int) -> Snapshot:
        """What each slot that has been written since a position holds now."""
        entries = {
            at: Entry(slots, key, slots.get(key, MISSING))
            for at, (slots, key, _) in self.before(position).items()
        }
        return Snapshot(entries, self.now())

    def undo(self, mark: Mark) -> None:
        """Go back to a mark. Objects that were made since stay as they are."""
        while len(self._journal) > mark.position:
            slots, key, old = self._journal.pop()
            if self.birth(slots) < mark.time:
                self._put(slots, key, old)
