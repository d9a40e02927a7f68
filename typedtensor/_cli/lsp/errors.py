"""Asking `typedtensor check` about unsaved text, in a process of its own."""

import asyncio
import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Final, NamedTuple

from typedtensor._analysis.sources import Place
from typedtensor._cli import following
from typedtensor._cli.lsp.documents import Document

# -P keeps the project's own modules from standing in for those that mypy imports.
_CHECKER: Final = (sys.executable, "-P", "-m", "typedtensor._cli.lsp.checker")


class Error(NamedTuple):
    """One of mypy's errors whose code is ours."""

    place: Place
    code: str
    message: str


class Verdict(NamedTuple):
    """What some runs of mypy have given."""

    errors: set[Error]
    failures: list[str]  # what each run that could not finish has said


async def checked(documents: Iterable[Document]) -> Verdict:
    """Check the open files, and what they import."""
    documents = list(documents)
    groups = defaultdict(list)  # mypy refuses two modules of one name, such as two train.py
    for each in documents:
        groups[each.root, following.import_root(each.path)].append(str(each.path))
    unsaved = {str(each.path): each.source.hex() for each in documents}
    verdict = Verdict(set(), [])
    for (root, _), paths in groups.items():
        try:
            verdict.errors.update(await _run(root, {"paths": paths, "unsaved": unsaved}))
        except (OSError, ValueError) as failure:
            verdict.failures.append(str(failure))
    return verdict


async def _run(root: Path, request: object) -> list[Error]:
    process = await asyncio.create_subprocess_exec(
        *_CHECKER, cwd=root, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    try:
        answer, complaint = await process.communicate(json.dumps(request).encode())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise ChildProcessError(complaint.decode(errors="replace").strip())
    return [
        Error(Place(Path(path), *span), code, message)
        for path, span, code, message in json.loads(answer)
    ]
