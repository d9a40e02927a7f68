"""PyTorch's `.pt` and `.pth` files, in the zip format and in the older one."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any, Final, NamedTuple

import numpy as np

from typedtensor._backend.arrays import NUMPY_DTYPE, Array
from typedtensor._backend.devices import device
from typedtensor._rules import dtypes
from typedtensor._serialization import _limits, _numpy
from typedtensor._serialization._files import Bounded, Refusal, read_array
from typedtensor._serialization._native import Place
from typedtensor._serialization._pickles import Call, External, Name, Parser
from typedtensor._tensor.base import alias, wrap
from typedtensor._tensor.tensor import Tensor

_LEGACY_MAGIC: Final = 0x1950A86A20F9469CFC6C

_STORAGE_DTYPES: Final = {
    "torch.BoolStorage": dtypes.bool_,
    "torch.ByteStorage": dtypes.uint8,
    "torch.CharStorage": dtypes.int8,
    "torch.ShortStorage": dtypes.int16,
    "torch.IntStorage": dtypes.int32,
    "torch.LongStorage": dtypes.int64,
    "torch.HalfStorage": dtypes.float16,
    "torch.BFloat16Storage": dtypes.bfloat16,
    "torch.FloatStorage": dtypes.float32,
    "torch.DoubleStorage": dtypes.float64,
    "torch.ComplexFloatStorage": dtypes.complex64,
    "torch.ComplexDoubleStorage": dtypes.complex128,
}
_STORAGE_DTYPES.update({k.replace("torch", "torch.cuda"): v for k, v in _STORAGE_DTYPES.items()})
_DTYPES: Final = {f"torch.{dtype.name}": dtype for dtype in dtypes.DTYPES}
# What each function that a file may name would have made.
_MAKES: Final = {
    "torch._utils._rebuild_tensor": "tensor",
    "torch._utils._rebuild_tensor_v2": "tensor",
    "torch._utils._rebuild_parameter": "parameter",
    "torch._utils._rebuild_parameter_with_state": "parameter",
    "torch.Size": "size",
    "torch.device": "device",
    "_codecs.encode": "bytes",
    "__builtin__.bytes": "bytes",
    "builtins.complex": "complex",
    "__builtin__.complex": "complex",
}
_KNOWN_NAMES: Final = frozenset({*_STORAGE_DTYPES, *_DTYPES, *_MAKES, *_numpy.KNOWN_NAMES})


class _Storage(NamedTuple):
    key: str
    dtype: np.dtype[Any]
    length: int
    location: str


def read_zip(source: Bounded, place: Place) -> Any:
    """The value in a file of PyTorch 1.6 or later: a pickle, and a zip member for each storage."""
    try:
        archive = zipfile.ZipFile(source.file)
    except zipfile.BadZipFile:
        raise Refusal("it is a zip file that is truncated or damaged") from None
    with archive:
        members = {each.filename.partition("/")[2]: each for each in archive.infolist()}
        if "constants.pkl" in members:
            raise Refusal("it is a TorchScript program; save a state_dict() from PyTorch instead")
        if "data.pkl" not in members:
            raise Refusal("it is a zip file that PyTorch did not write")
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
            raise Refusal("it has been compressed, which PyTorch does not do")
        if sum(max(m.file_size, m.compress_size) for m in members.values()) > source.size:
            raise Refusal(f"it claims to hold more than its own {source.size} bytes")
        for member in members.values():
            if not member.CRC:  # PyTorch can be told not to compute it
                del member.CRC
        if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
            raise Refusal("it was written on a big-endian machine")
        parser = Parser(_KNOWN_NAMES)
        value = parser.parse(Bounded(io.BytesIO(archive.read(members["data.pkl"]))))
        arrays = {}
        for key, dtype, length, _ in _storages(parser).values():
            stored = members.get(f"data/{key}")
            if stored is None or stored.file_size != length * dtype.itemsize:
                raise Refusal(f"it claims a tensor of {length} elements, and does not hold them")
            with archive.open(stored) as stream:
                arrays[key] = read_array(stream, length, dtype)
    return _Builder(arrays, place, parser).built(value, 0)


def read_legacy(source: Bounded, place: Place) -> Any:
    """The value in an older file: five pickles, and then the storages in the order of the last."""
    if Parser(_KNOWN_NAMES).parse(source) != _LEGACY_MAGIC:
        raise Refusal("it is a pickle that torch.save did not write")
    _version, machine = Parser().parse(source), Parser().parse(source)
    if not isinstance(machine, dict) or machine.get("little_endian") is not True:
        raise Refusal("it was not written on a little-endian machine")
    parser = Parser(_KNOWN_NAMES)
    value = parser.parse(source)
    storages, arrays = _storages(parser), {}
    for key in Parser().parse(source):
        if not isinstance(key, str) or key not in storages:
            raise Refusal("it lists data that none of its tensors uses")
        _, dtype, length, _ = storages.pop(key)
        if int.from_bytes(source.read(8), "little") != length:
            raise Refusal("it gives a tensor two different sizes")
        if length * dtype.itemsize > source.left():
            raise Refusal(f"it is truncated: it claims a tensor of {length} elements")
        arrays[key] = read_array(source.file, length, dtype)
    if storages:
        raise Refusal("it lacks the data of a tensor")
    return _Builder(arrays, place, parser).built(value, 0)


def _storages(parser: Parser) -> dict[str, _Storage]:
    return {storage.key: storage for storage in map(_storage, parser.externals)}


def _storage(external: External) -> _Storage:
    match external.description:
        case ("storage", Name(kind), str(key), str(location), int(length), *rest) if (
            kind in _STORAGE_DTYPES and _limits.is_count(length) and rest in ([], [None])
        ):
            return _Storage(key, NUMPY_DTYPE[_STORAGE_DTYPES[kind]], length, location)
    raise Refusal("it holds a model's code or an unknown kind of data; save a state_dict() instead")


class _Builder:
    """Makes the tensors and plain values that a parsed pickle describes."""

    def __init__(self, arrays: dict[str, Array], place: Place, parser: Parser) -> None:
        self._wholes = {key: wrap(array) for key, array in arrays.items()}
        self._place = place
        self._made: dict[Call, Any] = {}
        self._values_left = parser.steps + _limits.MAX_REPEATED_VALUES
        self._bytes_left = 4 * parser.text_length + 2**20
        self._copies_left = 4 * sum(array.size for array in arrays.values()) + 2**20

    def built(self, node: Any, depth: int) -> Any:
        _limits.check_depth(depth)
        self._values_left -= 1
        if self._values_left < 0:
            raise Refusal(f"it repeats more than {_limits.MAX_REPEATED_VALUES} values")
        match node:
            case dict():
                return dict(
                    zip(self._each(node, depth), self._each(node.values(), depth), strict=True)
                )
            case list() | tuple():
                return type(node)(self._each(node, depth))
            case Name(name) if name in _DTYPES:
                return _DTYPES[name]
            case Call():
                if node not in self._made:
                    self._made[node] = self._result(node, depth)
                return self._made[node]
            case Name() | External():
                raise Refusal("it holds a function, a class or a bare storage as a value")
        return node

    def _each(self, nodes: Any, depth: int) -> Iterator[Any]:
        return (self.built(node, depth + 1) for node in nodes)

    def _result(self, call: Call, depth: int) -> Any:
        if call.function in _numpy.MAKES:
            return _numpy.made(call, lambda node: self._bytes(node, depth))
        match _MAKES.get(call.function), call.args[:8]:
            case "tensor", (External() as external, offset, shape, strides, *rest):
                tensor = self._tensor(_storage(external), offset, shape, strides, *rest[2:])
                return tensor.requires_grad_() if rest and rest[0] is True else tensor
            case "parameter", (Call() as data, bool(requires_grad), *_):
                if isinstance(inner := self.built(data, depth + 1), Tensor):
                    return inner.requires_grad_(requires_grad)
            case "size", (tuple(sizes),):
                return _limits.checked_sizes(sizes)
            case "device", (str(kind), *index) if all(map(_limits.is_count, index)):
                return device(kind, *index) if kind in ("cpu", "cuda") else kind
            case "bytes", ():
                return b""
            case "bytes", (str(text), "latin1"):
                return self._bytes(text, depth)
            case "complex", (float(real), float(imag)):
                return complex(real, imag)
        raise Refusal(f"it is damaged: {call.function} has the wrong arguments")

    def _bytes(self, node: object, depth: int) -> bytes:
        data = self.built(node, depth + 1)
        if not isinstance(data, str | bytes):
            raise Refusal("it is damaged: bytes are missing")
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise Refusal("it repeats the same bytes many times over")
        return data.encode("latin1") if isinstance(data, str) else data

    def _tensor(
        self, storage: _Storage, offset: Any, shape: Any, strides: Any, flags: Any = None
    ) -> Tensor:
        whole = self._wholes[storage.key]
        array = whole._array
        if array.size and array.dtype != storage.dtype:
            raise Refusal("it gives one block of data two dtypes")
        shape, strides = _limits.checked_sizes(shape), _limits.checked_sizes(strides)
        count = _limits.element_count(shape)
        if count > max(array.size, _limits.MAX_EXPANDED_ELEMENTS):
            raise Refusal(f"it stretches {array.size} elements to the absurd shape {shape}")
        if not count:
            return self._place(wrap(np.empty(shape, storage.dtype)), storage.location)
        steps = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
        reach = sum((size - 1) * step for size, step in zip(shape, steps, strict=True))
        if not _limits.is_count(offset) or offset + reach >= array.size:
            raise Refusal(f"it has a tensor of shape {shape} that reaches outside its data")
        in_bytes = [min(stride, array.size) * array.itemsize for stride in strides]
        view = np.ndarray(
            shape, array.dtype, array.view(np.uint8), offset * array.itemsize, in_bytes
        )
        tensor = alias(view, whole)
        if flags:  # PyTorch conjugates and negates lazily, and saves the flag with the old values
            self._copies_left -= count
            if self._copies_left < 0:
                raise Refusal("it has conjugate or negative views far larger than its data")
            view = np.conjugate(view) if flags.get("conj") and view.dtype.kind == "c" else view
            tensor = wrap(np.negative(view) if flags.get("neg") else view.copy())
        return self._place(tensor, storage.location)
