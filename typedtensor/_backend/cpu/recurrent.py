"""One step of an LSTM or a GRU."""

from collections.abc import Sequence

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
