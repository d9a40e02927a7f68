"""Activation layers."""

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.nn._module import Module


class ReLU(Module):
    """Each element, or zero if it is negative."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Rectify the input."""
        return input.relu()
