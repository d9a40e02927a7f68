"""The text in an editor, as source that parses even while a line is half typed."""

import ast
import io
import itertools
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final

# A name that is not defined, so that nothing is known of what the line would have given.
_UNKNOWN: Final = "__unfinished__"
_MOST_REPAIRS: Final = 4
# Python may blame a line after the one at fault, or the line that opens the brackets around it.
_SUSPECTS_BEFORE: Final = 3
_SUSPECTS_AFTER: Final = 12
_LINE_END: Final = re.compile(r"\r\n|\r|\n")  # str.splitlines knows more than Python and editors
_ASSIGNMENT: Final = re.compile(r"return\b|[\w., ]+?(?=(?::[^=]+|[-+*/@]*)=(?!=))")


def lines_of(text: str) -> list[str]:
    """A text's lines, without their ends."""
    return _LINE_END.split(text.removeprefix("\ufeff"))


@dataclass(frozen=True)
class Document:
    """An open file."""

    path: Path
    root: Path  # of the project that it is in
    text: str

    @cached_property
    def lines(self) -> list[str]:
        """As the editor shows them."""
        return lines_of(self.text)

    @cached_property
    def source(self) -> bytes:
        """As it would be saved, but with a stand-in for each line that does not parse."""
        text = "\n".join(_repaired(self.lines))
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(_utf8(text)).readline)
            return text.encode(encoding, "replace")
        except (SyntaxError, LookupError):  # the coding line is half typed
            return _utf8(text)


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _repaired(lines: list[str]) -> list[str]:
    fault = _first_fault(lines)
    for _ in range(_MOST_REPAIRS):
        if fault is None:
            break
        improved = []
        for attempt in _attempts(lines, fault):
            if (other := _first_fault(attempt)) is None:
                return attempt
            if other != fault:
                improved.append((attempt, other))
        lines, fault = max(improved, key=lambda each: each[1], default=(lines, None))
    return lines


def _first_fault(lines: list[str]) -> int | None:
    """The position of the line that Python refuses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(_utf8("\n".join(lines)).decode())
    except (SyntaxError, ValueError) as error:
        return min(getattr(error, "lineno", None) or 1, len(lines)) - 1
    return None


def _attempts(lines: list[str], fault: int) -> Iterator[list[str]]:
    written = [i for i, each in enumerate(lines) if each.strip()[:1] not in ("", "#")]
    before = [i for i in reversed(written) if i <= fault][: _SUSPECTS_BEFORE + 1]
    after = [i for i in written if i > fault][:_SUSPECTS_AFTER]
    inside = itertools.takewhile(lambda i: _indent(lines[i]) > _indent(lines[fault]), after)
    for position in (*before, *inside):
        code = lines[position].lstrip()
        for stand_in in _stand_ins(code):
            yield [*lines[:position], _indent(lines[position]) + stand_in, *lines[position + 1 :]]


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _stand_ins(code: str) -> Iterator[str]:
    """What may take a line's place: as a statement, between brackets, or at the head of a block."""
    if start := _ASSIGNMENT.match(code):
        yield f"{start[0]} {'' if start[0] == 'return' else '= '}{_UNKNOWN}"
    yield f"{_UNKNOWN},"
    keyword = code.split()[0]
    yield f"{keyword} {_UNKNOWN}_():" if keyword in ("def", "class") else f"if {_UNKNOWN}:"
    if code.endswith("("):
        yield f"{_UNKNOWN}("
