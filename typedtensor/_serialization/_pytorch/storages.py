"""The blocks of data that lie outside the pickle, and the tensors that look into them."""

import re
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE, Array
from typedtensor._backend.devices import has_data
from typedtensor._backend.layouts import restrided
from typedtensor._serialization import _limits
from typedtensor._serialization._files import Refusal
from typedtensor._serialization._native import DTYPE_NAMED
from typedtensor._serialization._pytorch.pickles import Name
from typedtensor._tensor.base import borrowing, wrap
from typedtensor._tensor.tensor import Tensor

_CLASS: Final = re.compile(r"torch(?:\.cuda|\.storage)?\.(\w+)Storage")
# The others, such as BFloat16Storage and QInt8Storage, have their dtype's name.
_DTYPE_OF_CLASS: Final = {
    "Untyped": "uint8",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}
# Protocol 0 can refer to outside data only by text, and so has the `repr` of the usual tuple.
_STORAGE_AS_TEXT: Final = re.compile(
    r"\('storage', <class '([\w.]+)'>, '(\w+)', '([\w:]+)', (\d{1,19})(?:, None)?\)"
)
_MODULE_AS_TEXT: Final = re.compile(r"\('module', <class '([\w.]{1,400})'>")


@dataclass(frozen=True, eq=False)
class Storage:
    """A pickle's reference to a block of data, or to some elements of it."""

    key: str
    dtype: np.dtype[Any]
    location: str
    part: slice


class Storages:
    """The blocks that a pickle claims, and their data once it has been read."""

    def __init__(self) -> None:
        self.claimed: dict[str, tuple[np.dtype[Any], int]] = {}
        self.element_count = 0
        self._blocks: dict[str, Tensor] = {}

    def referred_to(self, reference: Any) -> Storage | Name:
        """What stands for a pickle's reference to something outside it."""
        match reference:
            case ("storage", Name(kind), str(key), str(location), length) | (
                "storage",
                Name(kind),
                str(key),
                str(location),
                length,
                None,
            ):
                return self._claim(kind, key, location, length, 0, length)
            case ("storage", Name(kind), str(key), str(location), length, (_, start, count)):
                return self._claim(kind, key, location, length, start, count)
            case ("module", Name() as kind, *_):  # with its source code, which nothing reads
                return kind
            case str() if found := _STORAGE_AS_TEXT.fullmatch(reference, 0, 400):
                kind, key, location, length = found.groups()
                return self._claim(kind, key, location, int(length), 0, int(length))
            case str() if found := _MODULE_AS_TEXT.match(reference):
                return Name(found[1])
        raise Refusal("it refers to an unknown kind of data")

    def _claim(
        self, kind: str, key: str, location: str, length: Any, start: Any, count: Any
    ) -> Storage:
        found = _CLASS.fullmatch(kind)
        if not found or not all(map(_limits.is_count, (length, start, count))):
            raise Refusal("it refers to an unknown kind of data")
        name = _DTYPE_OF_CLASS.get(found[1], found[1].lower())
        if name not in DTYPE_NAMED:
            raise _limits.lacking(name)
        dtype = NUMPY_DTYPE[DTYPE_NAMED[name]]
        if self.claimed.setdefault(key, (dtype, length)) != (dtype, length) and length:
            raise Refusal("it gives one block of data two dtypes or sizes")
        return Storage(key, dtype, location, slice(start, start + count))

    def fill(self, key: str, array: Array, big_endian: bool = False) -> None:
        """Take the data of a block."""
        if big_endian:
            width = array.itemsize // 2 if array.dtype.kind == "c" else array.itemsize
            array.view(f"u{width}").byteswap(inplace=True)
        self._blocks[key] = wrap(array)
        self.element_count += array.size

    def whole(self, storage: Storage, dtype: np.dtype[Any] | None = None) -> Tensor:
        """All of a storage as a flat tensor, of its own dtype unless another is given."""
        block = self._blocks[storage.key]
        dtype = storage.dtype if dtype is None else dtype
        array = block._array[storage.part]
        if array.size and dtype.kind == "b" and array.dtype != dtype:  # bytes beyond 0 and 1
            raise Refusal("it gives one block of data two dtypes")
        return borrowing(array.view(dtype) if array.size else np.empty(0, dtype), block)


def strided(whole: Tensor, offset: Any, shape: Any, strides: Any) -> Tensor:
    """A view of a flat tensor, which must lie within it."""
    array = whole._array
    shape, strides = _limits.checked_sizes(shape), _limits.checked_sizes(strides)
    count = _limits.element_count(shape)
    if count > max(array.size, _limits.MAX_EXPANDED_ELEMENTS):
        raise Refusal(f"it stretches {array.size} elements to the absurd shape {shape}")
    if not count:
        return wrap(np.empty(shape, array.dtype))
    reach = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if not _limits.is_count(offset) or offset + reach >= array.size:
        raise Refusal(f"it has a tensor of shape {shape} that reaches outside its data")
    in_bytes = [min(stride, array.size) * array.itemsize for stride in strides]
    if not has_data(array):
        return borrowing(restrided(array[offset:], tuple(in_bytes), shape), whole)
    memory = array.view(np.uint8)
    return borrowing(
        np.ndarray(shape, array.dtype, memory, offset * array.itemsize, in_bytes), whole
    )
