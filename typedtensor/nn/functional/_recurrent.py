"""The steps of recurrent cells and layers. The layers check a call once, so these do not."""

from collections.abc import Callable, Sequence

from typedtensor._ops.shape.joining import cat, stack
from typedtensor._rules.nn import recurrent as rules
from typedtensor._rules.nn.common import require_choice
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn.functional._linear import affine
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.lstm_step, COMPOSED)
@fusable
def lstm_step(
    input: Tensor,
    h: Tensor,
    c: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """The next hidden and cell state of a batch. With a projection, `h` is narrower than `c`."""
    gates = _projected(input, weight_ih, bias_ih) + _projected(h, weight_hh, bias_hh)
    admit, keep, candidate, emit = gates.chunk(4, 1)
    cell = keep.sigmoid() * wide(c) + admit.sigmoid() * candidate.tanh()
    return rounded(emit.sigmoid() * cell.tanh(), input), rounded(cell, input)


@op(rules.gru_step, COMPOSED)
@fusable
def gru_step(
    input: Tensor,
    h: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
) -> Tensor:
    """The next hidden state of a batch."""
    reset, keep, candidate = _projected(input, weight_ih, bias_ih).chunk(3, 1)
    reset_by_h, keep_by_h, candidate_by_h = _projected(h, weight_hh, bias_hh).chunk(3, 1)
    fresh = (candidate + (reset + reset_by_h).sigmoid() * candidate_by_h).tanh()
    return rounded(fresh + (keep + keep_by_h).sigmoid() * (wide(h) - fresh), input)


@op(rules.gru_step, COMPOSED)
def rnn_step(
    input: Tensor,
    h: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    nonlinearity: str,
) -> Tensor:
    """The next hidden state of a batch, through "tanh" or "relu"."""
    require_nonlinearity(nonlinearity)
    total = _projected(input, weight_ih, bias_ih) + _projected(h, weight_hh, bias_hh)
    return rounded(total.tanh() if nonlinearity == "tanh" else total.relu(), input)


def scanned(
    step: Callable[..., Sequence[Tensor]],
    input: Tensor,
    state: Sequence[Tensor],
    sizes: Sequence[int] | None,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """Call `step(input, *state)` for each step: the hidden state after each, then the last state.

    The input is (L, N, E), or the rows of packed sequences, whose steps have these `sizes`.
    """
    order, batch = -1 if reverse else 1, len(state[0]._array)
    outputs = []
    for each in (input.unbind() if sizes is None else input.split(sizes))[::order]:
        if (count := len(each._array)) == batch:
            state = fresh = step(each, *state)
        else:  # the shorter of packed sequences keep their state
            fresh = step(each, *[part[:count] for part in state])
            state = [cat([new, old[count:]]) for new, old in zip(fresh, state, strict=True)]
        outputs.append(fresh[0])
    return stack(outputs[::order]) if sizes is None else cat(outputs[::order]), *state


@op(rules.lstm_sequence, COMPOSED)
@fusable
def lstm_sequence(
    input: Tensor,
    h: Tensor,
    c: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    sizes: Sequence[int] | None,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """`scanned` with `lstm_step`."""
    weights = (weight_ih, weight_hh, bias_ih, bias_hh)
    return scanned(lambda x, h, c: lstm_step(x, h, c, *weights), input, (h, c), sizes, reverse)


@op(rules.gru_sequence, COMPOSED)
@fusable
def gru_sequence(
    input: Tensor,
    h: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    sizes: Sequence[int] | None,
    reverse: bool,
) -> tuple[Tensor, ...]:
    """`scanned` with `gru_step`."""
    weights = (weight_ih, weight_hh, bias_ih, bias_hh)
    return scanned(lambda x, h: [gru_step(x, h, *weights)], input, (h,), sizes, reverse)


def require_nonlinearity(name: str) -> None:
    """Refuse a nonlinearity that `rnn_step` does not have."""
    require_choice("nonlinearity", name, "tanh", "relu")


def _projected(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return affine(wide(input), wide(weight), wide(bias))
