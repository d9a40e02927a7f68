"""Recurrent layers."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAlias, overload

from typedtensor._backend.devices import DeviceLike
from typedtensor._ops.shape.joining import cat, stack
from typedtensor._rules.dtypes import DType
from typedtensor._rules.nn import recurrent as rules
from typedtensor._rules.spec import Spec
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, In, Options, Out, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import (
    blank,
    check_call,
    check_options,
    draw_for_fan_in,
)
from typedtensor.nn._module import Module
from typedtensor.nn._packed import PackedSequence, step_of
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.functional._dropout import require_probability
from typedtensor.nn.functional._recurrent import (
    gru_sequence,
    gru_step,
    lstm_sequence,
    lstm_step,
    require_nonlinearity,
    rnn_step,
    scanned,
)

# The hidden state, and for an LSTM the cell state after it.
_State: TypeAlias = Sequence[Tensor]
_Weights: TypeAlias = tuple[Tensor, Tensor, Tensor | None, Tensor | None]
# How many rows each step of packed sequences has.
_Sizes: TypeAlias = Sequence[int] | None

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


class _Recurrent(Module):
    hidden_size: int
    _rule: ClassVar[type]
    _gates: ClassVar[int]

    if not TYPE_CHECKING:

        def __new__(cls, *args, **kwargs):
            if not hasattr(cls, "_rule"):
                raise TypeError(
                    f"{cls.__name__} cannot be built; use or subclass nn.RNN, nn.GRU, nn.LSTM or "
                    "one of their cells"
                )
            return super().__new__(cls)

    def reset_parameters(self) -> None:
        """Draw every weight and bias afresh."""
        draw_for_fan_in(self.hidden_size, *self.parameters())


class RNNCellBase(_Recurrent, Generic[D, In, Out]):
    """What `RNNCell`, `GRUCell` and `LSTMCell` share. Build or subclass one of those."""

    weight_ih: Parameter[D, Shape[int, In]]
    weight_hh: Parameter[D, Shape[int, Out]]
    bias_ih: Parameter[D, Shape[int]] | None
    bias_hh: Parameter[D, Shape[int]] | None
    _shown: ClassVar[tuple[str, ...]] = ("input_size", "hidden_size")

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        check_options(self._rule, dtype=dtype, input_size=input_size, hidden_size=hidden_size)
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = self._gates * hidden_size
        self.weight_ih = blank((rows, input_size), device, dtype)
        self.weight_hh = blank((rows, hidden_size), device, dtype)
        self.bias_ih = blank((rows,), device, dtype) if bias else None
        self.bias_hh = blank((rows,), device, dtype) if bias else None
        self.reset_parameters()


class LSTMCell(RNNCellBase[D, In, Out]):
    """One step of a long short-term memory."""

    _rule, _gates = rules.LSTMCell, 4

    def forward(
        self, input: Tensor[D], hx: tuple[Tensor[D], Tensor[D]] | None = None
    ) -> tuple[Tensor[D], Tensor[D]]:
        """From (N, input_size), or one sample, and the state (h, c) to the next state."""
        shape = check_call(self, self._rule, self.weight_ih, input, hx)[0].shape
        h, c = (input.new_zeros(shape),) * 2 if hx is None else hx
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        if len(shape) == 2:
            return lstm_step(input, h, c, *weights)
        h, c = lstm_step(input.unsqueeze(0), h.unsqueeze(0), c.unsqueeze(0), *weights)
        return h.squeeze(0), c.squeeze(0)


class _HiddenOnlyCell(RNNCellBase[D, In, Out]):
    def forward(self, input: Tensor[D], hx: Tensor[D] | None = None) -> Tensor[D]:
        """From (N, input_size), or one sample, and the state to the next state."""
        shape = check_call(self, self._rule, self.weight_ih, input, hx).shape
        h = input.new_zeros(shape) if hx is None else hx
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        if len(shape) == 2:
            return self._step(input, h, weights)
        return self._step(input.unsqueeze(0), h.unsqueeze(0), weights).squeeze(0)

    def _step(self, input: Tensor, h: Tensor, weights: _Weights) -> Tensor:
        raise NotImplementedError


class GRUCell(_HiddenOnlyCell[D, In, Out]):
    """One step of a gated recurrent unit."""

    _rule, _gates = rules.GRUCell, 3

    def _step(self, input: Tensor, h: Tensor, weights: _Weights) -> Tensor:
        return gru_step(input, h, *weights)


class RNNCell(_HiddenOnlyCell[D, In, Out]):
    """One step of a plain recurrent network, through "tanh" or "relu"."""

    _rule, _gates = rules.RNNCell, 1
    _shown = ("input_size", "hidden_size", "nonlinearity")

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        with naming("RNNCell"):
            require_nonlinearity(nonlinearity)
        self.nonlinearity = nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)

    def _step(self, input: Tensor, h: Tensor, weights: _Weights) -> Tensor:
        return rnn_step(input, h, *weights, self.nonlinearity)


class RNNBase(_Recurrent, Generic[D, In]):
    """What `RNN`, `GRU` and `LSTM` share. Build or subclass one of those."""

    # Those of the first layer. The others end in `_l1` and so on, and in `_reverse`.
    weight_ih_l0: Parameter[D, Shape[int, In]]
    weight_hh_l0: Parameter[D, Shape[int, int]]
    bias_ih_l0: Parameter[D, Shape[int]]
    bias_hh_l0: Parameter[D, Shape[int]]

    proj_size = 0
    _shown = ("input_size", "hidden_size", "num_layers", "batch_first", "bidirectional")
    _never_used: ClassVar = {
        **dict.fromkeys(
            (
                "check_input",
                "check_hidden_size",
                "get_expected_hidden_size",
                "get_expected_cell_size",
            ),
            "override check_forward_args instead",
        ),
        **dict.fromkeys(
            ("_init_flat_weights", "_update_flat_weights", "_weights_have_changed"),
            "the weights are read from their attributes at each call",
        ),
        "permute_hidden": "override forward instead",
    }

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        sizes = {"input_size": input_size, "hidden_size": hidden_size, "num_layers": num_layers}
        projection = {"proj_size": self.proj_size} if self.proj_size else {}
        check_options(self._rule, dtype=dtype, **sizes, **projection)
        require_probability(dropout)
        flags = {"bias": bias, "batch_first": batch_first, "bidirectional": bidirectional}
        for name, flag in flags.items():  # a positional argument one place out lands here
            if not isinstance(flag, bool):
                raise TypeError(f"{type(self).__name__} needs True or False for {name}, got {flag}")
        if dropout and num_layers == 1:
            message = f"dropout={dropout} does nothing: it acts between layers, and num_layers is 1"
            warnings.warn(message, stacklevel=2)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first = bias, batch_first
        self.dropout, self.bidirectional = dropout, bidirectional
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                self._add_cell(suffix, layer == 0, device, dtype)
        self.flatten_parameters()
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def _add_cell(self, suffix: str, first: bool, device: DeviceLike, dtype: DType | None) -> None:
        rows, width = self._gates * self.hidden_size, self.proj_size or self.hidden_size
        columns = self.input_size if first else width * (1 + self.bidirectional)
        shapes: dict[str, tuple[int, ...]] = {
            "weight_ih": (rows, columns),
            "weight_hh": (rows, width),
        }
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        if self.proj_size:
            shapes["weight_hr"] = (width, self.hidden_size)
        for name, shape in shapes.items():
            setattr(self, name + suffix, blank(shape, device, dtype))

    @property
    def all_weights(self) -> list[list[Parameter[D]]]:
        """The parameters of each direction of each layer."""
        suffixes = [each for layer in range(self.num_layers) for each in self._suffixes(layer)]
        groups = [[getattr(self, name + each, None) for name in _WEIGHTS] for each in suffixes]
        return [[weight for weight in group if weight is not None] for group in groups]

    def flatten_parameters(self) -> None:
        """Do nothing: the weights need no packing. PyTorch models often call this."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self.flatten_parameters()
        return self

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        """Refuse a batch and a state that do not fit. A subclass may ask more of them."""
        self._check(input if batch_sizes is None else step_of(input, batch_sizes), hidden)

    def _check(self, input: object, hidden: Any) -> Any:
        """What the rule says of the state."""
        if isinstance(input, PackedSequence):
            input = step_of(input.data, input.batch_sizes)
        return check_call(self, self._rule, self.weight_ih_l0, input, hidden)[1]

    def _scan(
        self, input: Tensor, state: _State, suffix: str, sizes: _Sizes, reverse: bool
    ) -> Sequence[Tensor]:
        """Run one direction of one layer: the output of each step, then the last state."""
        raise NotImplementedError

    def _weights(self, suffix: str) -> _Weights:
        return (
            getattr(self, f"weight_ih{suffix}"),
            getattr(self, f"weight_hh{suffix}"),
            getattr(self, f"bias_ih{suffix}", None),
            getattr(self, f"bias_hh{suffix}", None),
        )

    def _through_layers(self, input: Tensor, start: _State, sizes: _Sizes) -> tuple[Tensor, _State]:
        starts = zip(*(each.unbind() for each in start), strict=True)
        ends: list[_State] = []
        for layer in range(self.num_layers):
            steps = F.dropout(input, self.dropout, self.training) if layer else input
            scans = [
                self._scan(steps, next(starts), suffix, sizes, suffix.endswith("reverse"))
                for suffix in self._suffixes(layer)
            ]
            ends += [scan[1:] for scan in scans]
            input = cat([scan[0] for scan in scans], -1) if self.bidirectional else scans[0][0]
        return input, [stack(each) for each in zip(*ends, strict=True)]

    def _run(self, input: Tensor | PackedSequence, hx: Any) -> tuple[Any, _State]:
        state = self._check(input, hx)
        is_one, like = isinstance(state, Spec), input if isinstance(input, Tensor) else input.data
        if hx is None:
            start = [like.new_zeros(each.shape) for each in ([state] if is_one else state)]
        else:
            start = [hx] if is_one else hx
        if isinstance(input, Tensor):
            return self._run_padded(input, start)
        return self._run_packed(input, start)

    def _run_padded(self, input: Tensor, start: _State) -> tuple[Tensor, _State]:
        batched = input.ndim == 3
        if not batched:
            input, start = input.unsqueeze(1), [each.unsqueeze(1) for each in start]
        batch = input.transpose(0, 1) if self.batch_first and not batched else input
        self.check_forward_args(batch, start[0] if len(start) == 1 else tuple(start), None)
        swaps = batched and self.batch_first
        output, end = self._through_layers(input.transpose(0, 1) if swaps else input, start, None)
        output = output.transpose(0, 1) if swaps else output
        return (output, end) if batched else (output.squeeze(1), [each.squeeze(1) for each in end])

    def _run_packed(self, input: PackedSequence, start: _State) -> tuple[PackedSequence, _State]:
        data, batch_sizes, order, undoing = input
        self.check_forward_args(data, start[0] if len(start) == 1 else tuple(start), batch_sizes)
        output, end = self._through_layers(data, _reordered(start, order), batch_sizes.tolist())
        return PackedSequence(output, batch_sizes, order, undoing), _reordered(end, undoing)


def _reordered(state: _State, order: Tensor | None) -> _State:
    return state if order is None else [each.index_select(1, order) for each in state]


class _HiddenOnly(RNNBase[D, In]):
    @overload
    def forward(
        self, input: Tensor[D], hx: Tensor[D] | None = None
    ) -> tuple[Tensor[D], Tensor[D]]: ...
    @overload
    def forward(
        self, input: PackedSequence[D], hx: Tensor[D] | None = None
    ) -> tuple[PackedSequence[D], Tensor[D]]: ...
    def forward(
        self, input: Tensor[D] | PackedSequence[D], hx: Tensor[D] | None = None
    ) -> tuple[Tensor[D] | PackedSequence[D], Tensor[D]]:
        """The last layer's output at each step of (L, N, input_size), and the final state.

        The state is (directions * num_layers, N, hidden_size), whatever `batch_first` says. Packed
        sequences give packed output, and each one's state after its own last step.
        """
        output, (h,) = self._run(input, hx)
        return output, h


class RNN(_HiddenOnly[D, In], Generic[D, In, Out, Options]):
    """Plain recurrent layers, through "tanh" or "relu", with dropout between the layers."""

    _rule, _gates = rules.RNN, 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        with naming("RNN"):
            require_nonlinearity(nonlinearity)
        self.nonlinearity = nonlinearity
        options = (num_layers, bias, batch_first, dropout, bidirectional)
        super().__init__(input_size, hidden_size, *options, device=device, dtype=dtype)

    def _scan(
        self, input: Tensor, state: _State, suffix: str, sizes: _Sizes, reverse: bool
    ) -> Sequence[Tensor]:
        weights, nonlinearity = self._weights(suffix), self.nonlinearity
        return scanned(
            lambda x, h: [rnn_step(x, h, *weights, nonlinearity)], input, state, sizes, reverse
        )


class GRU(_HiddenOnly[D, In], Generic[D, In, Out, Options]):
    """Layers of gated recurrent units run over a sequence, with dropout between the layers."""

    _rule, _gates = rules.GRU, 3

    def _scan(
        self, input: Tensor, state: _State, suffix: str, sizes: _Sizes, reverse: bool
    ) -> Sequence[Tensor]:
        return gru_sequence(input, state[0], *self._weights(suffix), sizes, reverse)


class LSTM(RNNBase[D, In], Generic[D, In, Out, Options]):
    """Layers of long short-term memory run over a sequence, with dropout between the layers.

    With `proj_size`, each hidden state is projected down to that width.
    """

    _rule, _gates = rules.LSTM, 4

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: D | None = None,
    ) -> None:
        self.proj_size = proj_size
        options = (num_layers, bias, batch_first, dropout, bidirectional)
        super().__init__(input_size, hidden_size, *options, device=device, dtype=dtype)

    @overload
    def forward(
        self, input: Tensor[D], hx: tuple[Tensor[D], Tensor[D]] | None = None
    ) -> tuple[Tensor[D], tuple[Tensor[D], Tensor[D]]]: ...
    @overload
    def forward(
        self, input: PackedSequence[D], hx: tuple[Tensor[D], Tensor[D]] | None = None
    ) -> tuple[PackedSequence[D], tuple[Tensor[D], Tensor[D]]]: ...
    def forward(
        self, input: Tensor[D] | PackedSequence[D], hx: tuple[Tensor[D], Tensor[D]] | None = None
    ) -> tuple[Tensor[D] | PackedSequence[D], tuple[Tensor[D], Tensor[D]]]:
        """The last layer's output at each step of (L, N, input_size), and the final (h, c).

        Each of those is (directions * num_layers, N, width), whatever `batch_first` says. Packed
        sequences give packed output, and each one's state after its own last step.
        """
        output, (h, c) = self._run(input, hx)
        return output, (h, c)

    def _scan(
        self, input: Tensor, state: _State, suffix: str, sizes: _Sizes, reverse: bool
    ) -> Sequence[Tensor]:
        weights = self._weights(suffix)
        if not self.proj_size:
            return lstm_sequence(input, state[0], state[1], *weights, sizes, reverse)
        projection = getattr(self, f"weight_hr{suffix}")

        def step(x: Tensor, h: Tensor, c: Tensor) -> _State:
            h, c = lstm_step(x, h, c, *weights)
            return F.linear(h, projection), c

        return scanned(step, input, state, sizes, reverse)
