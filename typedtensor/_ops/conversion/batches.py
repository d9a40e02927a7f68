"""Batches: tensors nested in whatever a loader hands out."""

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Mapping, MutableMapping
from types import SimpleNamespace
from typing import Any, TypeVar

from typedtensor._backend import devices
from typedtensor._tensor.tensor import Tensor

__all__ = ["to_device"]

_Batch = TypeVar("_Batch")


def to_device(batch: _Batch, device: devices.DeviceLike) -> _Batch:
    """A batch of the same type, with each of its tensors on a device.

    It looks into tuples, lists, deques, mappings, dataclasses and objects with tensor attributes,
    to any depth, and copies those in which something moves. An object with a `to` method of its
    own, such as a `PackedSequence`, is moved by that. All else stays as it is.
    """
    target = devices.resolved(device)

    def moved(item: Any) -> Any:
        if isinstance(item, Tensor):
            return item if item.device is target else item.to(target)
        if callable(getattr(type(item), "to", None)):
            result = item.to(target)
            return item if result is None else result
        return map_items(moved, item)

    result: _Batch = moved(batch)
    return result


def items_of(container: Any) -> Mapping[Any, Any]:
    """What a container holds, by key, position or name. Anything else holds nothing."""
    if isinstance(container, Mapping):
        return container
    if isinstance(container, tuple | list | deque):
        return dict(enumerate(container))
    if dataclasses.is_dataclass(type(container)):
        names = [field.name for field in dataclasses.fields(container)]
        fields = {name: getattr(container, name, None) for name in names}
        return fields | getattr(container, "__dict__", {})
    attributes: dict[str, Any] = {} if callable(container) else getattr(container, "__dict__", {})
    has_tensors = any(isinstance(each, Tensor) for each in attributes.values())
    return attributes if has_tensors or isinstance(container, SimpleNamespace) else {}


def map_items(function: Callable[[Any], Any], container: Any) -> Any:
    """A container of the same class around what `function` makes of each item."""
    items = items_of(container)
    changed = {key: new for key, old in items.items() if (new := function(old)) is not old}
    if not changed:
        return container
    if isinstance(container, tuple):
        return getattr(container, "_make", type(container))(list({**items, **changed}.values()))
    if isinstance(container, Mapping):
        return _mapping_with(container, changed)
    result = copy.copy(container)  # and not the constructor, which may check or compute
    for key, item in changed.items():
        if isinstance(result, list | deque):
            result[key] = item
        else:
            object.__setattr__(result, key, item)
    return result


def _mapping_with(mapping: Any, changed: dict[Any, Any]) -> Any:
    if not isinstance(mapping, MutableMapping):
        return type(mapping)({**mapping, **changed})
    # A shallow copy of a mapping that wraps a dict would share that dict.
    kept = {id(item): item for item in mapping.values()}
    result = copy.copy(mapping) if isinstance(mapping, dict) else copy.deepcopy(mapping, kept)
    for key, item in changed.items():
        result[key] = item
    return result
