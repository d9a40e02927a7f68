from typing import Generic, NewType, TypeAlias, TypeVar, TypeVarTuple
from typing import Literal as L

from typing_extensions import TypeAliasType

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Float32, Floating, FloorDiv, Int64, Mul, Shape, Sub, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
D = TypeVar("D", bound=Floating)
Leading = TypeVarTuple("Leading")
Time = NewType("Time", int)


class Batch(tt.Dim): ...


Images: TypeAlias = Tensor[Float32, Shape[B, L[1], L[28], L[28]]]
Labels = TypeAliasType("Labels", Tensor[Int64, Shape[int]])


def total(x: Tensor[Float32, Shape[Batch, Time]]) -> Tensor[Float32, Shape[()]]:
    return x.sum()


def doubled(x: Tensor[D, Shape[*Leading, E]]) -> Tensor[D, Shape[*Leading, Mul[L[2], E]]]:
    return tt.cat([x, x], -1)


def padded(x: Tensor[D, Shape[B]]) -> Tensor[D, Shape[Add[B, L[1]]]]:
    return tt.cat([x, x[:1]])


def rest(x: Tensor[D, Shape[B]]) -> Tensor[D, Shape[Sub[B, L[1]]]]:
    return x[1:]


def pairs(x: Tensor[D, Shape[B]]) -> Tensor[D, Shape[FloorDiv[B, L[2]], L[2]]]:
    return x.reshape(-1, 2)


class Scale(nn.Module, Generic[E]):
    def __init__(self, width: E) -> None:
        super().__init__()
        self.weight: nn.Parameter[Float32, Shape[E]] = nn.Parameter(tt.ones(width))

    def forward(self, x: Tensor[Float32, Shape[B, E]]) -> Tensor[Float32, Shape[B, E]]:
        return x * self.weight


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 5)
        self.head = nn.Sequential(nn.Linear(2 * 12 * 12, 10), nn.ReLU(), Scale(10))

    def forward(self, x: Images[B]) -> Tensor[Float32, Shape[B, L[10]]]:
        x = F.max_pool2d(F.relu(self.conv(x)), 2)
        return self.head(x.flatten(1))


total(tt.ones(2, 3))
pairs(rest(padded(doubled(tt.ones(2)))))
labels = tt.zeros(3, dtype=tt.int64).checked(Tensor[Int64, Shape[int]])
F.cross_entropy(Classifier()(tt.ones(3, 1, 28, 28)), labels).backward()
F.one_hot(labels.checked(Labels), 2)
