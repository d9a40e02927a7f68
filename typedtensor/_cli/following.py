"""Running the analysis on one file, with no mypy to say where its imports are."""

import itertools
import site
import sys
from collections.abc import Sequence
from pathlib import Path

from typedtensor._analysis.project import Project
from typedtensor._analysis.sightings import Sightings


def import_root(path: Path) -> Path:
    """The folder above a file's outermost package."""
    outside = itertools.dropwhile(lambda each: (each / "__init__.py").is_file(), path.parents)
    return next(outside, path.parents[-1])


def search_path(folders: Sequence[Path]) -> list[Path]:
    """Some folders of a project, and those that `PYTHONPATH` and editable installs add."""
    installed = (sys.base_prefix, *site.getsitepackages(), site.getusersitepackages())
    added = (Path(each).absolute() for each in sys.path)
    own = (each for each in added if not any(map(each.is_relative_to, installed)))
    return list(dict.fromkeys([*folders, *own]))


def module_name(path: Path) -> str:
    """The name that a file is imported by."""
    *packages, _ = path.relative_to(import_root(path)).parts
    return ".".join([*packages, path.stem.replace(".", "_")]).removesuffix(".__init__")


def watched(project: Project, path: Path) -> Sightings:
    """The values that a file's code gives to its expressions, and to those of what it calls."""
    sightings = Sightings()
    project.report(module_name(path), path).watch(sightings)
    return sightings
