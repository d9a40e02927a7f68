"""Walking the tuples, lists and dicts in which arguments and results are nested."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

Path: TypeAlias = tuple[Any, ...]


def children(tree: Any) -> dict[Any, Any] | None:
    """A container's items by name or position, or None for anything else."""
    if isinstance(tree, dict):
        return tree
    if isinstance(tree, tuple | list):
        return dict(zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True))
    if dataclasses.is_dataclass(type(tree)) and not tree.__module__.startswith("typedtensor."):
        return {each.name: getattr(tree, each.name) for each in dataclasses.fields(tree)}
    return None


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each item that is no container, with the keys that lead to it."""
    if isinstance(tree, slice):
        tree = (tree.start, tree.stop, tree.step)
    if (items := children(tree)) is None:
        yield path, tree
    else:
        for key, item in items.items():
            yield from leaves(item, (*path, key))


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same containers, around what `function` makes of each leaf."""
    if isinstance(tree, slice):
        return slice(*mapped(function, (tree.start, tree.stop, tree.step)))
    if (items := children(tree)) is None:
        return function(tree)
    changed = {key: mapped(function, item) for key, item in items.items()}
    if all(changed[key] is item for key, item in items.items()):
        return tree
    if isinstance(tree, dict):
        return OrderedDict(changed) if type(tree) is OrderedDict else changed
    if hasattr(tree, "_fields"):
        return type(tree)(**changed)
    if isinstance(tree, tuple | list):
        return type(tree)(changed.values())
    return dataclasses.replace(tree, **changed)


def refilled(tree: Any, items: Iterable[Any]) -> Any:
    """The same containers, around other leaves in the order of `leaves`."""
    remaining = iter(items)
    return mapped(lambda _: next(remaining), tree)
