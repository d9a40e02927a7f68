"""Weighted batches from any loader: this rank's share of them, from a place that can be saved."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import Any

from typedtensor.data import DataLoader, Dataset, IterableDataset
from typedtensor.data._epoch import Share
from typedtensor.data._positions import Drawn
from typedtensor.distributed import DistributedSampler
from typedtensor.train._job import Job
from typedtensor.train._samples import count_samples, share_of
from typedtensor.train._steps import Count, Weighted, weight_of


class _Stream(IterableDataset[Any]):
    """Any iterable as a dataset, so that a DataLoader seeds it and counts its batches."""

    def __init__(self, batches: Iterable[Any]) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Any]:
        return iter(self._batches)


class _Listed:
    """A sequence of batches that, like a DataLoader, knows where its latest loop has got to."""

    def __init__(self, batches: Sequence[Any]) -> None:
        self._batches, self._given, self._resuming = batches, 0, False

    def __iter__(self) -> Iterator[Any]:
        self._given, self._resuming = self._given if self._resuming else 0, False
        while not self.is_complete:
            self._given += 1
            yield self._batches[self._given - 1]
        self._given = 0

    @property
    def is_complete(self) -> bool:
        """Whether every batch has been handed out."""
        return self._given >= len(self._batches)

    def state_dict(self) -> dict[str, Any]:
        """The place."""
        return {"batches": self._given}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next loop go on from a saved place."""
        self._given, self._resuming = state_dict["batches"], True


class Feed:
    """The batches of `source`, an epoch at a time."""

    def __init__(self, source: Iterable[Any], count: Count[Any], job: Job) -> None:
        self.source, self._count = source, count
        self._loader = loader = _resumable(source)
        self._batches: Iterator[Any] | None = None
        self._place: Mapping[str, Any] | None = None  # kept while no loop is open
        samplers = _ordering(source)
        self._ordered_by_epoch = [each for each in samplers if hasattr(each, "set_epoch")]
        is_divided = any(isinstance(each, DistributedSampler) for each in samplers)
        self._share = _share_for(loader, job) if job.is_automatic and not is_divided else Share()
        self._divides_indices = _makes_batches_of_indices(loader)
        if self._share.ranks > 1 and not self._divides_indices and count is not count_samples:
            raise ValueError(
                "cannot divide ready-made batches among ranks by a count of your own; use a "
                "DataLoader that makes the batches, or wrap the model in DistributedDataParallel "
                "and give each rank its own"
            )

    @property
    def length(self) -> int | None:
        """The batches of an epoch, if the loader says."""
        try:
            return len(self.source) if isinstance(self.source, Sized) else None
        except TypeError:  # from a DataLoader whose dataset or sampler has no length
            return None

    def take(self, wanted: int, epoch: int) -> tuple[list[Weighted], bool]:
        """So many batches, or the rest of the epoch's; and whether they are known to end it."""
        is_new = self._batches is None and not (self._place and self._place["batches"])
        with self._dividing():
            batches = self._opened(epoch)
            group = [self._weighted(batch) for batch in islice(batches, wanted)]
            if is_over := len(group) < wanted or self._is_complete():
                next(batches, None)  # for the loader to see the end too
                self._batches = None
        if is_new and not group:
            raise ValueError(
                f"the loader gave no batches for epoch {epoch + 1}; a generator serves only once, "
                "and drop_last leaves nothing of a dataset that is smaller than a batch"
            )
        return group, is_over

    def whole_pass(self) -> Iterator[Weighted]:
        """Every batch, with each sample counted once over all the ranks."""
        with self._dividing(), _without_repeats(self._loader):
            yield from map(self._weighted, self._loader)

    def pause(self) -> None:
        """Let the loader and its workers go. The next `take` goes on from the same place."""
        if not isinstance(self.source, Iterator):  # which could not be read again
            self._place, self._batches = self.state_dict(), None

    def state_dict(self) -> Mapping[str, Any]:
        """The place, as the loader gives it."""
        return self._loader.state_dict() if self._place is None else self._place

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from a saved place."""
        self._loader.load_state_dict(state_dict)
        self._place, self._batches = state_dict, None

    def _opened(self, epoch: int) -> Iterator[Any]:
        if self._batches is None:
            if self._place is not None and self._place["batches"]:
                self._loader.load_state_dict(self._place)  # others may have looped over it since
            for each in self._ordered_by_epoch:
                each.set_epoch(epoch)
            self._batches, self._place = iter(self._loader), None
        return self._batches

    def _is_complete(self) -> bool:
        if isinstance(self._loader, _Listed):
            return self._loader.is_complete
        position = self._loader._position
        if isinstance(position, Drawn) and position.is_complete:
            position.draw_ahead(1)  # a sampler may give more than its length says
        return position is not None and position.is_complete

    def _dividing(self) -> AbstractContextManager[None]:
        if self._share.ranks == 1 or isinstance(self._loader, _Listed):
            return nullcontext()
        share = self._share if self._divides_indices else Share(agreed=self._share.agreed)
        return _sharing(self._loader, share)

    def _weighted(self, batch: Any) -> Weighted:
        if self._share.ranks == 1:
            return Weighted(batch, weight_of(batch, self._count))
        if self._divides_indices and isinstance(self._loader, DataLoader):
            samples = self._loader._latest_size
        else:
            samples = count_samples(batch)
            batch = share_of(batch, samples, self._share)
        copies = 1 if self._share.divides(samples) else self._share.ranks
        return Weighted(batch, weight_of(batch, self._count) / copies)


def apart_from(training: Feed | None, loader: Iterable[Any]) -> Iterable[Any]:
    """A loader that can be looped over without losing the place of training."""
    is_in_use = training is not None and training.source is loader
    if not (is_in_use and isinstance(loader, DataLoader)):
        return loader
    twin = copy.copy(loader)
    twin._position = None
    return twin


def _resumable(source: Iterable[Any]) -> DataLoader[Any] | _Listed:
    if isinstance(source, DataLoader):
        return source
    if isinstance(source, Sequence):
        return _Listed(source)
    has_samples = isinstance(source, Dataset) and not isinstance(source, IterableDataset)
    if has_samples or not isinstance(source, Iterable):
        raise TypeError(
            f"expected an iterable of batches, got {type(source).__name__}; put a dataset in a "
            "DataLoader"
        )
    return DataLoader(_Stream(source), batch_size=None, collate_fn=lambda batch: batch)


def _ordering(source: Any) -> list[Any]:
    """All that may decide the order of an epoch."""
    if not isinstance(source, DataLoader):
        return [source]
    inner = getattr(source.batch_sampler, "sampler", None)
    found = (source.dataset, source.sampler, source.batch_sampler, inner)
    return list({id(each): each for each in found}.values())


def _makes_batches_of_indices(loader: object) -> bool:
    return (
        isinstance(loader, DataLoader)
        and loader.batch_sampler is not None
        and not isinstance(loader.dataset, IterableDataset)
    )


def _share_for(loader: object, job: Job) -> Share:
    # A short last batch is not cut into single samples, which batch norm may refuse.
    usual = getattr(loader, "batch_size", None) or job.size
    least = max(job.size, min(usual, 2 * job.size))
    return Share(job.rank, job.size, least, lambda seed: job.gathered("starting a pass", seed)[0])


@contextmanager
def _sharing(loader: DataLoader[Any], share: Share) -> Iterator[None]:
    loader._share = share
    try:
        yield
    finally:
        del loader._share


@contextmanager
def _without_repeats(loader: object) -> Iterator[None]:
    """A DistributedSampler repeats samples to even out the shares, which would count them twice."""
    if not isinstance(loader, DataLoader) or type(loader.sampler) is not DistributedSampler:
        yield
        return
    sampler = loader.sampler
    own = range(sampler.rank, len(sampler.dataset), sampler.num_replicas)
    loader.sampler = list(sampler)[: len(own)]
    try:
        yield
    finally:
        loader.sampler = sampler
