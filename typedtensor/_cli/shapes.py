"""Print source with each tensor's dtype and shape beside its line. None of the code is run.

A function shows the sizes of the calls that reach it from any of the files, so name the script
that builds a model along with the model's file. One that no call reaches shows what its signature
gives. `?` is a size or a value that is not known, and `...` any number of dims.

A mistake that is met on the way is shown under its line. `typedtensor check` finds more.
"""

import argparse
import ast
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path
from typing import Final, NamedTuple

from typedtensor._analysis.findings import Finding
from typedtensor._analysis.inference.values import Run, Value
from typedtensor._analysis.project import Project
from typedtensor._analysis.sightings import known_in
from typedtensor._cli import CommandError, Status, following
from typedtensor._cli.hints import Hint, Hints, dtype_name, hints_in, labels, spelled_options
from typedtensor._rules.sizes.dims import Unknown

_JSON_FORMAT: Final = 1
_WIDEST: Final = 72  # the column that hints are lined up at, at most
_IGNORE: Final = re.compile(r"#\s*type:\s*ignore(?:\[(?P<codes>[^]]*)\])?")


class _Listing(NamedTuple):
    name: str
    lines: list[str]
    hints: Hints
    errors: list[Finding]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    parser.add_argument("files", metavar="FILE", nargs="+", help="a Python file")
    parser.add_argument("--json", action="store_true", help="print data for another program")


def run(arguments: argparse.Namespace) -> Status:
    """Follow the files, and print them."""
    listings = list(_listings(arguments.files))
    if isinstance(sys.stdout, io.TextIOWrapper):  # source may hold what a console cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    print(json.dumps(_as_data(listings)) if arguments.json else "\n".join(_as_text(listings)))
    return Status.FOUND if any(each.errors for each in listings) else Status.CLEAN


def _listings(names: Sequence[str]) -> Iterator[_Listing]:
    paths = {Path(os.path.abspath(name)): name for name in names}
    texts = {path: _read(name) for path, name in paths.items()}
    folders = [*map(following.import_root, paths), Path.cwd()]
    project = Project(following.search_path(folders), lambda p: texts.get(p) or p.read_bytes())
    sightings = [following.watched(project, path) for path in paths]
    for path, name in paths.items():
        module = following.module_name(path)
        lines = decode_source(texts[path]).removesuffix("\n").split("\n")
        hints = hints_in(project.sources.at(module, path), known_in(path, sightings))
        errors = [e for e in project.report(module, path).findings if not _is_ignored(e, lines)]
        yield _Listing(name, lines, hints, errors)


def _read(name: str) -> bytes:
    try:
        text = Path(name).read_bytes()
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
        decode_source(text)
    except OSError as error:
        raise CommandError(f"cannot read {name}: {error.strerror}") from None
    except SyntaxError as error:
        raise CommandError(f"{name}:{error.lineno or 1}: {error.msg}") from None
    except ValueError as error:
        raise CommandError(f"{name} is not Python source: {error}") from None
    return text


def _is_ignored(error: Finding, lines: Sequence[str]) -> bool:
    comments = filter(None, map(_IGNORE.search, lines[error.place.line - 1 : error.place.end_line]))
    return any(each["codes"] is None or error.code in each["codes"] for each in comments)


def _message(error: Finding) -> str:
    return error.message(lambda path: str(path).removeprefix(os.getcwd() + os.sep))


def _counts(listings: Sequence[_Listing]) -> dict[str, int]:
    hints = [hint for each in listings for hint in each.hints.found]
    return {
        "known": sum(each.is_fully_known for each in hints),
        "total": len(hints),
        "unfollowed": sum(each.hints.unfollowed for each in listings),
    }


def _as_text(listings: Sequence[_Listing]) -> Iterator[str]:
    for listing in listings:
        if len(listings) > 1:
            yield f"==> {listing.name} <=="
        yield from _annotated(listing)
        yield ""
    known, total, unfollowed = _counts(listings).values()
    if unfollowed:
        yield f"Variables that could not be followed, and may be tensors too: {unfollowed}"
    if total:
        yield f"{known} of {total} tensors have a known dtype and shape ({100 * known // total}%)"
    else:
        yield "No tensors were found"


def _annotated(listing: _Listing) -> Iterator[str]:
    beside = labels(listing.hints.found)
    lines = [each.expandtabs().rstrip() for each in listing.lines]
    widths = (len(lines[number - 1]) for number in beside)
    column = max((each for each in widths if each <= _WIDEST), default=0)
    margin = len(str(len(lines)))
    for number, line in enumerate(lines, 1):
        shown = f"{line:{column}}  # {beside[number]}" if number in beside else line
        yield f"{number:{margin}}  {shown}".rstrip()
        indent = " " * (margin + 2 + len(line) - len(line.lstrip()))
        for error in listing.errors:
            if error.place.line == number:
                yield f"{indent}^ error: {_message(error)}  [{error.code}]"


def _as_data(listings: Sequence[_Listing]) -> dict[str, object]:
    files = [
        {
            "path": each.name,
            "hints": [_hint_as_data(hint, each.lines) for hint in each.hints.found],
            "errors": [
                {"line": error.place.line, "code": error.code, "message": _message(error)}
                for error in each.errors
            ],
        }
        for each in listings
    ]
    return {"format": _JSON_FORMAT, "files": files, **_counts(listings)}


def _hint_as_data(hint: Hint, lines: Sequence[str]) -> dict[str, object]:
    before = lines[hint.place.line - 1].encode()[: hint.place.column].decode()
    tensors = [
        {"dtype": dtype_name(each), "shape": list(map(_dim_as_data, each.shape))}
        for each in hint.known.tensors
    ]
    return {
        "line": hint.place.line,
        "column": len(before) + 1,
        "kind": hint.kind,
        "name": hint.name,
        "text": " | ".join(spelled_options(hint.known.options)),
        "tensors": [each for i, each in enumerate(tensors) if each not in tensors[:i]],
        "known": hint.is_fully_known,
    }


def _dim_as_data(dim: Value) -> int | str | None:
    if isinstance(dim, Run):
        return "..."
    return dim if isinstance(dim, int) else None if isinstance(dim, Unknown) else str(dim)
