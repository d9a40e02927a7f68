"""What a tensor holds. The machinery builds on this, and `Tensor` on the machinery."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeAlias

import numpy as np
from typing_extensions import TypeVar

from typedtensor._advice import leave_out
from typedtensor._backend.arrays import DTYPE_OF, Array
from typedtensor._graph.nodes import Node
from typedtensor._rules.dtypes import DType
from typedtensor._tensor.layout.disguise import Disguise, Step, lies_as_it_seems, look_into
from typedtensor._tensor.layout.strides import Strides, row_major
from typedtensor._tensor.storage import Storage

D_co = TypeVar("D_co", bound=DType, default=Any, covariant=True)
S_co = TypeVar("S_co", default=Any, covariant=True)

# The numbers that may stand for a tensor. numpy's count as Python's of the same kind.
Integral: TypeAlias = int | np.integer | np.bool_
Real: TypeAlias = float | np.floating | np.integer
Number: TypeAlias = complex | np.number | np.bool_


@dataclass(slots=True)
class View:
    """The tensor that a view looks into, and how that stood when the view last caught up."""

    base: Tensor
    base_node: Node | None
    writes: int
    # Only a view taken by a recorded op can have its history rebuilt from its base's.
    origin: Literal["op", "no_grad", "Function"]
    # The array and the key, if the view is a subscript.
    subscript: tuple[Array, object] | None = None


class TensorBase(Generic[D_co, S_co]):
    """A tensor's fields. Covariant, so that `TensorBase[Floating]` accepts any floating tensor."""

    __slots__ = (
        "__weakref__",
        "_array",
        "_disguise",
        "_dtype",
        "_grad",
        "_node",
        "_paused",
        "_storage",
        "_strides",
        "_view",
    )

    _array: Array
    _dtype: D_co
    _node: Node | None  # may be out of date on a view: ask `recording.node_of`
    _grad: Tensor | None
    _storage: Storage | None
    _view: View | None
    _strides: Strides | None  # those that it seems to have, unless row-major: see `layout`
    _disguise: Disguise | None
    _paused: Node  # unset, until a leaf stops requiring grad
    _is_immutable: ClassVar = False

    def __init_subclass__(cls) -> None:
        # The machinery makes Tensors, and Tensor imports the machinery: it introduces itself here.
        global _tensor_class
        if TensorBase in cls.__bases__:
            _tensor_class = cls

    def _whole(self: Any) -> Tensor:
        """The tensor that has the elements: itself, or under `vmap` that of all the samples."""
        whole: Tensor = self
        return whole


leave_out(TensorBase, "Tensor")

_tensor_class: type[Any]

if TYPE_CHECKING:
    from typedtensor._tensor.tensor import Immutable as Immutable
    from typedtensor._tensor.tensor import Tensor as Tensor
else:
    Tensor = TensorBase  # serves the ops' annotations and `isinstance`
    Immutable = TensorBase  # serves annotations alone

# Looked up once: `wrap` runs for every op.
_new, _ndarray = object.__new__, np.ndarray


def wrap(array: Array | np.generic) -> Tensor:
    """An untracked tensor on memory that no other tensor has. It seems row-major."""
    tensor: Tensor = _new(_tensor_class)
    if type(array) is not _ndarray and isinstance(array, np.generic):
        array = np.asarray(array)  # numpy hands back a scalar in place of an array with no dims
    tensor._array = array
    tensor._dtype = DTYPE_OF[array.dtype]
    tensor._node = tensor._grad = tensor._storage = tensor._view = None
    tensor._strides = tensor._disguise = None
    return tensor


def tensors_have(name: str) -> bool:
    """Whether a name is that of an attribute of Tensor."""
    return hasattr(_tensor_class, name)


def storage_of(tensor: Tensor) -> Storage:
    """The record of a tensor's memory. Having one also says that the memory may be shared."""
    if tensor._storage is None:
        tensor._storage = Storage()
    return tensor._storage


def strides_of(tensor: Tensor) -> Strides:
    """The strides that a tensor seems to have, in elements."""
    return tensor._strides or row_major(tensor._array.shape)


def unless_row_major(shape: tuple[int, ...], strides: Strides | None) -> Strides | None:
    """Some strides as a tensor keeps them."""
    return None if strides is None or strides == row_major(shape) else strides


def lay_out(tensor: Tensor, strides: Strides | None) -> Tensor:
    """Have a new tensor seem to have some strides with no gaps, and return it. Nothing moves."""
    if strides is not None and strides == row_major(tensor._array.shape):
        strides = None
    if strides != tensor._strides:
        # Whatever it is a view of is private to the op that made it.
        tensor._strides, tensor._disguise, tensor._view = strides, None, None
    return tensor


def borrowing(array: Array, owner: Tensor | None = None) -> Tensor:
    """An untracked tensor on memory that others may see, and whose strides are therefore true.

    `owner` is a tensor on the same memory, if there is one. It must lie as it seems.
    """
    tensor = wrap(array)
    steps = tuple([step // array.itemsize for step in array.strides])
    tensor._storage = Storage() if owner is None else storage_of(owner)
    tensor._strides = unless_row_major(array.shape, steps)
    return tensor


def share(tensor: Tensor, source: Tensor, step: Step | None = None) -> None:
    """Put a tensor on the memory of another: all of it, or the view that `step` takes."""
    if source._disguise is None and lies_as_it_seems(source):
        tensor._array = source._array if step is None else step(source._array)
        tensor._disguise = None
    else:
        look_into(source, tensor, step)
    tensor._dtype, tensor._strides = DTYPE_OF[tensor._array.dtype], source._strides
    storage = tensor._storage = source._storage or storage_of(source)
    if storage.copied_from:
        storage.watch(tensor)


def alias(of: Tensor, step: Step | None = None) -> Tensor:
    """An untracked tensor on the memory of another. The caller of a `step` sets the strides."""
    tensor: Tensor = _new(_tensor_class)
    tensor._node = tensor._grad = tensor._view = None
    share(tensor, of, step)
    return tensor


def reader(array: Array, of: Tensor) -> Tensor:
    """A cheaper `alias`, for values that are only read. It notices writes, but not a `reveal`."""
    tensor = wrap(array)
    tensor._storage = of._storage or storage_of(of)
    return tensor


def view_of(tensor: Tensor) -> View | None:
    """A tensor's link to its base, unless one of them has been given other memory since."""
    view = tensor._view
    if view is not None and view.base._storage is not tensor._storage:
        view = tensor._view = None
    return view
