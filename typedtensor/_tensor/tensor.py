"""The Tensor class and its attributes. The ops add their methods through `Methods`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Final, Never, Self, overload

import numpy as np

from typedtensor._backend import devices
from typedtensor._graph.nodes import Node
from typedtensor._rules import conversion, memory
from typedtensor._rules.dtypes import Bool, Float32, UInt8
from typedtensor._rules.spec import require_same_dtype, require_shape
from typedtensor._size import Size
from typedtensor._tensor import checking, memory_formats, placement
from typedtensor._tensor.base import TensorBase, share, storage_of, strides_of, wrap
from typedtensor._tensor.copying import CopyingMethods
from typedtensor._tensor.dispatch import checked_by
from typedtensor._tensor.display import DisplayMethods
from typedtensor._tensor.gradients import GradientMethods
from typedtensor._tensor.inference import describe, infer, naming
from typedtensor._tensor.methods import Methods, Unwritable
from typedtensor._tensor.observers import Call, is_observed, observed, observers
from typedtensor._tensor.recording import node_of
from typedtensor._tensor.registry import Op, register
from typedtensor._tensor.views import writable
from typedtensor._typing import D, S

__all__ = ["Immutable", "Tensor", "is_complex", "is_floating_point", "numel"]

_new_tuple: Final = tuple.__new__  # skips the checks of `Size`


class Tensor(Methods, CopyingMethods, DisplayMethods, GradientMethods, TensorBase[D, S]):
    """An array whose dtype and shape are part of its type: `Tensor[Float32, Shape[B, L[10]]]`."""

    __slots__ = ()

    def __init__(self: Tensor[Float32], *args: object, device: devices.DeviceLike = None) -> None:
        """The older spelling of `tt.empty(*sizes)` and of `tt.tensor(data, dtype=tt.float32)`."""
        made = wrap(np.empty(0, np.float32)).new(*args, device=device)
        if made.requires_grad:
            raise TypeError("Tensor(x) cannot keep the history of x; use x itself")
        self._node = self._grad = self._view = None
        share(self, made)

    checked = checking.checked

    # numpy's operators then defer to the tensor's reflected ones.
    __array_priority__ = 1000

    @property
    def dtype(self) -> D:
        """The type of the elements."""
        return self._dtype

    @property
    def device(self) -> devices.device:
        """Where the elements are."""
        return devices.device_of(self._array)

    @property
    def shape(self) -> Size:
        """The size of each dim."""
        return _new_tuple(Size, _seen_sizes(self) if observers else self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return self._array.ndim

    def dim(self) -> int:
        """The number of dims."""
        return self._array.ndim

    ndimension = dim

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    @checked_by(conversion.size)
    def size(self, dim: int | None = None) -> int | Size:
        """The size of one dim, or of each."""
        if dim is None:
            return self.shape
        if not -self._array.ndim <= dim < self._array.ndim:
            with naming("size"):
                infer(conversion.size, self, dim)
        return _seen_sizes(self)[dim]

    @checked_by(conversion.numel)
    def numel(self) -> int:
        """The number of elements."""
        return math.prod(_seen_sizes(self))

    nelement = numel

    def __len__(self) -> int:
        if not self._array.ndim:
            raise TypeError("a tensor with no dims has no length")
        return _seen_sizes(self)[0]

    def __reversed__(self) -> Tensor[D, S]:
        return self.flip(0)

    @overload
    def stride(self, dim: None = None) -> tuple[int, ...]: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> int | tuple[int, ...]:
        """How many elements apart in memory the neighbours are, along one dim or each."""
        steps = strides_of(self)
        if dim is None:
            return steps
        with naming("stride"):
            infer(conversion.size, self, dim)
        return steps[dim]

    def element_size(self) -> int:
        """The number of bytes in each element."""
        return self._dtype.itemsize

    @property
    def itemsize(self) -> int:
        """The number of bytes in each element."""
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The number of bytes in all the elements."""
        return self.numel() * self._array.itemsize

    def pin_memory(self) -> Self:
        """The tensor itself. Accepted so that code ports: transfers need no pinned memory."""
        return self

    def is_floating_point(self) -> bool:
        """Whether the dtype is a real floating one."""
        return self._dtype.is_floating_point

    def is_complex(self) -> bool:
        """Whether the dtype is complex."""
        return self._dtype.is_complex

    def is_signed(self) -> bool:
        """Whether the dtype has negative numbers."""
        return not isinstance(self._dtype, Bool | UInt8)

    def get_device(self) -> int:
        """The number of the GPU that holds the elements, or -1 for the CPU."""
        return -1 if (index := self.device.index) is None else index

    # What PyTorch's tensors may be, and ours never are.
    is_mps: Final = False
    is_nested: Final = False
    is_quantized: Final = False
    is_sparse: Final = False
    is_xpu: Final = False

    @property
    def is_cpu(self) -> bool:
        """Whether the elements are on the CPU."""
        return self.device.type == "cpu"

    @property
    def is_cuda(self) -> bool:
        """Whether the elements are on a GPU."""
        return self.device.type == "cuda"

    @property
    def is_meta(self) -> bool:
        """Whether the tensor is on the meta device, where it has no elements."""
        return self.device.type == "meta"

    @property
    def data(self) -> Tensor[D, S]:
        """The same memory with no history. Assigning to it swaps the memory and keeps the rest."""
        return self.detach()

    @data.setter
    def data(self, data: Tensor[D, S]) -> None:
        with naming("data"):
            infer(conversion.replaceable, self, data)
        if self._is_immutable:
            with naming("assigning to .data"):
                raise memory.refusal()
        data = writable(data)
        if data._array is not self._array:
            storage_of(self).writes += 1  # a gradient that saved this tensor must not see the swap
            share(self, data)
            self._view = None

    def is_contiguous(
        self, *, memory_format: memory_formats.memory_format = memory_formats.contiguous_format
    ) -> bool:
        """Whether the elements lie with no gaps, in row-major order or the one named."""
        return memory_formats.is_contiguous(self, memory_format)

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this tensor."""
        return node_of(self) is not None

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self.requires_grad_(requires_grad)

    @property
    def grad(self) -> Tensor[D, S] | None:
        """What `backward` has accumulated here, or None if nothing."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor[D, S] | None) -> None:
        if grad is not None:
            with naming("grad"):
                require_same_dtype(gradient=describe(grad), tensor=describe(self))
                require_shape(describe(grad), self._array.shape, "a gradient")
                if not (grad.is_cpu and self.is_cpu):
                    placement.only_device([self, grad])
            grad = writable(grad)  # `backward` adds to it in place
            storage_of(grad)
        self._grad = grad

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    @property
    def grad_fn(self) -> Node | None:
        """The recorded op that computed this tensor, or None for a leaf."""
        node = node_of(self)
        return node if node is not None and node.parents else None

    @property
    def is_leaf(self) -> bool:
        """Whether this tensor was not computed by a recorded op."""
        return self.grad_fn is None

    def _freeze(self) -> None:
        """Become an `Immutable`. No tensor that can be written may be on the same memory."""
        storage_of(self).is_frozen = True
        if not self._is_immutable:
            self.__class__ = Immutable


class Immutable(Unwritable, Tensor[D, S]):  # type: ignore[misc, unused-ignore]
    """A tensor whose values never change, made by `x.immutable()`. Its views are immutable too.

    Every op and layer accepts one, and gradients flow through it. A write into it is a type error,
    and raises `ImmutableError`. `clone()` gives a tensor that can be written.
    """

    __slots__ = ()
    _is_immutable: ClassVar = True

    def __init__(self, *_: Never) -> None:
        raise TypeError("an Immutable is made by x.immutable()")

    if TYPE_CHECKING:  # `zip`, `list` and their like take this at its word, and call no hook

        def __iter__(self) -> Iterator[Immutable[D]]: ...


is_complex = Tensor.is_complex
is_floating_point = Tensor.is_floating_point
numel = Tensor.numel


def _seen_sizes(tensor: Tensor) -> tuple[int, ...]:
    if observers and is_observed():  # export follows sizes into the ops that use them
        sizes: tuple[int, ...] = observed(Call(SHAPE, (tensor,), {}), _carry_out)
        return sizes
    return tensor._array.shape


def _sizes(tensor: Tensor) -> tuple[int, ...]:
    return tensor._array.shape


def _carry_out(call: Call) -> object:
    return call.op.function(*call.args)


# What an observer is shown when `x.shape` is read.
SHAPE: Final = register(Op("shape", _sizes, conversion.size))
