"""How much a file may claim. The limits are stated in docs/checkpoints.md."""

import math
from typing import Final

from typedtensor._serialization._files import Refusal

MAX_DEPTH: Final = 64
MAX_HEADER_BYTES: Final = 100_000_000  # as in other safetensors readers
MAX_DIMS: Final = 32
# A pickle may refer to a list twice, and a view may repeat an element. These bound what that adds.
MAX_REPEATED_VALUES: Final = 1_000_000
MAX_EXPANDED_ELEMENTS: Final = 2**31
MAX_DENSE_ELEMENTS: Final = 2**28  # of all the sparse tensors in a file
MAX_COMPRESSION: Final = 32
MAX_INTEGER_BYTES: Final = 255


class Allowance:
    """How much of something a file may yet ask for, and the reason to give when it asks more."""

    def __init__(self, amount: int, reason: str) -> None:
        self.left, self._reason = amount, reason

    def spend(self, amount: int) -> None:
        """Take some, before the work that it pays for."""
        self.left -= amount
        if self.left < 0:
            raise Refusal(self._reason)


def is_count(value: object) -> bool:
    """Whether a value is an integer from 0 that numpy can take as a size."""
    return type(value) is int and 0 <= value < 2**63


def checked_sizes(sizes: object) -> tuple[int, ...]:
    """A shape or strides from a file."""
    if (
        not isinstance(sizes, list | tuple)
        or len(sizes) > MAX_DIMS
        or not all(map(is_count, sizes))
    ):
        raise Refusal(f"it has a tensor whose shape is not a list of at most {MAX_DIMS} sizes")
    return tuple(sizes)


def element_count(shape: tuple[int, ...]) -> int:
    """The number of elements in a shape that could exist."""
    if math.prod(filter(None, shape)) >= 2**58:
        raise Refusal(f"it claims a tensor of the absurd shape {shape}")
    return math.prod(shape)


def check_depth(depth: int) -> None:
    """Refuse containers that nest too deep, or that hold themselves."""
    if depth > MAX_DEPTH:
        raise Refusal(f"it nests more than {MAX_DEPTH} levels deep")


def lacking(dtype: str) -> Refusal:
    """The refusal of a file that has a tensor of a dtype that is not one of ours."""
    return Refusal(f"it holds {dtype[:40]}, a dtype that typedtensor lacks")
