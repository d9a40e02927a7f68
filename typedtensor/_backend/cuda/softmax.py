"""Softmax, cross-entropy and attention."""

from typing import Final

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.indexing import finds_outside
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    Source,
    fresh_like,
    over_rows,
    packed,
    struct,
)
from typedtensor._backend.cuda.offering import (
    Fused,
    Gradients,
    Needed,
    fuses,
    reading_results,
    select,
    spread,
)
from typedtensor._backend.cuda.products import operand_dtype, product

_SOURCE: Final = Source("softmax.cu")


@fuses("softmax_along")
def softmax_along(input: Array, dim: int) -> Fused | None:
    """Softmax along a dim."""
    return _softmax(input, dim, take_log=False) if input.ndim else None


@fuses("log_softmax_along")
def log_softmax_along(input: Array, dim: int) -> Fused | None:
    """Log-softmax along a dim."""
    return _softmax(input, dim, take_log=True) if input.ndim else None


def _softmax(input: Array, dim: int, *, take_log: bool) -> Fused:
    values, dtype, width = packed(input.swapaxes(dim, -1)), input.dtype, input.shape[dim]
    output, rows = fresh_like(values), input.size // width
    grid = over_rows(rows, width)
    _SOURCE.launch("softmax", dtype, grid, values, output, rows, width, take_log)

    def pullback(grad: Array, _: Needed) -> Gradients:
        name = "log_softmax_backward" if take_log else "softmax_backward"
        grad, result = packed(grad.swapaxes(dim, -1)), fresh_like(output)
        _SOURCE.launch(name, dtype, grid, grad, output, result, rows, width)
        return [result.swapaxes(dim, -1)]

    return packed(output.swapaxes(dim, -1)), reading_results(pullback)


@fuses("label_losses")
def label_losses(logits: Array, labels: Array, ignore_index: int) -> Fused | None:
    """Cross-entropy that keeps no probabilities. The composed form words a bad label's error."""
    (rows, width), dtype, labels = logits.shape, logits.dtype, packed(labels)
    if finds_outside([(labels, 0, width)], excused=ignore_index):
        return None
    values, grid, sizes = packed(logits), over_rows(rows, width), (rows, width, int(ignore_index))
    losses, partitions = cupy.empty((rows,), dtype), cupy.empty((rows, 2), FLOAT32)
    _SOURCE.launch("cross_entropy", dtype, grid, values, labels, losses, partitions, *sizes)

    def pullback(grad: Array, _: Needed) -> Gradients:
        result, given = fresh_like(values), (packed(grad), values, labels, partitions)
        _SOURCE.launch("cross_entropy_backward", dtype, grid, *given, result, *sizes)
        return [result, None]

    return losses, pullback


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
    """Two products, and between them one kernel for the mask and the softmax."""
    if seed is not None:
        return None
    if not (key.size and value.size and query.shape[:2] == key.shape[:2] == value.shape[:2]):
        return None
    narrow = operand_dtype(query)
    queries, keys, values = (packed(each, narrow) for each in (query, key, value))
    weights = _weights(product(queries, keys.swapaxes(2, 3), scale=scale), mask, is_causal, queries)

    def pullback(grad: Array, needed: Needed) -> Gradients:
        arguments = (query, key, value, mask)
        for_query, for_key, for_value, for_mask = spread(needed, arguments)
        grad, width = packed(grad, narrow), weights.shape[3]
        pull, of_scores = product(grad, values.swapaxes(2, 3)), fresh_like(weights)
        rows = weights.size // width
        grid = over_rows(rows, width)
        _SOURCE.launch(
            "attention_weights_backward", narrow, grid, pull, weights, of_scores, rows, width
        )
        gradients = (
            product(of_scores, keys, scale=scale) if for_query else None,
            product(of_scores.swapaxes(2, 3), queries, scale=scale) if for_key else None,
            product(weights.swapaxes(2, 3), grad) if for_value else None,
            of_scores if for_mask else None,
        )
        return select(gradients, arguments)

    return packed(product(weights, values), query.dtype), pullback


def _weights(scores: Array, mask: Array | None, is_causal: bool, like: Array) -> Array:
    """The softmax of masked float32 scores, in the dtype of `like`."""
    steps = [0] * scores.ndim
    if mask is not None:
        if mask.dtype == np.bool_:
            mask = np.where(mask, np.float32(0), np.float32(-np.inf))
        mask = packed(mask, FLOAT32)
        steps = [step // mask.itemsize for step in np.broadcast_to(mask, scores.shape).strides]
    weights, (_, heads, queries, keys) = cupy.empty(scores.shape, like.dtype), scores.shape
    rows, given = scores.size // keys, (scores, mask, struct(steps, np.int64), weights)
    sizes = (rows, heads, queries, keys, bool(is_causal))
    _SOURCE.launch("attention_weights", like.dtype, over_rows(rows, keys), *given, *sizes)
    return weights
