"""The mark that models put on functions for `torch.fx`. No graph is traced here."""

from typing import TypeVar

__all__ = ["wrap"]

_T = TypeVar("_T")


def wrap(fn_or_name: _T) -> _T:
    """The function, or its name, as it was given."""
    return fn_or_name
