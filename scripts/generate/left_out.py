"""The manual's table of the names of PyTorch that we lack."""

from typing import Final

from typedtensor._advice.table import GROUPS, Group

_HEAD: Final = "| Group | Instead | Names |\n|---|---|---|\n"


def _row(group: Group) -> str:
    names = "<br>".join(
        f"**{place or 'torch'}:** {', '.join(f'`{name}`' for name in each.split())}"
        for place, each in group.names.items()
    )
    return f"| {group.title} | {group.advice} | {names} |\n"


def page(text: str) -> str:
    """The page, which ends in that table, with the table up to date."""
    return text[: text.index(_HEAD)] + _HEAD + "".join(map(_row, GROUPS))
