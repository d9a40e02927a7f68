"""LSTMs and GRUs: one step of a cell, and all the steps of a layer."""

from collections.abc import Sequence

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import Fused, Gradients, native, of_those_given
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.precision import is_mixed


@accelerates("lstm_step", "cpu")
def _lstm_step(
    input: Array,
    h: Array,
    c: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
) -> Fused:
    if input.itemsize != 4:  # the gates are for float32 alone
        return None
    mixed = is_mixed()
    by_input = native.affine(input, weight_ih, bias_ih, mixed)
    by_h = native.affine(h, weight_hh, bias_hh, mixed)
    if by_input is None or by_h is None or (found := native.lstm_gates(by_input, by_h, c)) is None:
        return None
    next_h, next_c, gates = found

    def pullback(h_grad: Array | None, c_grad: Array | None, needed: Sequence[bool]) -> Gradients:
        to_gates, to_c = native.lstm_gates_gradients(h_grad, c_grad, gates, c)
        to_input, to_weight_ih, to_bias = native.affine_gradients(
            to_gates, input, weight_ih, mixed, needed[0], needed[3], any(needed[5:])
        )
        to_h, to_weight_hh, _ = native.affine_gradients(
            to_gates, h, weight_hh, mixed, needed[1], needed[4], False
        )
        to_biases = [to_bias] * (len(needed) - 5)
        return to_input, to_h, to_c, to_weight_ih, to_weight_hh, *to_biases

    return (next_h, next_c), pullback


@accelerates("gru_step", "cpu")
def _gru_step(
    input: Array,
    h: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
) -> Fused:
    if input.itemsize != 4:  # the gates are for float32 alone
        return None
    mixed = is_mixed()
    by_input = native.affine(input, weight_ih, bias_ih, mixed)
    by_h = native.affine(h, weight_hh, bias_hh, mixed)
    if by_input is None or by_h is None:
        return None
    next_h, gates = native.gru_gates(by_input, by_h, h)

    def pullback(grad: Array, needed: Sequence[bool]) -> Gradients:
        to_by_input, to_by_h, to_h = native.gru_gates_gradients(grad, gates, h)
        to_input, to_weight_ih, to_bias_ih = native.affine_gradients(
            to_by_input, input, weight_ih, mixed, needed[0], needed[2], any(needed[4:])
        )
        through_gates, to_weight_hh, to_bias_hh = native.affine_gradients(
            to_by_h, h, weight_hh, mixed, needed[1], needed[3], any(needed[4:])
        )
        if through_gates is not None:
            to_h += through_gates
        to_biases = of_those_given((bias_ih, bias_hh), (to_bias_ih, to_bias_hh))
        return to_input, to_h, to_weight_ih, to_weight_hh, *to_biases

    return next_h, pullback


def _step_sizes(input: Array, sizes: Sequence[int] | None) -> Array:
    return np.array([input.shape[1]] * len(input) if sizes is None else sizes, np.int64)


def _rows(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])


def _by_step(rows: Array, input: Array) -> Array:
    return rows.reshape(*input.shape[:-1], rows.shape[1])


def _or_zeros(grad: Array | None, state: Array) -> Array:
    return np.zeros_like(state) if grad is None else grad


@accelerates("lstm_sequence", "cpu")
def _lstm_sequence(
    input: Array,
    h: Array,
    c: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    sizes: Sequence[int] | None,
    reverse: bool,
) -> Fused:
    mixed, steps = is_mixed(), _step_sizes(input, sizes)
    if (
        input.dtype != np.float32
        or (gates := native.affine(input, weight_ih, bias_ih, mixed)) is None
    ):
        return None
    gates, sweep = _rows(gates), (steps, reverse, mixed)
    if (found := native.lstm_sweep(gates, h, c, weight_hh, bias_hh, *sweep)) is None:
        return None
    output, last_h, last_c, hiddens, cells = found

    def pullback(
        grad: Array | None, h_grad: Array | None, c_grad: Array | None, needed: Sequence[bool]
    ) -> Gradients:
        grads = (None if grad is None else _rows(grad), _or_zeros(h_grad, h), _or_zeros(c_grad, c))
        to_gates, to_h, to_c = native.lstm_sweep_gradients(*grads, gates, cells, weight_hh, *sweep)
        to_input, to_weight_ih, to_bias = native.affine_gradients(
            _by_step(to_gates, input),
            input,
            weight_ih,
            mixed,
            needed[0],
            needed[3],
            any(needed[5:]),
        )
        _, to_weight_hh, _ = native.affine_gradients(
            to_gates, hiddens, weight_hh, mixed, False, needed[4], False
        )
        return to_input, to_h, to_c, to_weight_ih, to_weight_hh, *[to_bias] * (len(needed) - 5)

    return (_by_step(output, input), last_h, last_c), pullback


@accelerates("gru_sequence", "cpu")
def _gru_sequence(
    input: Array,
    h: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    sizes: Sequence[int] | None,
    reverse: bool,
) -> Fused:
    mixed, steps = is_mixed(), _step_sizes(input, sizes)
    if (
        input.dtype != np.float32
        or (by_input := native.affine(input, weight_ih, bias_ih, mixed)) is None
    ):
        return None
    sweep = (steps, reverse, mixed)
    if (found := native.gru_sweep(_rows(by_input), h, weight_hh, bias_hh, *sweep)) is None:
        return None
    output, last_h, gates, hiddens = found

    def pullback(grad: Array | None, h_grad: Array | None, needed: Sequence[bool]) -> Gradients:
        grad, of_biases = None if grad is None else _rows(grad), any(needed[4:])
        to_by_input, to_by_h, to_h = native.gru_sweep_gradients(
            grad, _or_zeros(h_grad, h), gates, hiddens, weight_hh, steps, reverse, mixed
        )
        to_input, to_weight_ih, to_bias_ih = native.affine_gradients(
            _by_step(to_by_input, input), input, weight_ih, mixed, needed[0], needed[2], of_biases
        )
        _, to_weight_hh, to_bias_hh = native.affine_gradients(
            to_by_h, hiddens, weight_hh, mixed, False, needed[3], of_biases
        )
        to_biases = of_those_given((bias_ih, bias_hh), (to_bias_ih, to_bias_hh))
        return to_input, to_h, to_weight_ih, to_weight_hh, *to_biases

    return (_by_step(output, input), last_h), pullback
