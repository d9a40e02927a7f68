"""Running sums, products and extremes along a dim."""

from __future__ import annotations

import math

import numpy as np

from typedtensor._backend import pointwise, primitives
from typedtensor._backend.arrays import Array
from typedtensor._ops.indexing.scatter import picked, with_a_dim
from typedtensor._ops.reductions.extremes import ValuesIndices
from typedtensor._rules import dtypes, promotion
from typedtensor._rules.dtypes import DType, Int64
from typedtensor._rules.reductions import sorting
from typedtensor._rules.reductions import totals as rules
from typedtensor._tensor import signatures
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import IN_PLACE, PUBLIC
from typedtensor._typing import D, S


def _shifted(input: Tensor, dim: int, steps: int, fill: float) -> Tensor:
    """Move elements towards the end of a dim, or if `steps` is negative its start."""
    size = input.shape[dim]
    kept = max(size - abs(steps), 0)
    source = input.narrow(dim, 0 if steps > 0 else size - kept, kept)
    start = size - kept if steps > 0 else 0
    return input.new_full(input.shape, fill).slice_scatter(source, dim, start, start + kept)


def product_before(input: Tensor, dim: int) -> Tensor:
    """For each element, the product of those before it along a dim."""
    return cumprod(_shifted(input, dim, 1, 1), dim)


@fusable
def carried_back(terms: Tensor, carry: Tensor, dim: int) -> Tensor:
    """Solve `total[i] = terms[i] + carry[i] * total[i + 1]` by doubling, which never divides."""
    total, reach = terms, 1
    while reach < terms.shape[dim]:
        total = total + carry * _shifted(total, dim, -reach, 0)
        carry, reach = carry * _shifted(carry, dim, -reach, 0), 2 * reach
    return total


def _running(input: Tensor, dim: int, *, multiply: bool) -> Array:
    if not input.ndim:
        return input._array.copy()
    return primitives.running(input._array, dim % input.ndim, multiply)


@signatures.sum
@op(rules.scan, PUBLIC | IN_PLACE)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running sum along a dim. Bool and integers give Int64."""
    terms = input.to(infer(rules.scan, input, dim, dtype).dtype)
    return record(
        _running(terms, dim, multiply=False),
        (terms, lambda grad: cumsum(grad.flip(dim), dim).flip(dim)),
    )


@signatures.sum
@op(rules.scan, PUBLIC | IN_PLACE)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running product along a dim. Bool and integers give Int64."""
    factors = input.to(infer(rules.scan, input, dim, dtype).dtype)

    def gradient(grad: Tensor) -> Tensor:
        if not factors.ndim:
            return grad
        wide = factors.to(promotion.accumulator(factors.dtype)).conj()
        return product_before(wide, dim) * carried_back(grad, _shifted(wide, dim, -1, 0), dim)

    return record(_running(factors, dim, multiply=True), (factors, gradient))


@op(rules.logcumsumexp, PUBLIC)
def logcumsumexp(input: Tensor[D, S], dim: int) -> Tensor[D, S]:
    """The logarithm of the running sum of exponentials along a dim, without overflow."""
    infer(rules.logcumsumexp, input, dim)
    if not input.ndim:
        return input.clone()
    terms = input.to(promotion.promoted(input.dtype, dtypes.float64))

    def gradient(grad: Tensor, result: Tensor) -> Tensor:
        logs = result.conj()
        carry = _shifted((_shifted(logs, dim, 1, -math.inf) - logs).exp(), dim, -1, 0)
        return (terms.conj() - logs).exp() * carried_back(grad, carry, dim)

    function = pointwise.logaddexp if input.is_complex() else np.logaddexp
    running = primitives.scanned(function, terms._array, dim)
    return record(running, (terms, from_result(gradient))).to(input.dtype)


def _running_extreme(
    input: Tensor, dim: int, *, largest: bool
) -> ValuesIndices[Tensor, Tensor[Int64]]:
    infer(sorting.running_extreme, input, dim)
    array = with_a_dim(input)._array
    latest = primitives.running_leaders(array, dim % array.ndim, largest)
    indices = wrap(latest.reshape(input._array.shape))
    return ValuesIndices(picked(input, dim, indices), indices)


@op(sorting.running_extreme, PUBLIC)
def cummax(input: Tensor[D, S], dim: int) -> ValuesIndices[Tensor[D, S], Tensor[Int64, S]]:
    """The largest element so far along a dim, and where it last occurred. NaN wins."""
    return _running_extreme(input, dim, largest=True)


@op(sorting.running_extreme, PUBLIC)
def cummin(input: Tensor[D, S], dim: int) -> ValuesIndices[Tensor[D, S], Tensor[Int64, S]]:
    """The smallest element so far along a dim, and where it last occurred. NaN wins."""
    return _running_extreme(input, dim, largest=False)
