"""Running mypy from tests."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from mypy.options import INCOMPLETE_FEATURES

ROOT = Path(__file__).parents[2]

CONFIG = f"""\
[mypy]
strict = true
show_traceback = true
allow_redefinition = true
mypy_path = {ROOT}, {ROOT / "stubs"}
"""
if "TypeForm" in INCOMPLETE_FEATURES:  # as in the oldest mypy that the plugin supports
    CONFIG += "enable_incomplete_feature = TypeForm\n"
PLUGIN = "plugins = typedtensor.mypy_plugin\n"

# As for an installed package, errors inside the library are not the user's.
SILENT_LIBRARY = "[mypy-typedtensor.*]\nfollow_imports = silent\n"

PRELUDE = """\
from typing import Literal as L
import numpy as np
import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Shape, Tensor, nn
"""


class Message(NamedTuple):
    file: str
    line: int
    severity: str
    text: str
    code: str | None


def parse(report):
    pattern = r"^(.+?):(\d+): (error|note): (.*?)(?:  \[([\w-]+)\])?$"
    return [
        Message(Path(file).name, int(line), severity, text, code or None)
        for file, line, severity, text, code in re.findall(pattern, report, re.MULTILINE)
    ]


def run_mypy(folder, *arguments, plugin=True, settings=""):
    """Check files in one run. `folder` takes the configuration and the cache."""
    config = Path(folder) / "mypy.ini"
    config.write_text(CONFIG + PLUGIN * plugin + settings + "\n" + SILENT_LIBRARY)
    cache = Path(folder) / ".mypy_cache"
    command = [sys.executable, "-m", "mypy", "--config-file", config, "--cache-dir", cache]
    done = subprocess.run([*command, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    assert not done.stderr, done.stderr
    return parse(done.stdout)


def revealed_tensors(text):
    """The dtype name and shape of each tensor in a revealed type, with None for what is unknown."""
    text = re.sub(r"Literal\[(\d+)\]\??", r"\1", re.sub(r"\w+\.(?=\w)", "", text))
    found = re.findall(
        r"(?:Tensor|Parameter|Buffer|Immutable)\[(\w+), (?:Shape\[([^][]*)\]|\w+)\]",
        text.partition(", fallback=")[0],
    )
    return [
        (None if dtype == "Any" else dtype, _revealed_shape(dims) if dims else None)
        for dtype, dims in found
    ]


def _revealed_shape(dims):
    sizes = [] if dims == "()" else dims.split(", ")
    return tuple(
        None if size in ("Any", "int") else int(size) if size.isdigit() else size for size in sizes
    )
