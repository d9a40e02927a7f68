"""Datasets that can only be read in order, and their batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Generic, NamedTuple

from typedtensor.data._datasets import Dataset, Sample, Sample_co
from typedtensor.data._epoch import located


@Dataset.register
class IterableDataset(ABC, Generic[Sample_co]):
    """Samples in order. A subclass defines `__iter__`, and `__len__` if it knows that.

    Each worker of a loader iterates over a copy of its own, so `__iter__` should ask
    `get_worker_info()` and give only that worker's share.
    """

    @abstractmethod
    def __iter__(self) -> Iterator[Sample_co]: ...

    def __add__(self, other: IterableDataset[Sample]) -> ChainDataset[Sample_co | Sample]:
        return ChainDataset([self, other])


class ChainDataset(IterableDataset[Sample_co]):
    """The samples of several iterable datasets, one after another."""

    def __init__(self, datasets: Iterable[IterableDataset[Sample_co]]) -> None:
        self.datasets = list(datasets)
        for each in self.datasets:
            if not isinstance(each, IterableDataset):
                raise TypeError(
                    f"ChainDataset needs iterable datasets, got {type(each).__name__}; "
                    "ConcatDataset joins the others"
                )

    def __iter__(self) -> Iterator[Sample_co]:
        return chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(length_of, self.datasets))


def length_of(dataset: object) -> int:
    """How many samples a dataset has, if it says."""
    if not isinstance(dataset, Sized):
        raise TypeError(f"{type(dataset).__name__} has no __len__, so its length is unknown")
    return len(dataset)


class Pull(NamedTuple):
    """A request for a worker's next batch."""

    epoch_seed: int
    number: int
    loop: int  # tells apart the loops that persistent workers serve

    def __str__(self) -> str:
        return "its next batch"


class End(NamedTuple):
    """What a reader gives in place of a batch, once it has no more."""

    worker: int = 0


class IterableRecipe(NamedTuple):
    """How an iterable dataset becomes batches."""

    dataset: IterableDataset[Any]
    collate: Callable[[list[Any]], Any]
    batch_size: int
    drop_last: bool


class Reader:
    """One pass over one copy of a dataset."""

    def __init__(self, recipe: IterableRecipe, worker: int = 0) -> None:
        self._recipe, self._end = recipe, End(worker)
        self._samples: Iterator[Any] | None = None

    def batch(self, before_sample: Callable[[], None] = lambda: None) -> Any:
        """The next batch, or an `End`. `before_sample` may raise, to give up between two."""
        recipe, samples = self._recipe, []
        with located(f"while reading from {type(recipe.dataset).__name__}"):
            before_sample()
            if self._samples is None:
                self._samples = iter(recipe.dataset)
            for sample in islice(self._samples, recipe.batch_size):
                samples.append(sample)
                before_sample()
        if len(samples) < recipe.batch_size:
            self._samples = iter(())  # some iterators start again if they are asked again
            if recipe.drop_last or not samples:
                return self._end
        with located(f"while collating samples of {type(recipe.dataset).__name__}"):
            return recipe.collate(samples)


@dataclass
class Progress:
    """How far a loop over an iterable dataset has got."""

    seed: int
    batches: int = 0  # handed out so far
    is_complete: bool = False
