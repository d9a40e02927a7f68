"""Softmax and cross-entropy: weighing and picking among classes."""

from collections.abc import Sequence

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
