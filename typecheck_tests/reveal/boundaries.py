"""What is known of literals, numpy arrays and batches."""

from typing import Any, TypeVar, assert_type
from typing import Literal as L

import numpy as np
import numpy.typing as npt
from typing_extensions import TypeAliasType

import typedtensor as tt
from typedtensor import Bool, Float32, Float64, Int64, Shape, Tensor, UInt8
from typedtensor.data import DataLoader, Dataset, TensorDataset, random_split

E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
N = TypeVar("N", bound=int)
W = TypeVar("W", bound=int)
# What `type Rows[N] = ...` makes.
Rows = TypeAliasType("Rows", Tensor[Float32, Shape[N, L[4]]], type_params=(N,))
Pair = TypeAliasType("Pair", Rows[L[2]])


def literals(n: int) -> None:
    assert_type(tt.tensor([[1, 2, 3], [4, 5, n]]), Tensor[Int64, Shape[L[2], L[3]]])
    assert_type(tt.tensor([1, 0.5]), Tensor[Float32, Shape[L[2]]])
    assert_type(tt.tensor(True), Tensor[Bool, Shape[()]])
    assert_type(tt.tensor([1, 2], dtype=tt.uint8), Tensor[UInt8, Shape[L[2]]])


def arrays(pixels: npt.NDArray[np.uint8], single: npt.NDArray[np.float32]) -> None:
    assert_type(tt.from_numpy(pixels), Tensor[UInt8, Any])
    assert_type(tt.from_numpy(np.zeros((2, 3))), Tensor[Float64, Shape[L[2], L[3]]])
    assert_type(tt.from_numpy(pixels.astype(np.float64)), Tensor[Float64, Any])
    # numpy's stubs call this float64, and it runs as float32.
    assert_type(tt.from_numpy(single * 2.0), Tensor[Any, Any])
    checked = tt.from_numpy(single * 2.0).checked(Tensor[Float32, Shape[L[3]]])
    assert_type(checked, Tensor[Float32, Shape[L[3]]])


def aliases(x: Tensor, n: N) -> Rows[N]:
    assert_type(x.checked(Pair), Tensor[Float32, Shape[L[2], L[4]]])
    assert_type(x.checked(Rows[L[3]]).t(), Tensor[Float32, Shape[L[4], L[3]]])
    return x.checked(Rows[N], N=n)


def tensor_datasets(x: Tensor[Float32, Shape[N, E]], y: Tensor[Int64, Shape[N]]) -> None:
    training, held_out = random_split(TensorDataset(x, y), [0.5, 0.5])
    for inputs, labels in DataLoader(training, batch_size=4, drop_last=True):
        assert_type(inputs, Tensor[Float32, Shape[L[4], E]])
        assert_type(labels, Tensor[Int64, Shape[L[4]]])
    ragged, _ = next(iter(DataLoader(held_out, batch_size=4)))
    assert_type(ragged, Tensor[Float32, Shape[Any, E]])
    assert_type(TensorDataset(x, y)[:3], tuple[Tensor[Any, Any], ...])


def own_datasets(samples: Dataset[tuple[Tensor[UInt8, Shape[H, W]], int, float, str]]) -> None:
    for images, labels, weights, names in DataLoader(samples, batch_size=8, drop_last=True):
        assert_type(images, Tensor[UInt8, Shape[L[8], H, W]])
        assert_type(labels, Tensor[Int64, Shape[L[8]]])
        assert_type(weights, Tensor[Float64, Shape[L[8]]])
        assert_type(names, list[str])


def pad(samples: list[list[int]]) -> Tensor[Int64, Shape[int, L[16]]]:
    return tt.tensor([each + [0] * (16 - len(each)) for each in samples])


def collated(samples: Dataset[list[int]]) -> None:
    for batch in DataLoader(samples, batch_size=8, collate_fn=pad):
        assert_type(batch.sum(0), Tensor[Int64, Shape[L[16]]])


class Arrays:
    def __init__(self, given: npt.NDArray[np.int16]) -> None:
        self.given = given
        self.mixed = np.zeros(3, np.uint8) + np.zeros(3, np.int64)

    def what_numpy_keeps(self, flag: bool) -> None:
        assert_type(tt.from_numpy(self.given[1:].T.copy()), Tensor[tt.Int16, Any])
        assert_type(tt.from_numpy(self.mixed.copy()), Tensor[Any, Shape[L[3]]])
        assert_type(tt.from_numpy(self.mixed.astype(np.int32)), Tensor[tt.Int32, Shape[L[3]]])
        row = np.ones(3, np.float32)
        if flag:
            row = np.zeros(3, dtype=np.float32)
        assert_type(tt.from_numpy(np.ascontiguousarray(row)), Tensor[Float32, Shape[L[3]]])


def what_numpy_promotes(pixels: npt.NDArray[np.uint8], flag: bool) -> None:
    wide = np.zeros(3)
    assert_type(tt.from_numpy(np.clip(np.zeros(3, np.float32), wide, wide)), Tensor[Any, Any])
    if flag:
        pixels = pixels + np.zeros(3, np.int64)
    assert_type(tt.tensor(pixels), Tensor[Any, Any])


def what_numpy_widens() -> None:
    counts = np.zeros((2, 3), np.int32)
    totals = np.cumsum(counts)
    assert_type(tt.from_numpy(totals[1:]), Tensor[Any, Any])
    assert_type(tt.from_numpy(np.clip(counts, 0.5, 2)), Tensor[Any, Any])
    assert_type(tt.tensor([np.float64(1), 2.0]), Tensor[Any, Shape[L[2]]])
    assert_type(tt.tensor([np.int32(1)]), Tensor[Any, Shape[L[1]]])
    assert_type(tt.tensor([np.sqrt(2.0)], dtype=tt.float32), Tensor[Float32, Shape[L[1]]])
