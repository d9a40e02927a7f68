"""Reading a pickle as data. Nothing that it names is imported or called.

Python's own unpickler is not used, even with `find_class` replaced: it would still set attributes,
hash keys of any depth and size its memo as the file says.
"""

import pickletools
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Final

from typedtensor._serialization._files import Bounded, Refusal

_CONSTANTS: Final = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS: Final = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "SHORT_BINBYTES", "BINBYTES"}
    | {"SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINSTRING", "BINSTRING", "BYTEARRAY8"}
)
_DICTS: Final = frozenset({"collections.OrderedDict", "collections.Counter"})


@dataclass(frozen=True, eq=False)
class Name:
    """A class, a function or a constant that a pickle refers to."""

    dotted: str


@dataclass(eq=False)
class Call:
    """A call that a pickle asks for, and that has not been made."""

    function: str
    args: tuple[Any, ...]
    state: Any = None  # what the result would then be told to take on


@dataclass(frozen=True, eq=False)
class External:
    """A pickle's reference to data outside it."""

    description: Any


class Parser:
    """Turns the next pickle of a file into plain containers, `Name`s, `Call`s and `External`s."""

    def __init__(self, known_names: Container[str] = ()) -> None:
        self.externals: list[External] = []
        self.steps = 0
        self.text_length = 0  # of all its strings and bytes
        self._known_names = known_names
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def parse(self, source: Bounded) -> Any:
        """Read one pickle."""
        readable: Any = source
        for opcode, argument, _ in pickletools.genops(readable):
            self.steps += 1
            self._run(opcode.name, argument)
        return self._stack.pop()

    def _run(self, opcode: str, argument: Any) -> None:
        match opcode:
            case "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = self._stack[-1]
            case "MEMOIZE":
                self._memo[len(self._memo)] = self._stack[-1]
            case "MARK":
                self._marked.append(self._stack)
                self._stack = []
            case "APPEND" | "APPENDS":
                items = self._popped(1) if opcode == "APPEND" else self._since_mark()
                self._top(list).extend(items)
            case "SETITEM" | "SETITEMS":
                items = self._popped(2) if opcode == "SETITEM" else self._since_mark()
                self._top(dict).update(zip(map(_key, items[::2]), items[1::2], strict=True))
            case "BUILD":
                state = self._stack.pop()
                if not isinstance(self._stack[-1], dict):  # only PyTorch reads a dict's `_metadata`
                    self._top(Call).state = state
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                value = self._value(opcode, argument)
                self._stack.append(value)

    def _value(self, opcode: str, argument: Any) -> Any:
        if opcode in _LITERALS:
            argument = bytes(argument) if opcode == "BYTEARRAY8" else argument
            self.text_length += len(argument) if isinstance(argument, str | bytes) else 0
            return argument
        if opcode in _CONSTANTS:
            return _CONSTANTS[opcode]
        match opcode:
            case "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "EMPTY_LIST":
                return []
            case "EMPTY_DICT":
                return {}
            case "TUPLE":
                return tuple(self._since_mark())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._popped(int(opcode[-1])))
            case "GLOBAL":
                return self._name(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return self._name(*self._popped(2))
            case "REDUCE":
                return self._call(*self._popped(2))
            case "BINPERSID":
                self.externals.append(External(self._stack.pop()))
                return self.externals[-1]
        raise Refusal(f"it uses pickle's {opcode}, which tensors and plain values do not need")

    def _name(self, module: object, name: object) -> Name:
        if not isinstance(module, str) or not isinstance(name, str):
            raise Refusal("it is damaged: a name is not text")
        dotted = f"{module[:100]}.{name[:100]}"
        if dotted not in self._known_names and dotted not in _DICTS:
            raise Refusal(
                f"it refers to {dotted!r}, and typedtensor reads only tensors of its own dtypes "
                "and plain values, never code; save a state_dict() from PyTorch instead"
            )
        return Name(dotted)

    def _call(self, function: object, args: object) -> object:
        if not isinstance(function, Name) or not isinstance(args, tuple):
            raise Refusal("it is damaged: a call has no function or no arguments")
        if function.dotted not in _DICTS:
            return Call(function.dotted, args)
        # A dict's items may follow it, so it must exist now. Some come as the argument instead.
        given = args[0] if args else ()
        pairs = given.items() if isinstance(given, dict) else given
        result = {_key(key): value for key, value in pairs}
        if isinstance(given, dict | list):
            given.clear()  # or a short file could have one large argument copied over and over
        elif given:
            raise Refusal("it is damaged: a dict is made from something else")
        return result

    def _popped(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _since_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._marked.pop()
        return items

    def _top(self, kind: type) -> Any:
        if type(self._stack[-1]) is not kind:
            raise Refusal(f"it is damaged: a {kind.__name__} is missing")
        return self._stack[-1]


def _key(key: object) -> object:
    """A key that is quick to hash."""
    if isinstance(key, Call) and key.function.endswith("multiarray.scalar"):  # one of numpy's
        return key
    parts = key if isinstance(key, tuple) and len(key) <= 16 else (key,)
    if not all(isinstance(part, str | int | float | bytes | None) for part in parts):
        raise Refusal("it has a dict key that is neither a plain value nor a short tuple of them")
    return key
