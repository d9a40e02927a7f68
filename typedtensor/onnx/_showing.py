"""Telling code that only prints or logs, and so may read what the file cannot follow.

Text keeps no trace of the numbers in it, so this goes by where they are read: within the arguments
of a call such as `print`, or on the way to a local variable that is used nowhere else.
"""

import dis
import inspect
import itertools
import logging
import pprint
import sys
import warnings
from collections import ChainMap
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FrameType
from typing import Final, NamedTuple

from typedtensor.onnx._errors import frames_of_the_model

_LOADS: Final = ("LOAD_DEREF", "LOAD_FAST", "LOAD_GLOBAL", "LOAD_NAME")
# After one of these, a value that was on its way somewhere has arrived, or may have had a say.
_ENDS: Final = (
    *("FOR_", "JUMP", "POP_JUMP"),
    *("POP_TOP", "RAISE", "RETURN", "STORE", "YIELD"),
)


class _CallSite(NamedTuple):
    names: list[str]  # of what is called, such as ["self", "logger", "debug"]
    offsets: range  # of the instructions that compute the arguments and make the call


def is_only_shown() -> bool:
    """Whether what the model is computing now goes to a screen or a log, and nowhere else."""
    frames = list(frames_of_the_model())
    is_debugger = any(frame.f_globals.get("__name__") == "bdb" for frame in frames)
    if is_debugger or any(_is_shown_at(frame, frame.f_lasti) for frame in frames):
        return True
    return bool(frames) and _fills_a_message(frames[0])


def _is_shown_at(frame: FrameType, offset: int) -> bool:
    sites = _call_sites(frame.f_code)
    return any(offset in site.offsets and _shows(frame, site.names) for site in sites)


def _shows(frame: FrameType, names: list[str]) -> bool:
    outlets = (print, pprint.pp, pprint.pprint, warnings.warn, logging, sys.stdout, sys.stderr)
    found = ChainMap(frame.f_locals, frame.f_globals, frame.f_builtins).get(names[0])
    chain = [found, *(found := inspect.getattr_static(found, name, None) for name in names[1:])]
    return any(
        issubclass(type(each), logging.Logger | logging.LoggerAdapter)
        or any(each is outlet for outlet in outlets)
        for each in chain
        if each is not None
    )


def _fills_a_message(frame: FrameType) -> bool:
    """Whether the running statement sets a local variable that is only shown or raised."""
    code = frame.f_code
    end = _next_end(code, frame.f_lasti)
    if end.opname != "STORE_FAST":
        return False
    uses = [
        each.offset
        for each in _instructions(code)
        if "LOAD_FAST" in each.opname and end.argval in _names(each)
    ]
    return bool(uses) and all(
        _is_shown_at(frame, use) or _next_end(code, use).opname == "RAISE_VARARGS" for use in uses
    )


def _next_end(code: CodeType, offset: int) -> dis.Instruction:
    later = [each for each in _instructions(code) if each.offset >= offset]
    return next((each for each in later if each.opname.startswith(_ENDS)), later[-1])


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13, one instruction may do the work of two."""
    names: tuple[str, ...] | str = instruction.argval
    return names if isinstance(names, tuple) else (names,)


@lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@lru_cache(maxsize=256)
def _call_sites(code: CodeType) -> list[_CallSite]:
    return list(_found_call_sites(_instructions(code)))


def _found_call_sites(instructions: list[dis.Instruction]) -> Iterator[_CallSite]:
    """A call begins at the same place in the source as each part of the name that it calls."""
    callees: dict[tuple[int | None, int], tuple[int, list[str]]] = {}
    for each, following in itertools.pairwise(instructions):
        if each.positions is None or each.positions.col_offset is None:
            continue
        place = each.positions.lineno, each.positions.col_offset
        if each.opname.startswith(_LOADS):
            callees[place] = each.offset, [_names(each)[0]]
        elif place in callees:
            first, names = callees[place]
            if each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                callees[place] = first, [*names, each.argval]
            elif each.opname in ("CALL", "CALL_FUNCTION_EX", "CALL_KW"):
                yield _CallSite(names, range(first, following.offset))
