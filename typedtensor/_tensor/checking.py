"""Verifying a tensor against an annotation at run time."""

from __future__ import annotations

import operator
import typing
from collections.abc import Callable, Iterator
from numbers import Integral
from types import GenericAlias, UnionType
from typing import (
    Annotated,
    Any,
    Final,
    Literal,
    TypeVar,
    TypeVarTuple,
    Union,
    Unpack,
    get_args,
    get_origin,
)

import typing_extensions
from typing_extensions import NoDefault, TypeAliasType, TypeForm

from typedtensor._rules import patterns
from typedtensor._rules.dtypes import DTYPES, DType
from typedtensor._rules.sizes.dims import Dim, Symbol, Symbolic, Unknown
from typedtensor._shape import Shape
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.inference import describe, naming
from typedtensor._typing import Add, FloorDiv, Mul, Sub

_Expected = TypeVar("_Expected", bound=Tensor)

# The class of `type` statements came in Python 3.12, and its backport is not always the same class.
_ALIAS_CLASSES: Final = (TypeAliasType, getattr(typing, "TypeAliasType", TypeAliasType))

_ARITHMETIC: Final[dict[object, Callable[[Any, Any], Dim]]] = {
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
    annotation = _expanded(annotation)
    cls = get_origin(annotation) or annotation
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(
            f"checked needs a type such as Tensor[Float32, Shape[int]], got {annotation!r}"
        )
    dtype, shape, *_ = (*get_args(annotation), Any, Any)
    return cls, set(_dtypes(dtype)), pattern_of(shape)


def _expanded(annotation: Any) -> Any:
    """What an annotation stands for, past `Annotated` and the aliases of `type` statements."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _expanded(args[0])
    alias = origin or annotation
    if not isinstance(alias, _ALIAS_CLASSES):
        return annotation
    if origin is None:
        # As for a checker, parameters that are left out take their defaults, or else are unknown.
        args = tuple(map(_default, alias.__type_params__))
    if not alias.__type_params__:
        return _expanded(alias.__value__)
    # Substitution goes by the order in which variables first appear, so put the declared one first.
    declared = (Unpack[p] if isinstance(p, TypeVarTuple) else p for p in alias.__type_params__)
    template: Any = GenericAlias(tuple, (*declared, alias.__value__))
    return _expanded(get_args(template[args])[-1])


def _default(parameter: Any) -> Any:
    if (default := getattr(parameter, "__default__", NoDefault)) is not NoDefault:
        return default
    return Unpack[tuple[Any, ...]] if isinstance(parameter, TypeVarTuple) else Any


def _dtypes(annotation: Any) -> Iterator[DType]:
    annotation = _expanded(annotation)
    if isinstance(annotation, TypeVar):
        for member in annotation.__constraints__ or (annotation.__bound__ or Any,):
            yield from _dtypes(member)
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _dtypes(member)
    elif annotation is Any or (isinstance(annotation, type) and issubclass(annotation, DType)):
        yield from (each for each in DTYPES if annotation is Any or isinstance(each, annotation))
    else:
        raise TypeError(f"expected a dtype such as Float32 in the annotation, got {annotation!r}")


def pattern_of(shape: Any) -> patterns.Pattern:
    """Read the shape in an annotation."""
    shape = _expanded(shape)
    if shape is Any or shape is Shape or isinstance(shape, TypeVar):
        return (...,)
    if get_origin(shape) is not Shape:
        raise TypeError(f"expected Shape[...] in the annotation, got {shape!r}")
    pattern = tuple(... if _is_variadic(dim) else _dim(dim) for dim in get_args(shape))
    if pattern.count(...) > 1:
        raise TypeError(f"expected at most one run of dims such as *Ts, got {shape!r}")
    return pattern


def _is_variadic(dim: Any) -> bool:
    unpacks = (Unpack, typing_extensions.Unpack)
    return get_origin(dim) in unpacks or getattr(dim, "__unpacked__", False)


def _dim(dim: Any) -> Dim:
    dim = _expanded(dim)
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
