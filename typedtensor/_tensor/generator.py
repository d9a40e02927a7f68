"""The state behind random numbers."""

from __future__ import annotations

import operator
import os
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Final, Self, TypeAlias

import numpy as np

from typedtensor._backend import devices, random
from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import UInt8
from typedtensor._tensor.base import Tensor, wrap

__all__ = [
    "Generator",
    "default_generator",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]

# A saved state is the seed and then the source's words, little-endian on every machine.
_WORD: Final = np.dtype("<u8")
_STATE_BYTES: Final = (1 + random.STATE_WORDS) * _WORD.itemsize


class Generator:
    """A sequence of random numbers of its own, for the `generator=` argument of random ops.

    It starts from a fixed seed, and can draw for any device. The numbers are not PyTorch's.
    """

    _seed: int
    _source: random.Source
    _process: int | None = None  # the one that made `_source`

    def __init__(self, device: DeviceLike = "cpu") -> None:
        self.device = devices.resolved(device)
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        """Start the sequence that a seed names. A negative seed counts down from 2**64."""
        seed = operator.index(seed)
        if not -(2**63) <= seed < 2**64:
            raise ValueError(f"a seed must fit in 64 bits, got {seed}")
        seed %= 2**64
        self._acting()._go_on_from(seed, random.new_source(seed))
        return self

    def seed(self) -> int:
        """Start from a seed that cannot be foreseen, and return it."""
        return self.manual_seed(secrets.randbits(64)).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the sequence started from."""
        return self._acting()._seed

    def get_state(self) -> Tensor[UInt8]:
        """The place reached in the sequence, for `set_state`."""
        words = [self.initial_seed(), *random.state_of(source_of(self))]
        return wrap(np.array(words, _WORD).view(np.uint8))

    def set_state(self, new_state: Tensor[UInt8]) -> Self:
        """Go on from a place that `get_state` gave."""
        if not isinstance(new_state, Tensor) or new_state._dtype is not dtypes.uint8:
            raise TypeError("a generator's state is the UInt8 tensor that get_state returns")
        if new_state._array.shape != (_STATE_BYTES,):
            raise ValueError(
                f"a generator's state has shape ({_STATE_BYTES},), got {new_state._array.shape}; "
                "PyTorch's states cannot be used here"
            )
        data = devices.on_host(new_state._array).tobytes()
        seed, *words = np.frombuffer(data, _WORD).tolist()
        self._acting()._go_on_from(seed, random.source_at(words))
        return self

    def _go_on_from(self, seed: int, source: random.Source) -> None:
        self._seed, self._source, self._process = seed, source, os.getpid()

    def _acting(self) -> Generator:
        """The generator that holds this one's state, as the present thread sees it."""
        return _thread.stand_ins.get(self, self)


# Some generators, each with its seed and the state of its source.
Places: TypeAlias = dict[Generator, tuple[int, list[int]]]


class _Thread(threading.local):
    stand_ins: Mapping[Generator, Generator] = {}
    notes: tuple[Places, ...] = ()


_thread = _Thread()

default_generator: Final = Generator()
# The seed of a program that chooses none.
ARBITRARY_SEED: Final = default_generator.seed()


def source_of(generator: Generator | None) -> random.Source:
    """The bits that a `generator=` argument means."""
    if not isinstance(generator, Generator | None):
        raise TypeError(f"generator must be a tt.Generator, got {type(generator)}")
    generator = default_generator if generator is None else generator
    acting = generator._acting()
    if acting._process != os.getpid():  # a fork in mid-draw leaves numpy's lock held for ever
        acting._go_on_from(acting._seed, random.source_at(random.state_of(acting._source)))
    for places in _thread.notes:
        if generator not in places:
            places[generator] = acting._seed, random.state_of(acting._source)
    return acting._source


def private_stream(seed: int) -> AbstractContextManager[None]:
    """For a while, and in this thread alone, the default generator is a new one with a seed."""
    return _standing_in({default_generator: Generator().manual_seed(seed)})


@contextmanager
def noting_draws() -> Iterator[Places]:
    """Note where each generator is when this thread first draws from it, for `repeating_draws`."""
    outer, places = _thread.notes, Places()
    _thread.notes = (*outer, places)
    try:
        yield places
    finally:
        _thread.notes = outer


def repeating_draws(places: Places) -> AbstractContextManager[None]:
    """For a while, and in this thread alone, generators are back where they were noted."""
    stand_ins = {generator: Generator() for generator in places}
    for generator, (seed, words) in places.items():
        stand_ins[generator]._go_on_from(seed, random.source_at(words))
    return _standing_in(stand_ins)


@contextmanager
def _standing_in(stand_ins: Mapping[Generator, Generator]) -> Iterator[None]:
    outer, _thread.stand_ins = _thread.stand_ins, {**_thread.stand_ins, **stand_ins}
    try:
        yield
    finally:
        _thread.stand_ins = outer


def manual_seed(seed: int) -> Generator:
    """Make the random numbers that follow repeatable, on every device."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seed the default generator unforeseeably, and return the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor[UInt8]:
    """The state of the default generator, which serves every device."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor[UInt8]) -> None:
    """Put the default generator back in a state that `get_rng_state` gave."""
    default_generator.set_state(new_state)
