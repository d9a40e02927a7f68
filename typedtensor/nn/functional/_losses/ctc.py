"""Connectionist temporal classification.

A target of L labels has 2L + 1 states: its labels, with a blank before, between and after them.
With each frame an alignment stays in its state, moves on by one, or skips a blank between unlike
labels. The loss sums over all alignments from the first state to the last.
"""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.primitives import apply
from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.constructors import arange
from typedtensor._ops.creation.from_data import tensor
from typedtensor._rules import dtypes
from typedtensor._rules.errors import OutOfRangeError, ShapeError
from typedtensor._rules.nn import losses as rules
from typedtensor._tensor.base import wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record, tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._embedding import require_below
from typedtensor.nn.functional._losses.reducing import reduced
from typedtensor.nn.functional._padding import pad
from typedtensor.nn.functional._precision import wide


@op(rules.ctc_loss, anywhere="targets input_lengths target_lengths")
def ctc_loss(
    log_probs: Tensor[D],
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor[D]:
    """The negative log-probability that frames (T, N, C) spell each target, however aligned.

    `targets` is padded to (N, S), or is all of them end to end. "mean" first divides each loss by
    its target's length. With `zero_infinity`, a target too long for its frames costs nothing.
    As in PyTorch, the gradient is only right once it has passed back through a `log_softmax`.
    """
    infer(rules.ctc_loss, log_probs, targets, input_lengths, target_lengths, blank, reduction)
    frames = wide(log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1))
    durations = _lengths(input_lengths, "input_lengths", frames, len(frames))
    counts = _lengths(target_lengths, "target_lengths", frames, targets.shape[-1])
    states = _states(targets.to(frames.device, dtypes.int64), counts, blank)
    require_below(frames.shape[2], states, "labels")
    losses = _alignment_losses(frames, states, durations, 2 * counts, zero_infinity)
    if reduction == "mean":
        losses = losses / counts.clamp(min=1)
    return reduced(losses.reshape(log_probs.shape[1:-1]), reduction, log_probs)


def _lengths(given: Tensor | Sequence[int], name: str, frames: Tensor, most: int) -> Tensor:
    """A checked length for each sample, beside the frames."""
    lengths = given.flatten().tolist() if isinstance(given, Tensor) else [*map(int, given)]
    if len(lengths) != frames.shape[1]:
        raise ShapeError(f"needs {frames.shape[1]} {name}, one for each sample, got {len(lengths)}")
    for length in lengths:
        if not 0 <= length <= most:
            raise OutOfRangeError(f"needs {name} from 0 to {most}, got {length}")
    return tensor(lengths, dtype=dtypes.int64, device=frames.device)


def _states(targets: Tensor, counts: Tensor, blank: int) -> Tensor:
    """The class of each state of each sample. Those after a sample's last are blanks."""
    longest = int(counts.max())
    is_label = arange(longest, device=counts.device) < counts.unsqueeze(1)
    if targets.ndim == 2:
        targets = targets[:, :longest][is_label]
    elif len(targets) != (total := int(counts.sum())):
        raise ShapeError(f"needs target_lengths that add up to {len(targets)}, got {total}")
    states = counts.new_full((len(counts), 2 * longest + 1), blank)
    states[:, 1::2][is_label] = targets
    return states


def _alignment_losses(
    frames: Tensor, states: Tensor, durations: Tensor, last: Tensor, zero_infinity: bool
) -> Tensor:
    is_tracked = tracked(frames)
    with no_grad():
        # Every sample gets one frame more than the longest has. In those that are not its own it
        # can only wait in its last state, so that all samples end together.
        classes = states.expand(len(frames), -1, -1)
        is_own = (
            arange(len(frames) + 1, device=frames.device).reshape(-1, 1, 1) < durations[:, None]
        )
        finish = _certain_of(last, states, frames)
        emitted = pad(frames.gather(2, classes), (0, 0, 0, 0, 0, 1)).where(is_own, finish)
        before = _arrivals(emitted, states, _certain_of(last * 0, states, frames))
        likelihoods = before[-1].gather(1, last.unsqueeze(1))
        is_dropped = (likelihoods == -math.inf) & zero_infinity
        losses = (-likelihoods).masked_fill(is_dropped, 0).squeeze(1)
        if not is_tracked:
            return losses
        after = _arrivals(emitted.flip(0, 2), states.flip(1), finish.flip(1)).flip(0, 2)
        visits = (before + emitted + after - likelihoods)[:-1].exp()
        slopes = frames.exp().scatter_add(2, classes, -visits).where(is_own[:-1] & ~is_dropped, 0)
    slopes = record(slopes._array, (frames, _no_second_derivative))
    return record(losses._array, (frames, lambda grad: grad.unsqueeze(1) * slopes))


def _certain_of(positions: Tensor, states: Tensor, like: Tensor) -> Tensor:
    """The log-probabilities of being, for sure, in one state of each sample."""
    return like.new_full(states.shape, -math.inf).scatter(1, positions.unsqueeze(1), 0.0)


def _arrivals(emitted: Tensor, states: Tensor, start: Tensor) -> Tensor:
    """For each frame and state, the log-probability of getting there by the frames before."""
    may_skip = states != pad(states, (2, 0))[:, :-2]
    arrivals = np.empty_like(emitted._array)
    behind = pad(start, (2, 0), value=-math.inf)._array
    stayed, moved, skipped = behind[:, 2:], behind[:, 1:-1], behind[:, :-2]
    for arrival, frame in zip(arrivals, emitted._array, strict=True):
        arrival[...] = apply(_arrival, stayed, moved, skipped, may_skip._array, least=64)
        np.add(arrival, frame, out=stayed)
    return wrap(arrivals)


def _arrival(stayed: Array, moved: Array, skipped: Array, may_skip: Array) -> Any:
    return np.logaddexp(stayed, np.logaddexp(moved, np.where(may_skip, skipped, -np.inf)))


def _no_second_derivative(grad: Tensor) -> NoReturn:
    raise RuntimeError("ctc_loss has no second derivative")
