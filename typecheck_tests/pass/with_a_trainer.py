"""Step functions, loaders and models that fit each other."""

from dataclasses import dataclass
from typing import Literal as L
from typing import TypeAlias, TypeVar, assert_type

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn, optim, train
from typedtensor.data import DataLoader, TensorDataset

B = TypeVar("B", bound=int)

Points: TypeAlias = Tensor[Float32, Shape[B, L[2]]]
Batch: TypeAlias = tuple[Points[B], Tensor[Int64, Shape[B]]]


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(2, 3)

    def forward(self, x: Points[B]) -> Tensor[Float32, Shape[B, L[3]]]:
        return self.head(x)


def plain(model: Net, batch: Batch[int]) -> Tensor[Float32, Shape[()]]:
    return F.cross_entropy(model(batch[0]), batch[1])


def generic(model: Net, batch: Batch[B]) -> tuple[train.Loss, train.Metrics]:
    logits = model(batch[0])
    return F.cross_entropy(logits, batch[1]), {"right": logits.argmax(dim=1) == batch[1], "n": 1}


def bare(model: nn.Module, batch: tuple[Tensor, Tensor]) -> tuple[Tensor, dict[str, float]]:
    return F.cross_entropy(model(batch[0]), batch[1]), {"n": 1.0}


def unannotated(model, batch):  # type: ignore[no-untyped-def]
    return F.cross_entropy(model(batch[0]), batch[1])


@dataclass
class Named:
    points: Points[int]


def on_named(model: Net, batch: Named) -> train.Loss:
    return model(batch.points).double().mean()


net = Net()
sgd = optim.SGD(net.parameters())
dataset = TensorDataset(tt.randn(10, 2), tt.randint(3, (10,)))
loader, whole_batches = DataLoader(dataset, 4), DataLoader(dataset, 4, drop_last=True)

trainer = train.Trainer(net, sgd, plain, count=lambda batch: len(batch[1]), progress=False)
assert_type(trainer.model, Net)
assert_type(trainer.fit(whole_batches, loader, epochs=1), list[dict[str, float]])
train.Trainer(net, sgd, generic, progress=False).fit(whole_batches, loader, epochs=1)
train.Trainer(net, sgd, bare, progress=False).fit(loader, epochs=1)
train.Trainer(net, sgd, unannotated, progress=False).fit(loader, epochs=1)
train.Trainer(net, sgd, on_named, progress=False).fit([Named(tt.randn(len(dataset), 2))], steps=1)
train.evaluate(net, generic, loader)
train.accumulate_gradients(net, plain, loader)

assert_type(tt.to_device({"a": [Named(tt.randn(len(dataset), 2))]}, "cpu"), dict[str, list[Named]])
