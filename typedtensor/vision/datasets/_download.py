"""Fetching a file that has a known checksum."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Final
from urllib.request import urlopen

from typedtensor._backend import dry

_TIMEOUT_SECONDS: Final = 60


def download_file(urls: Sequence[str], md5: str, target: Path) -> None:
    """Save the first of `urls` that has the checksum. `target` appears whole or not at all."""
    if dry.spares(target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as folder:
        partial = Path(folder) / target.name
        for url in urls:
            try:
                with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, partial.open("wb") as file:
                    shutil.copyfileobj(reply, file)
            except (OSError, HTTPException) as error:
                failures.append(f"{url}: {error}")
                continue
            found = hashlib.md5(partial.read_bytes(), usedforsecurity=False).hexdigest()
            if found == md5:
                os.replace(partial, target)
                return
            failures.append(f"{url}: its MD5 checksum is {found}, not {md5}")
    raise OSError("\n  ".join([f"could not download {target.name}:", *failures]))
