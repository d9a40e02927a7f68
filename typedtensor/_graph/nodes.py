"""The graph that ops leave behind: one node for each tracked result."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final, TypeAlias

from typedtensor._rules.dtypes import DType

# A tensor, or the `Bundle` of an op with several results. The graph only adds and conforms them.
Gradient: TypeAlias = Any
# From a result's gradient, and which parents need theirs, to the gradient of each parent.
Pullback: TypeAlias = Callable[[Gradient, Sequence[bool]], Sequence[Gradient | None]]
Hook: TypeAlias = Callable[[Gradient], Gradient | None]

next_order = itertools.count(0, -1).__next__

REBUILT_VIEW: Final = "a view"  # the op of a view whose base has been written since it was taken


class Version:
    """Counts the writes to some memory, so that backward can tell if what it saved still holds."""

    __slots__ = ("writes",)

    def __init__(self) -> None:
        self.writes = 0


# The memory that a gradient reads, each with its count of writes when the op ran.
Saved: TypeAlias = list[tuple[Version, int]]


class Node:
    """How a tensor was computed: what its `grad_fn` is."""

    __slots__ = (
        "__weakref__",
        "dtype",
        "hooks",
        "op",
        "order",
        "parents",
        "pullback",
        "retain",
        "saved",
        "shape",
    )

    def __init__(
        self,
        op: str,
        shape: tuple[int, ...] | None,
        dtype: DType | None,
        parents: Sequence["Node | None"] = (),
        pullback: Pullback | None = None,
        saved: Sequence[tuple[Version, int]] = (),
    ) -> None:
        self.op = op
        self.shape = shape  # None, like the dtype, where the gradient is a Bundle
        self.dtype = dtype
        self.parents = parents  # none for a leaf; None for an input that is not tracked
        self.pullback = pullback
        self.saved = saved
        self.order = next_order()  # sorts before its parents
        self.hooks: dict[object, Hook] | None = None
        self.retain: Callable[[Gradient], None] | None = None  # adds to its tensor's `.grad`
        if _collections:
            for made in _thread.collections:
                made.append(self)

    def pull_back(
        self, gradient: Gradient, needed: Sequence[bool], retain_graph: bool
    ) -> Sequence[Gradient | None]:
        """The gradients of the parents. What was saved is freed, unless the graph is retained."""
        saved, pullback = self.saved, self.pullback  # another thread may free them
        if pullback is None:
            raise RuntimeError(
                f"backward has already been through {self.op} and freed what it saved; "
                "pass retain_graph=True the first time, or detach what is carried between steps"
            )
        if saved:  # a node that saved nothing can be walked again
            for version, writes in saved:
                if version.writes != writes:
                    raise RuntimeError(
                        f"a tensor that {self.op} needs for its gradient was changed in place "
                        f"after {self.op} ran; change a .clone() of it instead"
                    )
            if not retain_graph:
                self.pullback, self.saved = None, ()
        return pullback(gradient, needed)

    def __repr__(self) -> str:
        return f"<gradient of {self.op}>"


class _Thread(threading.local):
    collections: tuple[list[Node], ...] = ()


_thread: Final = _Thread()
# The ids of every thread's. Testing this first spares each node the cost of asking its own.
_collections: Final[set[int]] = set()


@contextmanager
def collecting() -> Iterator[list[Node]]:
    """Gather, in order, the nodes that this thread makes for a while."""
    outer, made = _thread.collections, list[Node]()
    _collections.add(id(made))
    _thread.collections = (*outer, made)
    try:
        yield made
    finally:
        _thread.collections = outer
        _collections.remove(id(made))


@contextmanager
def uncollected() -> Iterator[None]:
    """Hide from `collecting` the nodes of a graph that is no part of the user's."""
    outer, _thread.collections = _thread.collections, ()
    try:
        yield
    finally:
        _thread.collections = outer


class Bundle(dict[int, Gradient]):
    """The gradients of an op's results, by position. Those not reached are left out."""

    def absorb(self, other: "Bundle") -> None:
        """Add another in place: a copy for each of an op's results would take quadratic time."""
        for position, gradient in other.items():
            self[position] = self[position] + gradient if position in self else gradient
