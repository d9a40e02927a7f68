"""Every random draw. Each kernel fills a fresh, contiguous array from a source of bits.

The source lives on the host, so one state serves all devices. The numpy forms draw there and move
the result. A device draws for itself by standing in for a kernel, seeding a counter-based
generator of its own with `key(source)`.
"""

import math
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import Array
from typedtensor._backend.kernels import kernel

Source: TypeAlias = np.random.Generator

# Elements drawn at a time: few enough that the temporaries stay in the cache.
_BLOCK: Final = 1 << 15
STATE_WORDS: Final = 6


def new_source(seed: int) -> Source:
    """A source at the start of a seed's sequence."""
    return np.random.Generator(np.random.SFC64(seed))


def state_of(source: Source) -> list[int]:
    """Where a source is in its sequence, as `STATE_WORDS` unsigned 64-bit integers."""
    state = source.bit_generator.state
    return [*state["state"]["state"].tolist(), state["has_uint32"], state["uinteger"]]


def source_at(words: list[int]) -> Source:
    """The source that `state_of` described."""
    *counters, has_spare, spare = words
    source = new_source(0)
    source.bit_generator.state = {
        "bit_generator": "SFC64",
        "state": {"state": np.array(counters, np.uint64)},
        "has_uint32": has_spare & 1,
        "uinteger": spare & 0xFFFFFFFF,
    }
    return source


def key(source: Source) -> int:
    """The next 64 bits."""
    return int(source.bit_generator.random_raw())


def _words(source: Source, count: int) -> Array:
    return source.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]


def _filled(array: Array, fill_block: Callable[[Array], object]) -> Array:
    host = array if isinstance(array, np.ndarray) else np.empty(array.shape, array.dtype)
    flat = host.reshape(-1)
    for start in range(0, flat.size, _BLOCK):
        fill_block(flat[start : start + _BLOCK])
    return array if host is array else devices.moved(host, devices.device_of(array))


def _fractions(source: Source, out: Array) -> Array:
    words = _words(source, out.size)
    words >>= 8
    out[...] = words.view(np.int32)  # signed integers convert faster
    out *= 2.0**-24
    return out


@kernel
def draw_uniform(array: Array, source: Source) -> Array:
    """Float32 or float64 numbers from 0 up to 1."""
    if array.dtype == np.float64:
        return _filled(array, lambda block: source.random(out=block))
    return _filled(array, lambda block: _fractions(source, block))


@kernel
def draw_normal(array: Array, source: Source) -> Array:
    """Float32 or float64 standard normal numbers."""
    if array.dtype == np.float64:
        return _filled(array, lambda block: source.standard_normal(out=block))

    # Box and Muller's transform vectorises, which numpy's own method does not.
    def fill_block(block: Array) -> None:
        pairs = (block.size + 1) // 2
        radius, turn = _fractions(source, np.empty(2 * pairs, np.float32)).reshape(2, pairs)
        radius = np.sqrt(-2 * np.log(1 - radius))
        turn *= 2 * math.pi
        np.multiply(radius, np.cos(turn), out=block[:pairs])
        block[pairs:] = (radius * np.sin(turn))[: block.size - pairs]

    return _filled(array, fill_block)


@kernel
def draw_bernoulli(array: Array, source: Source, probability: float) -> Array:
    """Ones with a probability and zeros otherwise, in any dtype."""
    threshold = round(probability * 2**32)

    def fill_block(block: Array) -> None:
        block[...] = _words(source, block.size) < threshold

    return _filled(array, fill_block)


@kernel
def draw_integers(array: Array, source: Source, low: int, high: int) -> Array:
    """Int64 numbers from `low` up to `high`."""
    return _filled(array, lambda block: np.copyto(block, source.integers(low, high, block.size)))


@kernel
def draw_permutation(array: Array, source: Source) -> Array:
    """The int64 numbers below the array's length, shuffled."""
    return devices.moved(source.permutation(len(array)), devices.device_of(array))


@kernel
def draw_poisson(rates: Array, source: Source) -> Array:
    """Int64 counts with these means, drawn on the host."""
    counts = source.poisson(devices.moved(rates, devices.CPU))
    return devices.moved(np.asarray(counts, np.int64), devices.device_of(rates))


class Dropout(NamedTuple):
    """Dropout that needs no stored mask, as kernels take it."""

    seed: int
    threshold: int  # an element whose hash is below this is dropped
    gain: float  # of those that are kept

    @classmethod
    def of(cls, seed: Array, probability: float) -> "Dropout":
        """The dropout of a seed with no dims."""
        threshold = min(round(probability * 2**32), 2**32 - 1)
        return cls(int(seed), threshold, float(1 / (1 - probability)) if probability < 1 else 0.0)


def dropout_factors(like: Array, dropout: Dropout) -> Array:
    """Zero or the gain for each element, by a hash of the seed, its row and its column.

    A row's key is SplitMix64 of its number. The kernels have the same hash, in dropout.h for the
    CPU and in attention.cu.
    """
    keys = np.arange(math.prod(like.shape[:-1]), dtype=np.uint64).reshape(*like.shape[:-1], 1)
    keys = keys * 0x9E3779B97F4A7C15 + np.uint64(dropout.seed)
    keys = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
    keys = (keys ^ keys >> 27) * 0x94D049BB133111EB
    low, high, columns = (
        devices.moved(each.astype(np.uint32), devices.device_of(like))
        for each in (keys ^ keys >> 31, keys >> 32, np.arange(like.shape[-1]))
    )
    words = np.add(low, columns, out=np.empty_like(like, np.uint32, "C")) * 0x9E3779B9
    words = ((words ^ words >> 16) + high) * 0x85EBCA6B
    words = (words ^ words >> 13) * 0xC2B2AE35
    factors: Array = (words >= dropout.threshold).astype(like.dtype) * dropout.gain
    return factors
