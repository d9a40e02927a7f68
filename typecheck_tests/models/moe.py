"""A sparse mixture of experts over any leading dims, with its load-balancing loss."""

from typing import Generic, TypeVar, TypeVarTuple

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn

Lead = TypeVarTuple("Lead")
B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
E = TypeVar("E", bound=int)
X = TypeVar("X", bound=int)
K = TypeVar("K", bound=int)


class Expert(nn.Module, Generic[E]):
    def __init__(self, width: E) -> None:
        super().__init__()
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x: Tensor[Float32, Shape[*Lead, E]]) -> Tensor[Float32, Shape[*Lead, E]]:
        value, gate = self.up(x).chunk(2, dim=-1)
        return self.down(value * F.silu(gate))


class SoftMixture(nn.Module, Generic[E, X]):
    def __init__(self, width: E, experts: X) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts)
        self.experts = nn.ModuleList([Expert(width) for _ in range(experts)])

    def forward(self, x: Tensor[Float32, Shape[B, T, E]]) -> Tensor[Float32, Shape[B, T, E]]:
        weights = self.router(x).softmax(-1)
        outputs = tt.stack([expert(x) for expert in self.experts], dim=-1)
        return tt.einsum("btex,btx->bte", outputs, weights)


class SparseMixture(nn.Module, Generic[E, X, K]):
    def __init__(self, width: E, experts: X, chosen: K) -> None:
        super().__init__()
        self.count, self.chosen = experts, chosen
        self.router = nn.Linear(width, experts, bias=False)
        self.experts = nn.ModuleList([Expert(width) for _ in range(experts)])

    def forward(
        self, x: Tensor[Float32, Shape[B, T, E]]
    ) -> tuple[Tensor[Float32, Shape[B, T, E]], Tensor[Float32, Shape[()]]]:
        tokens = x.view(-1, x.size(-1))
        probabilities = F.softmax(self.router(tokens), dim=-1)
        weights, choices = tt.topk(probabilities, self.chosen, dim=-1)
        weights = weights / weights.sum(dim=-1, keepdim=True)
        mixed = tt.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, slots = tt.where(choices == number)
            mixed.index_add_(0, rows, expert(tokens[rows]) * weights[rows, slots, None])
        load = F.one_hot(choices, self.count).float().mean(dim=(0, 1))
        balance = self.count * (load * probabilities.mean(0)).sum()
        return mixed.view_as(x), balance


def main() -> None:
    x = SoftMixture(8, 3)(tt.randn(2, 5, 8))
    y, balance = SparseMixture(8, experts=4, chosen=2)(x)
    loss = F.mse_loss(y, x.detach()) + 0.01 * balance
    loss.backward()


main()
