"""Checks of the numbers that configure optimizers, schedules and loaders."""

import math
from numbers import Integral, Real


def require_at_least_zero(**options: float) -> None:
    """Refuse an option that is negative, infinite or NaN."""
    for name, value in options.items():
        _require_number(name, value)
        if not 0 <= value < math.inf:
            raise ValueError(f"{name} must be finite and at least 0, got {value}")


def require_above_zero(**options: float) -> None:
    """Refuse an option that is 0, negative or NaN."""
    for name, value in options.items():
        _require_number(name, value)
        if not value > 0:
            raise ValueError(f"{name} must be above 0, got {value}")


def require_fraction(**options: float) -> None:
    """Refuse an option outside 0 to 1."""
    for name, value in options.items():
        _require_number(name, value)
        if not 0 <= value <= 1:
            raise ValueError(f"{name} must be from 0 to 1, got {value}")


def require_count(least: int, **options: object) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    for name, value in options.items():
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
            raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}")


def require_one_of(*choices: str | None, **options: object) -> None:
    """Refuse an option that is not among some choices."""
    for name, value in options.items():
        if value not in choices:
            raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}")


def _require_number(name: str, value: object) -> None:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {type(value).__name__}")
