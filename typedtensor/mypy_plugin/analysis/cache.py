"""Having mypy drop its cache of a module when a file that was followed from it changes.

mypy keeps a digest for the plugin, and asks for it again before it trusts the cache. By then it has
parsed nothing, so the list of the files is kept too, in a folder inside mypy's cache.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Final

from typedtensor.mypy_plugin.adapter import absolute

_FORMAT: Final = 1


class FollowedLists:
    """The list for each module that has to do with tensors.

    One that is lost, damaged or out of date gives another digest, and so costs only a check.
    """

    def __init__(self, cache_dir: str) -> None:
        self._folder = Path(cache_dir, "typedtensor-followed")

    @cached_property
    def _stored(self) -> set[str]:
        return {each.stem for each in self._folder.glob("*.json")}

    def load(self, module: str) -> list[Path] | None:
        """The files that were followed when a module was cached."""
        if module in self._stored:
            with suppress(OSError, ValueError):
                match json.loads(self._file(module).read_bytes()):
                    case {"format": version, "files": [*files]} if version == _FORMAT:
                        return [absolute(str(each)) for each in files]
        return None

    def store(self, module: str, files: Collection[Path] | None) -> None:
        """Keep a module's list, or with None forget it."""
        with suppress(OSError):
            if files is not None:
                self._folder.mkdir(parents=True, exist_ok=True)
                record = {"format": _FORMAT, "files": sorted(map(movable, files))}
                self._file(module).write_text(json.dumps(record), encoding="utf-8")
            elif module in self._stored:
                self._file(module).unlink()

    def _file(self, module: str) -> Path:
        return self._folder / f"{module}.json"


def movable(path: Path) -> str:
    """A path that stays right when a project is copied along with its cache."""
    return str(path).removeprefix(os.getcwd() + os.sep)
