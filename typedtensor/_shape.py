"""The class behind `Shape`, which only the run time and the plugin see."""

from typing import Generic, TypeVarTuple

Sizes = TypeVarTuple("Sizes")


class Shape(Generic[*Sizes]):
    """The sizes of a tensor's dims, as in `Shape[B, Literal[3], int]`."""
