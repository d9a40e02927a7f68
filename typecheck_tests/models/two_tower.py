"""A two-tower recommender with named dims, in-batch negatives and a dataset of its own."""

from typing import Final, NewType, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn
from typedtensor.data import DataLoader, Dataset

B = TypeVar("B", bound=int)
K = TypeVar("K", bound=int)
In = TypeVar("In", bound=int)
Items = NewType("Items", int)


class History(tt.Dim):
    """How many past items describe a user."""


WIDTH: Final = 16
ITEMS: Final = Items(50)
HISTORY: Final = History(6)


def tower(
    features: In,
) -> nn.Layer[Tensor[Float32, Shape[B, In]], Tensor[Float32, Shape[B, L[16]]]]:
    return nn.Sequential(nn.Linear(features, 32), nn.ReLU(), nn.Linear(32, WIDTH))


class Clicks(Dataset[tuple[Tensor[Int64, Shape[History]], Tensor[Float32, Shape[L[3]]], int]]):
    def __len__(self) -> int:
        return 16

    def __getitem__(
        self, index: int
    ) -> tuple[Tensor[Int64, Shape[History]], Tensor[Float32, Shape[L[3]]], int]:
        history = tt.randint(ITEMS, (HISTORY,))
        profile = tt.randn(3)
        return history, profile, index + 1


class TwoTower(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ITEMS, 8, padding_idx=0)
        self.user_tower = tower(8 + 3)
        self.item_tower = tower(8)
        self.log_temperature = nn.Parameter(tt.tensor(0.0))

    def users(
        self, history: Tensor[Int64, Shape[B, History]], profile: Tensor[Float32, Shape[B, L[3]]]
    ) -> Tensor[Float32, Shape[B, L[16]]]:
        present = (history != 0).unsqueeze(-1).float()
        taste = (self.items(history) * present).sum(1) / present.sum(1).clamp(min=1)
        vectors = self.user_tower(tt.cat([taste, profile], dim=1))
        return F.normalize(vectors, dim=-1)

    def forward(
        self,
        history: Tensor[Int64, Shape[B, History]],
        profile: Tensor[Float32, Shape[B, L[3]]],
        clicked: Tensor[Int64, Shape[B]],
    ) -> Tensor[Float32, Shape[()]]:
        users = self.users(history, profile)
        items = F.normalize(self.item_tower(self.items(clicked)), dim=-1)
        logits = users @ items.T * self.log_temperature.exp()
        labels = tt.arange(len(logits))
        return (F.cross_entropy(logits, labels) + F.cross_entropy(logits.t(), labels)) / 2

    def recommend(
        self, users: Tensor[Float32, Shape[B, L[16]]], count: K
    ) -> Tensor[Int64, Shape[B, K]]:
        catalogue = self.item_tower(self.items.weight)
        scores = tt.einsum("bd,nd->bn", users, catalogue)
        return scores.topk(count, dim=1).indices


def main() -> None:
    model = TwoTower()
    for history, profile, clicked in DataLoader(Clicks(), 8, shuffle=True, drop_last=True):
        loss = model(history, profile, clicked)
        loss.backward()
        best = model.recommend(model.users(history, profile), 5)
        recall = (best == clicked[:, None]).any(dim=1).float().mean()
        assert 0 <= recall.item() <= 1


main()
