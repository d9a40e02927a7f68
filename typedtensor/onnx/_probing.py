"""Finding out whether a trace holds beyond its example.

The model is traced again on other data and at other sizes, and must give the very same graph.
Sizes that the model itself refuses are its limits, and are passed over.
"""

import bisect
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Final

from typedtensor.onnx._errors import ExportError, Place, place_of, refusal, warn
from typedtensor.onnx._inputs import Sizes
from typedtensor.onnx._running import Run
from typedtensor.onnx._sizes import Decision, Size, dims_in, plain, positions_of, recomputed

# How far to look for a size at which a comparison would go the other way, and how far to run.
_NEARBY: Final = 1024
_FAR: Final = [2**power + 1 for power in range(10, 31)]
_LONGEST_AXIS: Final = 4097  # attention takes memory as its square
_MOST_ELEMENTS: Final = 2**22

_REMEDY: Final = (
    "Use tensor ops and arithmetic on sizes, or fix the axis by leaving it out of this input's "
    "dynamic_axes"
)


class RigidAxisError(ExportError):
    """The model takes no other size of an axis than the example's."""

    axis: str


def other_runs(example: Run, trace: Callable[[Sizes], Run]) -> list[Run]:
    """Runs on other data and other sizes, each of which gave the example's graph."""
    prober = _Prober(example, trace)
    runs = prober.first_accepted(None, [0])
    for axis, size in example.sizes.items():
        steps = (1, 2, 4, 8, 16, 32)
        larger = [2 * size + 1 - size % 2, 2 * size, *(size + step for step in steps)]
        smaller = [size // 2, *(size - step for step in steps)]
        found = prober.first_accepted(axis, larger) + prober.first_accepted(axis, smaller)
        if not found:
            raise prober.rigid(axis)
        found += prober.first_accepted(axis, [1])  # where a `try` is likeliest to go the other way
        found += prober.far_out(axis, found[0])
        found += prober.at_turning_points(axis, found[0])
        _warn_of_blind_spots(example, found, axis)
        runs += found
    return runs


def _warn_of_blind_spots(example: Run, runs: list[Run], axis: str) -> None:
    """The graph held at the sizes tried. Say where that tells little of other sizes."""

    def looks(run: Run) -> Counter[tuple[Place | None, tuple[int, ...]]]:
        users = [each for each in run.decisions if each.is_the_users]
        return Counter((each.place, tuple(positions_of(each.outcome))) for each in users)

    doubts = {
        place: run.sizes[axis] for run in runs[::-1] for place, _ in looks(run) - looks(example)
    }
    for place, size in doubts.items():
        warn(
            "the file held at the sizes tried, but may not at all, as this line asks more of the "
            f"sizes at {axis}={size}",
            place,
        )


def _require_no_plain_number(example: Run, run: Run, axis: str) -> None:
    """Equal graphs prove nothing of one: `range(0, t, 512)` gives the same until t is 513."""
    for mine, theirs in _paired(example, run):
        if mine.lets_go and mine.outcome.number != theirs.outcome.number:
            raise refusal(
                f"cannot make {axis} dynamic, as this line makes a plain Python number of it, "
                f"which the file cannot follow. {_REMEDY}",
                mine.place,
            )


class _Prober:
    def __init__(self, example: Run, trace: Callable[[Sizes], Run]) -> None:
        self._example, self._trace = example, trace
        self._tried: set[tuple[str | None, int]] = set(example.sizes.items())
        self._objections: dict[str | None, tuple[int, Exception]] = {}

    def first_accepted(self, axis: str | None, candidates: Iterable[int]) -> list[Run]:
        """The run at the first new size that the model takes, if any. No axis means new data."""
        for size in candidates:
            if (axis, size) in self._tried or (axis is not None and size < 1):
                continue
            self._tried.add((axis, size))
            try:
                run = self._trace({**self._example.sizes, **({axis: size} if axis else {})})
            except ExportError:
                raise
            except Exception as error:
                self._objections.setdefault(axis, (size, error))
                continue
            if run.graph != self._example.graph:
                raise _divergence(self._example, run, axis)
            if axis is not None:
                _require_no_plain_number(self._example, run, axis)
            return [run]
        return []

    def rigid(self, axis: str) -> RigidAxisError:
        """The error for an axis that has turned out to have one size."""
        size, objection = self._objections[axis]
        problem = (
            f"cannot make {axis} dynamic, as the model runs at no other size that was tried than "
            f"{self._example.sizes[axis]}; in dynamic_axes, leave it out, or give one name to axes "
            f"that must agree. At {axis}={size}: {type(objection).__name__}: {objection}"
        )
        error = RigidAxisError(*refusal(problem, place_of(objection)).args)
        error.axis = axis
        return error

    def _reach(self, axis: str, second: Run) -> int:
        """The largest size of an axis that can be afforded."""
        own = self._example.sizes[axis]
        elements = [
            sum(array.size for array in run.feed.values()) for run in (self._example, second)
        ]
        growth = (elements[1] - elements[0]) / (second.sizes[axis] - own)
        return max(2 * own + 1, min(_LONGEST_AXIS, int(_MOST_ELEMENTS / max(growth, 1))))

    def far_out(self, axis: str, second: Run) -> list[Run]:
        """A run at a far larger size, if the model acts on a dim that has not moved with the axis.

        It may yet: `x[:, ::64]` has one column until there are 65 to choose from.
        """
        pairs = _paired(self._example, second)
        if not any(a.is_the_users and dims_in(a.outcome) == dims_in(b.outcome) for a, b in pairs):
            return []
        own, farthest = self._example.sizes[axis], min(self._reach(axis, second), _NEARBY + 1)
        sizes = [
            n for shift in range(6) for n in (farthest >> shift, (farthest >> shift) // own * own)
        ]
        return self.first_accepted(axis, [size for size in sizes if size > 2 * own + 1])

    def at_turning_points(self, axis: str, second: Run) -> list[Run]:
        """Runs at the sizes where a decision, such as `if length > 100`, would go the other way."""
        own, runs, seen = self._example.sizes[axis], list[Run](), set()
        reach = self._reach(axis, second)
        for mine, theirs in _paired(self._example, second):
            dims = (*dims_in(mine.outcome),), (*dims_in(theirs.outcome),)
            if dims[0] == dims[1] or (key := (mine.place, mine.outcome.function, dims)) in seen:
                continue
            seen.add(key)
            for turns in _turning_points(mine, dims, own, second.sizes[axis]):
                within = [n for n in turns if n <= reach]
                if turns and not within:
                    warn(
                        f"the file was not checked at {axis}={turns[0]} or beyond, where this "
                        "line would go another way",
                        mine.place,
                    )
                if not any(run.sizes[axis] in within for run in (second, *runs)):
                    runs += self.first_accepted(axis, within)
        return runs


def _paired(first: Run, second: Run) -> Iterator[tuple[Decision, Decision]]:
    """The decisions that both runs made, side by side. Either may have made others between."""

    def kind(decision: Decision) -> Hashable:
        outcome = decision.outcome
        return decision.place, decision.is_the_users, outcome.function, len(dims_in(outcome))

    waiting = defaultdict[Hashable, deque[Decision]](deque)
    for theirs in second.decisions:
        waiting[kind(theirs)].append(theirs)
    for mine in first.decisions:
        if alike := waiting[kind(mine)]:
            yield mine, alike.popleft()


def _turning_points(
    decision: Decision, dims: tuple[tuple[int, ...], tuple[int, ...]], own: int, other: int
) -> Iterator[list[int]]:
    """Below the example and above it: sizes at which a decision is likely to change.

    These are the nearest such size and, in case the model needs a multiple of something, the next
    multiple of each divisor of the example's. Each dim is taken to be linear in the axis, through
    what it was in two runs.
    """

    def number_at(number: object, size: int, skipped: int = 0) -> Any:
        guesses = [a + (b - a) * (size - own) // (other - own) for a, b in zip(*dims, strict=True)]
        return recomputed(number, (max(n, 1) for n in guesses[skipped:]).__next__)

    def turns(size: int) -> bool:
        try:
            return bool(number_at(decision.outcome, size) != decision.outcome.number)
        except (ArithmeticError, TypeError):
            return False

    def has_crossed(size: int) -> bool:
        """Whether the two sides have met, which `t * 4 == 8000` shows at one size alone."""
        left, right = decision.outcome.operands
        gap = number_at(left, size) - number_at(right, size, len(dims_in(left)))
        return bool(gap * (plain(left) - plain(right)) <= 0)

    distant = {*_FAR, *_constants_in(decision.outcome)}
    with suppress(ArithmeticError, TypeError, ValueError):  # not all decisions have two sides
        distant.add(bisect.bisect_left(range(_FAR[-1]), True, own + 1, key=has_crossed))
    above = sorted({*range(own + 1, own + _NEARBY), *(n for n in distant if n > own)})
    for sizes in (range(own - 1, 0, -1), above):
        if (nearest := next(filter(turns, sizes), None)) is not None:
            outwards = math.ceil if nearest > own else math.floor
            multiples = {outwards(nearest / n) * n for n in range(1, own + 1) if own % n == 0}
            found = filter(turns, {nearest, *multiples} - {0})
            yield sorted(found, key=lambda size: abs(size - own))


def _constants_in(number: object) -> list[int]:
    if isinstance(number, Size) and number.function is not None:
        return [constant for operand in number.operands for constant in _constants_in(operand)]
    return [number] if type(number) is int else []


def _divergence(example: Run, run: Run, axis: str | None) -> ExportError:
    """Say why two runs gave different graphs."""
    node = example.graph.first_difference(run.graph)
    culprit = node or run.graph.first_difference(example.graph)
    if axis is None:
        return refusal(
            "cannot export a model whose graph differs from one call to the next: it keeps state "
            "between calls, or uses a tensor that was computed outside typedtensor's ops",
            culprit.place if culprit else None,
        )
    changed = [a for a, b in _paired(example, run) if a.outcome.number != b.outcome.number]
    earlier = [each for each in changed if node is None or each.time < node.time]
    cause = earlier[-1] if earlier else changed[0] if changed else culprit
    return refusal(
        f"cannot make {axis} dynamic, as the model computes another graph at "
        f"{axis}={run.sizes[axis]} than at {axis}={example.sizes[axis]}: a branch, a loop or a "
        f"plain Python number depends on it. {_REMEDY}",
        cause.place if cause else None,
    )
