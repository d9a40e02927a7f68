"""Verifying a tensor against an annotation at run time."""

from __future__ import annotations

import operator
import typing
from collections.abc import Callable, Iterator
from typing import Any, Final, Literal, TypeVar, get_args, get_origin

from typedtensor._rules import patterns
from typedtensor._rules.dims import Dim, Symbol, Symbolic, Unknown
from typedtensor._rules.dtypes import DTYPES, DType
from typedtensor._shape import Shape
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import describe, naming
from typedtensor._typing import Add, FloorDiv, Mul, Sub

_Expected = TypeVar("_Expected", bound=Tensor)

_ARITHMETIC: Final[dict[object, Callable[[Any, Any], Dim]]] = {
    Add: operator.add,
    Sub: operator.sub,
    Mul: operator.mul,
    FloorDiv: operator.floordiv,
}


def checked(input: Tensor, expected: type[_Expected], /, **sizes: int) -> _Expected:
    """Verify that this tensor has a type, and return it as that type.

    This checks the dtype, the rank, literal sizes, and that a repeated symbol has one size. A
    symbol's own size is checked when it is given by name, as in `checked(..., B=batch)`.
    """
    origin = get_origin(expected) or expected
    if not (isinstance(origin, type) and issubclass(origin, Tensor)):
        raise TypeError(
            f"checked needs a type such as Tensor[Float32, Shape[int]], got {expected!r}"
        )
    if not isinstance(input, origin):
        raise TypeError(f"checked needs a {origin.__name__}, got a {type(input).__name__}")
    dtype, shape, *_ = (*get_args(expected), Any, Any)
    with naming("checked"):
        patterns.verify(describe(input), set(_dtypes(dtype)), pattern_of(shape), sizes)
    return typing.cast("_Expected", input)


def _dtypes(annotation: Any) -> Iterator[DType]:
    if isinstance(annotation, TypeVar):
        members = annotation.__constraints__ or (annotation.__bound__ or Any,)
    else:
        members = get_args(annotation)
    if members:
        for member in members:
            yield from _dtypes(member)
    elif annotation is Any or (isinstance(annotation, type) and issubclass(annotation, DType)):
        yield from (each for each in DTYPES if annotation is Any or isinstance(each, annotation))
    else:
        raise TypeError(f"expected a dtype such as Float32 in the annotation, got {annotation!r}")


def pattern_of(shape: Any) -> patterns.Pattern:
    """Read the shape in an annotation."""
    if shape is Any or isinstance(shape, TypeVar):
        return (...,)
    if get_origin(shape) is not Shape:
        raise TypeError(f"expected Shape[...] in the annotation, got {shape!r}")
    return tuple(... if _is_variadic(dim) else _dim(dim) for dim in get_args(shape))


def _is_variadic(dim: Any) -> bool:
    return get_origin(dim) is typing.Unpack or getattr(dim, "__unpacked__", False)


def _dim(dim: Any) -> Dim:
    origin, args = get_origin(dim), get_args(dim)
    if dim is int or dim is Any:
        return Unknown()
    if isinstance(dim, int):
        return dim
    if origin is Literal and len(args) == 1:
        return _dim(args[0])
    if origin in _ARITHMETIC:
        return _ARITHMETIC[origin](*map(_dim, args))
    if isinstance(dim, TypeVar | typing.NewType) or (
        isinstance(dim, type) and issubclass(dim, int)
    ):
        return Symbolic.of(Symbol(dim.__name__))
    raise TypeError(f"expected a size such as Literal[3], int or a TypeVar in Shape, got {dim!r}")
