"""What the conditions on the way to a piece of code say of sizes and dtypes there.

After `assert e % h == 0`, `H * (E // H)` is `E`. Under `if n == 1:`, `N` is 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from typedtensor._analysis.inference.values import DTypeVariable, Value
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Dim, Symbol, Symbolic, substituted
from typedtensor._rules.sizes.divisibility import Division


@dataclass(frozen=True)
class Premises:
    """What is known to hold at one place."""

    is_dead: bool = False  # no run gets here
    ruled_out: frozenset[tuple[DTypeVariable, DType]] = frozenset()
    same_dtypes: frozenset[tuple[DTypeVariable, DTypeVariable]] = frozenset()
    has_remainder: bool = False  # a test with `%` has found that a division is not even
    even: frozenset[Division] = frozenset()
    not_negative: frozenset[Symbolic] = frozenset()

    def __or__(self, other: "Premises") -> "Premises":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Premises(*(mine | theirs for mine, theirs in pairs))

    def __and__(self, other: "Premises") -> "Premises":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Premises(*(mine & theirs for mine, theirs in pairs))

    @property
    def sizes(self) -> dict[Symbol, Dim]:
        """The symbols that equal other sizes here."""
        found: dict[Symbol, Dim] = {}
        for zero in sorted((n for n in self.not_negative if -n in self.not_negative), key=repr):
            gap = substituted(zero, found)
            for monomial, coefficient in gap.terms if isinstance(gap, Symbolic) else ():
                if coefficient == 1 and len(monomial) == 1 and isinstance(monomial[0], Symbol):
                    solution = {monomial[0]: Symbolic.of(monomial[0]) - gap}
                    found = {each: substituted(n, solution) for each, n in found.items()} | solution
                    break
        return found

    def resolved(self, size: Dim) -> Dim:
        """A size with what its symbols equal here in their place."""
        return substituted(size, self.sizes) if self.not_negative else size

    def dtypes_of(self, dtype: DType | DTypeVariable) -> tuple[DType, ...]:
        """What a dtype, or a TypeVar for one, may be here."""
        if isinstance(dtype, DType):
            return (dtype,)
        alike = self._alike(dtype)
        possible = tuple(
            member
            for member in dtype.members
            if all(
                member in each.members and (each, member) not in self.ruled_out for each in alike
            )
        )
        return possible or dtype.members  # an assert that always fails excuses nothing

    def dtypes_agree(self, left: DType | DTypeVariable, right: DType | DTypeVariable) -> bool:
        """Whether two dtypes are certainly the same here."""
        if isinstance(left, DTypeVariable) and right in self._alike(left):
            return True
        return len({*self.dtypes_of(left), *self.dtypes_of(right)}) == 1

    def admits(self, dtypes: Mapping[Any, Value]) -> bool:
        """Whether TypeVars may have these dtypes together."""
        return all(
            dtypes[left] is dtypes[right]
            for left in dtypes
            if self.same_dtypes and isinstance(left, DTypeVariable)
            for right in self._alike(left) & dtypes.keys()
        )

    def _alike(self, variable: DTypeVariable) -> set[DTypeVariable]:
        alike = {variable}
        for _ in self.same_dtypes:
            alike.update(*[pair for pair in self.same_dtypes if not alike.isdisjoint(pair)])
        return alike
