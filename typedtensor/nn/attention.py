"""Choosing among PyTorch's kernels for attention. Here there is one, which serves for each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(Enum):
    """PyTorch's ways to compute `scaled_dot_product_attention`."""

    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3


@contextmanager
def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> Iterator[None]:
    """A block in which attention runs as it does outside."""
    yield


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)

# With a path, the import of a module beneath this one gets as far as its advice.
__path__: list[str] = []
add_longer_paths(__name__)
