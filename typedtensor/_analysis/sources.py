"""Finding and parsing the files that the analysis follows."""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Final, NamedTuple, TypeAlias

_DEFINED: Final = re.compile(rb"\n(?:def|class) (\w+)\(")
_LIBRARY: Final = Path(__file__).parents[2]
# The parts of typedtensor that are read like the user's code. All else has a rule or a model.
_READ_PACKAGES: Final = (
    *("nn._layers", "nn.modules"),
    *("vision.models", "vision.transforms", "vision.datasets"),
)
_READ_MODULES: Final = (
    *("nn", "data", "data._datasets", "utils.data", "distributed", "distributed._parallel"),
    *_READ_PACKAGES,
)
_NOT_READ: Final = (
    *("nn._layers.building", "vision.models._weights"),
    *("vision.datasets._idx", "vision.datasets._download", "vision.datasets._scanning"),
)

Node: TypeAlias = ast.expr | ast.stmt


class Place(NamedTuple):
    """A stretch of a file. Lines count from 1, and columns count bytes from 0."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(eq=False)
class Source:
    """One module's file."""

    name: str
    path: Path
    text: bytes

    @cached_property
    def is_library(self) -> bool:
        """Whether it is part of typedtensor."""
        return self.name.partition(".")[0] == "typedtensor"

    @property
    def package(self) -> str:
        """What its relative imports start from."""
        return self.name if self.path.stem == "__init__" else self.name.rpartition(".")[0]

    @cached_property
    def root(self) -> Path:
        """The folder that its top-level package is in."""
        depth = self.package.count(".") + bool(self.package)
        return self.path.parents[min(depth, len(self.path.parents) - 1)]

    @cached_property
    def tree(self) -> ast.Module:
        """Its syntax."""
        return _parsed(self.text)

    def may_define(self, name: str) -> bool:
        """False if it surely has no such name, which is much quicker to tell than to parse it."""
        word = re.escape(name.encode())
        is_named = word in self.text and re.search(rb"(?<![\w.'\"/])%b(?![\w.])" % word, self.text)
        return bool(is_named) or b"import *" in self.text

    def place(self, node: Node | ast.arg) -> Place:
        """Where a part of it is."""
        end = node.end_lineno or node.lineno, node.end_col_offset or node.col_offset
        return Place(self.path, node.lineno, node.col_offset, *end)


@lru_cache(maxsize=512)
def _parsed(text: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError):  # mypy reports these
            return ast.Module([], [])


class Sources:
    """The modules of one project, each read once."""

    def __init__(self, search_path: Sequence[Path], read: Callable[[Path], bytes]) -> None:
        self._search_path, self._read = search_path, read
        self._found: dict[tuple[str, Path], Source | None] = {}
        self._folders: dict[Path, dict[bytes, list[Source]]] = {}
        self._files: dict[Path, Source] = {}

    def at(self, name: str, path: Path) -> Source:
        """The module in a file."""
        if path not in self._files:
            self._files[path] = Source(name, path, b"" if path.is_dir() else self._read(path))
        return self._files[path]

    def find(self, name: str, importer: Source) -> Source | None:
        """The module that an import names, unless it is not one to read."""
        root = importer.root
        if (name, root) not in self._found:
            self._found[name, root] = self._search(name, root)
        return self._found[name, root]

    def defining(self, name: str, beside: Source) -> list[Source]:
        """The modules in another's folder that have a function or a class of some name."""
        folder = beside.path.parent
        if folder not in self._folders:
            paths = sorted(folder.glob("[!_]*.py")) if beside.package else []
            homes = self._folders[folder] = {}
            for source in (self.at(f"{beside.package}.{each.stem}", each) for each in paths):
                for defined in set(_DEFINED.findall(source.text)):
                    homes.setdefault(defined, []).append(source)
        return self._folders[folder].get(name.encode(), [])

    def _search(self, name: str, beside: Path) -> Source | None:
        package, _, inner = name.partition(".")
        if package == "typedtensor":
            is_read = inner in _READ_MODULES or inner.startswith(_READ_PACKAGES)
            roots = [_LIBRARY] if is_read and inner not in _NOT_READ else []
        else:
            roots = [*[beside] * (beside != _LIBRARY), *self._search_path]
        stems = [root.joinpath(*name.split(".")) for root in roots]
        for stem in stems:
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if path.is_file():
                    return self.at(name, path)
        return None
