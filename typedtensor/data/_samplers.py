"""The orders in which a loader can take samples."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence, Sized
from itertools import islice, repeat
from typing import Any, Protocol, cast

from typing_extensions import TypeVar

from typedtensor._ops.creation.from_data import as_tensor
from typedtensor._ops.creation.random import multinomial, randint, randperm
from typedtensor._options import require_count
from typedtensor._rules.dtypes import float64
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._datasets import checked_indices
from typedtensor.data._epoch import are_integers

Index_co = TypeVar("Index_co", covariant=True, default=int)


class Sampler(Protocol[Index_co]):
    """An epoch's indices in order, or its lists of them. `len(loader)` also needs `__len__`."""

    @abstractmethod
    def __iter__(self) -> Iterator[Index_co]: ...


class SequentialSampler(Sampler):
    """Every index of a dataset, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler):
    """Indices at random: by default each once. Without `replacement`, all come before any again."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        require_count(1, num_samples=self.num_samples)

    @property
    def num_samples(self) -> int:
        """How many indices an epoch has."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        total, wanted = len(self.data_source), self.num_samples
        if not total:
            raise ValueError("RandomSampler cannot draw from an empty dataset")
        if self.replacement:
            yield from randint(0, total, (wanted,), generator=self.generator).tolist()
            return
        for start in range(0, wanted, total):
            yield from randperm(total, generator=self.generator).tolist()[: wanted - start]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler):
    """Some indices, each once, in random order."""

    def __init__(self, indices: Sequence[Any] | Tensor, generator: Generator | None = None) -> None:
        self.indices, self.generator = checked_indices(indices), generator

    def __iter__(self) -> Iterator[int]:
        order = randperm(len(self.indices), generator=self.generator)
        return (self.indices[i] for i in order.tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler):
    """`num_samples` indices, each drawn with a chance in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        require_count(1, num_samples=num_samples)
        self.weights: Tensor = as_tensor(weights, float64)
        if self.weights.ndim != 1:
            raise ShapeError(f"needs a weight for each sample, got shape {self.weights.shape}")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        )
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices in lists of `batch_size`, for `DataLoader(batch_sampler=...)`."""

    def __init__(self, sampler: Sampler[Any], batch_size: int, drop_last: bool) -> None:
        require_count(1, batch_size=batch_size)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        return batch_count(len(cast("Sized", self.sampler)), self.batch_size, self.drop_last)


class Endless(Sampler[None]):
    """The `sampler` of a loader over an iterable dataset, which has no indices."""

    def __iter__(self) -> Iterator[None]:
        return repeat(None)


def cannot_adapt(sampler: object) -> bool:
    """Whether a sampler is known to give integers that no later change to it could affect."""
    if type(sampler) is SubsetRandomSampler:
        return are_integers(sampler.indices)
    return type(sampler) in (range, SequentialSampler, RandomSampler, WeightedRandomSampler)


def length_if_known(sampler: Any) -> int | None:
    """A sampler's length. One that wraps another may have `__len__`, and still not know."""
    try:
        return len(sampler)
    except (TypeError, NotImplementedError):
        return None


def batch_count(samples: int, batch_size: int, drop_last: bool) -> int:
    """How many batches some samples make."""
    whole, rest = divmod(samples, batch_size)
    return whole + (rest > 0 and not drop_last)
