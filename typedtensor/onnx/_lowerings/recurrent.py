"""The recurrent layers, which are exported whole so that a sequence's length can be dynamic."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final, Protocol

from typedtensor._rules import dtypes
from typedtensor._tensor.base import Tensor
from typedtensor.nn import GRU, LSTM, RNN, GRUCell, LSTMCell, Module, RNNCell
from typedtensor.onnx._lowerings.arithmetic import isnan
from typedtensor.onnx._lowerings.reductions import reduced
from typedtensor.onnx._lowerings.registry import Lowering
from typedtensor.onnx._lowerings.shaping import sliced
from typedtensor.onnx._values import (
    Value,
    as_value,
    dim_of,
    node,
    nodes,
    reshaped,
    squeezed,
    transposed,
    unsqueezed,
    where,
    widened,
)

# For each of ONNX's gates, in its order: that gate's place in our weights.
_GATES: Final = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2), "RNN": (0,)}
_CELLS: Final = (GRUCell, LSTMCell, RNNCell)
_RECURRENT: Final = (GRU, LSTM, RNN, *_CELLS)


class _Tracer(Protocol):
    @property
    def is_listening(self) -> bool: ...

    def apply(self, lowering: Lowering, forward: Callable[..., Any], **given: Any) -> Any: ...


def traced_forward(module: Module, tracer: _Tracer) -> Callable[..., Any] | None:
    """What is to stand in for a recurrent layer's `forward` while it is traced."""
    if not isinstance(module, _RECURRENT):
        return None
    if type(module).forward not in [each.forward for each in _RECURRENT]:
        return None
    layer, forward = module, module.forward

    def stand_in(input: Tensor, hx: Any = None) -> Any:
        if not tracer.is_listening or not isinstance(input, Tensor):  # packed steps are unrolled
            return forward(input, hx)
        is_cell = isinstance(layer, _CELLS)
        # ONNX has no projections, and ONNX Runtime no recurrence in float64: those are unrolled.
        projects = isinstance(layer, LSTM) and layer.proj_size > 0
        if is_cell or projects or input._dtype is dtypes.float64:
            return forward(input, _zero_state(layer, input) if hx is None else hx)
        weights = dict(layer.named_parameters(recurse=False))
        lowering = partial(_layers, layer)
        return tracer.apply(
            lowering,
            lambda input, hx, weights: forward(input, hx),
            input=input,
            hx=hx,
            weights=weights,
        )

    return stand_in


def _zero_state(layer: Any, input: Tensor) -> Any:
    """The state that a layer starts from, in a shape that follows the input's."""
    if isinstance(layer, _CELLS):
        leading = input.shape[:-1]
    else:
        batch = (input.shape[0 if layer.batch_first else 1],) if input.ndim == 3 else ()
        leading = (layer.num_layers * (1 + layer.bidirectional), *batch)
    h = input.new_zeros(*leading, getattr(layer, "proj_size", 0) or layer.hidden_size)
    has_cell = isinstance(layer, LSTM | LSTMCell)
    return (h, input.new_zeros(*leading, layer.hidden_size)) if has_cell else h


def _layers(layer: Any, input: Value, hx: Any, weights: dict[str, Value]) -> list[Value]:
    """The output, and then each part of the last state."""
    op = next(kind.__name__ for kind in (GRU, LSTM, RNN) if isinstance(layer, kind))
    count = 2 if op == "LSTM" else 1
    directions = ["", "_reverse"][: 1 + layer.bidirectional]
    options: dict[str, Any] = {"hidden_size": layer.hidden_size}
    options["direction"] = "bidirectional" if layer.bidirectional else "forward"
    if op == "GRU":
        options["linear_before_reset"] = 1
    elif op == "RNN":
        options["activations"] = (layer.nonlinearity.title(),) * len(directions)

    def stacked(name: str, level: int) -> Value:
        parts = [weights[f"{name}_l{level}{suffix}"] for suffix in directions]
        return node("Concat", *(unsqueezed(_reordered(each, op), 0) for each in parts), axis=0)

    is_batch = input.ndim == 3
    order = [1, 0, 2] if is_batch and layer.batch_first else [0, 1, 2]
    x = transposed(widened(input), order) if is_batch else unsqueezed(widened(input), 1)
    starts = [] if hx is None else [hx] if isinstance(hx, Value) else hx
    starts = [widened(each) if is_batch else unsqueezed(widened(each), 1) for each in starts]
    ends: list[Sequence[Value]] = []
    for level in range(layer.num_layers):
        matrices = (stacked("weight_ih", level), stacked("weight_hh", level))
        bias = None
        if layer.bias:
            bias = node("Concat", stacked("bias_ih", level), stacked("bias_hh", level), axis=1)
        first = level * len(directions)
        state = [sliced(each, 0, first, first + len(directions)) for each in starts]
        steps, *end = nodes(1 + count, op, x, *matrices, bias, None, *state, **options)
        spoilt = _spread_nans(x, state, len(directions))
        steps, end = steps + spoilt, [each + reduced("Sum", spoilt, 0) for each in end]
        shape = [dim_of(x, 0), dim_of(x, 1), len(directions) * layer.hidden_size]
        x = reshaped(transposed(steps, [0, 2, 1, 3]), shape)
        ends.append(end)
    last = [node("Concat", *parts, axis=0) for parts in zip(*ends, strict=True)]
    return [transposed(x, order), *last] if is_batch else [squeezed(v, 1) for v in (x, *last)]


def _spread_nans(x: Value, state: Sequence[Value], directions: int) -> Value:
    """NaN from each step on that reads one, and else 0, as ONNX Runtime's gates clip NaN away."""

    def marks(value: Value) -> Value:
        return reduced("Sum", where(isnan(value), value, 0), 2, keepdim=True)

    steps, time = unsqueezed(marks(x), 1), as_value(0, dtypes.int64)
    spread = [node("CumSum", steps, time, reverse=reverse) for reverse in range(directions)]
    return sum(map(marks, state), node("Concat", *spread, axis=1))


def _reordered(weight: Value, op: str) -> Value:
    count = len(_GATES[op])
    gates = nodes(count, "Split", widened(weight), axis=0, num_outputs=count)
    return node("Concat", *(gates[place] for place in _GATES[op]), axis=0)
