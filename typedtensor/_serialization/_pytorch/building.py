"""Making the values that a parsed pickle describes."""

from collections import Counter, OrderedDict, deque
from dataclasses import dataclass
from typing import Any, Final

from typedtensor._backend.devices import device
from typedtensor._serialization import _limits
from typedtensor._serialization._files import Refusal
from typedtensor._serialization._native import DTYPE_NAMED, Place
from typedtensor._serialization._placeholder import Placeholder
from typedtensor._serialization._pytorch import numpy_values
from typedtensor._serialization._pytorch.pickles import Call, Name, OldString, Parser
from typedtensor._serialization._pytorch.storages import Storage, Storages
from typedtensor._serialization._pytorch.tensors import TensorMaker, is_tensor
from typedtensor._serialization._versions import with_versions

_DTYPES: Final = {f"torch.{name}": dtype for name, dtype in DTYPE_NAMED.items()}
_DICTS: Final[dict[str, type[dict[Any, Any]]]] = {
    "builtins.dict": dict,
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
}
# These wrap the making of a tensor that has attributes, or is of a subclass.
_WRAPPERS: Final = ("torch._tensor._rebuild_from_type", "torch._tensor._rebuild_from_type_v2")
_LATIN_1: Final = ("latin1", "latin-1")


@dataclass(slots=True)
class _Built:
    """A value, and how many values and levels it would have if nothing in it were shared."""

    node: object  # held so that its id stays its own
    value: Any
    size: int = 0
    height: int = 0


class Builder:
    """Builds each node once, so that what the file shares or has in a cycle stays so."""

    def __init__(self, parser: Parser, storages: Storages, place: Place) -> None:
        self._tensors = TensorMaker(storages, parser.text_length, place)
        self._built: dict[int, _Built] = {}
        self._unfilled: deque[tuple[Placeholder, Call]] = deque()
        self._deepest = 0
        # Sharing costs us nothing, but whoever prints or hashes the result pays for each repeat.
        self._values = _limits.Allowance(
            parser.steps + _limits.MAX_REPEATED_VALUES,
            f"it repeats more than {_limits.MAX_REPEATED_VALUES} values",
        )
        self._text = _limits.Allowance(
            4 * parser.text_length + 2**20, "it repeats the same bytes many times over"
        )

    def finished(self, description: object) -> Any:
        """The whole value."""
        value = self._value(description, 0)
        # Objects link to each other to any depth, so they are filled in turn and not by recursion.
        while self._unfilled:
            placeholder, call = self._unfilled.popleft()
            placeholder.args = self._value(call.args, 0)
            placeholder.state = self._value(call.state, 0)
            if call.entries:
                placeholder.contents = self._filled({}, call.entries, 0)
            elif call.items:
                placeholder.contents = self._value(call.items, 0)
        return value

    def _value(self, node: Any, depth: int) -> Any:
        self._reach(depth)
        if (known := self._built.get(id(node))) is not None:
            self._reach(depth + known.height)
            self._values.spend(known.size or 1)
            return known.value
        self._values.spend(1)
        if not isinstance(node, list | tuple | Call | Name | Storage | OldString):
            return node
        left, deepest, self._deepest = self._values.left, self._deepest, depth
        value = self._new(node, depth)
        built = self._built.setdefault(id(node), _Built(node, value))  # a cycle may have been first
        if isinstance(value, list | tuple | dict | set | frozenset):
            built.size, built.height = 1 + left - self._values.left, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return built.value

    def _reach(self, depth: int) -> None:
        _limits.check_depth(depth)
        self._deepest = max(self._deepest, depth)

    def _begun(self, node: object, empty: Any) -> Any:
        """A container that its own items can already refer to."""
        self._built[id(node)] = _Built(node, empty)
        return empty

    def _new(self, node: object, depth: int) -> Any:
        match node:
            case list():
                items = self._begun(node, [])
                items.extend(self._value(item, depth + 1) for item in node)
                return items
            case tuple():
                return tuple(self._value(item, depth + 1) for item in node)
            case Name(name):
                return _DTYPES.get(name) or Placeholder(name)
            case Storage():
                return self._tensors.of_storage(node)
            case Call():
                return self._result(node, depth)
        data = self._bytes(node, depth)
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data

    def _result(self, call: Call, depth: int) -> Any:
        match call.function, call.args:
            case name, () | (_,) if name in _DICTS:
                result = self._begun(call, _DICTS[name]())
                for given in call.args:
                    for key, value in dict(self._value(given, depth)).items():
                        result[key] = value
                if isinstance(result, OrderedDict) and call.state is not None:
                    with_versions(result, dict(self._value(call.state, depth)).get("_metadata"))
                return self._filled(result, call.entries, depth)
            case "builtins.set", () | (_,):
                return {*self._value(call.items, depth)}.union(*self._value(call.args, depth - 1))
            case "builtins.frozenset", () | (_,):
                return frozenset().union(*self._value(call.args, depth - 1))
            case "builtins.bytes", ():
                return b""
            case "builtins.bytearray", ():
                return bytearray()
            case "builtins.bytearray", (data,) | (data, "latin-1"):
                return bytearray(self._bytes(data, depth))
            case "_codecs.encode", (str(text), str(encoding)) if encoding in _LATIN_1:
                return self._bytes(text, depth)
            case "builtins.complex", (float() | int() as real, float() | int() as imag):
                return complex(real, imag)
            case "torch.Size", (sizes,):
                return tuple(self._value(sizes, depth))
            case "torch.device", (str(kind),) | (str(kind), int()):
                name = ":".join(map(str, (kind[:100], *call.args[1:])))
                return device(name) if name.partition(":")[0] in ("cpu", "cuda") else name
            case "torch.serialization._get_layout", (str(layout),):
                return Placeholder(layout[:100])
            case name, (Name(maker), Name(kind), tuple(args), state) if name in _WRAPPERS:
                if is_tensor(maker, None):
                    return self._tensor(Call(maker, args), depth)
                return self._placeholder(kind, Call(maker, args, state))
            case name, _ if is_tensor(name, call.state):
                return self._tensor(call, depth)
            case "torch._utils._rebuild_meta_tensor_no_storage", _:
                return self._placeholder("torch.Tensor", call)
            case name, _ if name in numpy_values.MAKES:
                value = numpy_values.made(call, lambda node: self._bytes(node, depth))
                if value is None:
                    return self._placeholder(numpy_values.class_of(call), call)
                return value
        return self._placeholder(call.function, call)

    def _filled(self, result: dict[Any, Any], entries: list[Any], depth: int) -> dict[Any, Any]:
        for key, value in zip(entries[::2], entries[1::2], strict=True):
            result[self._value(key, depth + 1)] = self._value(value, depth + 1)
        return result

    def _placeholder(self, name: str, call: Call) -> Placeholder:
        self._unfilled.append((placeholder := Placeholder(name), call))
        return placeholder

    def _tensor(self, call: Call, depth: int) -> Any:
        def arguments(nodes: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(n if isinstance(n, Storage) else self._value(n, depth + 1) for n in nodes)

        # A tensor's attributes are left unbuilt: ours have nowhere to keep them.
        args = call.args[: 2 if "_rebuild_parameter" in call.function else 8]
        state = arguments(call.state[:6]) if isinstance(call.state, tuple) else None
        return self._tensors.made(call.function, arguments(args), state)

    def _bytes(self, node: object, depth: int) -> bytes:
        data = node if isinstance(node, str) else self._value(node, depth + 1)
        if not isinstance(data, str | bytes | bytearray):
            raise Refusal("it is damaged: bytes are missing")
        self._text.spend(len(data))
        return data.encode("latin1") if isinstance(data, str) else bytes(data)
