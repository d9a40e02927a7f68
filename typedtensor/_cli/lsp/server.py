"""The language server: it answers an editor's requests, and tells it when answers have changed."""

import asyncio
import gc
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Final

from lsprotocol import types
from pygls import uris
from pygls.lsp.server import LanguageServer

from typedtensor import __version__
from typedtensor._analysis.sightings import Known
from typedtensor._analysis.sources import Place, Source
from typedtensor._cli import following
from typedtensor._cli.hints import hints_in, labels, spelled_options
from typedtensor._cli.lsp import errors
from typedtensor._cli.lsp.analyses import Analyses, Documents
from typedtensor._cli.lsp.documents import Document, lines_of

# Seconds without an edit, before hints are renewed in the other files and before mypy runs.
_HINT_PAUSE: Final = 0.1
_CHECK_PAUSE: Final = 0.4
_MOST_ON_HOVER: Final = 16
_STACK_SIZE: Final = 64 * 2**20  # the analysis recurses deeply
_OBJECTS_BETWEEN_COLLECTIONS: Final = 200_000  # and makes many small objects


class Server(LanguageServer):
    """The open files, and the work that is under way for them."""

    def __init__(self) -> None:
        # Whole texts, since pygls applies a partial edit to the wrong line after a form feed.
        super().__init__("typedtensor", __version__, types.TextDocumentSyncKind.Full)
        self.documents: Documents = {}  # replaced and never changed, as a thread reads it
        self.analyses = Analyses()
        self._analyst = ThreadPoolExecutor(max_workers=1)
        self._timers: list[asyncio.TimerHandle] = []
        self._checking: asyncio.Task[None] | None = None
        self._is_check_due = False
        self._uris: dict[Path, str] = {}  # as the editor spells them
        self._with_errors: set[Path] = set()
        self._failures: list[str] = []

    def notice_change(self) -> None:
        """Take in the editor's texts, and after a pause renew hints and errors."""
        documents = {}
        for each in self.workspace.text_documents.values():
            if (path := _path_of(each.uri)) is not None:
                new = Document(path, self._root_of(path), each.source)
                documents[path] = self.documents[path] if self.documents.get(path) == new else new
                self._uris[path] = each.uri
        self.documents = documents
        for timer in self._timers:
            timer.cancel()
        later = asyncio.get_running_loop().call_later
        self._timers = [later(_HINT_PAUSE, self._renew_hints), later(_CHECK_PAUSE, self._check)]

    async def known_in(self, uri: str) -> tuple[Document, dict[Place, Known]] | None:
        """An open file and its values. Requests that pile up are all answered for the last text."""

        def analyse() -> tuple[Document, dict[Place, Known]] | None:
            documents, path = self.documents, _path_of(uri)
            if path is None or path not in documents:
                return None
            return documents[path], self.analyses.known_in(path, documents)

        return await asyncio.get_running_loop().run_in_executor(self._analyst, analyse)

    def range_of(self, place: Place, lines: list[str]) -> types.Range:
        """A place in the editor's units, which are usually those of UTF-16."""

        def position(line: int, column: int) -> types.Position:
            text = "".join(lines[line - 1 : line]).encode(errors="replace")
            return types.Position(line - 1, self.width(text[:column].decode(errors="ignore")))

        return types.Range(position(*place[1:3]), position(*place[3:]))

    def width(self, text: str) -> int:
        """A text's length in the editor's units."""
        return int(self.workspace.position_codec.client_num_units(text))

    def _root_of(self, path: Path) -> Path:
        opened = (*(each.uri for each in self.workspace.folders.values()), self.workspace.root_uri)
        folders = {_path_of(each) for each in opened if each}
        return next((each for each in path.parents if each in folders), following.import_root(path))

    def _renew_hints(self) -> None:
        able = self.client_capabilities.workspace
        if able and able.inlay_hint and able.inlay_hint.refresh_support:
            self.workspace_inlay_hint_refresh(None)

    def _check(self) -> None:
        """A run is never cut short for an edit: the first must finish, to fill mypy's cache."""
        self._is_check_due = True
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check_while_due())

    async def _check_while_due(self) -> None:
        while self._is_check_due:
            self._is_check_due, documents = False, self.documents
            verdict = await errors.checked(documents.values())
            if documents == self.documents:
                self._publish(verdict.errors)
                self._tell_of(verdict.failures)

    def _publish(self, found: set[errors.Error]) -> None:
        by_path = defaultdict(list)
        for error in sorted(found):
            by_path[error.place.path].append(error)
        earlier, self._with_errors = self._with_errors, set(by_path)
        for path in {*by_path, *earlier, *self.documents}:
            lines = self._lines_of(path)
            diagnostics = [self._diagnostic(each, lines) for each in by_path[path]]
            uri = self._uris.get(path) or path.as_uri()
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics))

    def _diagnostic(self, error: errors.Error, lines: list[str]) -> types.Diagnostic:
        return types.Diagnostic(
            self.range_of(error.place, lines),
            error.message,
            types.DiagnosticSeverity.Error,
            error.code,
            source="typedtensor",
        )

    def _lines_of(self, path: Path) -> list[str]:
        if path in self.documents:
            return self.documents[path].lines
        with suppress(OSError, SyntaxError, ValueError):  # it has changed since mypy read it
            return lines_of(decode_source(path.read_bytes()))
        return []

    def _tell_of(self, failures: list[str]) -> None:
        """Say once why there are no errors, lest that be taken for a pass."""
        if failures and not self._failures:
            message = "typedtensor cannot check for errors: " + "\n".join(failures)
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))
        self._failures = failures


def _path_of(uri: str) -> Path | None:
    path = uris.to_fs_path(uri)
    return Path(os.path.abspath(path)) if path else None


def _on_edit(ls: Server, _: object) -> None:
    ls.notice_change()


def _on_file_event(ls: Server, _: object) -> None:
    ls.analyses.clear()
    ls.notice_change()


async def _inlay_hints(ls: Server, params: types.InlayHintParams) -> list[types.InlayHint]:
    if (analysed := await ls.known_in(params.text_document.uri)) is None:
        return []
    document, known = analysed
    hints = hints_in(Source("", document.path, document.source), known).found
    return [
        types.InlayHint(
            types.Position(line - 1, ls.width(document.lines[line - 1])),
            label,
            types.InlayHintKind.Type,
            padding_left=True,
        )
        for line, label in labels(hints).items()
        if params.range.start.line <= line - 1 <= params.range.end.line
    ]


async def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    if (analysed := await ls.known_in(params.text_document.uri)) is None:
        return None
    document, known = analysed
    line = params.position.line + 1
    near = (p for p, each in known.items() if p.line <= line <= p.end_line and each.tensors)
    ranges = {place: ls.range_of(place, document.lines) for place in near}
    around = [place for place, each in ranges.items() if each.start <= params.position < each.end]
    if not around:
        return None
    innermost = max(around, key=lambda p: (p.line, p.column, -p.end_line, -p.end_column))
    options = spelled_options(known[innermost].options)
    if len(options) > _MOST_ON_HOVER:
        options[_MOST_ON_HOVER:] = [f"{len(options) - _MOST_ON_HOVER} more"]
    contents = types.MarkupContent(types.MarkupKind.PlainText, "\n".join(options))
    return types.Hover(contents, ranges[innermost])


def serve() -> None:
    """Serve on standard input and output, until the editor leaves."""
    threading.stack_size(_STACK_SIZE)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    server = Server()
    handlers: dict[str, Callable[..., object]] = {
        types.TEXT_DOCUMENT_DID_OPEN: _on_edit,
        types.TEXT_DOCUMENT_DID_CHANGE: _on_edit,
        types.TEXT_DOCUMENT_DID_CLOSE: _on_edit,
        types.TEXT_DOCUMENT_DID_SAVE: _on_file_event,
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES: _on_file_event,
        types.TEXT_DOCUMENT_INLAY_HINT: _inlay_hints,
        types.TEXT_DOCUMENT_HOVER: _hover,
    }
    for method, handler in handlers.items():
        server.feature(method)(handler)
    server.start_io()
