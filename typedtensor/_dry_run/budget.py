"""Cutting a script's loops and loaders short, and keeping count of what was left out."""

import dis
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any, Final

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.context import tensors_in
from typedtensor._dry_run.events import Events, Watcher
from typedtensor._tensor.base import Tensor
from typedtensor.data import DataLoader, default_collate
from typedtensor.data._samplers import length_if_known
from typedtensor.nn import Module
from typedtensor.optim import Optimizer

# Gradients that pile up for longer than this are not waiting for a step.
_MOST_ACCUMULATIONS: Final = 64
# How far a dataset of unknown length is read in search of its last batch.
_MOST_BATCHES_SEARCHED: Final = 64
# A loop that trains nothing may be building a sequence, and is left whole if it is cheap.
_CALLS_PER_STEP: Final = 300
# A short list is of phases or settings, each of which may take another path.
_MOST_CHOICES: Final = 8
_LOOPING: Final = frozenset({"FOR_ITER", "SEND"})


class BudgetSpent(BaseException):
    """Ends a script whose loop cannot be cut short, as it is in a library."""


@dataclass(frozen=True)
class Cut:
    """A loop or a loader that gave less than it would have."""

    site: Site
    unit: str
    given: int
    total: int | None


class Budget(Watcher):
    """Counts steps: those of optimizers, or the backward passes of a script that has none."""

    def __init__(self, events: Events, steps: int) -> None:
        self.limit, self.steps = steps, 0
        self.cuts: dict[tuple[Site, str], Cut] = {}
        self.calls = 0  # of any module
        self.passes: list[int] = []  # the id of each module that was called from outside any other
        self._events, self._has_optimizer, self._pending = events, False, 0

    @property
    def is_accumulating(self) -> bool:
        """Whether gradients are being summed for a step that is yet to come."""
        return self._has_optimizer and 0 < self._pending <= _MOST_ACCUMULATIONS

    def note(self, cut: Cut) -> None:
        """Keep the first cut at each line."""
        self.cuts.setdefault((cut.site, cut.unit), cut)

    def adopted(self, optimizer: Optimizer) -> None:
        self._has_optimizer = True

    def entering(self, module: Module) -> None:
        self.calls += 1
        if len(self._events.modules) == 1:
            self.passes.append(id(module))

    def accumulated(self, leaves: Sequence[Tensor]) -> None:
        self._pending += 1
        if not self.is_accumulating:
            self._count_step()

    def stepped(self, optimizer: Optimizer) -> None:
        self._pending = 0
        self._count_step()

    def _count_step(self) -> None:
        self.steps += 1
        if self.steps >= 10 * self.limit + 100:
            raise BudgetSpent


class Loop:
    """One run of one of the script's loops."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._turns = budget, 0
        self._first_step, self._first_call = budget.steps, budget.calls
        self._passes_seen = len(budget.passes)
        self._repeats: Counter[int] | None = None  # the turns in which each module has been called

    def goes_on(self) -> bool:
        """Count a turn that is about to begin, unless the loop is to end here."""
        if self._turns >= 2 and self._is_spent():
            self._budget.note(Cut(dry.caller(), "turns", self._turns, None))
            return False
        self._turns += 1
        return True

    def through(self, items: Iterable[Any]) -> Iterator[Any]:
        """The items of a `for` loop. A sequence that is cut short still gives its last."""
        if isinstance(items, list | tuple | dict) and len(items) <= _MOST_CHOICES:
            yield from items
            return
        for item in items:
            if self._turns >= 2 and self._is_spent():
                is_sequence = isinstance(items, range | list | tuple)
                total = length_if_known(items) if isinstance(items, Sized) else None
                if total != (given := self._turns + 1):
                    self._budget.note(Cut(dry.caller(), "turns", given, total))
                yield items[-1] if is_sequence else item  # type: ignore[index]
                return
            self._turns += 1
            yield item

    def _is_spent(self) -> bool:
        budget = self._budget
        if budget.steps > self._first_step:
            return budget.steps >= budget.limit and not budget.is_accumulating
        if self._passes_seen == len(budget.passes):
            return False
        self._repeats = self._repeats or Counter()
        self._repeats.update(set(budget.passes[self._passes_seen :]))
        self._passes_seen = len(budget.passes)
        is_long = budget.calls - self._first_call >= budget.limit * _CALLS_PER_STEP
        return is_long and max(self._repeats.values()) >= budget.limit


class Epoch(Iterator[Any]):
    """A loader's first batch and its last. Asked with `next`, it gives each in turn."""

    def __init__(
        self,
        events: Events,
        budget: Budget,
        is_cut: bool,
        begin: Callable[[DataLoader[Any]], Iterator[Any]],
        loader: DataLoader[Any],
    ) -> None:
        self._events, self._budget, self._may_skip = events, budget, is_cut
        self._loader, self._batches = loader, begin(loader)
        self._given, self._samples, self._has_skipped = 0, 0, False

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        caller = sys._getframe(1)
        is_looping = dis.opname[caller.f_code.co_code[caller.f_lasti]] in _LOOPING
        if self._given and is_looping and self._may_skip and not self._budget.is_accumulating:
            self._skip()
        batch = next(self._batches)
        is_stacked = self._loader.collate_fn is default_collate
        self._events.tell(
            "loaded", batch, None if self._given else self._loader.batch_size, is_stacked
        )
        self._given += 1
        self._samples += next((len(each) for each in tensors_in(batch) if each.ndim), 0)
        if self._has_skipped:
            self._note_cut()
        return batch

    def _skip(self) -> None:
        self._may_skip, count = False, length_if_known(self._loader)
        if count is not None and hasattr(self._batches, "skip_to_last"):
            self._batches.skip_to_last()
            self._has_skipped = count > self._given + 1
        else:
            rest = list(islice(self._batches, _MOST_BATCHES_SEARCHED))
            self._batches, self._has_skipped = iter(rest[-1:]), len(rest) > 1

    def _note_cut(self) -> None:
        site, loader = dry.caller(), self._loader
        self._budget.note(Cut(site, "batches", self._given, length_if_known(loader)))
        self._budget.note(Cut(site, "samples", self._samples, length_if_known(loader.dataset)))
