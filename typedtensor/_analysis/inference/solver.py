"""Solving for the dtypes, sizes and shapes that a signature leaves open."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import AnyDType, DTypeVariable, Run, Value, Variadic
from typedtensor._rules.dtypes import DType, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.patterns import bare_symbol
from typedtensor._rules.sizes.dims import (
    Dim,
    Symbol,
    Symbolic,
    Unknown,
    differ,
    exact_quotient,
    substituted,
    symbols_of,
)
from typedtensor._rules.sizes.divisibility import Division, closing
from typedtensor._rules.spec import Spec


class Demand(NamedTuple):
    """That a tensor, a size or a dtype be what a parameter's type says."""

    parameter: str
    wanted: Value
    given: Value


class Solver:
    """Finds values for `variables` that meet the demands put to it."""

    def __init__(self, variables: Collection[Symbol], premises: Premises) -> None:
        self.variables, self.premises = variables, premises
        self.solved: dict[Symbol, Value] = {}
        self.divisions: set[Division] = set()  # those that must come out even to meet them

    def meet(self, demands: Sequence[Demand]) -> None:
        """Solve what these demands decide, or raise an OpError for the first that cannot be met."""
        pairs = [pair for demand in demands for pair in _paired(demand)]
        for wanted, given in pairs:
            self._bind(wanted, given)
        # A size that stands alone says more than one that has to be worked out.
        for wanted, given in pairs:
            if isinstance(wanted, Symbolic):
                self._work_out(wanted, given)
        for demand in demands:
            self._check(demand)

    def _bind(self, wanted: Value, given: Value) -> None:
        symbol = (
            wanted.symbol if isinstance(wanted, DTypeVariable | Variadic) else bare_symbol(wanted)
        )
        is_known = not any(isinstance(part, Run) for part in values.parts(given))
        if (
            symbol
            and symbol in self.variables
            and is_known
            and not isinstance(given, Unknown | AnyDType)
        ):
            self.solved.setdefault(symbol, given)

    def _work_out(self, wanted: Symbolic, given: Dim) -> None:
        """Solve `a*X + b = given`, where X is the one size still open."""
        unsolved = [s for s in symbols_of(wanted) if s in self.variables and s not in self.solved]
        if len(unsolved) != 1 or unsolved[0] not in wanted.factors:
            return
        at = [substituted(wanted, self.solved | {unsolved[0]: n}) for n in (0, 1, 2)]
        slope, rest = at[1] - at[0], given - at[0]
        if isinstance(slope, Unknown) or isinstance(rest, Unknown):
            return
        if slope != 0 and at[2] - at[1] == slope:
            exact = exact_quotient(rest, slope)
            self.solved[unsolved[0]] = rest // slope if exact is None else exact

    def _check(self, demand: Demand) -> None:
        name, written, given = demand
        wanted = self.resolved(written)
        if values.is_size(wanted):
            if self._differ(wanted, given):
                raise ShapeError(f"needs {name} with size {wanted}, got {given}")
        elif not isinstance(wanted, Spec):
            self._check_dtype(name, written, given)
        else:
            self._check_dtype(name, written.dtype, given.dtype)
            pairs = _paired_dims(wanted.shape, given.shape)
            if pairs is None or any(self._differ(*pair) for pair in pairs):
                shown = values.show(tuple(self._dims(written.shape, keep_open=True)))
                raise ShapeError(f"needs {name} of shape {shown}, got {values.show(given.shape)}")

    def _differ(self, wanted: Value, given: Value) -> bool:
        if isinstance(wanted, Variadic):
            return given != (wanted,) and not any(isinstance(dim, Run) for dim in given)
        if isinstance(wanted, Run):
            return False
        gap = self.premises.resolved(wanted - given)
        self.divisions |= closing(gap)
        return differ(gap, 0)

    def _check_dtype(self, name: str, written: Value, given: Value) -> None:
        if isinstance(given, AnyDType):
            return
        is_open = isinstance(written, DTypeVariable) and written.symbol in self.variables
        if is_open and not set(self.premises.dtypes_of(given)) <= set(written.members):
            allowed = ", ".join(map(show_dtype, written.members))
            raise DTypeError(f"needs {name} of one of {allowed}, got {_show_dtype(given)}")
        wanted = self.resolved(written)
        if not isinstance(wanted, AnyDType) and not self.premises.dtypes_agree(wanted, given):
            fix = f"; convert it with .to(tt.{wanted.name})" if isinstance(wanted, DType) else ""
            raise DTypeError(
                f"needs {name} of {_show_dtype(wanted)}, got {_show_dtype(given)}{fix}"
            )

    def resolved(self, value: Value) -> Value:
        """A value with the solutions, or else unknowns, in place of the variables."""
        if isinstance(value, Spec):
            return values.tensor(self.resolved(value.dtype), self._dims(value.shape))
        if values.is_sequence(value):
            return tuple(self._dims(value))
        if isinstance(value, DTypeVariable) and value.symbol in self.variables:
            return self.solved.get(value.symbol, AnyDType())
        if isinstance(value, Symbolic):
            return substituted(value, {each: Unknown() for each in self.variables} | self.solved)
        return value

    def _dims(self, dims: Sequence[Value], *, keep_open: bool = False) -> Iterator[Value]:
        for dim in dims:
            if isinstance(dim, Variadic) and dim.symbol in self.variables:
                yield from self.solved.get(dim.symbol, (dim,) if keep_open else values.any_shape())
            else:
                yield substituted(dim, self.solved) if keep_open else self.resolved(dim)


def _show_dtype(dtype: Value) -> str:
    return dtype.symbol.name if isinstance(dtype, DTypeVariable) else show_dtype(dtype)


def _paired(demand: Demand) -> list[tuple[Value, Value]]:
    _, wanted, given = demand
    if not isinstance(wanted, Spec):
        return [(wanted, given)]
    return [(wanted.dtype, given.dtype), *(_paired_dims(wanted.shape, given.shape) or ())]


def _paired_dims(
    wanted: Sequence[Value], given: Sequence[Value]
) -> list[tuple[Value, Value]] | None:
    """Pair up dims from both ends; a `*Ts` is paired with all between. None if they cannot be."""
    pairs: list[tuple[Value, Value]] = []
    wanted, given = list(wanted), list(given)
    for end in (0, -1):
        while wanted and given and values.is_fixed((wanted[end], given[end])):
            pairs.append((wanted.pop(end), given.pop(end)))
    if len(wanted) == 1 and not values.is_fixed(wanted):
        return [*pairs, (wanted[0], tuple(given))]
    if any(isinstance(dim, Run) for dim in (*wanted, *given)):
        return pairs if wanted or len(given) == 1 else None
    return None if wanted or given else pairs
