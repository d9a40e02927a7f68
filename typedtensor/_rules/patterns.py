"""Matching a tensor against the type that an annotation gives it."""

from collections.abc import Collection, Mapping
from types import EllipsisType
from typing import TypeAlias

from typedtensor._rules.dtypes import DTYPES, DType, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.sizes.dims import (
    Dim,
    Symbol,
    Symbolic,
    differ,
    show_shape,
    substituted,
    symbols_of,
)
from typedtensor._rules.spec import Spec

# A shape in which one ellipsis may stand for any number of dims.
Pattern: TypeAlias = tuple[Dim | EllipsisType, ...]


def bare_symbol(dim: object) -> Symbol | None:
    """The symbol that a size is, if it is no more than that."""
    if isinstance(dim, Symbolic):
        match dim.terms:
            case (((Symbol() as symbol,), 1),):
                return symbol
    return None


def verify(
    tensor: Spec, dtypes: Collection[DType], pattern: Pattern, sizes: Mapping[str, int]
) -> None:
    """Refuse a real tensor that does not fit. `sizes` are those of symbols, by name."""
    if tensor.dtype not in dtypes:
        wanted = " or ".join(show_dtype(dtype) for dtype in DTYPES if dtype in dtypes)
        raise DTypeError(f"needs {wanted}, got {show_dtype(tensor.dtype)}")
    dims = [dim for dim in pattern if not isinstance(dim, EllipsisType)]
    symbols = {symbol for dim in dims for symbol in symbols_of(dim)}
    if unused := sizes.keys() - {symbol.name for symbol in symbols}:
        raise TypeError(f"checked got a size for {min(unused)}, which the shape does not mention")
    shown = show_shape(["..." if dim is ... else dim for dim in pattern])
    problem = f"needs shape {shown}, got {tensor}"
    spare = tensor.ndim - len(dims)
    if spare < 0 or (spare and ... not in pattern):
        raise ShapeError(problem)
    gap = pattern.index(...) if spare else 0
    pairs = list(zip(dims, tensor.shape[:gap] + tensor.shape[gap + spare :], strict=True))
    known: dict[Symbol, Dim] = {s: sizes[s.name] for s in symbols if s.name in sizes}
    for dim, size in pairs:
        if symbol := bare_symbol(dim):
            known.setdefault(symbol, size)
    unsolved: dict[Dim, Dim] = {}  # `2*E` says nothing here, unless it is repeated
    for dim, size in pairs:
        expected = substituted(dim, known)
        if isinstance(expected, Symbolic):
            expected = unsolved.setdefault(expected, size)
        if isinstance(expected, int) and differ(expected, size):
            raise ShapeError(
                problem if expected == dim else f"{problem}: {dim} is {expected}, not {size}"
            )
