"""A variable that starts as an immutable tensor, and goes on as an ordinary one."""

from typing import Literal as L
from typing import assert_type

import typedtensor as tt
from typedtensor import Float32, Immutable, Shape, Tensor, nn


def doubled(x: Immutable[Float32, Shape[L[3]]], times: int) -> Tensor[Float32, Shape[L[3]]]:
    state = x
    for _ in range(times):
        state = state * 2
    x = x + state
    return x.add_(1)


def unannotated(x):  # type: ignore[no-untyped-def]
    return x.immutable().T * 2


class Running(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.last = tt.zeros(3).immutable()

    def forward(self, x: Tensor[Float32, Shape[L[3]]]) -> None:
        self.last = (self.last + x).immutable()


m = tt.ones(2, 3).immutable()
assert_type(m.T, Immutable[Float32, Shape[L[3], L[2]]])
assert_type(m.double(), Tensor[tt.Float64, Shape[L[2], L[3]]])
assert_type(unannotated(m), Tensor[Float32, Shape[L[3], L[2]]])  # type: ignore[no-untyped-call]
assert_type(doubled(m[0], 2), Tensor[Float32, Shape[L[3]]])
rows = [m[0]]
rows.append(m[1] + 1)
either = m if len(rows) else m + 1
assert_type(either.T, Tensor[Float32, Shape[L[3], L[2]]])
Running()(m[0])
