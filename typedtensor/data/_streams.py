"""The global random numbers that a dataset may draw: our own, numpy's and Python's."""

import copy
import random
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from typedtensor._forking import in_each_child
from typedtensor._tensor.generator import (
    get_rng_state,
    manual_seed,
    private_stream,
    set_rng_state,
    source_of,
)
from typedtensor._tensor.tensor import Tensor

_Reader: TypeAlias = Callable[[int], bytes]  # gives that many 64-bit words

_LOOKAHEAD: Final = 1 << 19  # words; to have drawn more than this counts as seeding


class Stream(NamedTuple):
    """One library's global random numbers."""

    seed: Callable[[int], object]
    preview: Callable[[], _Reader]  # reads from a copy of the present state


def _preview_bits(bits: np.random.BitGenerator) -> _Reader:
    twin = copy.deepcopy(bits)
    return lambda count: twin.random_raw(count).tobytes()


def _preview_pythons() -> _Reader:
    twin = random.Random()
    twin.setstate(random.getstate())
    return lambda count: twin.randbytes(8 * count)


_OURS: Final = Stream(manual_seed, lambda: _preview_bits(source_of(None).bit_generator))
_NUMPYS: Final = Stream(
    lambda seed: np.random.seed(divmod(seed, 2**32)),
    lambda: _preview_bits(get_bit_generator()),
)
_PYTHONS: Final = Stream(random.seed, _preview_pythons)
STREAMS: Final = (_OURS, _NUMPYS, _PYTHONS)


def reseed(streams: Collection[Stream], *entropy: int) -> None:
    """Seed some of the streams for good, in a process that does nothing but load."""
    for stream, seed in zip(STREAMS, _seeds(entropy), strict=True):
        if stream in streams:
            stream.seed(seed)


@contextmanager
def seeded(*entropy: int) -> Iterator[None]:
    """Seed the streams as `reseed` does, and put them back afterwards.

    Ours changes for this thread alone. numpy and Python have one state for the whole process,
    which only the main thread borrows: any other would take it from under the program.
    """
    ours, numpys, pythons = _seeds(entropy)
    with private_stream(ours), _borrowed(numpys, pythons) if _is_main() else nullcontext():
        yield


class OwnStreams:
    """Streams that are `seeded` once, and go on at each use from where the last one left them."""

    def __init__(self, *entropy: int) -> None:
        self._seeds = _seeds(entropy)
        self._ours: Tensor | None = None
        self._others: tuple[Any, Any] | None = None

    @property
    def place(self) -> tuple[Any, Any]:
        """How far they have got, as values that can be saved."""
        return self._ours, listed_state(self._others)

    @place.setter
    def place(self, saved: tuple[Any, Any]) -> None:
        self._ours, self._others = saved

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Have them stand in for the global ones."""
        ours, numpys, pythons = self._seeds
        others = _borrowed(numpys, pythons, self._others) if _is_main() else nullcontext()
        with private_stream(ours), others:
            if self._ours is not None:
                set_rng_state(self._ours)
            try:
                yield
            finally:
                self._ours = get_rng_state()
                self._others = _others() if _is_main() else self._others


def listed_state(state: Any) -> Any:
    """A generator's state with lists for its arrays, which are of dtypes that tensors lack."""
    if isinstance(state, dict):
        return {key: listed_state(item) for key, item in state.items()}
    if isinstance(state, tuple):
        return tuple(map(listed_state, state))
    return state.tolist() if isinstance(state, np.ndarray) else state


def left_unseeded_by(action: Callable[[], object]) -> list[Stream]:
    """Run an action, and return the streams that it did not seed, though it may have drawn."""
    earlier = [stream.preview() for stream in STREAMS]
    action()
    # After mere draws, a stream's next numbers are among those that it had in store before.
    return [
        stream
        for stream, before in zip(STREAMS, earlier, strict=True)
        if stream.preview()(4) in before(_LOOKAHEAD)
    ]


@in_each_child
def _free_numpys() -> None:
    """A thread that was drawing at the fork would hold numpy's lock for ever."""
    bits = get_bit_generator()
    if bits.lock.acquire(blocking=False):
        bits.lock.release()
    else:
        set_bit_generator(copy.deepcopy(bits))


def _seeds(entropy: tuple[int, ...]) -> list[int]:
    # One for each stream, because numpy and Python would draw the very same numbers from one.
    seeds = np.random.SeedSequence(entropy).generate_state(len(STREAMS), np.uint64)
    return list(map(int, seeds))


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def _borrowed(
    numpy_seed: int, python_seed: int, place: tuple[Any, Any] | None = None
) -> Iterator[None]:
    states = _others()
    try:
        if place is None:
            _NUMPYS.seed(numpy_seed)
            _PYTHONS.seed(python_seed)
        else:
            _put_others(*place)
        yield
    finally:
        _put_others(*states)


def _others() -> tuple[Any, Any]:
    """The states of numpy's stream and of Python's."""
    numpys: Any = np.random.get_state(legacy=False)
    if numpys["bit_generator"] == "MT19937":  # numpy restores a list twenty times as fast
        numpys["state"]["key"] = numpys["state"]["key"].tolist()
    return numpys, random.getstate()


def _put_others(numpys: Any, pythons: Any) -> None:
    np.random.set_state(numpys)
    random.setstate(pythons)
