"""LSTMs and GRUs. A step is its products and one kernel for the gates, in each direction."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, Final, NamedTuple

import cupy

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.dense import Multiplier, Term
from typedtensor._backend.cuda.launching import FLOAT32, Source, fresh_like, over_elements, packed
from typedtensor._backend.cuda.offering import Fused, Gradients, fuses, select, spread

_SOURCE: Final = Source("recurrent.cu")
_KEPT_GATES: Final = 4


class _Cell(NamedTuple):
    """A kind of cell. The last of its states is the one that the gradient of its gates reads."""

    name: str
    states: int
    has_one_sum: bool  # whether its gates see only the sum of the two projections

    def launch(self, suffix: str, state: Array, *arrays: Array | None) -> None:
        grid, sizes = over_elements(state.size), (state.size, state.shape[1])
        _SOURCE.launch(f"{self.name}_{suffix}", state.dtype, grid, *arrays, *sizes)

    def room_for_gradients(self, rows: int, weight: Array) -> list[Array]:
        """For those of the projections of the input and of the hidden state, which may be one."""
        return [cupy.empty((rows, len(weight)), weight.dtype) for _ in range(2 - self.has_one_sum)]


_LSTM: Final = _Cell("lstm", 2, has_one_sum=True)
_GRU: Final = _Cell("gru", 1, has_one_sum=False)


def _are_alike(input: Array, arrays: Sequence[Array | None]) -> bool:
    return all(each is None or (each.size and each.dtype == input.dtype) for each in arrays)


def _packed(arrays: Sequence[Array | None]) -> list[Array | None]:
    return [None if each is None else packed(each) for each in arrays]


def _step(cell: _Cell, input: Array, *arrays: Any) -> Fused | None:
    """The arrays are the states, the two weights and the two optional biases."""
    if not _are_alike(input, arrays):
        return None
    states, weights = [packed(each) for each in arrays[: cell.states]], arrays[-4:-2]
    multiplier, last = Multiplier(len(input), *weights), states[-1]
    x, h, weight_ih, weight_hh = map(multiplier.operand, (input, states[0], *weights))
    sums = multiplier([Term(x, weight_ih.T), Term(h, weight_hh.T)], FLOAT32)
    gates = cupy.empty((len(last), _KEPT_GATES * last.shape[1]), FLOAT32)
    results = [fresh_like(last) for _ in states]
    unwanted = [None] * (1 + cell.states)
    cell.launch("gates", last, *sums, *_packed(arrays[-2:]), gates, *states, *results, *unwanted)

    def pullback(*given: Any) -> Gradients:
        *grads, needed = given
        for_input, for_h, *_, for_ih, for_hh, for_bias_ih, for_bias_hh = spread(
            needed, (input, *arrays)
        )
        to_sums = cell.room_for_gradients(len(last), arrays[-3])
        # An LSTM's `h` reaches the gates only through its product, and may be narrower than `c`.
        to_states = [*[None] * (cell.states - 1), fresh_like(last)]
        cell.launch(
            "gates_backward", last, None, *_packed(grads), gates, last, *to_sums, *to_states
        )
        by_input = multiplier.gradient_terms(to_sums[0], x, weight_ih)
        through_h, *by_hidden = multiplier.gradient_terms(to_sums[-1], h, weight_hh)
        terms = [*by_input, through_h._replace(onto=to_states[0]), *by_hidden]
        to_input, to_ih, to_bias_ih, to_h, to_hh, to_bias_hh = multiplier.wanted(
            terms, (for_input, for_ih, for_bias_ih, for_h, for_hh, for_bias_hh)
        )
        return select(
            (to_input, to_h, *to_states[1:], to_ih, to_hh, to_bias_ih, to_bias_hh), (input, *arrays)
        )

    return tuple(results) if cell.states > 1 else results[0], pullback


def _steps(input: Array, sizes: Sequence[int] | None, reverse: bool) -> list[tuple[slice, slice]]:
    """In order, each step's rows among those of all steps, and among those of the batch."""
    bounds = accumulate([input.shape[1]] * len(input) if sizes is None else sizes, initial=0)
    steps = [
        (slice(start, stop), slice(stop - start))
        for start, stop in pairwise(bounds)
        if stop > start
    ]
    return steps[::-1] if reverse else steps


def _sequence(cell: _Cell, input: Array, *given: Any) -> Fused | None:
    """All steps change one copy of the states. Other products are of all steps at once."""
    *arrays, sizes, reverse = given
    if not _are_alike(input, arrays):
        return None
    states, biases = [each.copy("C") for each in arrays[: cell.states]], _packed(arrays[-2:])
    steps, (batch, width) = _steps(input, sizes, reverse), states[0].shape
    count = input.size // input.shape[-1]
    of_all, of_step = Multiplier(count, *arrays[-4:-2]), Multiplier(batch, arrays[-3])
    x, weight_ih = map(of_all.operand, (input.reshape(count, -1), arrays[-4]))
    weight_hh = of_step.operand(arrays[-3])
    (by_input,) = of_all([Term(x, weight_ih.T)], FLOAT32)
    gates = by_input if cell.has_one_sum else cupy.empty((count, _KEPT_GATES * width), FLOAT32)
    output, *earlier = (cupy.empty((count, width), input.dtype) for _ in range(1 + cell.states))
    for rows, own in steps:
        now = [each[own] for each in states]
        sums = (by_input[rows], *of_step([Term(now[0], weight_hh.T)], FLOAT32))
        kept = [each[rows] for each in (output, *earlier)]
        cell.launch("gates", now[0], *sums, *biases, gates[rows], *now, *now, *kept)

    def pullback(grad: Array | None, *given: Any) -> Gradients:
        *grads, needed = given
        for_input, *_, for_ih, for_hh, for_bias_ih, for_bias_hh = spread(needed, (input, *arrays))
        grad = None if grad is None else packed(grad).reshape(count, width)
        to_sums = cell.room_for_gradients(count, arrays[-3])
        to_states = [
            cupy.zeros((batch, width), input.dtype) if each is None else each.copy("C")
            for each in grads
        ]
        for rows, own in reversed(steps):
            now, to_step = [each[own] for each in to_states], [each[rows] for each in to_sums]
            read = (None if grad is None else grad[rows], *now, gates[rows], earlier[-1][rows])
            cell.launch("gates_backward", now[0], *read, *to_step, *now)
            of_step([Term(to_step[-1], weight_hh, onto=now[0])], input.dtype)
        terms = of_all.gradient_terms(to_sums[0], x, weight_ih)
        terms += of_all.gradient_terms(to_sums[-1], earlier[0], weight_hh)[1:]
        to_x, to_ih, to_bias_ih, to_hh, to_bias_hh = of_all.wanted(
            terms, (for_input, for_ih, for_bias_ih, for_hh, for_bias_hh)
        )
        to_input = None if to_x is None else to_x.reshape(input.shape)
        return select(
            (to_input, *to_states, to_ih, to_hh, to_bias_ih, to_bias_hh), (input, *arrays)
        )

    return (output.reshape(*input.shape[:-1], width), *states), pullback


for _cell in (_LSTM, _GRU):
    fuses(f"{_cell.name}_step")(partial(_step, _cell))
    fuses(f"{_cell.name}_sequence")(partial(_sequence, _cell))
