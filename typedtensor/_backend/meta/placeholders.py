"""The numbers that a dry run gives for values that it does not have, and branches on them."""

import dis
import sys
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Final, NamedTuple

from typedtensor._backend import dry

# A branch takes its other side once in so many visits, so that a loop on a placeholder ends.
_PATIENCE: Final = 64
# What may stand between the instruction that asks for a truth value and the jump on it.
_PASSED_OVER: Final = frozenset({"CALL", "COPY", "EXTENDED_ARG", "TO_BOOL"})


class _Fork(NamedTuple):
    """A conditional jump."""

    frame: FrameType
    survivor: bool | None  # the one answer, if there is just one, after which nothing is raised


@lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


def _position(instructions: list[dis.Instruction], offset: int) -> int:
    return bisect_right(instructions, offset, key=lambda each: each.offset) - 1


def _is_test(instruction: dis.Instruction) -> bool:
    return "IF_TRUE" in instruction.opname or "IF_FALSE" in instruction.opname


def _gives_up(instructions: list[dis.Instruction], start: int) -> bool:
    """Whether some code runs straight into a `raise` or an `exit`."""
    for each in instructions[start:]:
        if each.opname == "RAISE_VARARGS" or (each.opcode in dis.hasname and each.argval == "exit"):
            return True
        if each.opname == "JUMP_FORWARD":
            return _gives_up(instructions, _position(instructions, each.argval))
        if each.opcode in dis.hasjrel or each.opname.startswith("RETURN"):
            break
    return False


def _fork_in(frame: FrameType) -> _Fork | None:
    instructions = _instructions(frame.f_code)
    at = _position(instructions, frame.f_lasti)
    if not _is_test(instructions[at]):
        at += 1
        while at < len(instructions) and instructions[at].opname in _PASSED_OVER:
            at += 1
    if at == len(instructions) or not _is_test(jump := instructions[at]):
        return None
    jumping_fails = _gives_up(instructions, _position(instructions, jump.argval))
    if jumping_fails == _gives_up(instructions, at + 1):
        return _Fork(frame, None)
    return _Fork(frame, ("IF_TRUE" in jump.opname) != jumping_fails)


def _awaiting_fork() -> _Fork | None:
    """The jump that waits for a truth value: in the library, or in the code that called it."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        if (fork := _fork_in(frame)) is not None or not dry.is_ours(frame):
            return fork
        frame = frame.f_back
    return None


def passing_a_check() -> bool | None:
    """The answer that gets past the library's check of some values, if such a check is asking."""
    fork = _awaiting_fork()
    return fork.survivor if fork is not None and dry.is_ours(fork.frame) else None


def decided(typical: bool) -> bool:
    """The truth of a placeholder. An `assert` passes, and so does an `if` that would raise."""
    if (fork := _awaiting_fork()) is None:
        return typical
    if (run := dry.thread.run) is not None and not dry.is_ours(fork.frame):
        run.branches[site := dry.caller()] += 1
        typical ^= run.branches[site] % _PATIENCE == 0
    return typical if fork.survivor is None else fork.survivor


class _Placeholder:
    """A number whose arithmetic gives placeholders, and whose truth is `decided`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return decided(bool(plain(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(plain(self)), (plain(self),)


class _Float(_Placeholder, float):
    __slots__ = ()


class _Int(_Placeholder, int):
    __slots__ = ()


class _Bool(_Placeholder, int):
    __slots__ = ()

    def __repr__(self) -> str:
        return repr(plain(self))


_KINDS: Final[dict[type, type]] = {bool: _Bool, int: _Int, float: _Float}


def placeholder(number: Any) -> Any:
    """A placeholder that has the value of one of Python's numbers."""
    kind = _KINDS.get(type(number))
    return number if kind is None else kind(number)


def plain(value: Any) -> Any:
    """A placeholder's value as one of Python's own numbers. Anything else is itself."""
    if not isinstance(value, _Placeholder):
        return value
    if isinstance(value, float):
        return float.__float__(value)
    return (bool if isinstance(value, _Bool) else int)(int.__int__(value))  # type: ignore[arg-type]


def _carrying(name: str) -> Callable[..., Any]:
    def method(self: object, *others: object) -> Any:
        number = plain(self)
        if any(isinstance(each, float) for each in others) and hasattr(float, name):
            number = float(number)  # an int would decline, and the answer be no placeholder
        try:
            return placeholder(getattr(number, name)(*map(plain, others)))
        except ZeroDivisionError:
            if not isinstance(self if name.startswith("__r") else others[0], _Placeholder):
                raise
            return placeholder(1.0 if "truediv" in name else 1)

    return method


_ARITHMETIC: Final = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
_OTHERS: Final = ["eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "round"]
for _name in [*_ARITHMETIC, *(f"r{each}" for each in _ARITHMETIC), *_OTHERS]:
    setattr(_Placeholder, f"__{_name}__", _carrying(f"__{_name}__"))
