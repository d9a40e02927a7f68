"""Padding and packing sequences of unlike lengths."""

from collections.abc import Iterable, Sequence

import numpy as np

from typedtensor._ops.creation.from_data import tensor
from typedtensor._ops.shape.joining import cat, stack
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Int64
from typedtensor._rules.errors import OutOfRangeError, ShapeError
from typedtensor._rules.nn import sequences as rules
from typedtensor._tensor.dispatch import checked_by
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.memory_formats import contiguous_format
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn._packed import PackedSequence, invert_permutation, step_of

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


@checked_by(rules.pad_sequence)
def pad_sequence(
    sequences: Iterable[Tensor[D]],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor[D]:
    """Sequences (length, ...) as one tensor (longest, N, ...), in the dtype of the first."""
    listed = list(sequences)
    with naming("pad_sequence"):
        infer(rules.pad_sequence, listed, batch_first, padding_side)
    first, longest = listed[0], max(each.shape[0] for each in listed)
    filler = first.new_full((longest, *first.shape[1:]), padding_value)
    order = 1 if padding_side == "right" else -1
    rows = [cat([each.to(first.dtype), filler[each.shape[0] :]][::order]) for each in listed]
    return stack(rows, 0 if batch_first else 1)


@checked_by(rules.unpad_sequence)
def unpad_sequence(
    padded_sequences: Tensor[D], lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor[D]]:
    """A copy of each sequence of (T, N, ...), cut to its length."""
    with naming("unpad_sequence"):
        infer(rules.unpad_sequence, padded_sequences, lengths, batch_first)
        steps = _time_first(padded_sequences, batch_first)
        counts = _counts(lengths, steps, least=0)
    pairs = zip(steps.unbind(1), counts, strict=True)
    return [each[:count].clone(memory_format=contiguous_format) for each, count in pairs]


@checked_by(rules.pack_padded_sequence)
def pack_padded_sequence(
    input: Tensor[D],
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence[D]:
    """The sequences of (T, N, ...) without what follows their lengths.

    They must come longest first, unless `enforce_sorted` is False.
    """
    with naming("pack_padded_sequence"):
        infer(rules.pack_padded_sequence, input, lengths, batch_first)
        steps = _time_first(input, batch_first)
        counts = np.array(_counts(lengths, steps, least=1))
    if enforce_sorted and (np.diff(counts) > 0).any():
        raise ValueError(
            f"packing needs the longest sequences first, got lengths {counts.tolist()}; "
            "pass enforce_sorted=False to have them sorted"
        )
    order = np.argsort(-counts, kind="stable")
    times, ranks = np.nonzero(np.arange(counts.max())[:, None] < counts[order])
    places = tensor(times * len(counts) + order[ranks], device=input.device)
    return PackedSequence(
        steps.flatten(0, 1).index_select(0, places),
        tensor(np.bincount(times), dtype=dtypes.int64),
        None if enforce_sorted else tensor(order, dtype=dtypes.int64, device=input.device),
    )


@checked_by(rules.pad_packed_sequence)
def pad_packed_sequence(
    sequence: PackedSequence[D],
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor[D], Tensor[Int64]]:
    """The sequences as (T, N, ...) in their first order, and their lengths, on the CPU.

    T is `total_length`, or else that of the longest.
    """
    if not isinstance(sequence, PackedSequence):
        raise TypeError(f"unpacking needs a PackedSequence, got {type(sequence).__name__}")
    data, batch_sizes, _, order = sequence
    step_of(data, batch_sizes)  # which refuses one that was put together wrongly
    sizes = np.array(batch_sizes.tolist())
    length = len(sizes) if total_length is None else total_length
    if length < len(sizes):
        raise ValueError(
            f"pad_packed_sequence needs a total_length of at least {len(sizes)}, got {length}"
        )
    is_filled = np.arange(sizes[0]) < sizes[:, None]
    places = tensor(np.flatnonzero(is_filled), device=data.device)
    blank = data.new_full((length * is_filled.shape[1], *data.shape[1:]), padding_value)
    padded = blank.index_copy(0, places, data).unflatten(0, (length, -1))
    padded = _time_first(padded, batch_first)
    lengths = tensor(is_filled.sum(0), dtype=dtypes.int64)
    if order is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order.cpu()]


@checked_by(rules.pack_sequence)
def pack_sequence(sequences: Sequence[Tensor[D]], enforce_sorted: bool = True) -> PackedSequence[D]:
    """Sequences (length, ...) packed: longest first, unless `enforce_sorted` is False."""
    with naming("pack_sequence"):
        infer(rules.pack_sequence, sequences)
        lengths = [len(each) for each in sequences]
        return pack_padded_sequence(pad_sequence(sequences), lengths, False, enforce_sorted)


@checked_by(rules.unpack_sequence)
def unpack_sequence(packed_sequences: PackedSequence[D]) -> list[Tensor[D]]:
    """The sequences one by one, in their first order."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))


def _time_first(padded: Tensor, batch_first: bool) -> Tensor:
    return padded.transpose(0, 1) if batch_first else padded


def _counts(lengths: Tensor | Sequence[int], steps: Tensor, least: int) -> list[int]:
    """A checked length for each sequence of (T, N, ...)."""
    counts = [*map(int, lengths.tolist() if isinstance(lengths, Tensor) else lengths)]
    most, batch = steps.shape[:2]
    if len(counts) != batch:
        raise ShapeError(f"needs {batch} lengths, one for each sequence, got {len(counts)}")
    for count in counts:
        if not least <= count <= most:
            raise OutOfRangeError(f"needs lengths from {least} to {most}, got {count}")
    return counts
