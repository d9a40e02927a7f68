"""`DistributedSampler`, under the name of PyTorch's module."""

from typedtensor.distributed import DistributedSampler

__all__ = ["DistributedSampler"]
