"""Verifying a tensor against an annotation at run time."""

from __future__ import annotations

import operator
import typing
from collections.abc import Callable, Iterator
from numbers import Integral
from types import UnionType
from typing import (
    Any,
    Final,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

from typing_extensions import TypeForm

from typedtensor._annotations import expanded, is_unpacked
from typedtensor._rules import patterns
from typedtensor._rules.dtypes import DTYPES, DType
from typedtensor._rules.sizes.dims import Dim, Symbol, Symbolic, Unknown
from typedtensor._shape import Shape
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.inference import describe, naming
from typedtensor._typing import Add, FloorDiv, Mul, Sub

_Expected = TypeVar("_Expected", bound=Tensor)

ARITHMETIC: Final[dict[object, Callable[[Any, Any], Dim]]] = {
    Add: operator.add,
    Sub: operator.sub,
    Mul: operator.mul,
    FloorDiv: operator.floordiv,
}


def checked(input: Tensor, expected: TypeForm[_Expected], /, **sizes: int) -> _Expected:
    """Verify that this tensor has a type, and return it as that type.

    This checks the dtype, the rank, literal sizes, and that a repeated symbol has one size. A
    symbol's own size is checked when it is given by name, as in `checked(..., B=batch)`.
    """
    cls, dtypes, pattern = _read(expected)
    if not isinstance(input, cls):
        raise TypeError(f"checked needs a {cls.__name__}, got a {type(input).__name__}")
    for name, size in sizes.items():
        if not isinstance(size, Integral):
            raise TypeError(f"checked needs an integer as the size of {name}, got {size!r}")
    with naming("checked"):
        patterns.verify(describe(input), dtypes, pattern, {k: int(n) for k, n in sizes.items()})
    return typing.cast("_Expected", input)


def _read(annotation: Any) -> tuple[type[Tensor], set[DType], patterns.Pattern]:
    annotation = expanded(annotation)
    cls = get_origin(annotation) or annotation
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(
            f"checked needs a type such as Tensor[Float32, Shape[int]], got {annotation!r}"
        )
    dtype, shape, *_ = (*get_args(annotation), Any, Any)
    return cls, set(dtypes_of(dtype)), pattern_of(shape)


def dtypes_of(annotation: Any) -> Iterator[DType]:
    """The dtypes that the one in an annotation allows."""
    annotation = expanded(annotation)
    if isinstance(annotation, TypeVar):
        for member in annotation.__constraints__ or (annotation.__bound__ or Any,):
            yield from dtypes_of(member)
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from dtypes_of(member)
    elif annotation is Any or (isinstance(annotation, type) and issubclass(annotation, DType)):
        yield from (each for each in DTYPES if annotation is Any or isinstance(each, annotation))
    else:
        raise TypeError(f"expected a dtype such as Float32 in the annotation, got {annotation!r}")


def pattern_of(shape: Any) -> patterns.Pattern:
    """Read the shape in an annotation."""
    shape = expanded(shape)
    if shape is Any or shape is Shape or isinstance(shape, TypeVar):
        return (...,)
    if get_origin(shape) is not Shape:
        raise TypeError(f"expected Shape[...] in the annotation, got {shape!r}")
    pattern = tuple(... if is_unpacked(dim) else size_of(dim) for dim in get_args(shape))
    if pattern.count(...) > 1:
        raise TypeError(f"expected at most one run of dims such as *Ts, got {shape!r}")
    return pattern


def _by_name(variable: Any) -> Symbol:
    return Symbol(variable.__name__)


def size_of(dim: Any, symbol: Callable[[Any], Symbol] = _by_name) -> Dim:
    """Read a size in an annotation. `symbol` gives the one for a TypeVar or a named size."""
    dim = expanded(dim)
    origin, args = get_origin(dim), get_args(dim)
    if dim is int or dim is Any:
        return Unknown()
    if isinstance(dim, int):
        return dim
    if origin is Literal and len(args) == 1:
        return size_of(args[0])
    if origin in ARITHMETIC:
        return ARITHMETIC[origin](*(size_of(each, symbol) for each in args))
    if isinstance(dim, TypeVar | typing.NewType) or (
        isinstance(dim, type) and issubclass(dim, int)
    ):
        return Symbolic.of(symbol(dim))
    raise TypeError(f"expected a size such as Literal[3], int or a TypeVar in Shape, got {dim!r}")
