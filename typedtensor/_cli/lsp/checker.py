"""One run of mypy for the server. It reads a request as JSON, and writes the errors as JSON."""

import json
import os
import stat
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from typing import Any

from mypy import build, util
from mypy.errors import CompileError
from mypy.fscache import FileSystemCache

from typedtensor._cli.mypy_settings import configured


class _UnsavedFiles(FileSystemCache):
    """The disk, with the editor's texts in place of some files.

    mypy's own --shadow-file would not do: its cache misses an edit that keeps a file's length.
    """

    def __init__(self, texts: Mapping[str, bytes]) -> None:
        super().__init__()
        self._texts = texts

    def _text(self, path: str) -> bytes | None:
        return self._texts.get(os.path.abspath(path))

    def read(self, path: str) -> bytes:
        text = self._text(path)
        return super().read(path) if text is None else text

    def hash_digest(self, path: str) -> str:
        text = self._text(path)
        return super().hash_digest(path) if text is None else util.hash_digest(text)

    def stat_or_none(self, path: str) -> os.stat_result | None:
        if (text := self._text(path)) is None:
            return super().stat_or_none(path)
        modified = zlib.crc32(text)  # mypy trusts its cache while the size and this time stay
        return os.stat_result((stat.S_IFREG, 0, 0, 1, 0, 0, len(text), 0, modified, 0))


def _messages(paths: list[str], files: FileSystemCache) -> Iterator[dict[str, Any]]:
    sources, options = configured(paths, files, cache="typedtensor-lsp")
    options.output, options.report_dirs, options.warn_unused_configs = "json", {}, False
    options.num_workers, options.native_parser = 0, False  # these would read the disk
    try:
        messages = build.build(sources, options, fscache=files).errors
    except CompileError as error:
        sys.exit("\n".join(map(_in_words, error.messages)))
    return map(json.loads, filter(_is_json, messages))


def _is_json(message: str) -> bool:
    return message.startswith("{")


def _in_words(message: str) -> str:
    return (
        "{file}:{line}: {message}".format_map(json.loads(message)) if _is_json(message) else message
    )


def _error(message: Mapping[str, Any]) -> object:
    line, column = max(message["line"], 1), max(message["column"], 0)
    span = line, column, message.get("end_line") or line, message.get("end_column") or column
    words = "\n".join(filter(None, (message["message"], message["hint"])))
    return os.path.abspath(message["file"]), span, message["code"], words


def main() -> None:
    """Answer one request."""
    request = json.load(sys.stdin)
    files = _UnsavedFiles({path: bytes.fromhex(text) for path, text in request["unsaved"].items()})
    with redirect_stdout(sys.stderr):
        messages = _messages(request["paths"], files)
    ours = (
        e for e in messages if e["severity"] == "error" and str(e["code"]).startswith("tensor-")
    )
    json.dump(list(map(_error, ours)), sys.stdout)
    util.hard_exit(0)


if __name__ == "__main__":
    main()
