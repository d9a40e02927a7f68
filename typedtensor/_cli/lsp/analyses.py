"""What the analysis knows of the open files. Each is followed again when what it read changes."""

import logging
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Final, TypeAlias

from typedtensor._analysis.project import Project
from typedtensor._analysis.sightings import Known, Sightings, known_in
from typedtensor._analysis.sources import Place
from typedtensor._cli import following
from typedtensor._cli.lsp.documents import Document

Documents: TypeAlias = Mapping[Path, Document]

_LOG: Final = logging.getLogger(__name__)


class _Analysis:
    """That of one file, with the texts that it rests on."""

    def __init__(self, document: Document, read: Callable[[Path], bytes]) -> None:
        self._texts: dict[Path, bytes] = {}
        folders = following.search_path([following.import_root(document.path), document.root])
        project = Project(folders, lambda p: self._texts.setdefault(p, read(p)))
        try:
            self.sightings = following.watched(project, document.path)
        except Exception:  # the other files keep their hints, and the next edit tries again
            _LOG.exception("cannot follow %s, so it has no hints; please report it", document.path)
            self.sightings = Sightings()

    def is_current(self, read: Callable[[Path], bytes]) -> bool:
        """Whether all that it read is still so."""
        return all(read(path) == text for path, text in self._texts.items())


class Analyses:
    """Those of all the open files."""

    def __init__(self) -> None:
        self._latest: dict[Path, _Analysis] = {}

    def clear(self) -> None:
        """Start afresh, as an import that led nowhere may have a file now."""
        self._latest = {}

    def known_in(self, path: Path, documents: Documents) -> dict[Place, Known]:
        """What is known of a file's expressions, with the sizes that any open file supplies."""
        read = cache(partial(_read, documents))
        kept = {p: each for p, each in self._latest.items() if each.is_current(read)}
        latest = {p: kept.get(p) or _Analysis(each, read) for p, each in documents.items()}
        self._latest = latest
        return known_in(path, [each.sightings for each in latest.values()])


def _read(documents: Documents, path: Path) -> bytes:
    try:
        return documents[path].source if path in documents else path.read_bytes()
    except OSError:
        return b""
