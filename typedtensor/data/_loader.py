"""Batches from a dataset."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Protocol

import numpy as np
from typing_extensions import TypeVar

from typedtensor._backend.arrays import Array
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.intake import from_numpy
from typedtensor._tensor.random import randint
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._collation import default_collate
from typedtensor.data._datasets import Indexable, Sample, Subset, TensorDataset
from typedtensor.data._epoch import Epoch, seeded
from typedtensor.data._workers import WorkerOptions, prefetched

if TYPE_CHECKING:
    from multiprocessing.context import BaseContext

Batch_co = TypeVar("Batch_co", covariant=True, default=Any)


class Sampler(Protocol):
    """The indices of an epoch, in order: a list, a range, or anything else with these methods."""

    def __iter__(self) -> Iterator[int]: ...

    def __len__(self) -> int: ...


@dataclass
class _Position:
    seed: int
    batches: int = 0  # handed out so far


class DataLoader(Generic[Batch_co]):
    """Iterates over a dataset in batches, once for each `for` loop.

    Each epoch draws one seed, from `generator` or else from the global stream. That seed decides
    the order and all that the dataset and `collate_fn` draw from typedtensor's, numpy's and
    Python's global streams. So the batches are the same for any `num_workers`, and an epoch can
    be resumed from its middle.

    `num_workers` processes each keep `prefetch_factor` batches ready; after `timeout` seconds of
    waiting for one, unless that is 0, the loader gives up. `pin_memory` is accepted so that code
    ports, and changes no result.
    """

    def __init__(
        self,
        dataset: Indexable[Sample],
        batch_size: int = 1,
        shuffle: bool | None = None,
        sampler: Sampler | None = None,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Sample]], Batch_co] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
    ) -> None:
        if not hasattr(dataset, "__getitem__") or not hasattr(dataset, "__len__"):
            raise TypeError(
                f"a dataset needs __getitem__ and __len__, and {type(dataset).__name__} lacks one"
            )
        if shuffle and sampler is not None:
            raise ValueError("a sampler decides the order, so it cannot go with shuffle=True")
        prefetch = 2 if prefetch_factor is None else prefetch_factor
        for name, value, least in [
            ("batch_size", batch_size, 1),
            ("num_workers", num_workers, 0),
            ("prefetch_factor", prefetch, 1),
        ]:
            if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
                raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}")
        if timeout < 0:
            raise ValueError(f"timeout must be at least 0, got {timeout}")
        self.dataset: Indexable[Any] = dataset
        self.collate_fn: Callable[[list[Any]], Batch_co] = collate_fn or default_collate
        self.batch_size, self.drop_last = int(batch_size), drop_last
        self.shuffle, self.sampler, self.generator = bool(shuffle), sampler, generator
        self._workers = WorkerOptions(
            num_workers, prefetch, timeout, worker_init_fn, multiprocessing_context
        )
        self._epoch = 0
        self._position: _Position | None = None  # in the latest epoch, until its last batch
        self._resuming = False

    @property
    def num_workers(self) -> int:
        """How many processes load batches. With 0, this one does."""
        return self._workers.workers

    @property
    def epoch(self) -> int:
        """How many epochs have handed out their last batch. Loading a state restores it."""
        return self._epoch

    def __len__(self) -> int:
        whole, rest = divmod(self._sample_count(), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[Batch_co]:
        if self._position is None or not self._resuming:
            self._position = _Position(randint(0, 2**62, (), generator=self.generator).item())
        self._resuming = False
        seed = self._position.seed
        epoch = Epoch(self.dataset, self.collate_fn, self._order(seed), self.batch_size, seed)
        return self._handed_out(epoch, range(self._position.batches, len(self)), self._position)

    def state_dict(self) -> dict[str, Any]:
        """Where the latest loop over this loader has got to."""
        position = self._position
        return {
            "settings": self._settings(),
            "epoch": self._epoch,
            "seed": None if position is None else position.seed,
            "batches": 0 if position is None else position.batches,
            "generator": None if self.generator is None else self.generator.get_state(),
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next loop go on from a saved place. If that does not fit, nothing changes."""
        if missing := sorted(self.state_dict().keys() - state_dict.keys()):
            raise ValueError(f"this is not a DataLoader's state: it lacks {', '.join(missing)}")
        seed = state_dict["seed"]
        # Between epochs there is no place to lose, so the batch size and the data may change.
        if seed is not None and state_dict["settings"] != self._settings():
            raise ValueError(
                f"cannot resume in mid-epoch: the saved loader had {state_dict['settings']}, and "
                f"this one has {self._settings()}"
            )
        if (state_dict["generator"] is None) != (self.generator is None):
            raise ValueError("only one of this loader and the saved one has a generator")
        if self.generator is not None:
            self.generator.set_state(state_dict["generator"].cpu())
        self._epoch, self._resuming = state_dict["epoch"], True
        self._position = None if seed is None else _Position(seed, state_dict["batches"])

    def _sample_count(self) -> int:
        return len(self.dataset if self.sampler is None else self.sampler)

    def _settings(self) -> dict[str, Any]:
        options = {"batch_size": self.batch_size, "shuffle": self.shuffle}
        return {"samples": self._sample_count(), **options, "drop_last": self.drop_last}

    def _order(self, seed: int) -> Array:
        count = self._sample_count()
        if self.sampler is None:
            return (
                np.random.default_rng(seed).permutation(count) if self.shuffle else np.arange(count)
            )
        with seeded(seed):
            order = np.array(list(map(operator.index, self.sampler)), np.int64)
        if len(order) != count:
            raise ValueError(f"the sampler has length {count}, and gave {len(order)} indices")
        return order

    def _handed_out(self, epoch: Epoch, numbers: range, position: _Position) -> Iterator[Batch_co]:
        for batch in self._batches(epoch, numbers):
            position.batches += 1
            if position.batches == numbers.stop and position is self._position:
                self._epoch, self._position = self._epoch + 1, None
            yield batch

    def _batches(self, epoch: Epoch, numbers: range) -> Iterator[Any]:
        if self.collate_fn is default_collate and (rows := _as_rows(self.dataset, epoch.order)):
            # One gather for each tensor takes less time than a worker would need to send it.
            tensors, order = rows
            batches = map(replace(epoch, order=order).indices, numbers)
            return (_gathered(tensors, from_numpy(indices)) for indices in batches)
        if self.num_workers:
            return prefetched(epoch, numbers, self._workers)
        return (epoch.batch(number) for number in numbers)


def _as_rows(dataset: Any, order: Array) -> tuple[tuple[Tensor, ...], Array] | None:
    """The tensors and the rows of them that these samples are, if they are no more than that."""
    reader = type(dataset).__getitem__  # a subclass with its own may do anything
    if reader is Subset.__getitem__:
        return _as_rows(dataset.dataset, np.asarray(dataset.indices, np.int64)[order])
    return (dataset.tensors, order) if reader is TensorDataset.__getitem__ else None


def _gathered(tensors: tuple[Tensor, ...], rows: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor[rows.to(tensor.device)] for tensor in tensors)
