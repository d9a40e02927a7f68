"""Nested lists, tuples and dicts, under the private names that many models import from PyTorch."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class TreeSpec(NamedTuple):
    """A tree without its leaves."""

    skeleton: Any
    num_leaves: int


def _is_container(tree: object) -> bool:
    return type(tree) in (list, tuple, dict, OrderedDict) or (
        isinstance(tree, tuple) and hasattr(tree, "_fields")
    )


def tree_map(
    func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Callable[[Any], bool] | None = None
) -> Any:
    """The same containers, around what `func` makes of each leaf and of those beside it."""
    if not _is_container(tree) or (is_leaf and is_leaf(tree)):
        return func(tree, *rests)
    if any(not _is_container(each) or len(each) != len(tree) for each in rests):
        raise ValueError("tree_map needs trees that are nested alike")
    keys = tree if isinstance(tree, dict) else range(len(tree))
    items = [
        tree_map(func, *(each[key] for each in (tree, *rests)), is_leaf=is_leaf) for key in keys
    ]
    if isinstance(tree, dict):
        return type(tree)(zip(keys, items, strict=True))
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def tree_map_only(kind: type | tuple[type, ...], func: Callable[[Any], Any], tree: Any) -> Any:
    """`tree_map` over the leaves of one class. The others stay as they are."""
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kind) else leaf, tree)


def tree_flatten(
    tree: Any, is_leaf: Callable[[Any], bool] | None = None
) -> tuple[list[Any], TreeSpec]:
    """The leaves in order, and how they were nested."""
    leaves: list[Any] = []
    skeleton = tree_map(leaves.append, tree, is_leaf=is_leaf)
    return leaves, TreeSpec(skeleton, len(leaves))


def tree_leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    """The leaves in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """Nest leaves as those of `tree_flatten` were."""
    remaining = list(leaves)[::-1]
    if len(remaining) != treespec.num_leaves:
        raise ValueError(f"tree_unflatten needs {treespec.num_leaves} leaves, got {len(remaining)}")
    return tree_map(lambda _: remaining.pop(), treespec.skeleton)
