"""`save` and `load`. The formats are imported on first use, to keep `import typedtensor` quick."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from typedtensor._backend.devices import DeviceLike
from typedtensor._backend.dry import is_dry_run
from typedtensor._serialization._streams import Readable, Writable, seekable
from typedtensor._tensor.tensor import Tensor

Target: TypeAlias = str | os.PathLike[str] | Writable
Source: TypeAlias = str | os.PathLike[str] | Readable


def save(obj: object, f: Target) -> None:
    """Write tensors and plain values, nested in dicts, lists and tuples, as safetensors.

    A path is replaced atomically: if the process is killed or the disk fills up, the file that was
    there stays whole. A dry run writes nothing, and keeps what `load` would find.
    """
    from typedtensor._serialization import _files, _native, _rehearsal, _safetensors

    if not isinstance(f, str | os.PathLike) and not hasattr(f, "write"):
        raise TypeError(f"save takes the value and then a path or a file, got {type(f).__name__}")
    _refuse_text(f, "wb")
    arrays, metadata = _native.flattened(obj)
    if is_dry_run():
        _rehearsal.save(f, arrays, metadata)
    elif isinstance(f, str | os.PathLike):
        with _files.replacing(f) as file:
            _safetensors.write(file, arrays, metadata)
    else:
        _safetensors.write(f, arrays, metadata)


def load(
    f: Source,
    map_location: DeviceLike | Mapping[str, str] | Callable[[Tensor, str], Tensor | None] = None,
    *,
    weights_only: bool = True,
) -> Any:
    """Read a file from `save`, any other safetensors file, or PyTorch's `.pt` or `.pth`.

    Given the path of an index, such as `model.safetensors.index.json`, it reads all the shards
    that this names into one dict.

    No code in a file is ever run, whatever `weights_only` says: an object that would need some
    becomes a `Placeholder`, which raises when it is used. Tensors go to `map_location`; without
    it, to the device that they were saved from, or to the CPU if this machine lacks that. A file
    that is damaged, foreign or too new raises ValueError.
    """
    from typedtensor._serialization import _loading, _rehearsal

    if _rehearsal.has_saved(f):
        return _rehearsal.load(f, map_location)
    if isinstance(f, str | os.PathLike):
        with open(f, "rb") as opened, seekable(opened) as file:
            return _loading.read(file, name_of(f), map_location, Path(f).parent)
    if not hasattr(f, "read"):
        raise TypeError(f"load takes a path or a file, got {type(f).__name__}")
    _refuse_text(f, "rb")
    with seekable(f) as file:
        return _loading.read(file, name_of(f), map_location)


def _refuse_text(f: object, mode: str) -> None:
    if isinstance(f, io.TextIOBase):
        raise TypeError(f'a checkpoint is binary; open the file with "{mode}"')


def name_of(f: Source) -> str:
    """What to call a file in an error."""
    return os.fspath(f) if isinstance(f, str | os.PathLike) else str(getattr(f, "name", "the file"))
