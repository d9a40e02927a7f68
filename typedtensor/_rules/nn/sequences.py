"""Rules for padding and packing sequences of unlike lengths."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.nn.common import require_choice
from typedtensor._rules.sizes.dims import Dim, Unknown, most_precise
from typedtensor._rules.spec import (
    Many,
    Spec,
    require_rank,
    require_real,
    require_storable,
    shapes_differ,
)


class Packed(Spec):
    """A PackedSequence, by its first step: (sequences, *features).

    A rule whose result is declared to be one may return a plain Spec for that step.
    """

    __slots__ = ()


def _padded(step: Spec, length: Dim, batch_first: bool) -> Spec:
    batch, *features = step.shape
    return step.with_shape(
        (batch, length, *features) if batch_first else (length, batch, *features)
    )


def _step_of(padded: Spec, lengths: Spec | Sequence[Dim], batch_first: bool) -> Spec:
    if padded.ndim < 2:
        raise RankError(f"needs a dim of steps and a dim of sequences, got {padded}")
    batch = padded.shape[0 if batch_first else 1]
    if isinstance(lengths, Spec):
        require_real(lengths.dtype)
        require_rank(lengths, 1, name="lengths")
        if shapes_differ(lengths.shape, (batch,)):
            raise ShapeError(
                f"needs a length for each sequence of {padded}, got {lengths.shape[0]}"
                + "; the batch is dim 1 unless batch_first=True" * (not batch_first)
            )
        batch = most_precise(batch, lengths.shape[0])
    return padded.with_shape((batch, *padded.shape[2:]))


def pack_sequence(sequences: Spec | Sequence[Spec]) -> Spec:
    if isinstance(sequences, Spec):
        return _step_of(sequences, (), batch_first=True)
    if not sequences:
        raise ShapeError("needs at least one sequence")
    first = sequences[0]
    for each in sequences:
        if not each.shape:
            raise RankError("needs sequences with at least one dim, got ()")
        if shapes_differ(each.shape[1:], first.shape[1:]):
            raise ShapeError(f"needs sequences that differ only in length, got {first} and {each}")
        if each.shape[0] != 0:
            require_storable(each.dtype, first.dtype)
    return first.with_size(0, len(sequences))


def pad_sequence(
    sequences: Spec | Sequence[Spec], batch_first: bool = False, padding_side: str = "right"
) -> Spec:
    require_choice("padding_side", padding_side, "left", "right")
    step = pack_sequence(sequences)
    if isinstance(sequences, Spec):
        return _padded(step, sequences.shape[1], batch_first)
    return _padded(step, _longest([each.shape[0] for each in sequences]), batch_first)


def _longest(lengths: list[Dim]) -> Dim:
    known = [length for length in lengths if isinstance(length, int)]
    if len(known) == len(lengths):
        return max(known)
    is_one = len(set(lengths)) == 1 and not isinstance(lengths[0], Unknown)
    return lengths[0] if is_one else Unknown()


def unpad_sequence(
    padded_sequences: Spec, lengths: Spec | Sequence[Dim], batch_first: bool = False
) -> Many:
    return unpack_sequence(_step_of(padded_sequences, lengths, batch_first))


def pack_padded_sequence(
    input: Spec, lengths: Spec | Sequence[Dim], batch_first: bool = False
) -> Spec:
    step = _step_of(input, lengths, batch_first)
    if 0 in input.shape:
        raise ShapeError(f"cannot pack the empty tensor {input}")
    return step


def pad_packed_sequence(
    sequence: Spec, batch_first: bool = False, total_length: Dim | None = None
) -> tuple[Spec, Spec]:
    _require_steps(sequence)
    padded = _padded(sequence, Unknown() if total_length is None else total_length, batch_first)
    return padded, Spec(dtypes.int64, sequence.shape[:1])


def unpack_sequence(packed_sequences: Spec) -> Many:
    _require_steps(packed_sequences)
    return Many(packed_sequences.with_size(0, Unknown()))


def _require_steps(sequence: Spec) -> None:
    if not sequence.shape:
        raise RankError("needs a PackedSequence with a dim of sequences")
