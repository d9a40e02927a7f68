"""Running an elementwise numpy function in one threaded pass over memory.

The function is called once, on terms, and what it does to them becomes the steps of a formula.
So it must depend on nothing but its operands and the constants that it closes over.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import FunctionType, ModuleType, NoneType
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cpu.extension import native
from typedtensor._backend.cpu.terms import Loop, Term, selected
from typedtensor._rules.dtypes import DType

# A ufunc or None, the number of a loop, and the slots of its arguments and its result.
Step: TypeAlias = tuple[np.ufunc | None, int, tuple[int, ...]]

_MOST_SLOTS: Final = 64  # as in kernels/cpu/formula.h
_MOST_KEPT: Final = 4096
_THEMSELVES: Final = (FunctionType, ModuleType, np.ufunc, int, bool, str, NoneType)


class Formula(NamedTuple):
    """Its slots hold the operands, the `constants`, the results, and then what lies between."""

    steps: tuple[Step, ...]
    constants: tuple[Array, ...]
    dtypes: tuple[np.dtype[Any], ...]  # of the results
    gives_tuple: bool


class Bound(NamedTuple):
    """A function with a constant for its first argument. It is looked up faster than a closure."""

    function: Callable[..., Any]
    constant: str | np.dtype[Any]

    def __call__(self, *operands: Any) -> Any:
        """Call the function."""
        return self.function(self.constant, *operands)


Function: TypeAlias = Callable[..., Any] | Bound


class _Listing:
    """The terms that some results need, in order, with each repeated one found once."""

    def __init__(self, operands: Sequence[Term]) -> None:
        self.constants: list[Array] = []
        self.steps: list[tuple[Loop, tuple[Hashable, ...], Hashable]] = []
        self.slots: dict[Hashable, int] = {place: place for place in range(len(operands))}
        self._names: dict[int, Hashable] = {id(term): at for at, term in enumerate(operands)}
        self._done: dict[Hashable, Hashable] = {}

    def name(self, term: Term) -> Hashable:
        """What stands for a term's values."""
        if id(term) not in self._names:
            self._names[id(term)] = self._new_name(term)
        return self._names[id(term)]

    def _new_name(self, term: Term) -> Hashable:
        if term.constant is not None:
            if (name := term.constant.tobytes()) not in self.slots:
                self.slots[name] = len(self.slots)
                self.constants.append(term.constant)
            return name
        arguments = tuple(map(self.name, term.arguments))
        if term.loop is None:
            return arguments[0]
        if (work := (term.loop, arguments)) not in self._done:
            self._done[work] = f"step {len(self.steps)}"
            self.steps.append((*work, self._done[work]))
        return self._done[work]

    def numbered(self, results: Sequence[Hashable]) -> tuple[Step, ...]:
        """The steps with slots for names. A slot is used again once nothing more will read it."""
        slots = self.slots | {name: at for at, name in enumerate(results, len(self.slots))}
        last_reader = {name: result for _, arguments, result in self.steps for name in arguments}
        fixed, free, steps = len(slots), list(range(_MOST_SLOTS - 1, len(slots) - 1, -1)), []
        for loop, arguments, result in self.steps:
            if not free:
                raise TypeError("the formula needs too many slots")
            if result not in slots:
                slots[result] = free.pop()
            steps.append((*loop, tuple(slots[name] for name in (*arguments, result))))
            spent = {slots[name] for name in arguments if last_reader[name] == result}
            free += [slot for slot in spent if slot >= fixed]
        return tuple(steps)


def _traced(function: Function, dtypes: Sequence[np.dtype[Any]]) -> Formula:
    operands = list(map(Term, dtypes))
    given = function(*operands)
    listing, names, copies = _Listing(operands), list[Hashable](), []
    for result in (results := given if type(given) is tuple else (given,)):
        if not isinstance(result, Term):
            raise TypeError("the function's result does not come from its operands")
        copies.append(result)  # names go by `id`, so no term may be freed
        while (name := listing.name(copies[-1])) in listing.slots or name in names:
            copies.append(selected(True, copies[-1], copies[-1]))  # it needs a step of its own
        names.append(name)
    result_dtypes = tuple(result.dtype for result in results)
    return Formula(
        listing.numbered(names), tuple(listing.constants), result_dtypes, results is given
    )


def _identity(value: Any) -> Hashable:
    """What two functions or constants have in common only if they do the same."""
    kind: Any = type(value)
    if kind is FunctionType and "<locals>" in value.__qualname__:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, *map(_identity, (*cells, *(value.__defaults__ or ())))
    if kind is partial:
        return tuple(map(_identity, (value.func, *value.args, *value.keywords.items())))
    if kind is tuple:
        return kind, *map(_identity, value)
    if kind is float or kind is complex or isinstance(value, np.generic):
        return kind, repr(value)  # the zeros differ, and NaN is itself
    if kind in _THEMSELVES or isinstance(value, DType):
        return kind, value
    raise TypeError(f"a formula cannot close over {kind.__name__}")


_known: Final[dict[Hashable, Formula | None]] = {}


def formula_for(function: Function, operands: Sequence[Any]) -> Formula | None:
    """The formula of a function, or None if it does more than a formula can."""
    dtypes = [each.dtype for each in operands]
    if (found := _known.get((function, *dtypes))) is not None:
        return found
    try:
        is_lasting = type(function) in (np.ufunc, Bound) or (
            type(function) is FunctionType and "<locals>" not in function.__qualname__
        )
        key = (function if is_lasting else _identity(function), *dtypes)
    except TypeError:
        return None
    if (found := _known.get(key)) is None and key not in _known:
        if len(_known) >= _MOST_KEPT:
            _known.clear()
        try:
            found = _traced(function, dtypes)
        except (TypeError, AttributeError):
            found = None
        _known[key] = found
    return found


def with_constants(operands: Sequence[Any], formula: Formula) -> tuple[Array, ...]:
    """The arrays that a formula reads. One on a GPU stays there, and makes the kernel decline."""
    arrays = [np.asarray(each) if isinstance(each, np.generic) else each for each in operands]
    return (*arrays, *formula.constants)


def compute(function: Function, *operands: Any) -> Any:
    """`function(*operands)` of arrays and numpy's scalars, or None if no formula can do it."""
    if Term in map(type, operands):  # it is part of a longer formula
        return function(*operands)
    if (formula := formula_for(function, operands)) is None:
        return None
    results = native.compute(formula.steps, with_constants(operands, formula), formula.dtypes)
    return results if results is None or formula.gives_tuple else results[0]


def compute_into(target: Array, function: Function, *operands: Any) -> Array | None:
    """`compute` into a target, which may be one of the operands. Returns the target, or None."""
    if (formula := formula_for(function, operands)) is None or formula.dtypes != (target.dtype,):
        return None
    is_done = native.compute_into(formula.steps, with_constants(operands, formula), target)
    return target if is_done else None
