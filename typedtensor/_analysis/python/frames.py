"""The calls that are under way, and the paths that have left them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from typedtensor._analysis.findings import Finding
from typedtensor._analysis.inference.solver import Solver
from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.sources import Node, Place
from typedtensor._analysis.state.heap import Snapshot
from typedtensor._analysis.state.objects import Arguments, Function, List, Scope

# "done" is for a path on which a loop has run out of turns.
Way: TypeAlias = Literal["return", "break", "continue", "done"]


class Dead(Exception):  # noqa: N818 - it ends a path of the analysis, and is no error of ours
    """The code that is being followed raises."""

    def __init__(self, finding: Finding | None = None) -> None:
        self.finding = finding


class Exhausted(Exception):  # noqa: N818 - likewise
    """A statement has taken far too many steps."""


class Exit(NamedTuple):
    """A path that has left by a `return` or its like, and waits for the others."""

    way: Way
    value: Value
    state: Snapshot | None  # None if no other path has run since


@dataclass(eq=False, slots=True)
class Frame:
    """A module's top level, a class's body or a call, as it runs."""

    scope: Scope
    start: int  # the journal's position on entry
    node: Node | None = None  # what it is at
    function: Function | None = None
    arguments: Arguments | None = None
    loop_start: int = 0  # the journal's position on entry to the innermost loop
    open_forks: int = 0
    exits: list[Exit] = field(default_factory=list)
    doubted_exit: int | None = None  # the first exit that every run may take, by its position
    yields: List | None = None
    solver: Solver | None = None  # what the TypeVars of its signature are
    is_root: bool = False  # no call that the analysis follows leads to it
    goes_on: bool = False  # after a statement that fails, so as to find other mistakes

    @property
    def place(self) -> Place | None:
        """Where it is."""
        return None if self.node is None else self.scope.source.place(self.node)

    @property
    def receiver(self) -> Value:
        """The first argument."""
        return next(iter(self.arguments.positional), None) if self.arguments else None
