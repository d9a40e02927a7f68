"""Correct code in which a branch has other shapes than the run that is followed."""

from typing import Any

import typedtensor as tt
from typedtensor import Tensor, nn


class Pooler(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.is_flat = False

    def _arranged(self, x: Tensor) -> Tensor:
        x = x.reshape(2, 3, -1)
        return x.flatten(1) if self.is_flat else x

    def forward(self, x: Tensor) -> Tensor:
        h = self._arranged(x)
        if self.is_flat:
            return tt.einsum("bc->b", h)
        return tt.einsum("bcn->b", h)


def renamed(state: dict[str, Any]) -> dict[str, Tensor]:
    return state


def convert(state: dict[str, Any], size: int) -> None:
    if size:
        state = renamed(state)
    for name, weight in state.items():
        if name == "table":
            if size > 3:
                weight = weight.reshape(1, size, size, -1)
        elif name == "stem" and size > 4:
            weight = weight.permute(0, 2, 3, 1).flatten(1)
        print(weight)
