"""Softmax and cross-entropy: weighing and picking among classes."""

from collections.abc import Sequence

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, Gradients, native
from typedtensor._backend.kernels import accelerates


@accelerates("softmax_along", "cpu")
def _softmax(input: Array, dim: int, logarithm: bool = False) -> Fused:
    if not input.ndim or (result := native.softmax(input, dim, logarithm)) is None:
        return None

    def pullback(grad: Array, _: Sequence[bool]) -> Gradients:
        return (native.softmax_gradient(grad, result, dim, logarithm),)

    pullback.reads_results = True  # type: ignore[attr-defined]
    return result, pullback


@accelerates("log_softmax_along", "cpu")
def _log_softmax(input: Array, dim: int) -> Fused:
    return _softmax(input, dim, logarithm=True)


@accelerates("label_losses", "cpu")
def _label_losses(logits: Array, labels: Array, ignore_index: int) -> Fused:
    # A label out of range declines too, and the composed form then has the words for it.
    if (found := native.label_losses(logits, labels, ignore_index)) is None:
        return None
    losses, summaries = found

    def pullback(grad: Array, _: Sequence[bool]) -> Gradients:
        return native.label_losses_gradient(grad, logits, labels, summaries, ignore_index), None

    return losses, pullback


@accelerates("negated_at", "cpu")
def _negated_at(rows: Array, labels: Array, ignore_index: int) -> Fused:
    counted = np.flatnonzero(labels != ignore_index)
    key, shape = (counted, labels[counted]), rows.shape
    if key[1].min(initial=0) < 0 or key[1].max(initial=0) >= shape[1]:
        return None
    losses = np.zeros(len(rows), rows.dtype)
    losses[counted] = -rows[key]

    def pullback(grad: Array, _: Sequence[bool]) -> Gradients:
        to_rows = np.zeros(shape, grad.dtype)
        to_rows[key] = -grad[counted]
        return to_rows, None

    return losses, pullback
