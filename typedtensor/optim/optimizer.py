"""The base of the optimizers, under the name of PyTorch's module."""

from typedtensor.optim._optimizer import Optimizer as Optimizer
