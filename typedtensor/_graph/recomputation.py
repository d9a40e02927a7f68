"""Nodes that give up what they saved, and get it back by running their code again.

The graph keeps its shape, so every kind of walk works as ever. Each node loses only its pullback,
which is what holds its tensors. The first to be walked has the code run again, and then each one
borrows the pullback of its twin: the node that the second run made in its place.
"""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from typedtensor._graph.modes import GradMode, mode
from typedtensor._graph.nodes import REBUILT_VIEW, Gradient, Node, Saved, collecting
from typedtensor._rules.dtypes import DType, show_dtype


class _Outline(NamedTuple):
    """What a node and its twin have in common."""

    op: str
    tracked: tuple[bool, ...]
    shape: tuple[int, ...] | None = None
    dtype: DType | None = None

    def __str__(self) -> str:
        gives = "" if self.dtype is None else f"giving {show_dtype(self.dtype)} {self.shape}, "
        return f"{self.op} ({gives}with gradients for {sum(self.tracked)} of its inputs)"


class Segment:
    """The nodes of one run of some code. `inputs` is the memory that a second run starts from."""

    def __init__(self, run_again: Callable[[], None], inputs: Saved, compares_shapes: bool) -> None:
        self._run_again, self._inputs, self._compares_shapes = run_again, inputs, compares_shapes
        self._outlines: list[_Outline] = []
        self._nodes: list[weakref.ref[Node]] = []
        self._leaves: set[int] = set()
        self._twins: dict[int, Node] = {}
        self._twins_are_kept = False

    def take_over(self, made: Sequence[Node]) -> None:
        """Free what the nodes of the first run have saved."""
        self._leaves = _leaves_beneath(made)
        for position, node in enumerate(_savers(made)):
            self._outlines.append(self._outline(node))
            self._nodes.append(weakref.ref(node))
            node.pullback = partial(self._pull_back, position)

    def _pull_back(
        self, position: int, gradient: Gradient, needed: Sequence[bool]
    ) -> Sequence[Gradient | None]:
        # A recorded gradient leads into the twins, and a later walk will need them whole.
        keep = mode.recording
        twin = self._twins.pop(position, None) if keep == self._twins_are_kept else None
        if twin is None:
            twins = self._made_again()
            twin = twins.pop(position)
            self._twins, self._twins_are_kept = twins, keep
        return twin.pull_back(gradient, needed, retain_graph=keep)

    def _made_again(self) -> dict[int, Node]:
        if any(version.writes != writes for version, writes in self._inputs):
            raise RuntimeError(
                "an argument of a checkpointed function was changed in place, by it or after it, "
                "so it cannot run again; change a .clone() of the argument instead"
            )
        with GradMode(True, inference=False), collecting() as made:
            self._run_again()
        twins = _savers(made)
        for first, second in zip_longest(self._outlines, map(self._outline, twins)):
            if first != second:
                raise RuntimeError(
                    f"a checkpointed function ran {first or 'nothing more'} the first time, and "
                    f"{second or 'nothing more'} when backward ran it again; it must not depend "
                    "on anything that changes in between"
                )
        if _leaves_beneath(made) - {node.order for node in made} - self._leaves:
            raise RuntimeError(
                "a checkpointed function used other parameters when backward ran it again; "
                "replace them only after backward"
            )
        return {position: twins[position] for position, node in enumerate(self._nodes) if node()}

    def _outline(self, node: Node) -> _Outline:
        outline = _Outline(node.op, tuple(parent is not None for parent in node.parents))
        if self._compares_shapes:
            return outline._replace(shape=node.shape, dtype=node.dtype)
        return outline


def _leaves_beneath(nodes: Sequence[Node]) -> set[int]:
    """The leaves that some nodes take as inputs, each by its order."""
    parents = (parent for node in nodes for parent in node.parents)
    return {parent.order for parent in parents if parent is not None and not parent.parents}


def _savers(nodes: Sequence[Node]) -> list[Node]:
    # A view from outside has its history rebuilt when it is first used, and so in one run only.
    return [node for node in nodes if node.saved and node.op != REBUILT_VIEW]
