"""Permissions that the CUDA backend does not take up: it computes the same whatever they are."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

__all__ = ["matmul", "sdp_kernel"]


@dataclass
class _Permissions:
    """How a product may round. To have it round, use `mixed_precision`."""

    allow_tf32: bool = False


matmul = _Permissions()


def sdp_kernel(
    enable_flash: bool = True,
    enable_math: bool = True,
    enable_mem_efficient: bool = True,
    enable_cudnn: bool = True,
) -> AbstractContextManager[None]:
    """A block in which attention runs as it does outside: there is one way to compute it."""
    return nullcontext()
