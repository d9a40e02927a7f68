"""Softmax and cross-entropy."""

from typing import Final

import cupy

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda import faults
from typedtensor._backend.cuda.launching import (
    FLOAT32,
    Source,
    fresh_like,
    over_rows,
    packed,
)
from typedtensor._backend.cuda.offering import (
    Fused,
    Gradients,
    Needed,
    fuses,
    reading_results,
)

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
def label_losses(logits: Array, labels: Array, ignore_index: int) -> Fused:
    """Cross-entropy that keeps no probabilities."""
    (rows, width), dtype, labels = logits.shape, logits.dtype, packed(labels)
    faults.check(labels, 0, width, "needs labels from 0 to {last}, got {index}", ignore_index)
    values, grid, sizes = packed(logits), over_rows(rows, width), (rows, width, int(ignore_index))
    losses, partitions = cupy.empty((rows,), dtype), cupy.empty((rows, 2), FLOAT32)
    _SOURCE.launch("cross_entropy", dtype, grid, values, labels, losses, partitions, *sizes)

    def pullback(grad: Array, _: Needed) -> Gradients:
        result, given = fresh_like(values), (packed(grad), values, labels, partitions)
        _SOURCE.launch("cross_entropy_backward", dtype, grid, *given, result, *sizes)
        return [result, None]

    return losses, pullback
