"""What a tensor holds. The ops build on this, and `Tensor` gathers them as methods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias

import numpy as np
from typing_extensions import TypeVar

from typedtensor._backend.arrays import DTYPE_OF, Array
from typedtensor._graph.nodes import Node
from typedtensor._rules.dtypes import DType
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
        "_dtype",
        "_grad",
        "_node",
        "_paused",
        "_storage",
        "_view",
    )

    _array: Array
    _dtype: D_co
    _node: Node | None  # may be out of date on a view: ask `recording.node_of`
    _grad: Tensor | None
    _storage: Storage | None
    _view: View | None
    _paused: Node  # unset, until a leaf stops requiring grad

    def __init_subclass__(cls) -> None:
        # The ops must make Tensors, and Tensor must import the ops: it introduces itself here.
        global _tensor_class
        if TensorBase in cls.__bases__:
            _tensor_class = cls


_tensor_class: type[Any]

if TYPE_CHECKING:
    from typedtensor._tensor.tensor import Tensor as Tensor
else:
    Tensor = TensorBase  # serves the ops' annotations and `isinstance`

# Looked up once: `wrap` runs for every op.
_new, _ndarray = object.__new__, np.ndarray


def wrap(array: Array | np.generic) -> Tensor:
    """An untracked tensor on memory that no other tensor has."""
    tensor: Tensor = _new(_tensor_class)
    if type(array) is not _ndarray and isinstance(array, np.generic):
        array = np.asarray(array)  # numpy hands back a scalar in place of an array with no dims
    tensor._array = array
    tensor._dtype = DTYPE_OF[array.dtype]
    tensor._node = tensor._grad = tensor._storage = tensor._view = None
    return tensor


def tensors_have(name: str) -> bool:
    """Whether a name is that of an attribute of Tensor."""
    return hasattr(_tensor_class, name)


def storage_of(tensor: Tensor) -> Storage:
    """The record of a tensor's memory. Having one also says that the memory may be shared."""
    if tensor._storage is None:
        tensor._storage = Storage()
    return tensor._storage


def alias(array: Array, of: Tensor) -> Tensor:
    """An untracked tensor on the memory of another."""
    tensor = wrap(array)
    storage = tensor._storage = of._storage or storage_of(of)
    if storage.copied_from:
        storage.watch(tensor)
    return tensor


def view_of(tensor: Tensor) -> View | None:
    """A tensor's link to its base, unless one of them has been given other memory since."""
    view = tensor._view
    if view is not None and view.base._storage is not tensor._storage:
        view = tensor._view = None
    return view
