"""Parameters and buffers, at PyTorch's longer path."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor.nn._parameter import Buffer, Parameter

__all__ = ["Buffer", "Parameter", "is_lazy"]


def is_lazy(param: object) -> bool:
    """Always False: every parameter has its shape from the start."""
    return False


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
