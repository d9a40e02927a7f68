"""Reading a pickle of any protocol as data. Nothing that it names is imported or called.

Python's own unpickler is not used, even with `find_class` replaced: it would still set attributes,
hash keys of any depth and size its memo as the file says.
"""

import pickletools
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Final

from typedtensor._serialization import _limits
from typedtensor._serialization._files import Bounded, Refusal

_CONSTANTS: Final = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS: Final = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"}
    | {"UNICODE", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"}
    | {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8"}
)
_LONGEST_NAME: Final = 200


class OldString(str):
    """Python 2's `str`, which may be text or bytes. Each character stands for a byte."""


@dataclass(frozen=True, eq=False, slots=True)
class Name:
    """A class, a function or a constant that a pickle refers to."""

    dotted: str


@dataclass(eq=False, slots=True)
class Call:
    """A call that a pickle asks for, and what is then done to the result. Dicts and sets too."""

    function: str
    args: tuple[Any, ...] = ()
    state: Any = None
    items: list[Any] = field(default_factory=list)  # to append or add
    entries: list[Any] = field(default_factory=list)  # keys and values in turn


class Parser:
    """Turns the next pickle of a file into plain values, lists, tuples, `Name`s and `Call`s.

    `external` gives what stands for a reference to data outside the pickle.
    """

    def __init__(self, external: Callable[[Any], object] = lambda reference: reference) -> None:
        self.steps = 0
        self.text_length = 0  # of all its strings and bytes
        self._external = external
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
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = self._stack[-1]
            case "MEMOIZE":
                self._memo[len(self._memo)] = self._stack[-1]
            case "MARK":
                self._marked.append(self._stack)
                self._stack = []
            case "POP" if self._stack:
                self._stack.pop()
            case "POP" | "POP_MARK":
                self._since_mark()
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._popped(1) if opcode == "APPEND" else self._since_mark()
                target = self._stack[-1]
                (target if isinstance(target, list) else self._top().items).extend(items)
            case "SETITEM" | "SETITEMS":
                items = self._popped(2) if opcode == "SETITEM" else self._since_mark()
                self._top().entries.extend(items)
            case "BUILD":
                state = self._stack.pop()
                self._top().state = state
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                value = self._value(opcode, argument)
                self._stack.append(value)

    def _value(self, opcode: str, argument: Any) -> Any:
        if opcode in _LITERALS:
            return self._literal(argument)
        if opcode in _CONSTANTS:
            return _CONSTANTS[opcode]
        match opcode:
            case "GET" | "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "DUP":
                return self._stack[-1]
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":
                return self._literal(OldString(argument))
            case "EMPTY_LIST":
                return []
            case "LIST":
                return self._since_mark()
            case "EMPTY_DICT":
                return Call("builtins.dict")
            case "DICT":
                return Call("builtins.dict", entries=self._since_mark())
            case "EMPTY_SET":
                return Call("builtins.set")
            case "FROZENSET":
                return Call("builtins.frozenset", (self._since_mark(),))
            case "TUPLE":
                return tuple(self._since_mark())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._popped(int(opcode[-1])))
            case "GLOBAL":
                return _name(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return _name(*self._popped(2))
            case "EXT1" | "EXT2" | "EXT4":
                return Name(f"copyreg extension {argument}")
            case "REDUCE" | "NEWOBJ":
                return _call(*self._popped(2))
            case "NEWOBJ_EX":
                kind, args, keywords = self._popped(3)
                return _call(kind, (args, keywords))
            case "INST":
                return _call(_name(*argument.split(" ", 1)), tuple(self._since_mark()))
            case "OBJ":
                kind, *args = self._since_mark()
                return _call(kind, tuple(args))
            case "PERSID":
                return self._external(argument)
            case "BINPERSID":
                return self._external(self._stack.pop())
        raise Refusal(f"it uses pickle's {opcode}, whose data is not in the file")

    def _literal(self, value: Any) -> Any:
        if isinstance(value, str | bytes | bytearray):
            self.text_length += len(value)
        elif isinstance(value, int) and value.bit_length() > 8 * _limits.MAX_INTEGER_BYTES:
            raise Refusal(f"it has an integer of more than {_limits.MAX_INTEGER_BYTES} bytes")
        return value

    def _popped(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _since_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._marked.pop()
        return items

    def _top(self) -> Call:
        if not isinstance(top := self._stack[-1], Call):
            raise Refusal("it is damaged: an object to fill is missing")
        return top


def _name(module: object, name: object) -> Name:
    if not isinstance(module, str) or not isinstance(name, str):
        raise Refusal("it is damaged: a name is not text")
    # Protocols up to 2 use the names of Python 2.
    module, name = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
    return Name(f"{module[:_LONGEST_NAME]}.{name[:_LONGEST_NAME]}")


def _call(function: object, args: object) -> Name | Call:
    """A call, with the detours taken out by which older protocols name and make objects."""
    if not isinstance(args, tuple):
        raise Refusal("it is damaged: a call has no arguments")
    match function, args:
        case Name("builtins.getattr"), (Name(owner), str(attribute)):
            return _name(owner, attribute)
        case Name("copyreg._reconstructor"), (Name(kind), Name(base), value):
            if base == "builtins.dict" and isinstance(value, Call):
                entries, value.entries = value.entries, []
                return Call(kind, entries=entries)
            if base == "builtins.list" and isinstance(value, list):
                return Call(kind, items=value)
            return Call(kind, () if value is None else (value,))
        case Name("copyreg.__newobj__" | "copyreg.__newobj_ex__"), (Name(kind), *_):
            return Call(kind, args)
        case Call(
            "functools.partial", state=(Name(new), (Name(kind), *_) as given, keywords, _)
        ), _:
            return Call(kind if new.endswith(".__new__") else new, (given, keywords))
        case Name(name), _:
            return Call(name, args)
        case Call(name), _:
            return Call(name, (function, args))
    raise Refusal("it is damaged: a call has no function")
