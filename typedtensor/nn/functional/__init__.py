"""Layers and losses as functions of their inputs and weights."""

from typedtensor._tensor.elementary import relu
from typedtensor._tensor.reductions import log_softmax, softmax
from typedtensor.nn.functional._convolution import conv2d
from typedtensor.nn.functional._linear import linear
from typedtensor.nn.functional._losses import cross_entropy
from typedtensor.nn.functional._pooling import max_pool2d

__all__ = ["conv2d", "cross_entropy", "linear", "log_softmax", "max_pool2d", "relu", "softmax"]
