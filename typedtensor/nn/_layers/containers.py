"""Modules that hold other modules."""

from typing import Generic

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Options
from typedtensor.nn._module import Module


class Sequential(Module, Generic[Options]):
    """Modules that run one after another, each on the result of the one before."""

    def __init__(self, *modules: Module) -> None:
        for position, module in enumerate(modules):
            setattr(self, str(position), module)

    def forward(self, input: Tensor) -> Tensor:
        """Pass the input through every module."""
        for _, module in self.named_children():
            input = module(input)
        return input
