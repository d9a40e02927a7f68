"""A loop over an iterable dataset, in this process or from workers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Final

from typedtensor.data._iterables import End, IterableRecipe, Progress, Pull, Reader
from typedtensor.data._pool import Pool, opened
from typedtensor.data._streams import OwnStreams
from typedtensor.data._worker import Failure

_next_loop: Final = itertools.count().__next__


def read_here(recipe: IterableRecipe, seed: int) -> Iterator[Any]:
    """Each batch, or the `Failure` in its place."""
    reader, streams = Reader(recipe), OwnStreams(seed, 1, 1)  # those that a lone worker would have
    while True:
        try:
            with streams.in_use():
                answer = reader.batch()
        except Exception as error:
            answer = Failure(error, None)
        if isinstance(answer, End):
            return
        yield answer


def read_by_workers(pool: Pool, seed: int, prefetch: int, timeout: float) -> Iterator[Any]:
    """Each batch or `Failure`, from the workers in turn, leaving out those that have run dry."""
    loop, active = _next_loop(), set(range(len(pool)))
    numbers = itertools.takewhile(lambda _: active, itertools.count())
    pulls = (Pull(seed, number, loop) for number in numbers if number % len(pool) in active)
    for answer in pool.answers(pulls, prefetch, timeout):
        if isinstance(answer, End):
            active.discard(answer.worker)
        else:
            yield answer


class IterableLoop(Iterator[Any]):
    """An epoch's batches. Those that `progress` has counted are read again, and passed over."""

    def __init__(self, answers: Iterator[Any], progress: Progress, end: Callable[[], None]) -> None:
        self._answers, self._progress, self._end = answers, progress, end
        self._seen, self._is_broken = 0, False

    def __next__(self) -> Any:
        while self._seen < self._progress.batches:
            self._next_batch()
        batch = self._next_batch()
        self._progress.batches += 1
        return batch

    def _next_batch(self) -> Any:
        if self._is_broken:
            raise RuntimeError("this loop lost its place in the dataset; start another")
        try:
            answer = next(self._answers)
        except StopIteration:
            self._progress.is_complete = True
            self._end()
            raise
        except BaseException:  # such as a worker's death, after which an end would be a false one
            self._is_broken = True
            raise
        batch = opened(answer)
        self._seen += 1
        return batch
