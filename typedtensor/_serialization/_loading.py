"""Telling the formats apart, and choosing the device of each loaded tensor."""

import errno
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

from typedtensor._backend import devices
from typedtensor._backend.devices import DeviceLike, device
from typedtensor._rules.errors import DeviceError
from typedtensor._serialization import _native, _shards
from typedtensor._serialization._files import Bounded, Refusal
from typedtensor._tensor.tensor import Tensor

MapLocation: TypeAlias = DeviceLike | Mapping[str, str] | Callable[[Tensor, str], Tensor | None]


class _CallersError(Exception):
    """Carries an error of the caller's `map_location` past the handling of damaged files."""


def read(file: IO[bytes], name: str, map_location: MapLocation, folder: Path | None = None) -> Any:
    """The value in an open file of any format that we know. `folder` is where that lies."""
    place = placer(map_location)
    source = Bounded(file)
    try:
        if _shards.is_index(source.peek(512)):
            return _shards.read(source, folder, partial(_read_shard, place))
        return _read(source, place)
    except Refusal as refusal:
        raise ValueError(f"cannot load {name}: {refusal}") from None
    except _CallersError as carrier:
        raise carrier.__cause__ or carrier from None
    except Exception as error:
        # A damaged zip makes `zipfile` seek to nowhere. Other OSErrors are the disk's own.
        from_disk = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        if from_disk or isinstance(error, MemoryError):
            raise
        raise ValueError(f"cannot load {name}: it is damaged ({str(error)[:200]})") from error


def _read_shard(place: _native.Place, path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _read(Bounded(file), place)
        except Refusal as refusal:
            raise Refusal(f"of its shard {path.name}, {refusal}") from None


def _read(source: Bounded, place: _native.Place) -> Any:
    start = source.peek(512)
    # First, as the size that a safetensors file begins with may look like anything.
    if start[8:9] == b"{":
        return _native.read(source, place)
    from typedtensor._serialization import _pytorch

    if start.startswith(_pytorch.SIGNATURES):
        return _pytorch.read(source, place)
    if not start and source.file.tell():
        raise Refusal("it is open at its end; rewind it with .seek(0)")
    if len(start) < 9:
        raise Refusal("it is truncated" if start else "it is empty")
    if start.startswith(b"version https://git-lfs"):
        raise Refusal("it is a Git LFS pointer; fetch the real file with `git lfs pull`")
    if start[257:262] == b"ustar":
        raise Refusal("it is a tar archive; if PyTorch 0.1 wrote it, save it again from PyTorch")
    raise Refusal(f"it is neither safetensors nor a PyTorch file; it begins with {start[:16]!r}")


def placer(map_location: MapLocation) -> _native.Place:
    """What puts each tensor where a `map_location` says."""
    if callable(map_location):
        return _asking(map_location)
    if not isinstance(map_location, Mapping | device | str | None):
        raise TypeError(
            "map_location must be a device, a dict from saved devices to new ones, or a function, "
            f"got {type(map_location).__name__}"
        )
    # Resolved now, so that a device that was asked for and is missing is an error of its own.
    if isinstance(map_location, Mapping):
        chosen = {str(old): devices.resolved(new) for old, new in map_location.items()}
    elif map_location is not None:
        target = devices.resolved(map_location)
        return lambda tensor, _: tensor.to(target)
    else:
        chosen = {}

    def place(tensor: Tensor, saved: str) -> Tensor:
        if saved not in chosen:
            try:
                chosen[saved] = devices.resolved(saved)
            except DeviceError:
                chosen[saved] = devices.CPU
        return tensor.to(chosen[saved])

    return place


def _asking(function: Callable[[Tensor, str], Tensor | None]) -> _native.Place:
    by_default = placer(None)

    def place(tensor: Tensor, saved: str) -> Tensor:
        try:
            placed = function(tensor, saved)
        except Exception as error:
            raise _CallersError from error
        if not isinstance(placed, Tensor | None):
            kind = type(placed).__name__
            raise _CallersError from TypeError(f"map_location must return a tensor, got {kind}")
        return by_default(tensor, saved) if placed is None else placed

    return place
