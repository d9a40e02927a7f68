"""One pass over a dataset, in which any batch can be made alone, by any process, alike."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._tensor.tensor import Tensor
from typedtensor.data._datasets import Indexable, batch_reader


class Plan(NamedTuple):
    """Which samples are in which batch."""

    order: Array
    edges: Array  # where in `order` each batch begins, and where the last ends

    def indices(self, number: int) -> Array:
        """The samples in a batch."""
        return self.order[self.edges[number] : self.edges[number + 1]]


class Share(NamedTuple):
    """The part of each batch that one of several processes loads. By default, all of it."""

    rank: int = 0
    ranks: int = 1
    least: int = 0  # each process loads the whole of a batch with fewer samples
    agreed: Callable[[int], int] = int  # the epoch's seed for all, given this process's

    def divides(self, samples: int) -> bool:
        """Whether a batch of so many samples is dealt out."""
        return self.ranks > 1 and samples >= self.least

    def of(self, samples: Any) -> Any:
        """This process's part of a batch's indices, or of one of its tensors."""
        return samples[self.rank :: self.ranks] if self.divides(len(samples)) else samples


class Task(NamedTuple):
    """A batch to be loaded."""

    epoch_seed: int
    number: int
    indices: list[Any]

    @property
    def entropy(self) -> tuple[int, ...]:
        """What decides the batch's random numbers."""
        # The index keeps apart the ranks of a distributed run, which share the seed.
        return self.epoch_seed, self.number + 1, digest(self.indices[0])

    def __str__(self) -> str:
        return listed(self.indices)


@dataclass(frozen=True)
class Recipe:
    """How indices become a batch."""

    dataset: Indexable[Any]
    collate: Callable[[list[Any]], Any]
    is_batched: bool

    def batch(self, indices: list[Any], before_sample: Callable[[], None] = lambda: None) -> Any:
        """Load and collate some samples. `before_sample` may raise, to give up between two."""
        named = listed(indices)  # now, as a dataset may change the list
        if self.is_batched and (read := batch_reader(self.dataset)) is not None:
            before_sample()
            with located(f"while loading {named}"):
                samples = read(indices)
        else:
            samples = []
            for index in indices:
                before_sample()
                samples.append(self._sample(index))
        with located(f"while collating {named}"):
            return self.collate(samples)

    def _sample(self, index: Any) -> Any:
        try:  # `located` would cost more than many a sample
            return self.dataset[index]
        except Exception as error:
            _locate(error, f"while loading sample {index}")
            raise


@contextmanager
def located(where: str) -> Iterator[None]:
    """Have an error in the block say where it arose."""
    try:
        yield
    except Exception as error:
        _locate(error, where)
        raise


def are_integers(indices: Iterable[Any]) -> bool:
    """Whether some indices are all plain ints."""
    return set(map(type, indices)) <= {int}


def digest(index: Any) -> int:
    """A number for an index that, unlike its hash, is the same in every process."""
    if isinstance(index, Tensor | np.ndarray | np.generic):
        index = index.tolist()
    if isinstance(index, int):
        return abs(index)
    if isinstance(index, tuple | list):
        index = str(list(map(digest, index)))
    is_text = isinstance(index, str | bytes | float | slice | PurePath)
    return zlib.crc32(ascii(index).encode()) if is_text else 0


def listed(indices: list[Any]) -> str:
    """Name the samples of a batch, briefly."""
    more = f" and {len(indices) - 8} more" if len(indices) > 8 else ""
    return f"samples {', '.join(map(str, indices[:8]))}{more}"


def _locate(error: Exception, where: str) -> None:
    """Say where an error arose: in its message if that is plain text, and else in a note."""
    if (
        len(error.args) == 1
        and isinstance(text := error.args[0], str)
        and str(error).endswith(text)
    ):
        error.args = (f"{text} ({where})",)
    else:
        error.add_note(where)
