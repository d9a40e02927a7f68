"""Scattering that combines the values which meet at one place."""

from __future__ import annotations

import math
from typing import Literal

from typedtensor._backend import primitives
from typedtensor._backend.layouts import copied
from typedtensor._limits import iinfo
from typedtensor._ops.indexing import checked_keys
from typedtensor._ops.indexing.checked_keys import Key, spread_at, taken_at
from typedtensor._ops.indexing.scatter import element_key, slice_key, with_a_dim
from typedtensor._rules import conversion, dtypes, promotion
from typedtensor._rules.dtypes import Bool, DType, Inexact
from typedtensor._rules.indexing import scatter as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import inner_op, op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import from_result, record
from typedtensor._tensor.registry import IN_PLACE, PUBLIC
from typedtensor._typing import D, S


def _neutral(reduce: str, dtype: DType) -> float:
    """The value that changes no result."""
    if reduce not in ("amax", "amin"):
        return reduce == "prod"
    if isinstance(dtype, Inexact):
        return math.inf if reduce == "amin" else -math.inf
    if isinstance(dtype, Bool):
        return reduce == "amin"
    return iinfo(dtype).max if reduce == "amin" else iinfo(dtype).min


def _summed_at(values: Tensor, key: Key, like: Tensor) -> Tensor:
    return spread_at(values, key, like._array.shape, False)


def _extreme_at(start: Tensor, key: Key, source: Tensor, largest: bool, old: Tensor) -> Tensor:
    """Ties share the gradient. As in PyTorch, an `old` value counts among them even if left out."""

    def shares(grad: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
        is_chosen = source == taken_at(result, key)
        ties = _summed_at(is_chosen.long(), key, result) + (old == result)
        return grad / ties, is_chosen

    def to_start(grad: Tensor, result: Tensor) -> Tensor:
        return shares(grad, result)[0] * (old == result)

    def to_source(grad: Tensor, result: Tensor) -> Tensor:
        share, is_chosen = shares(grad, result)
        return taken_at(share, key) * is_chosen

    array = primitives.keep_extreme_at(
        copied(start._array, "C"), checked_keys.for_array(key), source._array, largest
    )
    return record(array, (start, from_result(to_start)), (source, from_result(to_source)))


@inner_op(conversion.unchanged)
def multiplied_at(input: Tensor, key: Key, source: Tensor) -> Tensor:
    """A copy with what a key selects multiplied. Repeated indices multiply again."""

    def to_input(grad: Tensor) -> Tensor:
        return multiplied_at(grad, key, source.conj())

    def to_source(grad: Tensor) -> Tensor:
        # The product of the other factors. Zeros are kept apart, since one cannot be divided out.
        is_zero = source == 0
        nonzero, zeros = source.masked_fill(is_zero, 1), source.masked_fill(~is_zero, 0)
        others = taken_at(multiplied_at(input, key, nonzero), key) / nonzero
        count = taken_at(_summed_at(is_zero.long(), key, input), key) - is_zero.long()
        lone_zero = taken_at(_summed_at(zeros, key, input), key) - zeros  # it has a slope
        others = others * lone_zero.masked_fill(count == 0, 1).masked_fill(count > 1, 0)
        return taken_at(grad, key) * others.conj()

    array = primitives.multiply_at(
        copied(input._array, "C"), checked_keys.for_array(key), source._array
    )
    return record(array, (input, to_input), (source, to_source))


def _reduced_at(input: Tensor, key: Key, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    """Combine a tensor, at a key, with a source of just the shape that the key selects."""
    working = promotion.accumulator(input.dtype)
    old, source = with_a_dim(input).to(working), source.to(working)
    start = old.clone()
    if not include_self:
        checked_keys.write(start, key, _neutral(reduce, working))
    if reduce == "prod":
        result = multiplied_at(start, key, source)
    elif reduce in ("amax", "amin"):
        result = _extreme_at(start, key, source, reduce == "amax", old)
    else:
        checked_keys.accumulate(result := start, key, source)
    if reduce == "mean":
        counts = _summed_at(source.new_ones((), dtype=dtypes.int64), key, old) + include_self
        result = result.div(
            counts.clamp(min=1), rounding_mode=None if isinstance(working, Inexact) else "floor"
        )
    result = result.to(input.dtype)
    return result if input.ndim else result.squeeze(0)


@op(rules.scatter_reduce, PUBLIC | IN_PLACE)
def scatter_reduce(
    input: Tensor[D, S],
    dim: int,
    index: Tensor,
    src: Tensor[D],
    reduce: Literal["sum", "prod", "mean", "amax", "amin"],
    *,
    include_self: bool = True,
) -> Tensor[D, S]:
    """Like `scatter`, but combine the values that meet. `include_self` counts the old one in."""
    infer(rules.scatter_reduce, input, dim, index, src, reduce)
    if not index._array.size:
        return input.scatter_add(dim, index, src)
    index = with_a_dim(index)
    checked_keys.require_in_range(index, (input._array.shape or (1,))[dim])
    source = with_a_dim(src)[tuple(map(slice, index._array.shape))]
    return _reduced_at(input, element_key(index, dim), source, reduce, include_self)


@op(rules.index_reduce, PUBLIC | IN_PLACE)
def index_reduce(
    input: Tensor[D, S],
    dim: int,
    index: Tensor,
    source: Tensor[D],
    reduce: Literal["prod", "mean", "amax", "amin"],
    *,
    include_self: bool = True,
) -> Tensor[D, S]:
    """Like `index_add`, but combine the slices that meet as `scatter_reduce` does."""
    infer(rules.index_reduce, input, dim, index, source, reduce)
    return _reduced_at(
        input, slice_key(input, dim, index), with_a_dim(source), reduce, include_self
    )
