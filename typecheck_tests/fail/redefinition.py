"""Without `allow_redefinition`, rebinding to another shape is refused with that advice."""
# mypy: allow-redefinition=False
# ruff: noqa: E501

from typing import Literal as L
from typing import TypeVar

from typedtensor import Float32, Shape, Tensor, nn

B = TypeVar("B", bound=int)

# fmt: off


def rebinds(x: Tensor[Float32, Shape[B, L[8]]]) -> None:
    x = x.relu()
    x = nn.Linear(8, 4)(x)  # error: this assigns (B, 4) to a variable that holds (B, 8); set allow_redefinition = true in mypy's settings, or use a new name  [tensor-shape]
