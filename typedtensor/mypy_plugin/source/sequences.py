"""Indexing and unpacking the plugin's tuples, which may hold runs of unknown length."""

from collections.abc import Sequence

from mypy import nodes

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._rules.sizes.dims import Dim, Unknown
from typedtensor._rules.slices import Slice

_LONGEST_SPELLED_OUT = 64


def _is_reachable(items: Sequence[Value], position: int) -> bool:
    """Whether there is no run between a position and the end that it counts from."""
    passed = items[:position] if position >= 0 else items[position:]
    return values.is_fixed(items) or (len(passed) == abs(position) and values.is_fixed(passed))


def subscripted(items: Sequence[Value], key: Value) -> Value:
    """`items[key]`."""
    if isinstance(key, Slice):
        bounds: list[Value] = list(key)
        literal = all(part is None or type(part) is int for part in bounds)
        steppable = key.step is None or (key.step != 0 and values.is_fixed(items))
        ends = [part for part in bounds[:2] if part is not None]
        if literal and steppable and all(_is_reachable(items, end) for end in ends):
            return tuple(items[slice(*bounds)])
        return values.any_number_of(values.item_of(items))
    if type(key) is int and _is_reachable(items, key + 1 if key >= 0 else key):
        return items[key] if -len(items) <= key < len(items) else ANYTHING
    return ANYTHING


def unpacked(value: Value, pattern: nodes.Expression, target: nodes.Expression) -> Value:
    """What one target gets when a value is unpacked into a pattern that holds it."""
    if pattern is target:
        return value
    if isinstance(pattern, nodes.StarExpr):
        return unpacked(value, pattern.expr, target)
    if isinstance(pattern, nodes.TupleExpr | nodes.ListExpr) and values.is_sequence(value):
        for position, each in enumerate(pattern.items):
            found = unpacked(_share(value, pattern.items, position), each, target)
            if found is not ANYTHING:
                return found
    return ANYTHING


def _share(items: Sequence[Value], targets: Sequence[nodes.Expression], position: int) -> Value:
    from_the_end = position - len(targets)
    stars = [i for i, each in enumerate(targets) if isinstance(each, nodes.StarExpr)]
    if position in stars:
        return subscripted(items, Slice(position, from_the_end + 1 or None))
    if stars:
        return subscripted(items, position if position < stars[0] else from_the_end)
    found = subscripted(items, position)
    return subscripted(items, from_the_end) if found is ANYTHING else found


def grown(
    items: tuple[Value, ...], added: tuple[Value, ...], times: Dim, *, in_loop: bool
) -> tuple[Value, ...]:
    """A list after a statement has added to it a number of times."""
    if not in_loop or not added:
        return items + repeated(added, times)
    # Statements in one loop take turns, so their items make one run.
    earlier = items[-1:] if items and isinstance(items[-1], Run) else ()
    [run] = repeated((*earlier, *added), Unknown())
    count = values.length(earlier) + values.length(added) * times
    return (*items[: len(items) - len(earlier)], Run(run.item, count))


def repeated(items: Sequence[Value], times: Dim) -> tuple[Value, ...]:
    """`items * times`."""
    if (
        isinstance(times, int)
        and times * len(items) <= _LONGEST_SPELLED_OUT
        and values.is_fixed(items)
    ):
        return tuple(items) * times
    kinds = [each.item if isinstance(each, Run) else each for each in items]
    return (Run(values.one_of(kinds), values.length(items) * times),) if items else ()
