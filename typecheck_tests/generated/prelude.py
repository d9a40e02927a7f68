"""What every generated program imports: its symbols, and a user's own module and function."""

from typing import Generic, TypeVar, TypeVarTuple
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
W = TypeVar("W", bound=int)
D = TypeVar("D", bound=tt.Floating)
Ts = TypeVarTuple("Ts")


class Residual(nn.Module, Generic[E]):
    def __init__(self, width: E) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x: Tensor[Float32, Shape[*Ts, E]]) -> Tensor[Float32, Shape[*Ts, E]]:
        return x + self.down(F.gelu(self.up(x)))


def doubled(x: Tensor[D, Shape[*Ts, E]]) -> Tensor[D, Shape[*Ts, Mul[L[2], E]]]:
    return tt.cat([x, x], dim=-1)
