"""Downloading weights once, into a cache."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlparse
from urllib.request import urlopen

from typedtensor._backend import dry
from typedtensor._serialization import load
from typedtensor._serialization._loading import MapLocation

__all__ = ["download_url_to_file", "get_dir", "load_state_dict_from_url", "set_dir"]

# The start of a file's SHA-256 in its name, as in resnet18-f37072fd.pth.
HASH_REGEX: Final = re.compile(r"-([a-f0-9]*)\.")
_TIMEOUT_SECONDS: Final = 60

_chosen_folder: str | None = None


def get_dir() -> str:
    """The cache's folder. By default it is PyTorch's, so that neither downloads a file again."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    home = Path(os.environ.get("TORCH_HOME") or caches / "torch")
    return _chosen_folder or str(home.expanduser() / "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Choose the cache's folder."""
    global _chosen_folder
    _chosen_folder = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Save a URL's content, if its SHA-256 starts with `hash_prefix`.

    The file appears whole or not at all. With `progress`, the download is announced on stderr.
    """
    target = Path(dst).expanduser()
    if dry.spares(target):
        return
    if progress:
        print(f"Downloading {url} to {target}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as folder:
        partial = Path(folder) / target.name
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, partial.open("w+b") as file:
            shutil.copyfileobj(reply, file)
            if (size := file.tell()) < int(reply.headers.get("Content-Length", 0)):
                raise OSError(f"{url} was cut short after {size} bytes")
            file.seek(0)
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if not found.startswith(hash_prefix or ""):
            raise RuntimeError(f"the SHA-256 of {url} is {found}, not {hash_prefix}...")
        os.replace(partial, target)


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    map_location: MapLocation = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """`load` a file from the cache, after downloading it if it is not there.

    With `check_hash`, a download must have the checksum that the file's name gives.
    """
    folder = Path(get_dir(), "checkpoints") if model_dir is None else Path(model_dir)
    cached = folder / (file_name or Path(urlparse(url).path).name)
    if not cached.is_file():
        if dry.spares(cached):  # only the file can tell what tensors it has
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply:
                return load(reply, map_location, weights_only=weights_only)
        named = HASH_REGEX.search(cached.name) if check_hash else None
        folder.mkdir(parents=True, exist_ok=True)
        download_url_to_file(url, cached, named[1] if named else None, progress)
    return load(cached, map_location, weights_only=weights_only)
