"""A state dict that is split over several files, and the JSON index that names them."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from typedtensor._serialization import _limits, _safetensors
from typedtensor._serialization._files import Bounded, Refusal


def is_index(start: bytes) -> bool:
    """Whether a file begins as a JSON object. The size that begins a safetensors has null bytes."""
    return start.lstrip().startswith(b"{") and b"\0" not in start[:8]


def read(source: Bounded, folder: Path | None, load: Callable[[Path], Any]) -> dict[str, Any]:
    """All that the shards hold, in the order of the index. `load` reads one of them."""
    weight_map = _weight_map(source)
    if folder is None:
        raise Refusal("it is an index of shards, which lie beside it; load it by its path")
    names: dict[Path, list[str]] = defaultdict(list)
    for name, shard in weight_map.items():
        names[folder / _relative(shard)].append(name)
    for path in names:  # all of them first, as reading may take minutes
        if not path.is_file():
            raise Refusal(f"its shard {path} is missing")
    listed: dict[str, Any] = {}
    unlisted: dict[str, Any] = {}
    for path, expected in names.items():
        held = load(path)
        for name in expected:
            if not isinstance(held, dict) or name not in held:
                raise Refusal(f"it puts {name!r} in {path.name}, which lacks it")
            listed[name] = held.pop(name)
        unlisted |= {name: value for name, value in held.items() if name not in weight_map}
    return {name: listed[name] for name in weight_map} | unlisted


def _weight_map(source: Bounded) -> dict[str, str]:
    if source.left() > _limits.MAX_HEADER_BYTES:
        raise Refusal(f"it is JSON of more than {_limits.MAX_HEADER_BYTES} bytes")
    match _safetensors.parsed(source.read(source.left())):
        case {"weight_map": dict(shards)} if all(type(each) is str for each in shards.values()):
            return shards
    raise Refusal('it is JSON, and no index of shards: that has a "weight_map" of file names')


def _relative(shard: str) -> PurePosixPath:
    """A shard's path within the folder. Links there are followed: a hub's cache is made of them."""
    as_on_windows = PureWindowsPath(shard)  # which knows both separators, and drives
    if as_on_windows.anchor or ".." in as_on_windows.parts:
        raise Refusal(f"it names the shard {shard[:200]!r}, which is outside its folder")
    return PurePosixPath(shard)
