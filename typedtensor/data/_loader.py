"""Batches from a dataset."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

import numpy as np
from typing_extensions import TypeVar

from typedtensor._backend.dry import is_dry_run
from typedtensor._ops.creation.random import randint
from typedtensor._options import require_at_least_zero, require_count
from typedtensor._tensor.generator import Generator
from typedtensor.data._collation import default_collate, default_convert
from typedtensor.data._datasets import Indexable, Sample
from typedtensor.data._epoch import Plan, Recipe, Share, Task, are_integers
from typedtensor.data._gathering import Rows, as_rows
from typedtensor.data._iterable_loop import IterableLoop, read_by_workers, read_here
from typedtensor.data._iterables import IterableDataset, IterableRecipe, Progress, length_of
from typedtensor.data._pool import Pool, opened
from typedtensor.data._positions import Drawn, Planned, Source
from typedtensor.data._sampler_state import Journal
from typedtensor.data._samplers import (
    BatchSampler,
    Endless,
    RandomSampler,
    Sampler,
    SequentialSampler,
    cannot_adapt,
    length_if_known,
)
from typedtensor.data._streams import seeded
from typedtensor.data._worker import Setup

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

Batch_co = TypeVar("Batch_co", covariant=True, default=Any)

_Position: TypeAlias = Planned | Drawn


class _Loop(Iterator[Batch_co]):
    """An epoch's batches. Unlike a generator, it can be asked for more after one has failed."""

    def __init__(self, rest: Callable[[], Iterator[Batch_co]], position: _Position) -> None:
        self._rest, self._position = rest, position
        self._batches, self._has_failed = rest(), False

    def __len__(self) -> int:
        return len(self._position)

    def skip_to_last(self) -> None:
        """Pass over all but the last batch, without loading them."""
        self._position.skip_to_last()
        self._batches = self._rest()

    def __next__(self) -> Batch_co:
        if self._has_failed:  # skipped only now, so that a run saved at the error tries it again
            self._position.advance()
            self._batches, self._has_failed = self._rest(), False
        try:
            return next(self._batches)
        except StopIteration:
            raise
        except Exception:
            self._has_failed = True
            raise
        except BaseException:  # such as Ctrl-C, which is not the batch's fault
            self._batches = self._rest()
            raise


class DataLoader(Iterable[Batch_co], Generic[Batch_co]):
    """Iterates over a dataset in batches, once for each `for` loop.

    Each epoch draws one seed, from `generator` or else from the global stream. That seed decides
    the order and all that the dataset and `collate_fn` draw from typedtensor's, numpy's and
    Python's global streams. So the batches are the same for any `num_workers`, and an epoch can
    be resumed from its middle. A sampler is asked for each batch as it is loaded, so it may adapt.

    `num_workers` processes each keep `prefetch_factor` batches ready; after `timeout` seconds of
    waiting for one, unless that is 0, the loader gives up. They last for one loop, or with
    `persistent_workers` as long as the loader. Each first calls `worker_init_fn` with its number.
    A global stream which that seeds goes on from there, in place of the epoch's seed.

    An `IterableDataset` is read in its own order, by each worker in turn. With `batch_size=None`,
    each sample is handed out alone, through `collate_fn` or else `default_convert`.

    `pin_memory` and `pin_memory_device` are accepted so that code ports: transfers need no pinned
    memory. `in_order=False` allows any order, and the batches still come in theirs.
    """

    _share = Share()  # a trainer sets it, to divide the batches among ranks
    _latest_size = 0  # of the whole batch that was handed out last

    def __init__(
        self,
        dataset: Indexable[Sample] | IterableDataset[Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Sampler[Any] | None = None,
        *,
        batch_sampler: Sampler[Iterable[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[list[Sample]], Batch_co] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if isinstance(dataset, IterableDataset):
            if shuffle or sampler is not None or batch_sampler is not None:
                raise ValueError(
                    "an IterableDataset decides the order, so it cannot go with shuffle, sampler "
                    "or batch_sampler"
                )
        elif not hasattr(dataset, "__getitem__") or (
            sampler is None and batch_sampler is None and not hasattr(dataset, "__len__")
        ):
            raise TypeError(
                "a dataset needs __getitem__ and __len__, or to derive from IterableDataset, and "
                f"{type(dataset).__name__} does neither"
            )
        if batch_size is None and drop_last:
            raise ValueError("batch_size=None makes no batches, so it cannot go with drop_last")
        if shuffle and sampler is not None:
            raise ValueError("a sampler decides the order, so it cannot go with shuffle=True")
        if batch_sampler is not None and (
            batch_size != 1 or shuffle or sampler is not None or drop_last
        ):
            raise ValueError(
                "a batch_sampler decides the batches, so it cannot go with batch_size, shuffle, "
                "sampler or drop_last"
            )
        for each in (sampler, batch_sampler):
            if not isinstance(each, Iterable | None) and not hasattr(each, "__getitem__"):
                raise TypeError(f"a sampler must be iterable, and {type(each).__name__} is not")
        prefetch = 2 if prefetch_factor is None else prefetch_factor
        require_count(
            1, batch_size=1 if batch_size is None else batch_size, prefetch_factor=prefetch
        )
        require_count(0, num_workers=num_workers)
        require_at_least_zero(timeout=timeout)
        self.dataset: Any = dataset
        by_default = default_convert if batch_size is None else default_collate
        self.collate_fn: Callable[[Any], Batch_co] = collate_fn or by_default
        self._is_batched = batch_size is not None
        is_sized = batch_size is not None and batch_sampler is None
        self.batch_size: int | Any = int(batch_size or 1) if is_sized else None
        self.drop_last, self.shuffle, self.generator = drop_last, bool(shuffle), generator
        self._own_sampler = _default_sampler(dataset, self.shuffle, generator)
        self._own_options = dict(vars(self._own_sampler))
        self.sampler: Any = self._own_sampler if sampler is None else sampler
        self._own_batches = BatchSampler(self.sampler, self.batch_size or 1, drop_last)
        self.batch_sampler: Any = self._own_batches if is_sized else batch_sampler
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch, timeout
        self.worker_init_fn, self.multiprocessing_context = worker_init_fn, multiprocessing_context
        self.persistent_workers, self.pin_memory = persistent_workers, pin_memory
        self.pin_memory_device, self.in_order = pin_memory_device, in_order
        self._pool: Pool | None = None  # of persistent workers
        self._epoch, self._journal = 0, Journal()
        self._position: _Position | Progress | None = (
            None  # in the latest epoch, until that is over
        )
        self._resuming = False

    if not TYPE_CHECKING:  # or mypy would let any attribute be set

        def __setattr__(self, name: str, value: Any) -> None:
            super().__setattr__(name, value)
            if name in ("sampler", "batch_size", "drop_last") and "_own_batches" in vars(self):
                setattr(self._own_batches, name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}  # a copy starts workers of its own

    @property
    def epoch(self) -> int:
        """How many loops over this loader have run to their end. Loading a state restores it."""
        return self._epoch

    def __len__(self) -> int:
        source = self._source()
        items = self.dataset if source.sampler is None else source.sampler
        return source.batch_count(length_of(items))

    def __iter__(self) -> Iterator[Batch_co]:
        if self._position is None or not self._resuming:
            self._end_if_complete()
            seed = randint(0, 2**62, (), generator=self.generator).item()
            self._position = self._start(self._share.agreed(seed))
        self._resuming = False
        if isinstance(position := self._position, Progress):
            end = partial(self._end_if_latest, position)
            return IterableLoop(self._answers(position.seed), position, end)
        if isinstance(position, Drawn):
            position.begin()
            position.draw_ahead(self.num_workers * self.prefetch_factor)
        return _Loop(partial(self._handed_out, position), position)

    def state_dict(self) -> dict[str, Any]:
        """Where the latest loop over this loader has got to."""
        position = self._position
        state = {
            "settings": self._settings(),
            "epoch": self._epoch,
            "seed": None if position is None else position.seed,
            "batches": 0 if position is None else position.batches,
            "generator": None if self.generator is None else self.generator.get_state(),
        }
        if isinstance(position, Planned | Drawn) and self._source().sampler is not None:
            state["plan"] = position.saved()  # a sampler may not repeat it
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next loop go on from a saved place. If that does not fit, nothing changes."""
        if missing := sorted({"settings", "epoch", "seed", "batches", "generator"} - {*state_dict}):
            raise ValueError(f"this is not a DataLoader's state: it lacks {', '.join(missing)}")
        if (state_dict["generator"] is None) != (self.generator is None):
            raise ValueError("only one of this loader and the saved one has a generator")
        # Between epochs there is no place to lose, so the batch size and the data may change.
        position = None if state_dict["seed"] is None else self._saved_position(state_dict)
        if self.generator is not None:
            self.generator.set_state(state_dict["generator"].cpu())
        self._epoch, self._position, self._resuming = state_dict["epoch"], position, True

    def _start(self, seed: int, batches: int = 0) -> _Position | Progress:
        if isinstance(self.dataset, IterableDataset):
            return Progress(seed, batches)
        source = self._source()
        if source.batch_size and (source.sampler is None or cannot_adapt(source.sampler)):
            return Planned(seed, self._plan(source, seed), batches)
        return Drawn(source, self.dataset, self._journal, seed, batches)

    def _saved_position(self, state: Mapping[str, Any]) -> _Position | Progress:
        if state["settings"] != self._settings():
            raise ValueError(
                f"cannot resume in mid-epoch: the saved loader had {state['settings']}, and "
                f"this one has {self._settings()}"
            )
        if "plan" not in state:
            return self._start(state["seed"], state["batches"])
        if isinstance(saved := state["plan"], Mapping):
            if (source := self._source()).sampler is None:
                raise ValueError("cannot resume in mid-epoch: only the saved loader had a sampler")
            return Drawn(
                source, self.dataset, self._journal, state["seed"], state["batches"], saved
            )
        plan = Plan(*(each.cpu().numpy() for each in saved))
        return Planned(state["seed"], plan, state["batches"])

    def _source(self) -> Source:
        batches = self.batch_sampler
        if batches is None:
            source = Source(self.sampler, 1, False)
        elif batches is self._own_batches:
            source = Source(batches.sampler, batches.batch_size, batches.drop_last)
        else:
            return Source(batches, None, False)
        is_default = source.sampler is self._own_sampler and all(
            getattr(source.sampler, name) is value for name, value in self._own_options.items()
        )
        return source._replace(sampler=None) if is_default else source

    def _settings(self) -> dict[str, Any]:
        sampler, batch_size, drop_last = self._source()
        options = {"batch_size": batch_size, "shuffle": self.shuffle, "drop_last": drop_last}
        if isinstance(self.dataset, IterableDataset):
            return {"num_workers": self.num_workers, **options}
        samples = self.dataset if sampler is None or batch_size is None else sampler
        return {"samples": length_if_known(samples), **options}

    def _plan(self, source: Source, seed: int) -> Plan:
        if source.sampler is not None:
            with seeded(seed):
                order = np.fromiter(source.sampler, np.int64)
        elif self.shuffle:
            order = np.random.default_rng(seed).permutation(len(self.dataset))
        else:
            order = np.arange(len(self.dataset))
        edges = np.arange(source.batch_count(len(order)) + 1) * (source.batch_size or 1)
        return Plan(order, np.minimum(edges, len(order)))

    def _handed_out(self, position: _Position) -> Iterator[Batch_co]:
        try:
            is_over = isinstance(position, Planned) and position.is_complete
            for batch in () if is_over else self._batches(position):
                self._latest_size = position.advance()
                yield batch
            if isinstance(position, Drawn):
                position.raise_any_error()
        finally:  # and no sooner: a run saved in the last batch has yet to do what follows the loop
            self._end_if_latest(position)

    def _end_if_latest(self, position: _Position | Progress) -> None:
        if position is self._position:
            self._end_if_complete()

    def _end_if_complete(self) -> None:
        if self._position is not None and self._position.is_complete:
            self._epoch, self._position = self._epoch + 1, None

    def _collate(self) -> Callable[[list[Any]], Any]:
        return self.collate_fn if self._is_batched else partial(_alone, self.collate_fn)

    def _batches(self, position: _Position) -> Iterator[Any]:
        has_setup = self.num_workers and self.worker_init_fn is not None
        may_gather = self._collate() is default_collate and not has_setup
        recipe = Recipe(self.dataset, self._collate(), self._is_batched)
        if may_gather and (rows := as_rows(self.dataset)):
            # One gather for each tensor takes less time than a worker would need to send it.
            return self._gathered(rows, recipe, position)
        if self.num_workers and not is_dry_run():
            return self._from_workers(recipe, position)
        return (_loaded(recipe, task) for task in self._tasks(position))

    def _tasks(self, position: _Position) -> Iterator[Task]:
        return (task._replace(indices=self._share.of(task.indices)) for task in position.tasks())

    def _gathered(self, rows: Rows, recipe: Recipe, position: _Position) -> Iterator[Any]:
        ahead = self.num_workers * self.prefetch_factor
        if isinstance(position, Planned):
            for number in range(position.batches, len(position)):
                indices = self._share.of(position.plan.indices(number))
                yield rows.batch(indices, as_worker=ahead > 0)
            return
        for task in self._tasks(position):
            position.draw_ahead(1 + ahead)  # as it would be for workers
            if are_integers(task.indices):
                yield rows.batch(np.array(task.indices, np.int64), as_worker=ahead > 0)
            else:
                yield _loaded(recipe, task)

    def _from_workers(self, recipe: Recipe, position: _Position) -> Iterator[Any]:
        with self._workers(recipe, position.seed) as pool:
            for answer in pool.answers(self._tasks(position), self.prefetch_factor, self.timeout):
                yield opened(answer)

    def _answers(self, seed: int) -> Iterator[Any]:
        """An iterable dataset's batches, with a `Failure` in place of each that has an error."""
        _, batch_size, drop_last = self._source()
        recipe = IterableRecipe(self.dataset, self._collate(), batch_size or 1, drop_last)
        if self.num_workers and not is_dry_run():
            with self._workers(recipe, seed) as pool:
                yield from read_by_workers(pool, seed, self.prefetch_factor, self.timeout)
        else:
            yield from read_here(recipe, seed)

    @contextmanager
    def _workers(self, recipe: Recipe | IterableRecipe, seed: int) -> Iterator[Pool]:
        require_count(1, num_workers=self.num_workers, prefetch_factor=self.prefetch_factor)
        pool = self._pool
        if pool is None or not pool.is_open:
            setup = Setup(recipe, self.num_workers, self.worker_init_fn, seed)
            pool = Pool(setup, self.multiprocessing_context)
        self._pool = pool if self.persistent_workers else None
        try:
            yield pool
        finally:
            if pool is not self._pool:
                pool.close()


def _alone(convert: Callable[[Any], Any], samples: list[Any]) -> Any:
    return convert(samples[0])


def _loaded(recipe: Recipe, task: Task) -> Any:
    with seeded(*task.entropy):
        return recipe.batch(task.indices)


def _default_sampler(dataset: Any, shuffle: bool, generator: Generator | None) -> Sampler[Any]:
    """What `loader.sampler` shows. While it is left as it is, the epoch's seed gives the order."""
    if isinstance(dataset, IterableDataset):
        return Endless()
    if shuffle and len(dataset):
        return RandomSampler(dataset, generator=generator)
    return SequentialSampler(dataset)
