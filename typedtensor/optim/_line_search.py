"""A step that meets the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

import math
from collections.abc import Callable
from typing import Final, NamedTuple

from typedtensor._tensor.tensor import Tensor

_DECREASE: Final = 1e-4  # the share of the promised decrease that a step must achieve
_FLATNESS: Final = 0.9  # the share of the first slope that may remain
_RESOLUTION: Final = 1e-9  # a smaller change of the parameters is not worth an evaluation


class Point(NamedTuple):
    """The loss at some distance along a line, its gradient, and its slope along the line."""

    distance: float
    loss: float
    grad: Tensor
    slope: float


class LineSearch:
    """One search from `start`. It may try `retries` distances after the first."""

    def __init__(self, evaluate: Callable[[float], Point], start: Point, retries: int) -> None:
        self._evaluate, self._start, self._retries = evaluate, start, retries
        self._tries = 0

    def run(self, distance: float, speed: float) -> Point:
        """The best point found. `speed` is the most that a parameter moves per unit of distance."""
        last, point = self._start, self._at(distance)
        while self._tries <= self._retries:
            if self._is_too_high(point) or (self._tries > 2 and point.loss >= last.loss):
                return self._zoom(last, point, speed)
            if self._is_flat(point):
                return point
            if point.slope >= 0:
                return self._zoom(last, point, speed)
            nearest = point.distance + 0.01 * (point.distance - last.distance)
            last, point = point, self._at(_cubic_minimum(last, point, nearest, 10 * point.distance))
        return _by_loss(self._start, point)[0]

    def _zoom(self, one: Point, other: Point, speed: float) -> Point:
        """Narrow an interval that holds an acceptable point."""
        best, worst = _by_loss(one, other)
        has_crept = False
        while self._tries <= self._retries:
            near, far = sorted((best.distance, worst.distance))
            if (far - near) * speed < _RESOLUTION:
                break
            distance = _cubic_minimum(best, worst, near, far)
            # A try close to an end shrinks the interval little, so there are no two in a row.
            margin = 0.1 * (far - near)
            inside = min(max(distance, near + margin), far - margin)
            has_crept = inside != distance and near < distance < far and not has_crept
            point = self._at(distance if has_crept else inside)
            if self._is_too_high(point) or point.loss >= best.loss:
                best, worst = _by_loss(best, point)
            elif self._is_flat(point):
                return point
            else:
                is_past = point.slope * (worst.distance - best.distance) >= 0
                best, worst = point, best if is_past else worst
        return best

    def _at(self, distance: float) -> Point:
        self._tries += 1
        return self._evaluate(distance)

    def _is_too_high(self, point: Point) -> bool:
        """Whether the loss fell too little, or is NaN."""
        return not point.loss <= self._start.loss + _DECREASE * point.distance * self._start.slope

    def _is_flat(self, point: Point) -> bool:
        return abs(point.slope) <= -_FLATNESS * self._start.slope


def _by_loss(one: Point, other: Point) -> tuple[Point, Point]:
    return (other, one) if other.loss < one.loss else (one, other)


def _cubic_minimum(one: Point, other: Point, low: float, high: float) -> float:
    """Where the cubic through two points is least, within bounds, or else halfway between those."""
    a, b = (one, other) if one.distance <= other.distance else (other, one)
    width = b.distance - a.distance
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = math.sqrt(bend * bend - a.slope * b.slope)
        least = b.distance - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):  # it has no minimum
        least = math.nan
    return (low + high) / 2 if math.isnan(least) else min(max(least, low), high)
