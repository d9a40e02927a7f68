"""Using one result for another call of the same outline.

An unknown size is equal to itself, which is how `x.view(x.size(0), -1)` cancels it. So the result
must take on the unknown sizes of the new arguments, and have new ones where it made its own.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import Value
from typedtensor._rules.sizes.dims import Unknown


def unknowns(value: Value) -> list[Unknown]:
    """The unknown sizes in some tuples, in order."""
    if isinstance(value, tuple):
        return [size for each in value if type(each) is not int for size in unknowns(each)]
    return [value] if isinstance(value, Unknown) else []


def carrying(old: Sequence[Unknown], new: Sequence[Unknown]) -> Callable[[Value], Value]:
    """What turns a result for the old arguments into one for the new."""
    counterparts = defaultdict(Unknown, zip(old, new, strict=True))

    def carried(value: Value) -> Value:
        if isinstance(value, tuple):
            return values.rebuilt(value, map(carried, value))
        is_carried = type(value) is Unknown or (
            isinstance(value, Unknown) and value in counterparts
        )
        return counterparts[value] if is_carried else value

    return carried
