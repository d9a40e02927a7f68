"""The backward walk."""

import heapq
import threading
from collections.abc import Callable, Collection, Iterable, Sequence

from typedtensor._graph.modes import enable_grad, no_grad
from typedtensor._graph.nodes import Gradient, Node


class _Walks(threading.local):
    def __init__(self) -> None:
        self.finishers: list[list[Callable[[], None]]] = []


_walks = _Walks()


def when_finished(callback: Callable[[], None]) -> None:
    """From inside a hook, have the outermost walk call `callback` once before it returns."""
    if callback not in _walks.finishers[0]:
        _walks.finishers[0].append(callback)


def backpropagate(
    seeds: Sequence[tuple[Node, Gradient]],
    targets: Collection[Node] | None = None,
    *,
    retain_graph: bool,
    create_graph: bool,
) -> dict[Node, Gradient]:
    """Carry gradients from `seeds` to the leaves' `.grad`, or else return those of `targets`."""
    finishers: list[Callable[[], None]] = []
    _walks.finishers.append(finishers)
    try:
        with enable_grad() if create_graph else no_grad():
            found = _walk(seeds, targets, retain_graph)
    finally:
        _walks.finishers.pop()
    for finish in finishers:
        finish()
    return found


def _walk(
    seeds: Sequence[tuple[Node, Gradient]], targets: Collection[Node] | None, retain_graph: bool
) -> dict[Node, Gradient]:
    relevant = None if targets is None else _leading_to(targets, (node for node, _ in seeds))
    pending: dict[Node, Gradient] = {}
    # A node is younger than its parents, so by its turn every gradient for it has come in.
    queue: list[tuple[int, Node]] = []
    found: dict[Node, Gradient] = {}

    def send(nodes: Iterable[Node | None], gradients: Iterable[Gradient | None]) -> None:
        for node, gradient in zip(nodes, gradients, strict=True):
            if node is None or gradient is None or (relevant is not None and node not in relevant):
                continue
            if node.shape is not None:
                gradient = gradient._conformed(node.shape, node.dtype)
            if node in pending:
                pending[node] = pending[node] + gradient
            else:
                pending[node] = gradient
                heapq.heappush(queue, (node.order, node))

    send(*zip(*seeds, strict=True))
    while queue:
        _, node = heapq.heappop(queue)
        gradient = pending.pop(node)
        for hook in tuple(node.hooks.values()) if node.hooks else ():
            replacement = hook(gradient)
            gradient = gradient if replacement is None else replacement
        if targets is not None:
            if node in targets:
                found[node] = gradient
        elif node.retain is not None:
            node.retain(gradient)
        needed = [p is not None if relevant is None else p in relevant for p in node.parents]
        if True in needed:
            send(node.parents, node.pull_back(gradient, needed))
            if not retain_graph:
                node.release()
    return found


def _leading_to(targets: Collection[Node], roots: Iterable[Node]) -> set[Node]:
    """The nodes beneath `roots` through which a gradient reaches a target."""
    oldest = max(target.order for target in targets)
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
