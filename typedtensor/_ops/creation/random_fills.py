"""Filling a tensor with random numbers, in place."""

from __future__ import annotations

import math

import numpy as np

from typedtensor._backend import random
from typedtensor._limits import finfo, iinfo
from typedtensor._ops.creation.random import (
    coin_flips,
    drawn_parts,
    normal_array,
    rand,
    randint_like,
    uniform_array,
)
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation import random as rules
from typedtensor._rules.dtypes import DType
from typedtensor._rules.pointwise.arithmetic import require_fits
from typedtensor._tensor.base import Real, Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.generator import Generator
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import METHOD, RANDOM, WRITES_INPUT
from typedtensor._tensor.views import Target, overwrite


@op(rules.continuous, METHOD | WRITES_INPUT | RANDOM)
def uniform_(
    input: Target, from_: float = 0.0, to: float = 1.0, *, generator: Generator | None = None
) -> Target:
    """Fill with uniform numbers from `from_` up to `to`."""
    spec = infer(rules.continuous, input)
    if not -math.inf < from_ <= to < math.inf:
        raise ValueError(f"uniform_ needs finite bounds in order, got {from_} and {to}")
    for number in (from_, to, to - from_):
        require_fits(number, spec.dtype)
    return overwrite(
        input, wrap(uniform_array(spec, input.device, generator, float(from_), float(to)))
    )


@op(rules.continuous, METHOD | WRITES_INPUT | RANDOM)
def normal_(
    input: Target, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Target:
    """Fill with normal numbers."""
    spec = infer(rules.continuous, input)
    centre = complex(mean, mean) if spec.dtype.is_complex else mean  # as in PyTorch
    return overwrite(input, wrap(normal_array(spec, input.device, generator, centre, std)))


@op(rules.real_draws, METHOD | WRITES_INPUT | RANDOM)
def exponential_(
    input: Target, lambd: float = 1.0, *, generator: Generator | None = None
) -> Target:
    """Fill with waiting times whose rate is `lambd`. None is zero."""
    spec = infer(rules.real_draws, input)
    if not lambd > 0:
        raise ValueError(f"exponential_ needs a rate above zero, got {lambd}")
    draws = drawn_parts(random.draw_uniform, spec, input.device, generator)
    waits = np.maximum(-np.log1p(-draws), finfo(promotion.accumulator(spec.dtype)).eps / 2) / lambd
    return overwrite(input, wrap(waits.reshape(spec.shape)))


@op(rules.bernoulli_, METHOD | WRITES_INPUT | RANDOM)
def bernoulli_(
    input: Target, p: Tensor | Real = 0.5, *, generator: Generator | None = None
) -> Target:
    """Fill with ones with probability `p`, and zeros otherwise."""
    infer(rules.bernoulli_, input, p)
    return overwrite(input, wrap(coin_flips(input, p, generator)))


@op(rules.real_draws, METHOD | WRITES_INPUT | RANDOM)
def log_normal_(
    input: Target, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None
) -> Target:
    """Fill with the exponentials of normal numbers."""
    spec = infer(rules.real_draws, input)
    if not std > 0:
        raise ValueError(f"log_normal_ needs a standard deviation above zero, got {std}")
    wide = spec.with_dtype(promotion.accumulator(spec.dtype))
    return overwrite(input, wrap(np.exp(normal_array(wide, input.device, generator, mean, std))))


def _fractions(input: Tensor, generator: Generator | None) -> Tensor:
    """Uniform numbers that are fine enough to reach far into a tail."""
    return rand(input.shape, generator=generator, dtype=dtypes.float64, device=input.device)


@op(rules.real_draws, METHOD | WRITES_INPUT | RANDOM)
def cauchy_(
    input: Target, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None
) -> Target:
    """Fill with Cauchy numbers, of which half lie within `sigma` of the median."""
    infer(rules.real_draws, input)
    if not sigma > 0:
        raise ValueError(f"cauchy_ needs a sigma above zero, got {sigma}")
    return overwrite(input, median + sigma * (math.pi * (_fractions(input, generator) - 0.5)).tan())


@op(rules.geometric_, METHOD | WRITES_INPUT | RANDOM)
def geometric_(input: Target, p: float, *, generator: Generator | None = None) -> Target:
    """Fill with the numbers of trials up to a first success, whose probability is `p`."""
    infer(rules.geometric_, input)
    if not 0 < p < 1:
        raise ValueError(f"geometric_ needs a probability between 0 and 1, got {p}")
    failures = (-_fractions(input, generator)).log1p() / math.log1p(-p)
    return overwrite(input, failures.floor() + 1)


def _end_of_whole_numbers(dtype: DType) -> int:
    """One more than the number up to which a dtype holds every integer."""
    if dtype.is_floating_point:
        return round(2 / finfo(dtype).eps) + 1
    return 2 if dtype is dtypes.bool_ else iinfo(dtype).max + 1


@op(rules.random_, METHOD | WRITES_INPUT | RANDOM)
def random_(
    input: Target,
    from_: int | None = None,
    to: int | None = None,
    *,
    generator: Generator | None = None,
) -> Target:
    """Fill with integers from `from_` up to `to`. One bound alone is `to`.

    With none, they go from 0 as far as the dtype holds every integer.
    """
    infer(rules.random_, input, from_, to)
    if from_ is None and to is None:
        to = _end_of_whole_numbers(input._dtype)
    return overwrite(input, randint_like(input, from_, to, generator=generator))
