"""The safetensors container: the size of a JSON header, the header, and the arrays' bytes.

Written here rather than through the `safetensors` package so that arrays stream one at a time from
any device, into any file object, and a full disk is an OSError.
"""

import json
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array
from typedtensor._rules import dtypes
from typedtensor._serialization import _limits, _streams
from typedtensor._serialization._files import Bounded, Refusal, read_array

METADATA_KEY: Final = "__metadata__"

_DTYPES: Final = {
    "BOOL": dtypes.bool_,
    "U8": dtypes.uint8,
    "I8": dtypes.int8,
    "I16": dtypes.int16,
    "I32": dtypes.int32,
    "I64": dtypes.int64,
    "F16": dtypes.float16,
    "BF16": dtypes.bfloat16,
    "F32": dtypes.float32,
    "F64": dtypes.float64,
    "C64": dtypes.complex64,
}
_CODES: Final = {dtype: code for code, dtype in _DTYPES.items()}


class Entry(NamedTuple):
    """Where an array is among the bytes after the header, and what it is."""

    begin: int
    end: int
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def write(
    file: _streams.Writable, arrays: Mapping[str, Array], metadata: Mapping[str, str]
) -> None:
    """Write named arrays, of any layout and on any device."""
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # this keeps each one aligned
    header: dict[str, Any] = {METADATA_KEY: metadata}
    end = 0
    for name in names:
        array = arrays[name]
        begin, end = end, end + array.nbytes
        code = _CODES[DTYPE_OF[array.dtype]]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": (begin, end)}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _limits.MAX_HEADER_BYTES:
        raise ValueError(
            f"cannot save {len(text)} bytes of names and plain values, as the limit is "
            f"{_limits.MAX_HEADER_BYTES}; put bulky data in tensors"
        )
    _streams.write(file, memoryview(len(text).to_bytes(8, "little") + text))
    for name in names:
        array = np.ascontiguousarray(devices.on_host(arrays[name]))
        _streams.write(file, array.reshape(-1).view(np.uint8).data)
    _streams.flush(file)


def read_header(source: Bounded) -> tuple[list[Entry], dict[str, str]]:
    """The arrays in the order of their bytes, which must fill the file, and the metadata."""
    size = int.from_bytes(source.read(8), "little")
    if size > _limits.MAX_HEADER_BYTES:
        raise Refusal(
            f"it claims a header of {size} bytes; the limit is {_limits.MAX_HEADER_BYTES}"
        )
    header = parsed(source.read(size))
    metadata = header.pop(METADATA_KEY, None) or {}
    if not isinstance(metadata, dict) or not all(type(each) is str for each in metadata.values()):
        raise Refusal("it has metadata that is not text")
    return sorted((_entry(*item) for item in header.items()), key=lambda e: e[:2]), metadata


def read_arrays(source: Bounded, entries: list[Entry]) -> dict[str, Array]:
    """The arrays after a header. Nothing is allocated unless the file does hold them all."""
    end = 0
    for entry in entries:
        if entry.begin != end:
            raise Refusal(f"it has a gap or an overlap before the tensor {entry.name!r}")
        end = entry.end
    if end != source.left():
        fault = "is truncated" if end > source.left() else "has bytes after its last tensor"
        raise Refusal(f"it {fault}: its tensors take {end} bytes, and it holds {source.left()}")
    return {
        name: read_array(source.file, (end - begin) // dtype.itemsize, dtype).reshape(shape)
        for begin, end, name, dtype, shape in entries
    }


def parsed(text: bytes | str) -> Any:
    """JSON from a file."""
    try:
        return json.loads(text)
    except RecursionError:
        raise Refusal(f"it nests more than {_limits.MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise Refusal(f"it has a damaged header ({error})") from None


def _entry(name: str, fields: object) -> Entry:
    match fields:
        case {"dtype": str(code), "shape": sizes, "data_offsets": [int(begin), int(end)]}:
            if code not in _DTYPES:
                raise Refusal(f"it holds {name!r} as {code[:20]}, a dtype that typedtensor lacks")
            dtype, shape = NUMPY_DTYPE[_DTYPES[code]], _limits.checked_sizes(sizes)
            if end - begin != _limits.element_count(shape) * dtype.itemsize:
                raise Refusal(f"it gives {name!r} the shape {shape}, and {end - begin} bytes")
            return Entry(begin, end, name, dtype, shape)
    raise Refusal(f"it does not say what and where the tensor {name!r} is")
