"""One pass over a dataset, in which any batch can be made alone, by any process, alike."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._tensor.generator import default_generator, get_rng_state, set_rng_state
from typedtensor.data._datasets import Indexable


@contextmanager
def seeded(*entropy: int) -> Iterator[None]:
    """Seed our own, numpy's and Python's global random numbers, and put them back afterwards."""
    ours, pythons = get_rng_state(), random.getstate()
    numpys: Any = np.random.get_state(legacy=False)
    if numpys["bit_generator"] == "MT19937":  # numpy restores a list twenty times as fast
        numpys["state"]["key"] = numpys["state"]["key"].tolist()
    # Three seeds, because numpy and Python would draw the very same numbers from one.
    seeds = np.random.SeedSequence(entropy).generate_state(3, np.uint64).tolist()
    try:
        default_generator.manual_seed(seeds[0])
        np.random.seed(divmod(seeds[1], 2**32))
        random.seed(seeds[2])
        yield
    finally:
        set_rng_state(ours)
        np.random.set_state(numpys)
        random.setstate(pythons)


class Plan(NamedTuple):
    """Which samples are in which batch."""

    order: Array
    edges: Array  # where in `order` each batch begins, and where the last ends

    def indices(self, number: int) -> Array:
        """The samples in a batch."""
        return self.order[self.edges[number] : self.edges[number + 1]]


@dataclass(frozen=True)
class Epoch:
    """Everything that decides the batches of one pass."""

    dataset: Indexable[Any]
    collate: Callable[[list[Any]], Any]
    plan: Plan
    seed: int

    def batch(self, number: int) -> Any:
        """Load a batch, with random numbers of its own."""
        indices = self.plan.indices(number).tolist()
        # The index keeps apart the ranks of a distributed run, which share the seed.
        with seeded(self.seed, number + 1, abs(indices[0])):
            samples = [self._sample(index) for index in indices]
            try:
                return self.collate(samples)
            except Exception as error:
                _locate(error, f"while collating {listed(indices)}")
                raise

    def _sample(self, index: int) -> Any:
        try:
            return self.dataset[index]
        except Exception as error:
            _locate(error, f"while loading sample {index}")
            raise


def listed(indices: list[int]) -> str:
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
