"""A moving average of a model's weights."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

from typedtensor._graph.modes import no_grad
from typedtensor._ops.bulk import bundled, joined
from typedtensor._options import require_fraction
from typedtensor._rules.dtypes import Inexact
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.optim import _slots
from typedtensor.optim._optimizer import require_keys
from typedtensor.optim._updates import average_in_

if TYPE_CHECKING:
    from typedtensor.nn import Module


class Ema:
    """An exponential moving average of a model's parameters, starting from their present values.

    Buffers are not averaged. Averages of 16-bit parameters are kept in Float32, where a small
    update is not rounded away.
    """

    def __init__(self, model: Module, decay: float = 0.999) -> None:
        require_fraction(decay=decay)
        self.decay = decay
        self._parameters: dict[str, Tensor] = {
            name: each for name, each in model.named_parameters() if isinstance(each.dtype, Inexact)
        }
        self._averages = self._copies_of(self._parameters)
        self._swapped = False

    def update(self) -> None:
        """Move each average towards its parameter by `1 - decay`. Call it after each step."""
        self._refuse_if_swapped("update")
        pairs = [(self._average(name), each) for name, each in self._parameters.items()]
        bundles, rest = bundled(pairs)
        for average, _ in chain(*bundles):
            prepare_write(average)
        for average, parameter in chain(*(joined(each, [0]) for each in bundles), rest):
            average_in_(average, parameter, self.decay)

    def reset(self) -> None:
        """Start again from the model's present parameters."""
        self._refuse_if_swapped("reset")
        self._averages = self._copies_of(self._parameters)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the model the averaged weights for a while, to evaluate or to save it."""
        self._refuse_if_swapped("averaged")
        trained = {name: each.detach().clone() for name, each in self._parameters.items()}
        self._swapped = True
        try:
            self._write({name: self._average(name) for name in self._parameters})
            yield
        finally:
            self._write(trained)
            self._swapped = False

    def state_dict(self) -> dict[str, Any]:
        """The decay, and the averages by parameter name. Tensors are not copied."""
        # A run saved now would lack its trained weights, and resume from the averages.
        self._refuse_if_swapped("state_dict")
        return {"decay": self.decay, "averages": dict(self._averages)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in a `state_dict`. If it does not fit, nothing changes."""
        self._refuse_if_swapped("load_state_dict")
        require_keys(state_dict, "decay", "averages", owner=self)
        if odd := sorted(state_dict["averages"].keys() ^ self._parameters.keys()):
            raise ValueError(f"the saved averages and the model do not both have {', '.join(odd)}")
        require_fraction(decay=state_dict["decay"])
        self._averages, self.decay = self._copies_of(state_dict["averages"]), state_dict["decay"]

    def _copies_of(self, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: _slots.restored(values[name], each, accumulator(each.dtype), f"average of {name}")
            for name, each in self._parameters.items()
        }

    def _average(self, name: str) -> Tensor:
        self._averages[name] = _slots.following(self._averages[name], self._parameters[name])
        return self._averages[name]

    @no_grad()
    def _write(self, values: Mapping[str, Tensor]) -> None:
        for name, parameter in self._parameters.items():
            parameter.copy_(values[name])

    def _refuse_if_swapped(self, method: str) -> None:
        if self._swapped:
            raise RuntimeError(f"cannot call Ema.{method} inside `with ema.averaged()`")
