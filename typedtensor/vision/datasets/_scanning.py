"""Finding the images in a folder that holds other things too."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Final

from typedtensor.vision._reading import fault_of

_SYSTEM_NAMES: Final = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__", "@eadir"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)
_MOST_NAMED: Final = 10


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order, without what systems and tools leave behind."""
    names = (name for name in sorted(os.listdir(folder)) if name.lower() not in _SYSTEM_NAMES)
    return [folder / name for name in names if not name.startswith(".")]


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """A folder's files and then those of its folders. Links are followed, but not in circles."""
    if (real := folder.resolve()) not in above:
        found = {entry: entry.is_dir() for entry in entries(folder)}
        yield from (entry for entry, is_folder in found.items() if not is_folder)
        for entry in filter(found.get, found):
            yield from files_under(entry, above | {real})


def faults(paths: Sequence[Path], progress: bool) -> dict[Path, str]:
    """The files that cannot be read as images, each with the reason."""
    # Decoders release the GIL. Each thread may hold a large image, so there are few.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        found = pool.map(fault_of, paths)
        if progress:
            bar = import_module("tqdm").tqdm
            found = bar(found, "checking images", len(paths), leave=False, unit="file")
        return {path: fault for path, fault in zip(paths, found, strict=True) if fault}


def listed(skipped: dict[Path, str]) -> str:
    """The first few files that were skipped, a line each."""
    lines = [f"\n  {path} {reason}" for path, reason in skipped.items()]
    rest = len(lines) - _MOST_NAMED
    return "".join(lines[:_MOST_NAMED]) + (f"\n  and {rest:,} more" if rest > 0 else "")


def warn_of(skipped: dict[Path, str], root: Path) -> None:
    """Tell the caller of a dataset's constructor what was left out."""
    if skipped:
        files = "1 file" if len(skipped) == 1 else f"{len(skipped):,} files"
        warnings.warn(f"skipped {files} in {root}:{listed(skipped)}", stacklevel=3)
