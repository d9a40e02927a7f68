"""Slices whose bounds may be symbolic, and how much of a dim they keep."""

from typing import NamedTuple

from typedtensor._rules.dtypes import Bool, Integer
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.sizes.dims import Dim, Opaque, Symbolic, Unknown, less
from typedtensor._rules.spec import Spec, as_dim, require_dtype


class Slice(NamedTuple):
    """A `slice` whose parts may be symbolic."""

    start: Dim | Spec | None = None
    stop: Dim | Spec | None = None
    step: Dim | Spec | None = None


def sliced(size: Dim, key: Slice) -> Dim:
    """How many elements a slice takes from a dim."""
    start, stop, step = map(_bound, key)
    step = 1 if step is None else step
    if less(step, 1):
        raise ShapeError(f"needs a positive step, got {step}; use flip to reverse")
    if isinstance(size, Unknown):
        return Unknown()
    match size, start, stop, step:
        case int(size), int() | None as start, int() | None as stop, int(step):
            return len(range(size)[start:stop:step])
    first = 0 if start is None else _position(start, size)
    last = size if stop is None else _position(stop, size)
    return 0 if less(last, first) else (last - first + step - 1) // step


def _bound(part: Dim | Spec | float | Opaque | None) -> Dim | None:
    if isinstance(part, Spec):
        require_dtype(part.dtype, (Bool, Integer), "integers as the bounds of a slice")
        return Unknown()
    if isinstance(part, float | Opaque):
        raise DTypeError("needs integers as the bounds of a slice, got a float; divide with //")
    return None if part is None else as_dim(part)


def _position(bound: Dim, size: Dim) -> Dim:
    """Where a slice's bound falls. One that is symbolic, or on a symbolic dim, is in range."""
    if isinstance(bound, Symbolic):
        signs = {coefficient > 0 for monomial, coefficient in bound.terms if monomial}
        return size + bound if signs == {False} else bound
    return size + bound if less(bound, 0) else bound
