"""The backward walk."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from heapq import heappop, heappush
from typing import Final, TypeAlias

from typedtensor._graph.modes import mode
from typedtensor._graph.nodes import Gradient, Node

# Is shown each node of a walk, with the gradients that it gave to its parents.
Auditor: TypeAlias = Callable[[Node, Sequence[Gradient | None]], None]
# Each is shown, as the outermost walk of a thread ends, the leaves whose `.grad` it added to.
finishers: list[Callable[[Collection[Node]], None]] = []

# On a GPU, the small gradients of a tensor that is used often are added many in one launch.
_MOST_WAITING: Final = 31


class _Walks(threading.local):
    leaves: set[Node] | None = None  # reached by the walks that are under way
    auditors: tuple[Auditor, ...] = ()


_walks = _Walks()


def is_walking() -> bool:
    """Whether this thread is in a backward pass."""
    return _walks.leaves is not None


@contextmanager
def auditing(auditor: Auditor) -> Iterator[None]:
    """Show the walks of this thread to `auditor` for a while."""
    _walks.auditors = (*_walks.auditors, auditor)
    try:
        yield
    finally:
        _walks.auditors = tuple(each for each in _walks.auditors if each is not auditor)


def backpropagate(
    seeds: Sequence[tuple[Node, Gradient]],
    targets: Collection[Node] | None = None,
    *,
    retain_graph: bool,
    create_graph: bool,
    accumulate: bool = False,
) -> dict[Node, Gradient]:
    """Carry gradients from `seeds` to every leaf's `.grad`, or else as far as `targets`.

    The targets' gradients are returned, or with `accumulate` added to their `.grad`.
    """
    recording, outer = mode.recording, _walks.leaves
    _walks.leaves = leaves = set() if outer is None else outer
    mode.recording = create_graph and not mode.inference
    try:
        relevant = None if targets is None else _leading_to(targets, (node for node, _ in seeds))
        found = _walk(seeds, relevant, None if accumulate else targets, retain_graph, leaves)
    finally:
        mode.recording, _walks.leaves = recording, outer
    if outer is None and leaves:
        for finish in finishers:
            finish(leaves)
    return found


def _walk(
    seeds: Sequence[tuple[Node, Gradient]],
    relevant: set[Node] | None,
    wanted: Collection[Node] | None,
    retain_graph: bool,
    leaves: set[Node],
) -> dict[Node, Gradient]:
    pending: dict[Node, Gradient] = {}
    # A node is younger than its parents, so by its turn every gradient for it has come in.
    queue: list[tuple[int, Node]] = []
    found: dict[Node, Gradient] = {}
    waiting: dict[Node, list[Gradient]] = {}  # still to be added to the pending gradients
    deliveries: Iterable[tuple[Node | None, Gradient | None]] = seeds
    auditors = _walks.auditors
    while True:
        for node, gradient in deliveries:
            if node is None or gradient is None or (relevant is not None and node not in relevant):
                continue
            if node.shape is not None:
                gradient = gradient._conformed(node.shape, node.dtype)
            if node not in pending:
                pending[node] = gradient
                heappush(queue, (node.order, node))
            elif node.shape is None:
                pending[node].absorb(gradient)
            elif gradient._may_wait():
                waiting.setdefault(node, []).append(gradient)
                if len(waiting[node]) == _MOST_WAITING:
                    pending[node] = pending[node]._plus(waiting.pop(node))
            else:
                pending[node] = pending[node] + gradient
        if not queue:
            return found

        _, node = heappop(queue)
        gradient, parents = pending.pop(node), node.parents
        deliveries = ()
        if waiting and node in waiting:
            gradient = gradient._plus(waiting.pop(node))
        if node.hooks:
            for hook in tuple(node.hooks.values()):
                replacement = hook(gradient)
                gradient = gradient if replacement is None else replacement
        if node.retain is not None and (wanted is None or parents):
            node.retain(gradient)
            if not parents:
                leaves.add(node)
        if wanted is not None and node in wanted:
            found[node] = gradient
        if relevant is not None:
            needed = [*map(relevant.__contains__, parents)]
        else:
            needed = [*map(bool, parents)] if None in parents else [True] * len(parents)
        if True in needed:
            shares = node.pull_back(gradient, needed, retain_graph)
            for audit in auditors:
                audit(node, shares)
            assert len(shares) == len(parents)
            deliveries = zip(parents, shares)  # noqa: B905 - `strict` is slow


def _leading_to(targets: Collection[Node], roots: Iterable[Node]) -> set[Node]:
    """The nodes beneath `roots` through which a gradient reaches a target."""
    oldest = max((target.order for target in targets), default=0)
    unvisited = list(roots)
    seen = set(unvisited)
    while unvisited:
        for parent in unvisited.pop().parents:
            if parent is not None and parent.order <= oldest and parent not in seen:
                seen.add(parent)
                unvisited.append(parent)
    relevant = set(targets)
    for node in sorted(seen, key=lambda node: -node.order):
        if not relevant.isdisjoint(node.parents):
            relevant.add(node)
    return relevant
