"""Random tensors."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from typing_extensions import TypeVar

from typedtensor._backend import devices, random
from typedtensor._backend.arrays import NUMPY_DTYPE, Array, converted, widened
from typedtensor._backend.devices import DeviceLike
from typedtensor._limits import finfo
from typedtensor._ops.creation.constructors import Like, created
from typedtensor._ops.pointwise.evaluation import flat, operand_array, working_array
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.creation import random as rules
from typedtensor._rules.dtypes import DType, Int64
from typedtensor._tensor import memory_formats
from typedtensor._tensor.base import Number, Real, Tensor, lay_out, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.generator import Generator, source_of
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record
from typedtensor._tensor.registry import FUNCTION, PUBLIC, RANDOM
from typedtensor._tensor.result_layouts import as_made
from typedtensor._typing import Chosen, D, S

# The dtype that a `dtype=` argument asks for, where leaving it out means Int64.
Whole = TypeVar("Whole", bound=DType, default=Int64)


def drawn_parts(
    draw: Callable[..., Array], spec: Any, device: DeviceLike, generator: Generator | None
) -> Array:
    """Flat float32 or float64 draws for a tensor: one for each element, or two if complex."""
    count = math.prod(spec.shape) * (2 if spec.dtype.is_complex else 1)
    dtype = promotion.accumulator(promotion.real_part(spec.dtype))
    return draw(devices.allocate((count,), dtype, device), source_of(generator))


def _assembled(parts: Array, spec: Any) -> Array:
    if spec.dtype.is_complex:
        parts = parts.view(NUMPY_DTYPE[spec.dtype])
    return converted(parts, spec.dtype).reshape(spec.shape)


def uniform_array(
    spec: Any, device: DeviceLike, generator: Generator | None, low: float = 0, high: float = 1
) -> Array:
    """Uniform numbers from `low` up to `high`, for a tensor that a rule has described."""
    with devices.working_on(device):
        parts = drawn_parts(random.draw_uniform, spec, device, generator)
        if spec.dtype.itemsize == 2:  # rounding to the nearest would reach 1
            steps = 2 / finfo(spec.dtype).eps
            parts = np.floor(parts * steps) / steps
        if (low, high) != (0, 1):
            parts *= high - low
            parts += low
            dtype = promotion.real_part(spec.dtype)
            parts = converted(parts, dtype)
            np.copyto(parts, operand_array(low, dtype), where=parts >= operand_array(high, dtype))
        return _assembled(parts, spec)


def normal_array(
    spec: Any,
    device: DeviceLike,
    generator: Generator | None,
    mean: Tensor | Number = 0,
    std: Tensor | Real = 1,
) -> Array:
    """Normal numbers for a tensor that a rule has described."""
    if not ((std._array >= 0).all() if isinstance(std, Tensor) else std >= 0):
        raise ValueError(f"a standard deviation cannot be negative or NaN, got {std}")
    with devices.working_on(device):
        parts = drawn_parts(random.draw_normal, spec, device, generator)
        if spec.dtype.is_complex:  # the two parts share the variance
            parts = (parts * math.sqrt(0.5)).view(NUMPY_DTYPE[spec.dtype])
        values = parts.reshape(spec.shape)
        if isinstance(std, Tensor) or std != 1:
            values *= working_array(std, spec.dtype)
        if isinstance(mean, Tensor) or mean != 0:
            values += working_array(mean, spec.dtype)
        return converted(values, spec.dtype)


@overload
def rand(
    *size: int | Sequence[int],
    generator: Generator | None = None,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@overload
def rand(
    *,
    size: Sequence[int],
    generator: Generator | None = None,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@op(rules.random, FUNCTION | RANDOM)  # type: ignore[misc]  # `op` moves `size=` into place
def rand(
    *size: int | Sequence[int],
    generator: Generator | None = None,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]:
    """Uniform numbers from 0 up to 1."""
    spec = infer(rules.random, *size, dtype=dtype)
    return created(uniform_array(spec, device, generator), None, requires_grad)


@op(rules.random_like, FUNCTION | RANDOM, layout=as_made)
def rand_like(
    input: Tensor[D, S],
    *,
    generator: Generator | None = None,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """`rand` in the shape of `input`, and by default its dtype and device."""
    spec = infer(rules.random_like, input, dtype)
    result = created(
        uniform_array(spec, devices.given_or(device, input._array), generator), None, requires_grad
    )
    return lay_out(result, memory_formats.strides_of_copy(input, memory_format))


@overload
def randn(
    *size: int | Sequence[int],
    generator: Generator | None = None,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@overload
def randn(
    *,
    size: Sequence[int],
    generator: Generator | None = None,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]: ...
@op(rules.random, FUNCTION | RANDOM)  # type: ignore[misc]  # `op` moves `size=` into place
def randn(
    *size: int | Sequence[int],
    generator: Generator | None = None,
    dtype: Chosen | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Chosen]:
    """Standard normal numbers."""
    spec = infer(rules.random, *size, dtype=dtype)
    return created(normal_array(spec, device, generator), None, requires_grad)


@op(rules.random_like, FUNCTION | RANDOM, layout=as_made)
def randn_like(
    input: Tensor[D, S],
    *,
    generator: Generator | None = None,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """`randn` in the shape of `input`, and by default its dtype and device."""
    spec = infer(rules.random_like, input, dtype)
    result = created(
        normal_array(spec, devices.given_or(device, input._array), generator), None, requires_grad
    )
    return lay_out(result, memory_formats.strides_of_copy(input, memory_format))


@op(rules.normal, FUNCTION | RANDOM)
def normal(
    mean: Tensor | Real = 0.0,
    std: Tensor | Real = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: D | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor[D]:
    """Normal numbers, in the shape of `mean` and `std`, or of `size` if both are numbers.

    The gradient for both is zero. Write `mean + std * randn_like(std)` to train them.
    """
    spec = infer(rules.normal, mean, std, size, dtype, requires_grad)
    for given in (mean, std):
        if isinstance(given, Tensor) and device is None:
            device = given.device
    result = record(normal_array(spec, device, generator, mean, std), (mean, flat), (std, flat))
    return result.requires_grad_() if requires_grad else result


@overload
def randint(
    high: int,
    size: Sequence[int],
    /,
    *,
    generator: Generator | None = None,
    dtype: Whole | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Whole]: ...
@overload
def randint(
    low: int = 0,
    high: int = ...,
    size: Sequence[int] = ...,
    *,
    generator: Generator | None = None,
    dtype: Whole | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Whole]: ...
@op(rules.randint, FUNCTION | RANDOM)
def randint(
    low: Any = None,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Integers from `low`, or from 0 if only one bound is given, up to `high`."""
    spec = infer(rules.randint, low, high, size, dtype)
    first, end, _ = rules.randint_arguments(low, high, size)
    array = devices.allocate(spec.shape, dtypes.int64, device)
    array = random.draw_integers(array, source_of(generator), _index(first), _index(end))
    with devices.working_on(device):
        return created(converted(array, spec.dtype), None, requires_grad)


def _index(value: Any) -> int:
    return operator.index(value)


@op(rules.randint_like, FUNCTION | RANDOM, layout=as_made)
def randint_like(
    input: Tensor[D, S],
    low: int | None = None,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    dtype: Like | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: memory_formats.memory_format = memory_formats.preserve_format,
) -> Tensor[Like, S]:
    """`randint` in the shape of `input`, and by default its dtype and device."""
    spec = infer(rules.randint_like, input, low, high, dtype)
    first, end, _ = rules.randint_arguments(low, high, spec.shape)
    result = randint(
        _index(first),
        _index(end),
        spec.shape,
        generator=generator,
        dtype=spec.dtype,
        device=devices.given_or(device, input._array),
        requires_grad=requires_grad,
    )
    return lay_out(result, memory_formats.strides_of_copy(input, memory_format))


@op(rules.randperm, FUNCTION | RANDOM)
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: Whole | None = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor[Whole]:
    """The integers below `n` in a random order."""
    spec = infer(rules.randperm, n, dtype)
    array = random.draw_permutation(
        devices.allocate(spec.shape, dtypes.int64, device), source_of(generator)
    )
    with devices.working_on(device):
        return created(converted(array, spec.dtype), None, requires_grad)


def coin_flips(like: Tensor, p: Tensor | Real, generator: Generator | None) -> Array:
    """Ones with probability `p`, in the dtype and shape of a tensor."""
    shape, source = like._array.shape, source_of(generator)
    if not isinstance(p, Tensor):
        if not 0 <= p <= 1:
            raise ValueError(f"a probability must be from 0 to 1, got {p}")
        return random.draw_bernoulli(
            devices.allocate(shape, like._dtype, like.device), source, float(p)
        )
    chances = widened(p._array)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError("every probability must be from 0 to 1")
    draws = devices.allocate(shape, promotion.accumulator(p._dtype), like.device)
    return converted(random.draw_uniform(draws, source) < chances, like._dtype)


@op(rules.bernoulli, PUBLIC | RANDOM)
def bernoulli(
    input: Tensor[D, S], p: float | None = None, *, generator: Generator | None = None
) -> Tensor[D, S]:
    """Ones with the probabilities in `input`, or with probability `p`, and zeros otherwise."""
    infer(rules.bernoulli, input, p)
    return record(coin_flips(input, input if p is None else p, generator), (input, flat))


@op(rules.multinomial, PUBLIC | RANDOM)
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor[Int64]:
    """Indices drawn from each row of weights, which need not add up to one."""
    shape = infer(rules.multinomial, input, num_samples, replacement).shape
    weights = converted(input._array, dtypes.float64).reshape(-1, input._array.shape[-1])
    largest = weights.max(-1, keepdims=True)
    if not ((weights >= 0).all() & np.isfinite(largest).all()):
        raise ValueError("multinomial cannot take weights that are negative, infinite or NaN")
    if not largest.all():
        raise ValueError("multinomial needs a weight above zero in every row")
    weights = weights / largest

    def uniform(columns: int) -> Array:
        array = devices.allocate((len(weights), columns), dtypes.float64, input.device)
        return random.draw_uniform(array, source_of(generator))

    if replacement or num_samples == 1:
        totals = weights.cumsum(-1)
        # A mark is never zero, so a leading weight of zero is never drawn.
        marks = (1 - uniform(num_samples)) * totals[:, -1:]
        if num_samples == 1:
            return wrap((totals < marks).sum(-1).reshape(shape))
        indices = np.empty_like(marks, np.int64)
        for row in range(len(weights)):
            indices[row] = np.searchsorted(totals[row], marks[row])
        return wrap(indices.reshape(shape))
    # Each index waits a time whose rate is its weight. They are drawn in the order of arrival.
    waits = -np.log1p(-uniform(weights.shape[1])) / weights
    return wrap(waits.argsort(-1)[:, :num_samples].reshape(shape).copy())


@op(rules.real_draws, FUNCTION | RANDOM)
def poisson(input: Tensor[D, S], generator: Generator | None = None) -> Tensor[D, S]:
    """Counts of events, whose means are the elements."""
    infer(rules.real_draws, input)
    rates = converted(input._array, dtypes.float64)
    if not ((rates >= 0) & (rates < 2.0**62)).all():
        raise ValueError("poisson needs rates from 0 up to 2**62")
    counts = random.draw_poisson(rates, source_of(generator))
    return record(converted(counts, input._dtype), (input, flat))
