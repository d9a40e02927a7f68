"""An op as an object, with its rule and its traits, and the one table of them all."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Final, TypeAlias

from typedtensor._rules.memory import NEVER, Viewing, Writes
from typedtensor._tensor.result_layouts import Layout, row_major

Rule: TypeAlias = Callable[..., object]


class Trait(enum.Flag):
    """What is true of an op, and in which forms users reach it."""

    FUNCTION = enum.auto()  # it is `tt.name`
    METHOD = enum.auto()  # it is `Tensor.name`
    IN_PLACE = enum.auto()  # `Tensor.name_` is derived from it
    WRITES_INPUT = enum.auto()  # it always writes into its first argument
    READS_VALUES = enum.auto()  # it hands a tensor's elements to Python or to another library
    RANDOM = enum.auto()  # it draws random numbers
    UNSET = enum.auto()  # its result's elements are not set
    FROM_DATA = enum.auto()  # given only Python's or numpy's data, it makes a constant
    BORROWS = enum.auto()  # its result may be on the caller's memory
    # It is written wholly in other ops, and looks at no array to choose among them. So an observer
    # that does not know it may follow those instead.
    COMPOSED = enum.auto()


FUNCTION: Final = Trait.FUNCTION
METHOD: Final = Trait.METHOD
PUBLIC: Final = FUNCTION | METHOD
IN_PLACE: Final = Trait.IN_PLACE
WRITES_INPUT: Final = Trait.WRITES_INPUT
READS_VALUES: Final = Trait.READS_VALUES
RANDOM: Final = Trait.RANDOM
UNSET: Final = Trait.UNSET
FROM_DATA: Final = Trait.FROM_DATA
BORROWS: Final = Trait.BORROWS
COMPOSED: Final = Trait.COMPOSED
NO_TRAITS: Final = Trait(0)


_signature: Final = cache(inspect.signature)


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """One operation on tensors, and all that the rest of the library needs to know of it."""

    name: str
    function: Callable[..., Any]  # the body, which asks the rule and computes
    rule: Rule | None  # None where the data alone decides what it gives
    traits: Trait = NO_TRAITS
    # Its public spellings, if they are not just its name. An operator is always a method.
    names: tuple[str, ...] = ()
    layout: Layout = row_major
    view: Viewing = NEVER
    writes: Writes | None = None  # for an op that writes, other than by `WRITES_INPUT`
    anywhere: str | None = None  # the parameters whose tensors may be on any device
    indices: str | None = None  # a parameter whose tensors may be on the CPU as well
    # Turns the function into the method for its operators, where those do more.
    as_operator: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None

    @property
    def key(self) -> str:
        """Its name in `OPS`. Outside the core that starts with its package: "nn.relu"."""
        package = self.function.__module__.split(".")[1]
        return self.name if package.startswith("_") else f"{package}.{self.name}"

    @property
    def signature(self) -> inspect.Signature:
        """Its parameters."""
        return _signature(self.function)

    @property
    def plain(self) -> Op:
        """The op that this is the in-place form of, or else itself."""
        return OPS.get(self.key.removesuffix("_"), self) if WRITES_INPUT in self.traits else self

    def written(self, arguments: Mapping[str, Any]) -> list[Any]:
        """The arguments that a call writes into, given them by name: tensors, lists, or None."""
        if WRITES_INPUT in self.traits:
            return [arguments["input"]]
        names = () if self.writes is None else self.writes.of_call(arguments)
        return [arguments.get(name) for name in names]

    def __repr__(self) -> str:
        return f"<op {self.name}>"


OPS: Final[dict[str, Op]] = {}


def register(op: Op) -> Op:
    """Enter an op in `OPS`."""
    if OPS.setdefault(op.key, op) is not op:
        raise ValueError(f"there are two ops called {op.key}")
    return op
