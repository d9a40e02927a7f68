"""Putting one call's demands to the solver."""

from collections.abc import Iterator, Mapping, Sequence

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.solver import Demand, Solver
from typedtensor._analysis.inference.values import DTypeVariable, Value, Variadic
from typedtensor._contracts.demands import Choice, Requirement
from typedtensor._rules.errors import DTypeError, OpError
from typedtensor._rules.sizes.dims import Symbol, Symbolic, symbols_of


def met(requirements: Sequence[Requirement], known: Mapping[Symbol, Value]) -> Solver:
    """A solver that has met them all, given what is known already. Raises the solver's error."""
    demands = [each for each in requirements if isinstance(each, Demand)]
    solver = Solver({*known, *_symbols_in(demands)}, Premises())
    solver.solved.update(known)
    while True:  # a size that was worked out may give away another
        count = len(solver.solved)
        solver.meet(demands)
        if len(solver.solved) in (count, len(solver.variables)):
            break
    for choice in (each for each in requirements if isinstance(each, Choice)):
        solver = _first_met(choice, demands, solver.solved)
    return solver


def _first_met(choice: Choice, others: list[Demand], known: Mapping[Symbol, Value]) -> Solver:
    errors = []
    for option in choice.options:
        try:
            return met([*option, *others], known)
        except OpError as error:
            errors.append(error)
    # The member that has the right dtype is likeliest to be the one that was meant.
    raise min(errors, key=lambda error: isinstance(error, DTypeError))


def _symbols_in(demands: Sequence[Demand]) -> Iterator[Symbol]:
    for part in (part for demand in demands for part in values.parts(demand.wanted)):
        if isinstance(part, DTypeVariable | Variadic):
            yield part.symbol
        elif isinstance(part, Symbolic):
            yield from symbols_of(part)
