"""`checkpoint` keeps a function's type, and data has the same types at both of its paths."""
# ruff: noqa: E501

from collections.abc import Iterator
from typing import Any, TypeVar, assert_type
from typing import Literal as L

import typedtensor as tt
import typedtensor.utils.data
from typedtensor import Float32, Float64, Int64, Shape, Tensor, nn
from typedtensor.optim.lr_scheduler import ReduceLROnPlateau, _LRScheduler
from typedtensor.utils.checkpoint import checkpoint, checkpoint_sequential
from typedtensor.utils.data import DataLoader, IterableDataset, StackDataset, TensorDataset

B = TypeVar("B", bound=int)

# fmt: off


def halves(x: Tensor[Float32, Shape[B, L[4]]], *, gain: float = 1) -> tuple[Tensor[Float32, Shape[B, L[2]]], int]:
    return x[:, :2] * gain, 2


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = nn.Linear(4, 5)

    def forward(self, x: Tensor[Float32, Shape[B, L[4]]]) -> Tensor[Float32, Shape[B, L[5]]]:
        return checkpoint(self.inner, x, use_reentrant=False)


def checkpoints(x: Tensor[Float32, Shape[B, L[4]]], block: Block) -> None:
    assert_type(checkpoint(halves, x, gain=2, use_reentrant=False), tuple[Tensor[Float32, Shape[B, L[2]]], int])
    assert_type(tt.utils.checkpoint.checkpoint(block, x), Tensor[Float32, Shape[B, L[5]]])
    assert_type(checkpoint(block.forward, tt.ones(3, 4)), Tensor[Float32, Shape[L[3], L[5]]])
    assert_type(checkpoint(tt.sum, x, dim=1), Tensor[Float32, Shape[B]])
    model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 6))
    assert_type(checkpoint_sequential(model, 2, input=x), Tensor[Float32, Shape[B, L[6]]])
    assert_type(checkpoint_sequential([tt.sin, tt.cos], 2, x), Tensor[Any, Any])
    for _ in range(2):
        x = checkpoint(nn.Linear(4, 4), x)
    assert_type(x, Tensor[Float32, Shape[B, L[4]]])
    checkpoint(nn.Linear(3, 5), x)  # error: Linear has in_features=3 [tensor-shape]
    checkpoint(halves, x, gian=2)  # error: Unexpected keyword argument "gian" [call-arg]
    checkpoint(halves, x, preserve_rng_state="no")  # error: Argument "preserve_rng_state" [arg-type]


class Stream(IterableDataset):
    def __iter__(self) -> Iterator[tuple[Tensor[Float32, Shape[L[3]]], int]]:
        yield tt.ones(3), 1


def loaders(x: Tensor[Float32, Shape[B, L[4]]], numbers: IterableDataset[float]) -> None:
    for (rows,) in typedtensor.utils.data.DataLoader(TensorDataset(x), 2, drop_last=True):
        assert_type(rows, Tensor[Float32, Shape[L[2], L[4]]])
    for inputs, labels in DataLoader(Stream(), 2, drop_last=True):
        assert_type(inputs, Tensor[Float32, Shape[L[2], L[3]]])
        assert_type(labels, Tensor[Int64, Shape[L[2]]])
    assert_type(next(iter(DataLoader(numbers + numbers))), Tensor[Float64, Shape[L[1]]])
    assert_type(next(iter(DataLoader(Stream(), batch_size=None))), Any)
    for counts, names in DataLoader(StackDataset([1, 2], ["a", "b"])):
        assert_type(counts, Tensor[Int64, Shape[L[1]]])
        assert_type(names, list[str])


class Halving(_LRScheduler):
    def get_lr(self) -> list[float]:
        return [rate / 2**self.last_epoch for rate in self.base_lrs]


def schedulers(optimizer: tt.optim.LBFGS, loss: Tensor[Float32, Shape[()]]) -> None:
    assert_type(optimizer.step(lambda: loss), Tensor[Float32, Shape[()]])
    assert_type(tt.optim.lr_scheduler.StepLR(optimizer, 2).get_last_lr(), list[float])
    ReduceLROnPlateau(optimizer).step(loss)
    ReduceLROnPlateau(optimizer).step()  # error: Missing positional argument "metrics" [call-arg]
