"""The versions of a model's modules, which its state dict carries as the attribute `_metadata`."""

from collections import OrderedDict
from typing import Any


def versions_of(state: object) -> dict[Any, Any] | None:
    """Those of a state dict, if it has any."""
    found = vars(state).get("_metadata") if isinstance(state, OrderedDict) else None
    return found if isinstance(found, dict) else None


def with_versions(state: dict[Any, Any], versions: object) -> dict[Any, Any]:
    """A dict that carries the versions, if there are any."""
    if isinstance(versions, dict):
        state = state if isinstance(state, OrderedDict) else OrderedDict(state)
        vars(state)["_metadata"] = versions
    return state
