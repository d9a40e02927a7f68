"""Our own files: safetensors, with the nesting and the plain values as JSON in the metadata."""

import base64
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, Final, TypeAlias

import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, Array
from typedtensor._backend.devices import device, has_data
from typedtensor._backend.dry import is_dry_run
from typedtensor._rules.dtypes import DTYPES, DType, complex128
from typedtensor._serialization import _limits, _safetensors
from typedtensor._serialization._files import Bounded, Refusal
from typedtensor._serialization._placeholder import Placeholder
from typedtensor._serialization._versions import versions_of, with_versions
from typedtensor._tensor.base import wrap
from typedtensor._tensor.tensor import Tensor

FORMAT_VERSION: Final = 1
DTYPE_NAMED: Final = {dtype.name: dtype for dtype in DTYPES}

_VERSION_KEY: Final = "typedtensor.version"
_TREE_KEY: Final = "typedtensor.tree"

# Given a tensor on the CPU and the name of the device that it was saved from, puts it in its place.
Place: TypeAlias = Callable[[Tensor, str], Tensor]


def flattened(value: object) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata that stand for a value."""
    encoder = _Encoder()
    tree = json.dumps(encoder.encoded(value, ()), separators=(",", ":"))
    # "pt" tells other readers that weights are laid out as in PyTorch.
    return encoder.arrays, {"format": "pt", _VERSION_KEY: str(FORMAT_VERSION), _TREE_KEY: tree}


class _Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def encoded(self, value: object, path: tuple[object, ...]) -> object:
        if len(path) > _limits.MAX_DEPTH:
            raise ValueError(
                f"cannot save a value that holds itself, or nests more than {_limits.MAX_DEPTH} "
                "levels deep"
            )
        match value:
            case np.generic() if value.dtype in DTYPE_OF:
                return self.encoded(value.item(), path)
            case float() if not math.isfinite(value):
                return {"float": str(float(value))}
            case None | bool() | int() | float() | str():
                return value
            case complex():
                return {"complex": [self.encoded(part, path) for part in (value.real, value.imag)]}
            case bytes():
                return {"bytes": base64.b64encode(value).decode()}
            case DType():
                return {"dtype": value.name}
            case device():
                return {"device": str(value)}
            case Tensor():
                return self._tensor(value, path)
            case list() | tuple():
                items = [self.encoded(item, (*path, i)) for i, item in enumerate(value)]
                return items if isinstance(value, list) else {"tuple": items}
            case Mapping():
                node = {"dict": [self._item(key, value[key], (*path, key)) for key in value]}
                if versions := versions_of(value):
                    return node | {"versions": self.encoded(versions, (*path, "_metadata"))}
                return node
        raise TypeError(f"cannot save the {type(value).__name__}{_at(path)}; {_advice(value)}")

    def _item(self, key: object, value: object, path: tuple[object, ...]) -> list[object]:
        if isinstance(key, Tensor):
            raise TypeError("cannot save a dict with a tensor as a key; use its name")
        return [self.encoded(key, path), self.encoded(value, path)]

    def _tensor(self, tensor: Tensor, path: tuple[object, ...]) -> dict[str, object]:
        if tensor.ndim > _limits.MAX_DIMS - (tensor.dtype is complex128):
            raise ValueError(f"cannot save a tensor of {tensor.ndim} dims")
        if tensor.is_meta or not (has_data(tensor._array) or is_dry_run()):
            raise ValueError(f"cannot save the tensor{_at(path)}: it has no data")
        name = ".".join(map(str, path)) if path else "tensor"
        while name in self.arrays or name == _safetensors.METADATA_KEY:
            name += "_"
        node: dict[str, object] = {"tensor": name}
        self.arrays[name] = tensor._array
        if tensor.dtype is complex128:  # which safetensors lacks
            self.arrays[name] = tensor._array[..., None].view(np.float64)
            node["as_complex"] = True
        if tensor.device.type != "cpu":
            node["on"] = str(tensor.device)
        if tensor.requires_grad:
            node["requires_grad"] = True
        return node


def _at(path: tuple[object, ...]) -> str:
    return f" at {''.join(f'[{key!r}]' for key in path)}" if path else ""


def _advice(value: object) -> str:
    if hasattr(value, "state_dict"):
        return "save its .state_dict()"
    if isinstance(value, np.ndarray):
        return "convert it with tt.from_numpy"
    if hasattr(value, "__dlpack__"):
        return "it is another library's, so convert it with tt.as_tensor"
    if isinstance(value, Placeholder):
        return f"it only stands for a {value.name}, so leave it out"
    return "a file holds only tensors, plain values, and dicts, lists and tuples of them"


def read(source: Bounded, place: Place) -> Any:
    """The value in one of our files, or the dict of tensors in any other safetensors file."""
    entries, metadata = _safetensors.read_header(source)
    version = metadata.get(_VERSION_KEY)
    if version not in (None, str(FORMAT_VERSION)):
        raise Refusal(
            f"it has format version {version[:20]}, and this typedtensor reads up to version "
            f"{FORMAT_VERSION}; upgrade typedtensor"
        )
    return unflattened(_safetensors.read_arrays(source, entries), metadata, place)


def unflattened(arrays: dict[str, Array], metadata: Mapping[str, str], place: Place) -> Any:
    """The value that some arrays and metadata stand for. It takes the arrays out of their dict."""
    if _VERSION_KEY not in metadata:
        return {name: place(wrap(array), "cpu") for name, array in arrays.items()}
    value = _decoded(_safetensors.parsed(metadata.get(_TREE_KEY, "")), arrays, place, 0)
    if arrays:
        raise Refusal(f"it holds the tensor {next(iter(arrays))!r}, which its metadata leaves out")
    return value


def _decoded(node: Any, arrays: dict[str, Array], place: Place, depth: int) -> Any:
    """The value of a node. Each array is taken out of `arrays` as it is used."""
    _limits.check_depth(depth)

    def inner(child: object) -> Any:
        return _decoded(child, arrays, place, depth + 1)

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return list(map(inner, node))
        case {"tuple": list(items)}:
            return tuple(map(inner, items))
        case {"dict": list(items)}:
            result = {inner(key): inner(value) for key, value in items}
            return with_versions(result, inner(node["versions"])) if "versions" in node else result
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"complex": [*parts]}:
            return complex(*(float(p["float"] if isinstance(p, dict) else p) for p in parts))
        case {"bytes": str(text)}:
            return base64.b64decode(text, validate=True)
        case {"dtype": str(name)}:
            if name not in DTYPE_NAMED:
                raise _limits.lacking(name)
            return DTYPE_NAMED[name]
        case {"device": str(name)}:
            return device(name)
        case {"tensor": str(name)}:
            if name not in arrays:
                raise Refusal(f"it lacks the tensor {name!r}, which its metadata names")
            array = arrays.pop(name)
            if node.get("as_complex"):
                if array.dtype != np.float64 or array.shape[-1:] != (2,):
                    raise Refusal(f"it does not hold the complex {name!r} as pairs of F64")
                array = array.view(np.complex128)[..., 0]
            tensor = place(wrap(array), node.get("on", "cpu"))
            return tensor.requires_grad_() if node.get("requires_grad") else tensor
    raise Refusal("it has a value of an unknown kind")
