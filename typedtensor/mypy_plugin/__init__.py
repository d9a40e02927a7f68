"""The mypy plugin. Turn it on with `plugins = ["typedtensor.mypy_plugin"]` in mypy's settings."""

import re
import sys
from typing import TYPE_CHECKING, NoReturn

from typedtensor._extras import require

if TYPE_CHECKING:
    from mypy.plugin import Plugin

__all__ = ["plugin"]

# The plugin uses mypy's internals. These are the oldest and the newest that it is tested with.
_OLDEST = (2, 0)
_NEWEST = (2, 5)


def plugin(version: str) -> "type[Plugin]":
    """The entry point that mypy calls."""
    require("mypy", "mypy")
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    oldest, newest = (".".join(map(str, each)) for each in (_OLDEST, _NEWEST))
    advice = f'run pip install "mypy=={newest}.*"'
    if release < _OLDEST:
        _stop(f"typedtensor's plugin needs mypy {oldest} or later, not {version}: {advice}")
    if release > _NEWEST:
        untested = f"typedtensor's plugin is tested up to mypy {newest}, not with {version}"
        print(f"warning: {untested}; if it fails, {advice}", file=sys.stderr)
    try:
        from typedtensor.mypy_plugin import adapter
        from typedtensor.mypy_plugin.hooks import TensorPlugin

        adapter.probe()
    except Exception as error:
        _stop(f"typedtensor's plugin cannot load in mypy {version} ({error}): {advice}")
    return TensorPlugin


def _stop(message: str) -> NoReturn:
    """mypy shows any other exception as a crash of its own."""
    from mypy.errors import CompileError

    raise CompileError([f"error: {message}"])
