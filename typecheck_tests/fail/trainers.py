"""A loader, a step function and a model that do not fit each other."""

from typing import Literal as L
from typing import TypeAlias, TypeVar

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn, optim
from typedtensor.data import DataLoader, TensorDataset
from typedtensor.train import Loss, Metrics, Trainer, evaluate

B = TypeVar("B", bound=int)

Points: TypeAlias = Tensor[Float32, Shape[B, L[2]]]
Batch: TypeAlias = tuple[Points[B], Tensor[Int64, Shape[B]]]


class Net(nn.Module):
    def forward(self, x: Points[B]) -> Points[B]:
        return x


class Other(nn.Module): ...


def step(model: Net, batch: Batch[int]) -> Loss:
    return F.cross_entropy(model(batch[0]), batch[1])


def generic(model: Net, batch: Batch[B]) -> Loss:
    return F.cross_entropy(model(batch[0]), batch[1])


def per_sample(model: Net, batch: Batch[int]) -> Tensor[Float32, Shape[int]]:
    return F.cross_entropy(model(batch[0]), batch[1], reduction="none")


def a_number(model: Net, batch: Batch[int]) -> float:
    return step(model, batch).item()


def unreduced(model: Net, batch: Batch[int]) -> Loss:
    return model(batch[0]).sum(dim=1)  # error: Incompatible return value type  [return-value]


def counted(model: Net, batch: Batch[int]) -> tuple[Loss, Metrics]:
    return batch[1].sum(), {}  # error: Incompatible return value type  [return-value]


net = Net()
sgd = optim.SGD(net.parameters())
labels = tt.randint(2, (8,))
right = DataLoader(TensorDataset(tt.randn(8, 2), labels), 4)
too_wide = DataLoader(TensorDataset(tt.randn(8, 3), labels), 4)
doubles = DataLoader(TensorDataset(tt.randn(8, 2).double(), labels), 4)
unlabelled = DataLoader(TensorDataset(tt.randn(8, 2)), 4)

Trainer(net, sgd, lambda model, batch: model(batch[0]).mean()).fit(right, epochs=1)
trainer = Trainer(net, sgd, step)
trainer.fit(too_wide, epochs=1)  # error: fit needs loader of shape (?, 2)  [tensor-shape]
trainer.fit(right, doubles, epochs=1)  # error: fit needs validation of Float32  [tensor-dtype]
trainer.evaluate(unlabelled)  # error: Argument 1 to "evaluate"  [arg-type]
Trainer(net, sgd, generic).fit(too_wide, epochs=1)  # error: fit needs loader of  [tensor-shape]
Trainer(Other(), sgd, step)  # error: Argument 3 to "Trainer" has incompatible type  [arg-type]
Trainer(net, sgd, per_sample)  # error: Argument 3 to "Trainer" has incompatible type  [arg-type]
Trainer(net, sgd, a_number)  # error: Argument 3 to "Trainer" has incompatible type  [arg-type]
evaluate(net, step, too_wide)  # error: Argument 2 to "evaluate"  [arg-type]
net(tt.to_device((tt.randn(4, 3), labels), "cpu")[0])  # error: Net needs x of  [tensor-shape]
