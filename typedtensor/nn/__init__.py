"""Layers, losses, and the modules that models are made of."""

from typedtensor.nn import functional
from typedtensor.nn._layers.activations import ReLU
from typedtensor.nn._layers.containers import Sequential
from typedtensor.nn._layers.convolution import Conv2d
from typedtensor.nn._layers.linear import Flatten, Linear
from typedtensor.nn._layers.losses import CrossEntropyLoss
from typedtensor.nn._layers.pooling import MaxPool2d
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Buffer, Parameter

__all__ = [
    "Buffer",
    "Conv2d",
    "CrossEntropyLoss",
    "Flatten",
    "Linear",
    "MaxPool2d",
    "Module",
    "Parameter",
    "ReLU",
    "Sequential",
    "functional",
]
