"""What scripts ask of PyTorch's libraries for devices, and what they permit them."""

from typedtensor.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
