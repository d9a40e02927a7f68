"""Each rank's share of a dataset."""

import operator
from collections.abc import Iterator, Sized

import numpy as np

from typedtensor.distributed._job import get_rank, get_world_size


class DistributedSampler:
    """The indices of one rank's share of each epoch, for `DataLoader(sampler=...)`.

    The shares are equally long: the first samples are repeated to fill them, or with `drop_last`
    the last are left out. Give every rank the same `seed`, and call `set_epoch` before each epoch.
    `num_replicas` and `rank` are by default those of the job. A share has `num_samples` indices,
    and all together `total_size`.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if not isinstance(dataset, Sized):
            raise TypeError(f"a dataset needs __len__, and {type(dataset).__name__} lacks it")
        replicas = get_world_size() if num_replicas is None else operator.index(num_replicas)
        rank = get_rank() if rank is None else operator.index(rank)
        if replicas < 1:
            raise ValueError(f"num_replicas must be at least 1, got {replicas}")
        if not 0 <= rank < replicas:
            raise ValueError(f"rank must be from 0 to {replicas - 1}, got {rank}")
        self.dataset, self.num_replicas, self.rank = dataset, replicas, rank
        self.shuffle, self.seed, self.drop_last = shuffle, operator.index(seed), drop_last
        self.epoch = 0
        self._dataset_length: int | None = None
        self._fit_to_dataset()

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch whose order the next loop has. Without this, all have the same."""
        self.epoch = operator.index(epoch)

    def __len__(self) -> int:
        self._fit_to_dataset()
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        self._fit_to_dataset()
        order = np.arange(len(self.dataset))
        if self.shuffle:
            np.random.default_rng([self.seed % 2**64, self.epoch % 2**64]).shuffle(order)
        evened = np.resize(order, self.total_size)
        share: list[int] = evened[self.rank :: self.num_replicas].tolist()
        return iter(share)

    def _fit_to_dataset(self) -> None:
        """Size the shares, but keep sizes that a subclass chose until the dataset's changes."""
        if self._dataset_length != len(self.dataset):
            self._dataset_length = len(self.dataset)
            whole, rest = divmod(self._dataset_length, self.num_replicas)
            self.num_samples = whole + (rest > 0 and not self.drop_last)
            self.total_size = self.num_samples * self.num_replicas
