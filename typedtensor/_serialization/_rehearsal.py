"""Saving and loading in a dry run, which leaves the disk alone."""

import errno
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from typedtensor._backend import devices, dry
from typedtensor._backend.arrays import Array
from typedtensor._serialization import _loading, _native


class _Saved(NamedTuple):
    arrays: dict[str, Array]
    metadata: Mapping[str, str]
    file: object  # kept, so that no other takes its id


def _name_of(file: Any) -> str:
    path = getattr(file, "name", None) if hasattr(file, "tell") else file
    return os.path.abspath(path) if isinstance(path, str | os.PathLike) else f"<buffer {id(file)}>"


def _copied(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: devices.moved(each, devices.CPU).copy() for name, each in arrays.items()}


def save(file: object, arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> None:
    """Keep what would have been written. A folder that is missing is an error, as it would be."""
    if isinstance(file, str | os.PathLike) and not os.path.isdir(os.path.dirname(_name_of(file))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(file))
    assert dry.thread.run is not None
    with dry.uncounted():  # it would be on the disk
        saved = _Saved(_copied(arrays), metadata, file)
    dry.thread.run.unwritten[_name_of(file)] = saved


def has_saved(file: object) -> bool:
    """Whether this thread is in a dry run that has pretended to save to a file."""
    run = dry.thread.run
    return run is not None and run.unwritten.get(_name_of(file)) is not None


def load(file: object, map_location: _loading.MapLocation) -> Any:
    """What a file would hold, if it `has_saved`."""
    assert dry.thread.run is not None
    arrays, metadata, _ = dry.thread.run.unwritten[_name_of(file)]
    return _native.unflattened(_copied(arrays), metadata, _loading.placer(map_location))
