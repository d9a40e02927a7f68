"""Sizes: plain integers, polynomials in named symbols, or unknown.

All three add, subtract, multiply and floor-divide with each other. They have no order, and `==`
compares only how they are written, so rules ask `differ` and `less`, which are true when certain.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, Final, NoReturn, TypeAlias

# A size that takes more terms and factors than this to write becomes unknown. Each stage of
# "pad to even, then pool" mentions the size before it three times, so there is no other bound.
_LONGEST: Final = 100
_DIVISIBLE: Final = 2**16 * math.lcm(*range(1, 33)) ** 2  # by whatever a model divides by


class Undecided(Exception):  # noqa: N818 - a request to the plugin, not an error
    """A rule needs a value that is not known statically.

    The plugin runs the rule again with each candidate in place of `subject`, and keeps what the
    answers have in common. With no candidates it falls back on the op's declared type.
    """

    def __init__(self, subject: Hashable, candidates: Sequence[object] = ()) -> None:
        self.subject = subject
        self.candidates = candidates


class UngrantedGap(Exception):  # noqa: N818 - likewise a request
    """A rule can go on only if `gap` is zero, as `E - H*(E//H)` is where H divides E.

    The plugin runs the rule again with that assumed, and so learns what the op demands.
    """

    def __init__(self, gap: Symbolic) -> None:
        self.gap = gap


@dataclass(frozen=True, eq=False)
class Opaque:
    """A float, complex number or string of which only the type is known."""

    kind: type

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Opaque):
            raise Undecided(self)
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> NoReturn:
        raise Undecided(self)


class Unknown:
    """An integer that is not tracked. Arithmetic on it gives another."""

    def _absorb(self, _: Dim = 0) -> Unknown:
        return Unknown()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb

    def __bool__(self) -> NoReturn:
        raise Undecided(self)

    def __repr__(self) -> str:
        return "?"


@dataclass(frozen=True)
class Assumptions:
    """What a rule may take for granted. It travels with each symbol of the rule's arguments."""

    equal: frozenset[tuple[Symbol, Dim]] = frozenset()  # N and 1, under `if n == 1:`
    granted_gaps: frozenset[Symbolic] = frozenset()


@dataclass(frozen=True)
class Symbol:
    """A size with a name. `identity` tells apart symbols that share one.

    A TypeVar equals no other size. A free symbol, such as an `int` argument, may equal any.
    """

    name: str
    identity: Hashable = None
    assumptions: Assumptions | None = None
    is_free: bool = False

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Quotient:
    """A floor division that does not simplify."""

    numerator: int | Symbolic
    denominator: int | Symbolic

    def __repr__(self) -> str:
        numerator, denominator = (
            text if text.isidentifier() or text.isdigit() else f"({text})"
            for text in (repr(self.numerator), repr(self.denominator))
        )
        return f"{numerator}//{denominator}"


Factor: TypeAlias = Symbol | Quotient
Monomial: TypeAlias = tuple[Factor, ...]


@dataclass(frozen=True)
class Symbolic:
    """A polynomial that is not constant, in one normal form: equal polynomials compare equal."""

    terms: tuple[tuple[Monomial, int], ...]

    @classmethod
    def of(cls, factor: Factor) -> Symbolic:
        """The polynomial that is just `factor`."""
        return cls((((factor,), 1),))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.terms)

    def __reduce__(self) -> tuple[object, ...]:
        return Symbolic, (self.terms,)  # another process has other hashes

    @property
    def factors(self) -> set[Factor]:
        """Every symbol and quotient that the terms multiply."""
        return {factor for monomial, _ in self.terms for factor in monomial}

    @cached_property
    def length(self) -> int:
        """How many terms and factors it is written with, those inside quotients included."""
        factors = [factor for monomial, _ in self.terms for factor in monomial]
        quotients = [each for each in factors if isinstance(each, Quotient)]
        inner = [size for each in quotients for size in (each.numerator, each.denominator)]
        nested = sum(size.length for size in inner if isinstance(size, Symbolic))
        return len(self.terms) + len(factors) + nested

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, Unknown):
            return Unknown()
        return _bounded(polynomial([*self.terms, *terms_of(other)]))

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, Unknown):
            return Unknown()
        terms = ((left + right, a * b) for left, a in self.terms for right, b in terms_of(other))
        return _bounded(polynomial(terms))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        if isinstance(other, Unknown) or other == 0:
            return Unknown()
        if (quotient := exact_quotient(self, other)) is not None:
            return quotient
        if isinstance(other, int):
            return _divided_by_constant(self, other) if other > 0 else -self // -other
        if (shared := _common_factor(self, other)) != 1:
            numerator, denominator = exact_quotient(self, shared), exact_quotient(other, shared)
            assert numerator is not None
            assert denominator is not None
            return numerator // denominator
        return _bounded(Symbolic.of(Quotient(self, other)))

    def __rfloordiv__(self, other: int) -> Dim:
        return _bounded(Symbolic.of(Quotient(other, self))) if other else 0

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: int) -> Dim:
        return other - other // self * self

    def __bool__(self) -> NoReturn:
        raise Undecided(self)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """Terms are sorted by theirs, so it is often asked for."""
        text = "".join(_show_term(monomial, coefficient) for monomial, coefficient in self.terms)
        return text.removeprefix("+")


Dim: TypeAlias = int | Symbolic | Unknown
Dims: TypeAlias = tuple[Dim, ...]


def _bounded(dim: int | Symbolic) -> Dim:
    return Unknown() if isinstance(dim, Symbolic) and dim.length > _LONGEST else dim


def _show_term(monomial: Monomial, coefficient: int) -> str:
    parts = [] if abs(coefficient) == 1 and monomial else [str(abs(coefficient))]
    alone = len(monomial) == 1 and coefficient == 1
    parts += [f"({f})" if isinstance(f, Quotient) and not alone else str(f) for f in monomial]
    return ("-" if coefficient < 0 else "+") + "*".join(parts)


def terms_of(dim: int | Symbolic) -> tuple[tuple[Monomial, int], ...]:
    """A size as a sum of monomials, each with its coefficient."""
    return dim.terms if isinstance(dim, Symbolic) else (((), dim),)


def polynomial(terms: Iterable[tuple[Monomial, int]]) -> int | Symbolic:
    """Add up terms, in normal form."""
    total: dict[Monomial, int] = {}
    for factors, coefficient in terms:
        monomial = tuple(sorted(factors, key=repr)) if len(factors) > 1 else factors
        total[monomial] = total.get(monomial, 0) + coefficient
    kept = [term for term in total.items() if term[1]]
    if not any(monomial for monomial, _ in kept):
        return total.get((), 0)
    if len(kept) == 1:
        return Symbolic(tuple(kept))
    return Symbolic(tuple(sorted(kept, key=lambda term: (-len(term[0]), repr(term[0])))))


@lru_cache(maxsize=4096)
def exact_quotient(dividend: int | Symbolic, divisor: int | Symbolic) -> int | Symbolic | None:
    """Divide polynomials, or return None if that leaves a remainder."""
    leading, leading_coefficient = terms_of(divisor)[0]
    quotient: list[tuple[Monomial, int]] = []
    while dividend != 0:
        monomial, coefficient = terms_of(dividend)[0]
        if coefficient % leading_coefficient or Counter(leading) - Counter(monomial):
            return None
        factors = tuple((Counter(monomial) - Counter(leading)).elements())
        scale = coefficient // leading_coefficient
        quotient.append((factors, scale))
        taken = [(factors + other, -scale * weight) for other, weight in terms_of(divisor)]
        dividend = polynomial([*terms_of(dividend), *taken])
    return polynomial(quotient)


def _common_factor(left: Symbolic, right: Symbolic) -> int | Symbolic:
    """The largest single term that divides both."""
    monomials, coefficients = zip(*left.terms, *right.terms, strict=True)
    factors: Counter[Factor] = reduce(operator.and_, map(Counter, monomials))
    return polynomial([(tuple(factors.elements()), math.gcd(*coefficients))])


def _divided_by_constant(dividend: Symbolic, divisor: int) -> Dim:
    """Normalise a floor division, so that stacked strides compare equal however written."""
    whole = polynomial((m, c // divisor) for m, c in dividend.terms if not m or c % divisor == 0)
    rest = dividend - whole * divisor
    if not isinstance(rest, Symbolic):
        return whole + rest // divisor
    common = math.gcd(divisor, *(c for monomial, c in rest.terms if monomial))
    if common > 1:
        return whole + polynomial((m, c // common) for m, c in rest.terms) // (divisor // common)
    for monomial, coefficient in rest.terms:
        match monomial:
            case (Quotient(numerator, int(inner)) as nested,) if coefficient == 1:
                others = rest - Symbolic.of(nested)
                return whole + (numerator + others * inner) // (inner * divisor)
    return whole + Symbolic.of(Quotient(rest, divisor))


def substituted(dim: Dim, sizes: Mapping[Any, Dim]) -> Dim:
    """Put sizes in place of symbols, or of whole quotients."""
    if not isinstance(dim, Symbolic):
        return dim

    def value(factor: Factor) -> Dim:
        if isinstance(factor, Symbol) or factor in sizes:
            return sizes.get(factor, Symbolic.of(factor))
        denominator = substituted(factor.denominator, sizes)
        return (
            Unknown() if denominator == 0 else substituted(factor.numerator, sizes) // denominator
        )

    return total(product(map(value, monomial)) * scale for monomial, scale in dim.terms)


def symbols_of(dim: Dim) -> set[Symbol]:
    """Every symbol that a size mentions."""
    found: set[Symbol] = set()
    for factor in dim.factors if isinstance(dim, Symbolic) else ():
        if isinstance(factor, Symbol):
            found.add(factor)
        else:
            found |= symbols_of(factor.numerator) | symbols_of(factor.denominator)
    return found


def product(dims: Iterable[Dim]) -> Dim:
    """Multiply sizes."""
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def total(dims: Iterable[Dim]) -> Dim:
    """Add sizes."""
    result: Dim = 0
    for dim in dims:
        result = result + dim
    return result


@lru_cache(maxsize=4096)
def assuming(dim: Symbolic, assumptions: Assumptions | None) -> Symbolic:
    """The same size, with symbols that carry these assumptions."""

    def carrying(factor: Factor) -> Factor:
        if isinstance(factor, Symbol):
            return replace(factor, assumptions=assumptions)
        parts = factor.numerator, factor.denominator
        return Quotient(*(n if isinstance(n, int) else assuming(n, assumptions) for n in parts))

    return Symbolic(tuple((tuple(map(carrying, monomial)), n) for monomial, n in dim.terms))


def _gap(left: Dim, right: Dim) -> tuple[Dim, Assumptions | None]:
    """`left - right` as the assumptions of their symbols make it, and those assumptions."""
    gap = 0 if type(left) is Symbolic and left == right else left - right
    if not isinstance(gap, Symbolic) or not (assumptions := symbols_of(gap).pop().assumptions):
        return gap, None
    return substituted(assuming(gap, None), dict(assumptions.equal)), assumptions


def _demand_zero(gap: Symbolic, assumptions: Assumptions | None) -> None:
    """Ask for a gap to be granted. With plain symbols, nobody is keeping count."""
    if assumptions and gap not in assumptions.granted_gaps:
        raise UngrantedGap(gap)


def evenly_divided(dividend: Dim, divisor: Dim) -> Dim:
    """A quotient that the op demands to leave no remainder."""
    quotient = dividend // divisor
    gap, assumptions = _gap(quotient * divisor, dividend)
    if isinstance(gap, Symbolic):
        _demand_zero(gap, assumptions)
    return quotient


def differ(left: Dim, right: Dim) -> bool:
    """Whether two sizes cannot be relied on to be equal.

    `2*(H//2)` is `H` for the sizes that its author has in mind, so sizes that can agree once
    their divisions come out even do not differ.
    """
    gap, assumptions = _gap(left, right)
    if not isinstance(gap, Symbolic):
        return isinstance(gap, int) and gap != 0
    if _never_zero(gap) if is_free(gap) else _cannot_close(gap):
        return True
    _demand_zero(gap, assumptions)
    return False


def is_free(dim: Dim) -> bool:
    """Whether a size mentions a free symbol."""
    return any(symbol.is_free for symbol in symbols_of(dim))


def _never_zero(gap: Symbolic) -> bool:
    """Whether no positive sizes make it zero, as none do `4*d - 3*d` or `d - d//2`."""
    even = substituted(gap, {each: Symbolic.of(each) * _DIVISIBLE for each in symbols_of(gap)})
    if not isinstance(even, Symbolic) or any(isinstance(f, Quotient) for f in even.factors):
        return False
    return len({coefficient > 0 for _, coefficient in even.terms}) == 1


def _cannot_close(gap: Symbolic) -> bool:
    if not any(isinstance(factor, Quotient) for factor in gap.factors):
        return True
    return all(substituted(gap, sizes) != 0 for sizes in _even_sizes(gap))


def _even_sizes(dim: Symbolic) -> Iterable[dict[Symbol, Dim]]:
    """Distinct sizes for the symbols of `dim`, at which its divisions are likely to be exact."""
    quotients = [factor for factor in dim.factors if isinstance(factor, Quotient)]
    divisors = {symbol for each in quotients for symbol in symbols_of(each.denominator)}
    dividends = {symbol for each in quotients for symbol in symbols_of(each.numerator)}
    symbols = sorted(symbols_of(dim), key=repr)
    for small, remainder in ((divisors, 0), (divisors, 1), (divisors - dividends, 0)):
        yield {
            symbol: place + 2 if symbol in small else _DIVISIBLE * (place + 37) + remainder
            for place, symbol in enumerate(symbols)
        }


def less(left: Dim, right: Dim) -> bool:
    """Whether `left` is certainly smaller than `right`."""
    gap = right - left
    return isinstance(gap, int) and gap > 0


def smaller(left: Dim, right: Dim) -> Dim:
    """The smaller of two sizes, or unknown."""
    gap = right - left
    return (left if gap > 0 else right) if isinstance(gap, int) else Unknown()


def is_one(size: Dim) -> bool:
    """Whether a size is 1, where the result's rank hangs on it. No TypeVar is 1."""
    if is_free(size):
        raise Undecided(None)
    if isinstance(size, Unknown):
        raise Undecided(size, (1, Symbolic.of(Symbol("?", size))))
    return size == 1


def indivisible(dividend: Dim, divisor: Dim) -> bool:
    """Whether a division certainly leaves a remainder."""
    return isinstance(dividend, int) and isinstance(divisor, int) and dividend % divisor != 0


def most_precise(*equal: Dim) -> Dim:
    """Of sizes that must be equal, the one that says most."""
    if len(equal) == 1 or all(type(dim) is int for dim in equal):
        return equal[0]
    return min(equal, key=lambda d: (isinstance(d, Unknown), not isinstance(d, int), len(repr(d))))


def literal(dim: Dim) -> int:
    """The value of an integer that a rule cannot do without."""
    if isinstance(dim, Symbolic | Unknown):
        raise Undecided(dim)
    return dim


def show_shape(shape: Sequence[object]) -> str:
    """Spell a shape as a person writes it: `(B, T, 4*E)`."""
    return f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})"
