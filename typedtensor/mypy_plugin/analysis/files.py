"""The project's files, as the analysis gets to see them."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Final, NamedTuple

from typedtensor.mypy_plugin.adapter import Build

_LIBRARY: Final = Path(__file__).parents[2]
_INSTALLED: Final = ("site-packages", "dist-packages")


class File(NamedTuple):
    """All that the analysis can learn of a file."""

    module: str | None  # None if mypy does not read it as one of the project's
    text: bytes
    is_checked: bool


class Files:
    """Each file as it was when it was first asked for."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._seen: dict[Path, File] = {}

    @cached_property
    def roots(self) -> list[Path]:
        """Where the project's modules are, those of editable installs included."""
        editable = [each for each in self._build.package_folders if each.name not in _INSTALLED]
        return list(dict.fromkeys([*self._build.own_folders, *editable]))

    @cached_property
    def _asked_for(self) -> dict[Path, str]:
        return self._build.asked_for

    def __getitem__(self, path: Path) -> File:
        if path not in self._seen:
            self._seen[path] = self._load(path)
        return self._seen[path]

    def _load(self, path: Path) -> File:
        with suppress(OSError):  # mypy reports that
            if path.is_relative_to(_LIBRARY):
                return File(None, path.read_bytes(), is_checked=False)
            if module := self._module_in(path):
                text = self._build.read(path)
                return File(module, text, self._is_checked(module, path, text))
        return File(None, b"", is_checked=False)

    def _module_in(self, path: Path) -> str | None:
        """What mypy skips, or has a stub for, is not followed: the daemon would miss its edits."""
        if path in self._asked_for:
            return self._asked_for[path]
        for root in filter(path.is_relative_to, self.roots):
            module = ".".join(path.relative_to(root).with_suffix("").parts)
            module = module.removesuffix(".__init__")
            if self._build.file_of(module) == path:
                is_skipped = self._build.options_for(module).follow_imports in ("skip", "error")
                return None if is_skipped else module
        return None

    def _is_checked(self, module: str, path: Path, text: bytes) -> bool:
        options = self._build.options_for(module, text)
        is_silent = options.follow_imports == "silent" or self._build.is_installed(path)
        return not options.ignore_errors and (path in self._asked_for or not is_silent)

    def digest(self, paths: Iterable[Path]) -> str:
        """A text that changes whenever one of these files does."""
        digest = hashlib.sha256()
        for path in sorted(paths):
            module, text, is_checked = self[path]
            digest.update(f"{module} {is_checked} {len(text)} ".encode() + text)
        return digest.hexdigest()

    def agrees_with(self, earlier: "Files") -> bool:
        """Whether all that was read earlier is still so."""
        same = (self[path] == file for path, file in earlier._seen.items())
        return self.roots == earlier.roots and all(same)
