"""Rules for recurrent layers."""

from dataclasses import dataclass

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.common import require_parameter_dtype, require_width
from typedtensor._rules.nn.sequences import Packed
from typedtensor._rules.sizes.dims import Dim, Unknown, less
from typedtensor._rules.spec import (
    Spec,
    require_at_least,
    require_rank,
    require_same_dtype,
    require_shape,
)


def _require_state(given: Spec | None, wanted: Spec, name: str) -> Spec:
    if given is not None and not isinstance(given, Spec):
        raise ShapeError(f"needs one tensor as its {name}")
    require_same_dtype(**{name: given}, input=wanted)
    require_shape(given, wanted.shape, f"a {name}")
    return wanted


def _require_pair(given: tuple[Spec, Spec] | None, hidden: Spec, cell: Spec) -> tuple[Spec, Spec]:
    if given is not None and (isinstance(given, Spec) or len(given) != 2):
        raise ShapeError("needs a pair of tensors (h, c) as its state")
    h, c = given or (None, None)
    return _require_state(h, hidden, "hidden state"), _require_state(c, cell, "cell state")


def gru_step(input: Spec, h: Spec, weight_ih: Spec, weight_hh: Spec) -> Spec:
    require_same_dtype(input=input, h=h, weight=weight_ih)
    require_width(input, weight_ih.shape[1], "input_size")
    return _require_state(h, input.with_size(1, weight_hh.shape[1]), "hidden state")


def lstm_step(input: Spec, h: Spec, c: Spec, weight_ih: Spec, weight_hh: Spec) -> tuple[Spec, Spec]:
    cell = gru_step(input, h, weight_ih, weight_hh).with_size(1, weight_hh.shape[0] // 4)
    return cell, _require_state(c, cell, "cell state")


def gru_sequence(input: Spec, h: Spec, weight_ih: Spec) -> tuple[Spec, Spec]:
    require_same_dtype(input=input, h=h, weight=weight_ih)
    require_width(input, weight_ih.shape[1], "input_size")
    return input.with_size(input.ndim - 1, h.shape[1]), h


def lstm_sequence(input: Spec, h: Spec, c: Spec, weight_ih: Spec) -> tuple[Spec, Spec, Spec]:
    return *gru_sequence(input, h, weight_ih), _require_state(c, h, "cell state")


@dataclass(frozen=True, kw_only=True)
class _Recurrent:
    dtype: DType = dtypes.float32
    input_size: Dim
    hidden_size: Dim

    def __post_init__(self) -> None:
        require_parameter_dtype(self.dtype)
        require_at_least(1, input_size=self.input_size, hidden_size=self.hidden_size)

    def _output(self, input: Spec, width: Dim, *ranks: int) -> Spec:
        require_same_dtype(input=input, weight=Spec(self.dtype, ()))
        require_rank(input, *ranks)
        require_width(input, self.input_size, "input_size")
        return input.with_size(input.ndim - 1, width)


@layer
class GRUCell(_Recurrent):
    def forward(self, input: Spec, hx: Spec | None = None) -> Spec:
        return _require_state(hx, self._output(input, self.hidden_size, 1, 2), "hidden state")


@layer
class RNNCell(GRUCell): ...


@layer
class LSTMCell(_Recurrent):
    def forward(self, input: Spec, hx: tuple[Spec, Spec] | None = None) -> tuple[Spec, Spec]:
        state = self._output(input, self.hidden_size, 1, 2)
        return _require_pair(hx, state, state)


@dataclass(frozen=True, kw_only=True)
class _Stacked(_Recurrent):
    num_layers: Dim = 1
    batch_first: bool = False
    bidirectional: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, num_layers=self.num_layers)

    def _output_and_state(self, input: Spec, width: Dim) -> tuple[Spec, Spec]:
        directions = 2 if self.bidirectional else 1
        if isinstance(input, Packed):
            if input.ndim != 2:
                raise RankError(f"needs packed sequences of vectors, got steps of {input}")
            step = self._output(input, directions * width, 2)
            return step, step.with_shape((directions * self.num_layers, step.shape[0], width))
        output = self._output(input, directions * width, 2, 3)
        time = 1 if input.ndim == 3 and self.batch_first else 0
        if input.shape[time] == 0:
            raise ShapeError(f"needs a sequence of at least one step, got {input}")
        batch = input.shape[:time] + input.shape[time + 1 : -1]
        return output, input.with_shape((directions * self.num_layers, *batch, width))


@layer
class GRU(_Stacked):
    def forward(self, input: Spec, hx: Spec | None = None) -> tuple[Spec, Spec]:
        output, state = self._output_and_state(input, self.hidden_size)
        return output, _require_state(hx, state, "hidden state")


@layer
class RNN(GRU): ...


@layer
class LSTM(_Stacked):
    proj_size: Dim = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if less(self.proj_size, 0) or less(self.hidden_size - 1, self.proj_size):
            raise ShapeError(
                f"needs a proj_size from 0 to {self.hidden_size - 1}, got {self.proj_size}"
            )

    def forward(
        self, input: Spec, hx: tuple[Spec, Spec] | None = None
    ) -> tuple[Spec, tuple[Spec, Spec]]:
        # A size that is not a literal may be 0, which means no projection.
        width = self.proj_size or self.hidden_size if isinstance(self.proj_size, int) else Unknown()
        output, hidden = self._output_and_state(input, width)
        cell = hidden.with_size(hidden.ndim - 1, self.hidden_size)
        return output, _require_pair(hx, hidden, cell)
