"""Random draws, each keyed by the next 64 bits of the host's source, which holds all the state."""

from typing import Final

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import FLOAT32, Source, over_elements
from typedtensor._backend.cuda.offering import has_kernels, offers
from typedtensor._backend.random import Source as Bits
from typedtensor._backend.random import key

_SOURCE: Final = Source("random.cu")


def _drawn(name: str, array: Array, source: Bits, *options: int) -> Array:
    grid = over_elements(-(-array.size // 4))
    _SOURCE.launch(name, array.dtype, grid, array, array.size, np.uint64(key(source)), *options)
    return array


@offers("draw_uniform")
def draw_uniform(array: Array, source: Bits) -> Array:
    """Numbers from 0 up to 1."""
    return _drawn("draw_uniform", array, source)


@offers("draw_normal")
def draw_normal(array: Array, source: Bits) -> Array:
    """Standard normal numbers."""
    return _drawn("draw_normal", array, source)


@offers("draw_bernoulli", lambda array: array.size > 0)
def draw_bernoulli(array: Array, source: Bits, probability: float) -> Array:
    """Ones with a probability, in any dtype."""
    target = array if has_kernels(array) else cupy.empty(array.shape, FLOAT32)
    flips = _drawn("draw_bernoulli", target, source, round(probability * 2**32))
    return flips.astype(array.dtype, copy=False)
