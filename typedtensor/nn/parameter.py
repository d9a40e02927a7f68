"""Parameters and buffers, at PyTorch's longer path."""

from typedtensor.nn._parameter import Buffer, Parameter

__all__ = ["Buffer", "Parameter"]
