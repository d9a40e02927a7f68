"""Softmax, attention or recurrence that runs across the samples of a batch.

A loader says which dim has the samples. Without one, the loss does: a dim that was mixed is the
batch if it is the first dim of the loss's input, and the dim that was taken for the batch is gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from typedtensor._backend import dry
from typedtensor._backend.dry import Site
from typedtensor._dry_run.context import tensors_in
from typedtensor._dry_run.events import Done, Events
from typedtensor._dry_run.mistakes.axes import Axes
from typedtensor._dry_run.mistakes.finding import Detector
from typedtensor._tensor.base import Tensor
from typedtensor.nn import Module, MultiheadAttention, RNNBase

_SAMPLES: Final = object()
_SOFTMAXES: Final = frozenset({"softmax", "log_softmax", "softmin", "gumbel_softmax"})


@dataclass(frozen=True)
class _Mixed:
    """Marks a dim along which values were mixed."""

    site: Site
    complaint: str
    batch_size: int | None  # of the dim that was taken for the batch, if one was


@dataclass(frozen=True)
class _TakenForBatch:
    by: _Mixed


class Mixing(Detector):
    """Follows the batch's dim, and the dims along which values are mixed."""

    def __init__(self, events: Events) -> None:
        super().__init__(events)
        self._axes = Axes()

    def loaded(self, batch: Any, count: int | None, is_stacked: bool) -> None:
        for tensor in tensors_in(batch):
            sizes = tensor._array.shape
            if is_stacked and sizes:
                self._axes.mark(tensor, 0, _SAMPLES)
            elif sizes.count(count) == 1:
                self._axes.mark(tensor, sizes.index(count), _SAMPLES)

    def computed(self, done: Done) -> None:
        if not done.inputs or any(map(_is_over_sequences, self._events.modules[-1:])):
            return
        self._axes.follow(done)
        if done.name in _SOFTMAXES:
            self._check_softmax(done)
        elif done.name == "scaled_dot_product_attention" and done.inputs[1].ndim > 1:
            complaint = (
                f"{done.name} attends across {{}}; the sequence must be the last dim but one"
            )
            self._check(done.inputs[1], done.result, -2, 0, complaint)
        elif done.is_loss or (done.name == "sub" and self._is_residual(done)):
            self._check_loss(done.inputs[0])

    def leaving(self, module: Module, inputs: Sequence[Tensor], output: Any) -> None:
        result = next(tensors_in(output), None)
        if not _is_over_sequences(module) or result is None or not inputs:
            return
        query, attends = inputs[0], isinstance(module, MultiheadAttention)
        is_packed = not isinstance(output[0], Tensor)
        if is_packed or query._array.shape[:-1] != result._array.shape[:-1]:
            return
        for mark, dims in self._axes.of(query).items():
            for dim in dims - {query.ndim - 1}:
                self._axes.mark(result, dim, mark)
        time = int(vars(module)["batch_first"] and query.ndim == 3)
        fix = "give it a dim for the sequence, as in (N, L, E) with batch_first=True"
        if query.ndim == 3 and query._array.shape[1 - time] > 1:
            fix = "with batch_first=True it takes (N, L, E)" if time else "pass batch_first=True"
        doing = "attends across" if attends else "carries its state across"
        keys = inputs[1] if attends and len(inputs) > 1 else query
        self._check(keys, result, time, 1 - time, f"{type(module).__name__} {doing} {{}}; {fix}")

    def _check(self, input: Tensor, result: Tensor, dim: int, batch: int, complaint: str) -> None:
        """Note that a dim of an input was mixed, by something that takes another for the batch."""
        sizes, dim = input._array.shape, dim % input.ndim
        complaint = complaint.format(f"the {sizes[dim]} samples of the batch, dim {dim} of {sizes}")
        if (samples := self._axes.of(input).get(_SAMPLES)) is not None:
            if samples == {dim}:
                self._report(dry.caller(), "batch-mixing", complaint)
        elif len(sizes) > 2 and sizes[batch] > 1 and result._array.shape[:-1] == sizes[:-1]:
            mixed = _Mixed(dry.caller(), complaint, sizes[batch])
            self._axes.mark(result, dim, mixed)
            self._axes.mark(result, batch, _TakenForBatch(mixed))

    def _check_softmax(self, done: Done) -> None:
        input, dim = done.inputs[0], done.argument("dim")
        sizes = input._array.shape
        # One number for each sample may well be turned into the samples' weights.
        if dim is None or sum(size > 1 for size in sizes) < 2:
            return
        dim %= len(sizes)
        complaint = (
            f"{done.name} runs across the {sizes[dim]} samples of the batch, dim {dim} of {sizes}; "
            "name the dim of the classes"
        )
        # Scores of each sample against each other are square, and are meant to be compared.
        samples, is_square = self._axes.of(input).get(_SAMPLES), sizes.count(sizes[dim]) > 1
        if samples == frozenset([dim]):
            self._report(dry.caller(), "batch-mixing", complaint)
        elif samples is None and dim == 0 and not is_square:
            self._axes.mark(done.result, 0, _Mixed(dry.caller(), complaint, None))

    def _is_residual(self, done: Done) -> bool:
        """Whether a difference is that of a prediction and its target, in a loss written out."""
        if self._events.modules or len(done.inputs) != 2:
            return False
        prediction, target = done.inputs
        return prediction._array.shape == target._array.shape and not target.requires_grad

    def _check_loss(self, input: Tensor) -> None:
        marks = self._axes.of(input)
        for mark, dims in marks.items():
            if not isinstance(mark, _Mixed) or dims != {0}:
                continue
            if (
                _TakenForBatch(mark) not in marks
                and mark.batch_size not in input._array.shape[1:-1]
            ):
                self._report(mark.site, "batch-mixing", mark.complaint)


def _is_over_sequences(module: Module) -> bool:
    return isinstance(module, MultiheadAttention | RNNBase)
