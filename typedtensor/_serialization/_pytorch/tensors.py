"""The tensors that PyTorch's rebuilding functions would have made."""

import re
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array
from typedtensor._rules.dtypes import DType
from typedtensor._serialization import _limits
from typedtensor._serialization._files import Refusal
from typedtensor._serialization._native import Place
from typedtensor._serialization._placeholder import Placeholder
from typedtensor._serialization._pytorch import sparse
from typedtensor._serialization._pytorch.storages import Storage, Storages, strided
from typedtensor._tensor.base import wrap
from typedtensor._tensor.tensor import Tensor

_MAKES: Final = {
    "torch._utils._rebuild_tensor": "view",
    "torch._utils._rebuild_tensor_v2": "view",
    "torch._utils._rebuild_tensor_v3": "view with a dtype",
    "torch._utils._rebuild_parameter": "parameter",
    "torch._utils._rebuild_parameter_with_state": "parameter",
    "torch.nn.parameter.Parameter": "parameter",
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": "copy",
    "torch._utils._rebuild_device_tensor_from_numpy": "copy",
    "torch._utils._rebuild_sparse_tensor": "sparse",
    "torch._utils._rebuild_nested_tensor": "nested",
}
_OLD_CLASS: Final = re.compile(r"torch(\.cuda)?\.\w*Tensor")


def is_tensor(function: str, state: object) -> bool:
    """Whether a call makes a tensor whose values are in the file."""
    return function in _MAKES or (state is not None and bool(_OLD_CLASS.fullmatch(function)))


class TensorMaker:
    """Makes the tensors of one file, within limits on the memory that they add to it."""

    def __init__(self, storages: Storages, text_length: int, place: Place) -> None:
        self._storages, self._place = storages, place
        self._copies = _limits.Allowance(
            4 * (storages.element_count + text_length) + 2**20,
            "it has views that must be copied and are far larger than its data",
        )
        self._dense = _limits.Allowance(
            _limits.MAX_DENSE_ELEMENTS,
            f"it has sparse tensors of more than {_limits.MAX_DENSE_ELEMENTS} elements, which is "
            "too many to make dense",
        )

    def of_storage(self, storage: Storage) -> Tensor:
        """A flat tensor for a storage that was saved bare."""
        return self._place(self._storages.whole(storage), storage.location)

    def made(self, function: str, args: tuple[Any, ...], state: Any) -> object:
        """The result of a call that `is_tensor`."""
        match _MAKES.get(function), args, state:
            case "view", (Storage() as storage, offset, shape, strides, *rest), _:
                return self._view(storage, None, (offset, shape, strides), *rest)
            case "view with a dtype", (Storage() as storage, *_), _:
                dtype = NUMPY_DTYPE[_dtype(args[6])]
                return self._view(storage, dtype, args[1:4], *args[4:6], *args[7:])
            # Early releases made an empty tensor or parameter, and then gave it a state.
            case None | "parameter", _, (Storage() as storage, offset, shape, strides):
                is_parameter = function in _MAKES
                return self._view(storage, None, (offset, shape, strides), is_parameter)
            case "parameter", _, (Tensor() as data, _, _, bool(requires_grad), _) | (
                Tensor() as data,
                bool(requires_grad),
                _,
            ):
                return data.detach().requires_grad_(requires_grad)
            case "parameter", (Placeholder() as without_data, *_), _:
                return without_data
            case "parameter", (list(components), *_), _:
                return components
            case "parameter", (Tensor() as data, *rest), _:
                return data.detach().requires_grad_(not rest or rest[0] is True)
            case "copy", (Tensor() | np.ndarray() as data, dtype, str(location), bool(tracked)), _:
                copy = wrap(self._array(data).copy()).to(_dtype(dtype))
                return self._place(copy, location).requires_grad_(tracked)
            case "sparse", (Placeholder(layout), tuple(parts)), _:
                return self._densified(layout.removeprefix("torch.sparse_"), parts)
            case "nested", (Tensor() as buffer, shapes, strides, offsets), _:
                return self._components(buffer, offsets, shapes, strides)
        raise Refusal(f"it is damaged: {function} has the wrong arguments")

    def _view(
        self,
        storage: Storage,
        dtype: np.dtype[Any] | None,
        where: tuple[Any, ...],
        requires_grad: object = False,
        _hooks: object = None,
        flags: Any = None,
    ) -> Tensor:
        tensor = strided(self._storages.whole(storage, dtype), *where)
        if flags:  # PyTorch conjugates and negates lazily, and saves the flag with the old values
            view = self._array(tensor)
            view = np.conjugate(view) if flags.get("conj") and view.dtype.kind == "c" else view
            tensor = wrap(np.negative(view) if flags.get("neg") else view.copy())
        return self._place(tensor, storage.location).requires_grad_(requires_grad is True)

    def _densified(self, layout: str, parts: tuple[Any, ...]) -> Tensor:
        *indices, values, size = parts[:3] if layout == "coo" else parts
        shape = _limits.checked_sizes(size)
        self._dense.spend(_limits.element_count(shape))
        arrays = [self._array(each) for each in (*indices, values)]
        if layout == "coo":
            dense = sparse.from_coordinates(arrays[0], arrays[1], shape)
        elif layout in ("csr", "csc", "bsr", "bsc"):
            dense = sparse.from_compressed(layout, arrays[0], arrays[1], arrays[2], shape)
        else:
            raise Refusal(f"it has a sparse tensor of the unknown layout {layout}")
        return wrap(dense).to(values.device).requires_grad_(values.requires_grad)

    def _components(self, buffer: Tensor, *tables: Tensor) -> list[Tensor]:
        """The tensors that a nested one consists of."""
        flat = wrap(self._array(buffer).flatten())
        self._copies.spend(4 * len(tables[0]))
        rows = zip(*(self._array(table).tolist() for table in tables), strict=True)
        return [strided(flat, *row).to(buffer.device) for row in rows]

    def _array(self, data: Tensor | Array) -> Array:
        """Values on the CPU that are about to be copied."""
        self._copies.spend(int(np.prod([size or 1 for size in data.shape])))
        if isinstance(data, Tensor):
            return data.numpy(force=True)
        if data.dtype not in DTYPE_OF:
            raise _limits.lacking(data.dtype.name)
        return data


def _dtype(value: object) -> DType:
    if isinstance(value, Placeholder):
        raise _limits.lacking(value.name.removeprefix("torch."))
    if not isinstance(value, DType):
        raise Refusal("it is damaged: a dtype is missing")
    return value
