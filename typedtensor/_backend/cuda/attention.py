"""Attention, a block of queries at a time.

The weights of a block are never kept: the gradient computes them again. So memory grows with the
length, and not with its square.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import FLOAT32, Source, over_rows, packed, struct
from typedtensor._backend.cuda.offering import Fused, Gradients, Needed, fuses, select, spread
from typedtensor._backend.cuda.products import operand_dtype, product
from typedtensor._backend.random import Dropout

_SOURCE: Final = Source("attention.cu")
# The scores of a block take this many bytes, unless that would leave it too few queries.
BLOCK_BYTES = 64 << 20
LEAST_QUERIES = 64


class _Block(NamedTuple):
    """Some queries of every head, and the keys that they may see."""

    queries: slice
    keys: slice


class _Attention:
    """The operands of one call, as (samples * heads, length, width)."""

    def __init__(
        self,
        operands: tuple[Array, Array, Array],
        mask: Array | None,
        is_causal: bool,
        scale: float,
        dropout: Dropout,
    ) -> None:
        query, key, _ = operands
        self._narrow, self._shape = operand_dtype(query), (*query.shape[:3], key.shape[2])
        self._queries, self._keys, self._values = map(self._by_head, operands)
        self._is_causal, self._scale, self._dropout = bool(is_causal), scale, dropout
        self._masks: tuple[Array | None, Array | None] = (None, None)
        self._mask_steps = [0] * 4
        if mask is not None:
            # A mask that was expanded is not to be copied at its full size.
            mask = mask[tuple(slice(None if step else 1) for step in mask.strides)]
            mask = (
                mask if (is_flags := mask.dtype == np.bool_) else mask.astype(FLOAT32, copy=False)
            )
            mask = packed(mask)
            self._masks = (None, mask) if is_flags else (mask, None)
            strides = np.broadcast_to(mask, self._shape).strides
            self._mask_steps = [step // mask.itemsize for step in strides]

    def _by_head(self, array: Array) -> Array:
        return packed(array, self._narrow).reshape(-1, *array.shape[2:])

    def _blocks(self) -> Iterator[_Block]:
        """From the last, which is given all the keys, to the first."""
        samples, heads, queries, keys = self._shape
        size = max(BLOCK_BYTES // (samples * heads * keys * FLOAT32.itemsize), LEAST_QUERIES)
        for start in reversed(range(0, queries, size)):
            stop = min(start + size, queries)
            seen = min(stop, keys) if self._is_causal and stop < queries else keys
            yield _Block(slice(start, stop), slice(0, seen))

    def _launch(self, name: str, block: _Block, results: int, *given: Array) -> list[Array]:
        """Give a kernel the block's scores, and return the arrays of their shape that it fills."""
        keys = self._keys[:, block.keys].swapaxes(1, 2)
        scores = product(self._queries[:, block.queries], keys, scale=self._scale)
        heads, count, seen = scores.shape
        sizes = (heads * count, *self._shape[1:3], block.queries.start, count, seen)
        seed, threshold, gain = self._dropout
        where = struct((*sizes, self._is_causal, *self._mask_steps, seed, threshold), np.int64)
        filled: list[Array] = [cupy.empty(scores.shape, self._narrow) for _ in range(results)]
        grid = over_rows(heads * count, seen)
        _SOURCE.launch(name, self._narrow, grid, where, scores, *self._masks, gain, *given, *filled)
        return filled

    def result(self) -> Array:
        """In float32."""
        result = cupy.empty((*self._queries.shape[:2], self._values.shape[2]), FLOAT32)
        for block in self._blocks():
            (weights,) = self._launch("attention_weights", block, 1)
            product(weights, self._values[:, block.keys], into=result[:, block.queries])
            del weights  # before the next are made
        return result.reshape(*self._shape[:3], -1)

    def gradients(self, grad: Array, needed: Needed, mask: Array | None) -> Gradients:
        """Those of the query, the key, the value and a mask if one is given, in float32."""
        operands = zip((self._queries, self._keys, self._values), needed, strict=True)
        found = [cupy.empty(each.shape, FLOAT32) if need else None for each, need in operands]
        to_mask = None if mask is None else cupy.zeros(mask.shape, FLOAT32)
        grad = self._by_head(grad)
        for block in self._blocks():
            self._pull_back(block, grad[:, block.queries], *found, to_mask=to_mask)
        by_sample = (*self._shape[:2], -1)
        return [*(x if x is None else x.reshape(*by_sample, x.shape[2]) for x in found), to_mask]

    def _pull_back(
        self, block: _Block, grad: Array, *found: Array | None, to_mask: Array | None
    ) -> None:
        to_queries, to_keys, to_values = found
        pull = product(grad, self._values[:, block.keys].swapaxes(1, 2))
        weights, to_scores = self._launch("attention_weights_backward", block, 2, pull)

        def add(total: Array, left: Array, right: Array, scale: float = 1.0) -> None:
            is_first, part = block.queries.stop == self._shape[2], total[:, block.keys]
            product(left, right, scale=scale, into=part, onto=None if is_first else part)

        if to_queries is not None:
            keys = self._keys[:, block.keys]
            product(to_scores, keys, scale=self._scale, into=to_queries[:, block.queries])
        if to_keys is not None:
            add(to_keys, to_scores.swapaxes(1, 2), self._queries[:, block.queries], self._scale)
        if to_values is not None:
            add(to_values, weights.swapaxes(1, 2), grad)
        if to_mask is not None:
            _add_to_mask(to_mask, to_scores.reshape(*self._shape[:2], *to_scores.shape[1:]), block)


def _add_to_mask(total: Array, to_scores: Array, block: _Block) -> None:
    """Add a block's gradient to that of a mask, summed over the dims that are broadcast."""
    queries, keys = (
        slice(None) if size == 1 else run for size, run in zip(total.shape[2:], block, strict=True)
    )
    part = total[:, :, queries, keys]
    axes = tuple(axis for axis, size in enumerate(total.shape) if size == 1)
    part += packed(to_scores, FLOAT32).sum(axes, keepdims=True)


@fuses("attend")
def attend(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    is_causal: bool,
    scale: float,
    dropout_p: float,
    seed: Array | None,
) -> Fused | None:
    """For each block two products, and between them one kernel for mask, softmax and dropout."""
    if not (key.size and value.size and query.shape[:2] == key.shape[:2] == value.shape[:2]):
        return None
    dropout = Dropout(0, 0, 1.0) if seed is None else Dropout.of(seed, dropout_p)
    attention = _Attention((query, key, value), mask, is_causal, scale, dropout)

    def pullback(grad: Array, needed: Needed) -> Gradients:
        arguments = (query, key, value, mask, seed)
        *for_operands, for_mask, _ = spread(needed, arguments)
        found = attention.gradients(grad, for_operands, mask if for_mask else None)
        return select((*found, None), arguments)

    return packed(attention.result(), query.dtype), pullback
