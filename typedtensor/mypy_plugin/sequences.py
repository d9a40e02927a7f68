"""Indexing and unpacking the plugin's tuples, which may hold runs of unknown length."""

from collections.abc import Sequence

from typedtensor._rules.dims import Dim
from typedtensor._rules.indexing import Slice
from typedtensor.mypy_plugin import values
from typedtensor.mypy_plugin.values import ANYTHING, Run, Value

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
        if literal and (key.step is None or (key.step != 0 and values.is_fixed(items))):
            if all(_is_reachable(items, part) for part in bounds[:2] if part is not None):
                return tuple(items[slice(*bounds)])
        return values.any_number_of(values.item_of(items))
    if type(key) is int and _is_reachable(items, key + 1 if key >= 0 else key):
        return items[key] if -len(items) <= key < len(items) else ANYTHING
    return ANYTHING


def unpacked(items: Sequence[Value], position: int, count: int, star: int | None) -> Value:
    """What the target at `position`, of `count` targets, gets. `star` is where a `*rest` is."""
    if position == star:
        return subscripted(items, Slice(position, position + 1 - count or None))
    from_the_end = star is not None and position > star
    found = subscripted(items, position - count if from_the_end else position)
    return subscripted(items, position - count) if found is ANYTHING and star is None else found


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
