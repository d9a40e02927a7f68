"""Sequences of unlike lengths, stored without padding."""

from __future__ import annotations

from typing import Any, Generic, NamedTuple, Self, overload

from typedtensor._backend.devices import DeviceLike
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import Float16, Float32, Float64, Int8, Int16, Int32, Int64, UInt8
from typedtensor._rules.errors import DeviceError
from typedtensor._rules.nn.sequences import Packed
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, S


class _Fields(NamedTuple, Generic[D]):
    data: Tensor[D]
    batch_sizes: Tensor[Int64]
    sorted_indices: Tensor[Int64] | None
    unsorted_indices: Tensor[Int64] | None


class PackedSequence(_Fields[D], Generic[D, S]):
    """A batch of sequences with no padding, which `RNN`, `GRU` and `LSTM` take.

    `data` holds the first step of every sequence, longest first, then every second step, and so on.
    `batch_sizes` counts the rows of each step. `sorted_indices` says where each sequence was in the
    batch, and `unsorted_indices` where each went; both are None if they came sorted.

    The shape in its type is that of the first step: `PackedSequence[Float32, Shape[B, L[8]]]`.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor[D],
        batch_sizes: Tensor[Int64],
        sorted_indices: Tensor[Int64] | None = None,
        unsorted_indices: Tensor[Int64] | None = None,
    ) -> Self:
        if batch_sizes.is_cuda:
            raise DeviceError("PackedSequence needs batch_sizes on the CPU; move it with .to(...)")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return tuple.__new__(cls, (data, batch_sizes, sorted_indices, unsorted_indices))

    def _replace(self, **fields: Tensor | None) -> PackedSequence:
        """A copy with other fields, and so perhaps of another type."""
        changed: dict[str, Any] = self._asdict() | fields
        return type(self)(**changed)

    @overload
    def to(self, device: DeviceLike = None, *, non_blocking: bool = False) -> Self: ...
    @overload
    def to(self, dtype: Chosen | Tensor[Chosen]) -> PackedSequence[Chosen, S]: ...
    @overload
    def to(
        self, device: DeviceLike, dtype: Chosen, non_blocking: bool = False
    ) -> PackedSequence[Chosen, S]: ...
    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """With its data moved or converted by `Tensor.to`. `batch_sizes` stays on the CPU."""
        return self._around(self.data.to(*args, **kwargs))

    def _around(self, data: Tensor) -> Self:
        if data is self.data:
            return self
        orders = (self.sorted_indices, self.unsorted_indices)
        moved = (None if each is None else each.to(data.device) for each in orders)
        return type(self)(data, self.batch_sizes, *moved)

    def cpu(self) -> Self:
        """In the host's memory."""
        return self._around(self.data.cpu())

    def cuda(self, device: DeviceLike = None, non_blocking: bool = False) -> Self:
        """On a GPU: the current one, or the one named."""
        return self.to("cuda" if device is None else device, non_blocking=non_blocking)

    def pin_memory(self) -> Self:
        """The sequences themselves. Transfers need no pinned memory."""
        return self

    def is_pinned(self) -> bool:
        """Always False."""
        return False

    @property
    def is_cuda(self) -> bool:
        """Whether its data is on a GPU."""
        return self.data.is_cuda

    def double(self) -> PackedSequence[Float64, S]:
        """With its data in Float64."""
        return self.to(dtypes.float64)

    def float(self) -> PackedSequence[Float32, S]:
        """With its data in Float32."""
        return self.to(dtypes.float32)

    def half(self) -> PackedSequence[Float16, S]:
        """With its data in Float16."""
        return self.to(dtypes.float16)

    def long(self) -> PackedSequence[Int64, S]:
        """With its data in Int64."""
        return self.to(dtypes.int64)

    def int(self) -> PackedSequence[Int32, S]:
        """With its data in Int32."""
        return self.to(dtypes.int32)

    def short(self) -> PackedSequence[Int16, S]:
        """With its data in Int16."""
        return self.to(dtypes.int16)

    def char(self) -> PackedSequence[Int8, S]:
        """With its data in Int8."""
        return self.to(dtypes.int8)

    def byte(self) -> PackedSequence[UInt8, S]:
        """With its data in UInt8."""
        return self.to(dtypes.uint8)


@overload
def invert_permutation(permutation: Tensor[Int64, S]) -> Tensor[Int64, S]: ...
@overload
def invert_permutation(permutation: None) -> None: ...
def invert_permutation(permutation: Tensor[Int64] | None) -> Tensor[Int64] | None:
    """The indices that undo a reordering. None stays None."""
    return None if permutation is None else permutation.argsort()


def step_of(data: Tensor, batch_sizes: Tensor) -> Packed:
    """What a rule is told of a PackedSequence."""
    sizes = batch_sizes._array.tolist()
    if not sizes or sum(sizes) != len(data._array) or sizes != sorted(sizes, reverse=True):
        raise ValueError(
            f"a PackedSequence needs batch_sizes that never rise, and add up to its data's "
            f"{len(data._array)} rows, got {sizes}"
        )
    return Packed(data._dtype, (sizes[0], *data._array.shape[1:]))
