"""The mypy plugin. Turn it on with `plugins = ["typedtensor.mypy_plugin"]` in mypy's settings."""

from typing import TYPE_CHECKING

from typedtensor._extras import require

if TYPE_CHECKING:
    from mypy.plugin import Plugin

__all__ = ["plugin"]

_TESTED = "2.5"


def plugin(version: str) -> "type[Plugin]":
    """The entry point that mypy calls."""
    require("mypy", "mypy")
    if version.split(".")[:2] != _TESTED.split("."):
        raise RuntimeError(
            f"typedtensor's plugin uses mypy's internals and needs mypy {_TESTED}, not {version}: "
            f'run pip install "mypy=={_TESTED}.*"'
        )
    from typedtensor.mypy_plugin.hooks import TensorPlugin

    return TensorPlugin
