"""The mypy plugin."""

from mypy.plugin import Plugin


def plugin(version: str) -> type[Plugin]:
    """The entry point."""
    return Plugin
