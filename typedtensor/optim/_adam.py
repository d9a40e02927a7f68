"""Adam."""

from collections.abc import Iterable

import numpy as np

from typedtensor._backend.updates import AdamStep, adam_update
from typedtensor._graph.modes import no_grad
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write


class Adam:
    """Steps scaled by running moments of the gradient."""

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3) -> None:
        self.lr = lr
        self._state = {p: (np.zeros_like(p._array), np.zeros_like(p._array)) for p in params}
        self._steps = 0

    def zero_grad(self) -> None:
        """Forget the gradients."""
        for parameter in self._state:
            parameter.grad = None

    @no_grad()
    def step(self) -> None:
        """Update every parameter that has a gradient."""
        self._steps += 1
        step = AdamStep(self._steps, self.lr, 0.9, 0.999, 1e-8, 0.0, 0.0)
        for parameter, moments in self._state.items():
            if parameter.grad is not None:
                prepare_write(parameter)
                adam_update(parameter._array, parameter.grad._array, *moments, step)
