"""`typedtensor lsp`, with pygls as the editor. editors/neovim has a test in a real one."""

import ast
import asyncio
import sys
from collections import defaultdict
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from typedtensor._cli import following
from typedtensor._cli.lsp.analyses import Analyses
from typedtensor._cli.lsp.documents import Document

pytestmark = pytest.mark.xdist_group("cli")

MODEL = """\
from typedtensor import nn
\f
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 7)

    def forward(self, x):
        x = x.relu()
        return self.head(x)
"""
TRAIN = """\
from typing import Literal as L
import typedtensor as tt
from model import Net
mark = "\N{GRINNING FACE}é"; out = Net()(tt.zeros(2, 4))
not_ours: int = ""
def total(x: tt.Tensor[tt.Float32, tt.Shape[L[2]]]) -> tt.Tensor[tt.Float32, tt.Shape[()]]:
    return x.sum()
"""
CALL = TRAIN.split("\n")[3]


def utf16(text):
    return len(text.encode("utf-16-le")) // 2


class Editor(LanguageClient):
    def __init__(self, folder):
        super().__init__("test", "1")
        self.folder, self.heard = folder, defaultdict(asyncio.Queue)

        @self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def diagnostics(params):
            self.heard[params.uri].put_nowait(params.diagnostics)

        @self.feature(types.WORKSPACE_INLAY_HINT_REFRESH)
        def refresh(params):
            self.heard["refresh"].put_nowait(params)

        @self.feature(types.WINDOW_SHOW_MESSAGE)
        def message(params):
            self.heard["message"].put_nowait(params.message)

    def uri(self, name):
        return (self.folder / name).as_uri()

    def open(self, name, text):
        item = types.TextDocumentItem(self.uri(name), "python", 0, text)
        self.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def edit(self, name, text):
        self.heard.clear()
        change = types.TextDocumentContentChangeWholeDocument(text)
        document = types.VersionedTextDocumentIdentifier(version=1, uri=self.uri(name))
        self.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def close(self, name):
        self.heard.clear()
        document = types.TextDocumentIdentifier(self.uri(name))
        self.text_document_did_close(types.DidCloseTextDocumentParams(document))

    async def hints(self, name):
        whole = types.Range(types.Position(0, 0), types.Position(99, 0))
        params = types.InlayHintParams(types.TextDocumentIdentifier(self.uri(name)), whole)
        hints = await self.text_document_inlay_hint_async(params)
        return {(each.position.line, each.position.character): each.label for each in hints}

    async def hover(self, name, *position):
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.HoverParams(document, types.Position(*position))
        found = await self.text_document_hover_async(params)
        return found and found.contents.value

    async def errors(self, name):
        found = await self.heard[self.uri(name)].get()
        return [(each.code, each.range.start.line, each.range.start.character) for each in found]


@asynccontextmanager
async def editing(folder):
    (folder / "model.py").write_text(MODEL, encoding="utf-8")
    (folder / "train.py").write_text(TRAIN, encoding="utf-8")
    editor = Editor(folder)
    hints = types.InlayHintWorkspaceClientCapabilities(refresh_support=True)
    able = types.ClientCapabilities(types.WorkspaceClientCapabilities(inlay_hint=hints))
    await editor.start_io(sys.executable, "-m", "typedtensor", "lsp")
    try:
        async with asyncio.timeout(900):
            await editor.initialize_async(types.InitializeParams(able, root_uri=folder.as_uri()))
            editor.open("model.py", MODEL)
            editor.open("train.py", TRAIN)
            yield editor
    finally:
        await editor.shutdown_async(None)
        editor.exit(None)
        await editor.stop()


def test_hints_and_hover_follow_unsaved_text(project):
    async def session():
        async with editing(project) as editor:
            end = 3, utf16(CALL)
            assert (await editor.hints("train.py"))[end] == "Float32 (2, 7)"
            assert (await editor.hints("model.py"))[9, 27] == "Float32 (2, 7)"
            start = utf16(CALL[: CALL.index("out")])
            assert await editor.hover("train.py", 3, start - 1) is None
            assert await editor.hover("train.py", 3, start) == "Float32 (2, 7)"
            assert await editor.hover("train.py", 3, end[1] - 2) == "Float32 (2, 4)"

            editor.edit("model.py", MODEL.replace("7", "9"))
            await editor.heard["refresh"].get()
            assert (await editor.hints("train.py"))[end] == "Float32 (2, 9)"

            editor.edit("model.py", MODEL.replace("x.relu()", "x.view(2,"))
            hints = await editor.hints("model.py")
            assert list(hints.values()) == ["x: Float32 (2, 4)", "Float32 (..., 7)"]

            editor.close("model.py")
            assert (await editor.hints("train.py"))[end] == "Float32 (2, 7)"
            assert await editor.hints("model.py") == {}

    asyncio.run(session())


def test_errors_are_the_checkers_for_unsaved_text(project):
    async def session():
        async with editing(project) as editor:
            assert await editor.errors("train.py") == []

            # The file keeps its length, and has a line that is half typed.
            editor.edit("model.py", MODEL.replace("4", "5"))
            editor.edit("train.py", TRAIN.replace("x.sum()", "x.abs()") + "y = tt.zeros(")
            call = "tensor-shape", 3, utf16(CALL[: CALL.index("Net")])
            assert await editor.errors("train.py") == [call, ("tensor-shape", 6, 11)]

            editor.edit("train.py", TRAIN.replace("4))", "4))  # type: ignore[tensor-shape]"))
            assert await editor.errors("train.py") == []

            (project / "mypy.ini").write_text("[mypy]\nplugins = missing")
            editor.edit("train.py", TRAIN)
            assert 'Error importing plugin "missing"' in await editor.heard["message"].get()
            assert await editor.hints("train.py")

    asyncio.run(session())


def test_a_crash_in_one_file_leaves_the_others_their_hints(project, monkeypatch, caplog):
    def watched(analysed, path, watched=following.watched):
        return 1 / 0 if path.name == "model.py" else watched(analysed, path)

    monkeypatch.setattr(following, "watched", watched)
    texts = {project / "model.py": MODEL, project / "train.py": TRAIN}
    documents = {path: Document(path, project, text) for path, text in texts.items()}
    known = Analyses().known_in(project / "train.py", documents)
    assert any(each.tensors for each in known.values())
    assert "cannot follow" in caplog.text


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("x = f(a,\ny = 2", "x = __unfinished__\ny = 2"),
        ("x, y = a.\nz = 'b", "x, y = __unfinished__\nz = __unfinished__"),
        ("def f():\n  return a +\ny = 2", "def f():\n  return __unfinished__\ny = 2"),
        ("def f(x\n  return x", "def __unfinished___():\n  return x"),
        ("for a in\n  y = 2", "if __unfinished__:\n  y = 2"),
        ("if a:\n\ny = 2", "__unfinished__,\n\ny = 2"),
        ("x = f(\n  g(1, ,\n  h(),\n)", "x = f(\n  __unfinished__,\n  h(),\n)"),
        ("# coding: latin-1\r\nx = 'é'", "# coding: latin-1\nx = 'é'"),
        ("\ufeffx = '\ud800'", "x = '?'"),
    ],
)
def test_a_half_typed_line_is_read_as_unknown(typed, read):
    source = Document(Path("a.py"), Path(), typed).source
    assert ast.dump(ast.parse(source)) == ast.dump(ast.parse(read))
    assert source.count(b"\n") == read.count("\n")
