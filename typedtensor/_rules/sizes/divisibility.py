"""What follows once an op has demanded that a symbolic division come out even.

`H * (E // H)` is not `E` in general. After `view(b, t, h, e // h)` has run, it is.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from typedtensor._rules.sizes import dims
from typedtensor._rules.sizes.dims import (
    Dim,
    Quotient,
    Symbol,
    Symbolic,
    exact_quotient,
    polynomial,
)

Division: TypeAlias = Quotient


def closing(gap: Dim) -> frozenset[Division]:
    """The divisions that make a gap between two sizes zero by coming out even, if any do."""
    factors = gap.factors if isinstance(gap, Symbolic) else ()
    quotients = sorted((each for each in factors if isinstance(each, Quotient)), key=repr)
    for chosen in [*([each] for each in quotients), quotients]:
        if simplified(gap, chosen) == 0:
            return frozenset(chosen)
    return frozenset()


def simplified(dim: Dim, even: Iterable[Division]) -> Dim:
    """Rewrite a size, given that these divisions leave no remainder."""
    # Outer divisions go first: `2*((E//H)//2)` must become `E//H` before that can become `E`.
    for division in sorted(even, key=lambda each: (-len(repr(each)), repr(each))):
        if isinstance(dim, Symbolic):
            dim = _given(dim, division)
    return dim


@lru_cache(maxsize=4096)
def _given(dim: Symbolic, division: Division) -> Dim:
    numerator, denominator = division.numerator, division.denominator
    share = Symbol("share", division)
    rewritten = dims.substituted(dim, {division: Symbolic.of(share)})
    match dims.terms_of(numerator):
        case (((whole,), 1),):
            rewritten = dims.substituted(rewritten, {whole: Symbolic.of(share) * denominator})
    product = Symbolic.of(share) * denominator
    if not isinstance(product, Symbolic):  # it is too long to track
        return dim
    return dims.substituted(_folded(rewritten, product, numerator), {share: Symbolic.of(division)})


def _folded(dim: Dim, product: Symbolic, whole: Dim) -> Dim:
    """Write `whole` for `product` wherever that stands, inside quotients too."""
    if not isinstance(dim, Symbolic):
        return dim
    terms = []
    for term in dim.terms:
        rest: Dim = polynomial([term])
        scale: Dim = 1
        while isinstance(rest, Symbolic) and (times := exact_quotient(rest, product)) is not None:
            rest, scale = times, scale * whole
        terms.append(rest * scale)
    quotients = {
        each: _folded(each.numerator, product, whole) // _folded(each.denominator, product, whole)
        for each in dim.factors
        if isinstance(each, Quotient)
    }
    return dims.substituted(dims.total(terms), quotients)
