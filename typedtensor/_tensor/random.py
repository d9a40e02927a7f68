"""Random tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typedtensor._backend.arrays import converted
from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import creation as rules
from typedtensor._rules.dtypes import Int64
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.creation import created
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.views import Target
from typedtensor._typing import Chosen

__all__ = ["manual_seed", "rand", "randn", "randperm"]

_generator = np.random.default_rng()


def manual_seed(seed: int) -> None:
    """Make the random numbers that follow repeatable."""
    _generator.bit_generator.state = np.random.PCG64(seed).state


@op
def rand(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """Uniform numbers from 0 up to 1."""
    spec = infer(rules.random, *size, dtype=dtype)
    return created(
        converted(_generator.random(spec.shape, np.float32), spec.dtype), device, requires_grad
    )


@op
def randn(
    *size: int | Sequence[int],
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[Chosen]:
    """Standard normal numbers."""
    spec = infer(rules.random, *size, dtype=dtype)
    return created(
        converted(_generator.standard_normal(spec.shape), spec.dtype), device, requires_grad
    )


@op
def randperm(n: int, *, device: DeviceLike = None) -> Tensor[Int64]:
    """The integers below `n` in a random order."""
    infer(rules.randperm, n)
    return created(_generator.permutation(n), device, requires_grad=False)


@op
def uniform_(input: Target, from_: float = 0.0, to: float = 1.0) -> Target:
    """Fill with uniform numbers from `from_` up to `to`."""
    return input.copy_(rand(input.shape, dtype=input.dtype) * (to - from_) + from_)


class RandomMethods:
    """The ops above as methods."""

    __slots__ = ()

    uniform_ = uniform_
