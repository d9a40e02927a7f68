"""A loop's place in an epoch, whose batches are planned at its start or drawn as it goes."""

import copy
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any, Final, NamedTuple

import numpy as np

from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._datasets import refuse_mask
from typedtensor.data._epoch import Plan, Task, are_integers, digest
from typedtensor.data._plain_values import NotPlainError, copied, loaded, stored
from typedtensor.data._sampler_state import Journal, bring_up_to_date
from typedtensor.data._samplers import batch_count, length_if_known
from typedtensor.data._streams import OwnStreams

# These run none of the program's code, and can be copied.
_PLAIN_ITERATORS: Final[tuple[type, ...]] = (type(iter([])), type(iter(())), type(iter(range(0))))


class Source(NamedTuple):
    """Where a loader's indices come from."""

    sampler: Any  # None for the dataset's own order, or a shuffle of it
    batch_size: int | None  # None if the sampler gives whole batches
    drop_last: bool

    def batch_count(self, items: int) -> int:
        """How many batches so many of the sampler's items make."""
        return batch_count(items, self.batch_size or 1, self.drop_last)

    def next_batch(self, items: Iterator[Any]) -> list[Any] | None:
        """The indices of a batch, or None after the last."""
        if self.batch_size is not None:
            batch = list(islice(items, self.batch_size))
            is_kept = len(batch) >= (self.batch_size if self.drop_last else 1)
            return _as_indices(batch) if is_kept else None
        for given in items:
            if not (batch := list(given)):  # a copy, as the sampler may refill one list
                raise ValueError("the batch_sampler gave a batch with no samples")
            return _as_indices(batch)
        return None


@dataclass
class Planned:
    """A place among batches that are all known."""

    seed: int
    plan: Plan
    batches: int = 0  # handed out so far

    def __len__(self) -> int:
        return len(self.plan.edges) - 1

    @property
    def is_complete(self) -> bool:
        """Whether every batch has been handed out."""
        return self.batches >= len(self)

    def tasks(self) -> Iterator[Task]:
        """The batches that have yet to be handed out."""
        numbers = range(self.batches, len(self))
        return (Task(self.seed, number, self.plan.indices(number).tolist()) for number in numbers)

    def advance(self) -> int:
        """Count a batch as handed out, and return its size."""
        self.batches += 1
        return len(self.plan.indices(self.batches - 1)) if self.batches <= len(self) else 0

    def skip_to_last(self) -> None:
        """Count all but the last batch as handed out."""
        self.batches = max(self.batches, len(self) - 1)

    def saved(self) -> tuple[Tensor, ...]:
        """The plan, as tensors."""
        return tuple(map(from_numpy, self.plan))


class Drawn:
    """A place among batches that a sampler gives when asked, so that it can adapt to the run."""

    def __init__(
        self,
        source: Source,
        dataset: object,
        journal: Journal,
        seed: int,
        batches: int = 0,
        saved: Mapping[str, Any] | None = None,
    ) -> None:
        self.seed, self.batches = seed, batches  # handed out so far
        self._source, self._dataset, self._saved = source, dataset, saved
        self._streams = OwnStreams(seed)
        self._items: Iterator[Any] = iter(())
        self._journal = journal
        self._length: int | None = None
        self._waiting = deque[list[Any]]()  # drawn, and not yet handed out
        self._digest = 0  # of all that were drawn
        self._is_exhausted = False
        self._error: Exception | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        place = self.seed, self.batches, self._progress()
        return Drawn, (self._source, self._dataset, self._journal, *place)

    def __len__(self) -> int:
        return self._source.batch_count(len(self._source.sampler))

    @property
    def is_complete(self) -> bool:
        """Whether every batch has been handed out, as far as is known without asking for more."""
        is_at_end = self._is_exhausted or self.batches == self._length
        return is_at_end and not self._waiting and self._error is None

    def begin(self) -> None:
        """Start the sampler, and bring it to the saved place if there is one."""
        sampler, saved = self._source.sampler, self._saved
        self._journal.open(sampler, self._dataset, None if saved is None else saved["sampler"])
        with self._streams.in_use():
            self._items = iter(sampler)
            if (items := length_if_known(sampler)) is not None:
                self._length = self._source.batch_count(items)
        if saved is not None:
            self._catch_up(saved)
        self._saved = None

    def draw_ahead(self, wanted: int) -> None:
        """Have so many batches waiting. An error is kept until those before it are handed out."""
        while len(self._waiting) < wanted and not self._is_exhausted and self._error is None:
            try:
                with self._own_streams():
                    self._draw()
            except Exception as error:
                self._error = error

    def tasks(self) -> Iterator[Task]:
        """The batches that have yet to be handed out, each drawn when it is asked for."""
        for number in count(self.batches):
            place = number - self.batches
            self.draw_ahead(place + 1)
            if place >= len(self._waiting):
                return
            yield Task(self.seed, number, list(self._waiting[place]))

    def raise_any_error(self) -> None:
        """Raise what ended `tasks` early."""
        error, self._error = self._error, None
        if error is not None:
            raise error

    def advance(self) -> int:
        """Count a batch as handed out, and return its size."""
        if not self._waiting:  # the sampler itself failed
            return 0
        self.batches += 1
        return len(self._waiting.popleft())

    def skip_to_last(self) -> None:
        """Count all but the last batch as handed out, if the sampler says how many there are."""
        for _ in range(self.batches + 1, self._length or 0):
            self.draw_ahead(1)
            self.advance()

    def saved(self) -> tuple[Tensor, ...] | Mapping[str, Any]:
        """A plan if the rest can be seen without drawing it, and else the way back to here."""
        if self._saved is None and isinstance(self._items, _PLAIN_ITERATORS):
            items, rest = copy.copy(self._items), list(self._waiting)
            rest += iter(lambda: self._source.next_batch(items), None)
            if are_integers(order := list(chain(*rest))):
                edges = np.cumsum([0] * (self.batches + 1) + list(map(len, rest)))
                return Planned(self.seed, Plan(np.array(order, np.int64), edges)).saved()
        return self._progress()

    def _progress(self) -> Mapping[str, Any]:
        if self._saved is not None:
            return self._saved
        drawn = self.batches + len(self._waiting)
        progress = {
            "drawn": drawn,
            "is_exhausted": self._is_exhausted,
            "digest": self._digest,
            "streams": stored(self._streams.place),
            # Before the first draw, nothing shows which variables matter.
            "sampler": self._journal.changes(self._source.sampler, self._dataset, not drawn),
        }
        with suppress(NotPlainError):  # they are drawn again, then
            progress["waiting"] = stored(copied(self._waiting))
        return progress

    def _catch_up(self, saved: Mapping[str, Any]) -> None:
        sampler = self._source.sampler
        with self._own_streams():
            for number in range(saved["drawn"] + saved["is_exhausted"]):
                self._draw()
                if number < self.batches:
                    self._waiting.clear()
        was_updated = bring_up_to_date(sampler, self._dataset, saved["sampler"])
        if self._digest != saved["digest"] and not was_updated:
            warnings.warn(
                f"{type(sampler).__name__} did not repeat the batches that it gave before the "
                "loader was saved, so the rest of this epoch may differ from the saved run's; "
                "keep what decides its order in its attributes",
                stacklevel=4,
            )
        if "waiting" in saved:
            self._waiting = deque(loaded(saved["waiting"]))
        self._digest, self._streams.place = saved["digest"], loaded(saved["streams"])

    def _own_streams(self) -> AbstractContextManager[None]:
        is_plain = isinstance(self._items, _PLAIN_ITERATORS) and self._source.batch_size
        return nullcontext() if is_plain else self._streams.in_use()

    def _draw(self) -> None:
        if (indices := self._source.next_batch(self._items)) is None:
            self._is_exhausted = True
        else:
            self._waiting.append(indices)
            self._digest = digest((self._digest, indices[0], indices[-1]))


def _as_indices(given: list[Any]) -> list[Any]:
    if are_integers(given):
        return given
    indices = list(map(_as_index, given))
    refuse_mask(set(map(type, indices)))
    return indices


def _as_index(index: Any) -> Any:
    if isinstance(index, np.integer) or (isinstance(index, Tensor) and not index.ndim):
        return index.item()
    return list(index) if type(index) is list else index
