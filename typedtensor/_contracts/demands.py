"""Walking an annotation and a value together, down to tensors, sizes and dtypes."""

import dataclasses
from collections.abc import Iterable, Iterator
from numbers import Integral
from types import UnionType
from typing import (
    Any,
    Literal,
    NamedTuple,
    NewType,
    TypeAlias,
    TypeVar,
    TypeVarTuple,
    Union,
    get_args,
    get_origin,
)

from typing_extensions import Format, get_annotations, is_typeddict

from typedtensor import _trees, _typing
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.solver import Demand
from typedtensor._analysis.inference.values import AnyDType, DTypeVariable, Value, Variadic
from typedtensor._annotations import expanded, is_unpacked, item_annotation
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Symbol
from typedtensor._shape import Shape
from typedtensor._tensor.checking import ARITHMETIC, dtypes_of, pattern_of, size_of
from typedtensor._tensor.inference import describe
from typedtensor._tensor.tensor import Tensor
from typedtensor._typed_tensors import _OfOneDType
from typedtensor.nn._packed import PackedSequence, step_of


class Choice(NamedTuple):
    """What each member of a union asks of a value. One of them must be met."""

    options: "list[list[Requirement]]"


Requirement: TypeAlias = Demand | Choice


def symbol_for(variable: Any) -> Symbol:
    """The symbol of a TypeVar, a `*Ts` or a named size."""
    return Symbol(variable.__name__, variable)


class Matcher:
    """Finds what the annotations of one signature demand of values."""

    def __init__(self, annotations: Iterable[Any]) -> None:
        parts = [part for each in annotations for part in _parts(each)]
        shapes = [part for part in parts if get_origin(part) is Shape]
        # As for the checker, a variable with no bound is a size if it stands in a shape.
        self._in_shapes = [part for shape in shapes for part in _parts(shape)]

    def demands(
        self, annotation: Any, value: Any, label: str, subject: str
    ) -> Iterator[Requirement]:
        """What the solver must meet. A value that is no tensor where one is due is a TypeError.

        In place of an annotation that names what only checkers see, there is the error it gave.
        """
        annotation = self._unwrapped(annotation)
        origin = get_origin(annotation) or annotation
        if isinstance(annotation, Exception):
            if any(isinstance(leaf, Tensor) for _, leaf in _trees.leaves(value)):
                raise NameError(
                    f"shape_checked cannot read the annotation of {subject}'s {label}, as "
                    f"{annotation} at run time; import it outside TYPE_CHECKING"
                )
        elif not self._is_of_kind(annotation, value):
            if any(_is_tensor_class(get_origin(each) or each) for each in _parts(annotation)):
                raise TypeError(
                    f"{subject} needs {_kind(annotation)} as {label}, got {_got(value)}"
                )
        elif origin in (Union, UnionType):
            members = [each for each in get_args(annotation) if self._is_of_kind(each, value)]
            options = [list(self.demands(each, value, label, subject)) for each in members]
            yield from options[0] if len(options) == 1 else [Choice(options)]
        elif _is_tensor_class(origin):
            is_packed = isinstance(value, PackedSequence)
            given = step_of(value.data, value.batch_sizes) if is_packed else describe(value)
            yield Demand(label, _tensor(annotation), values.tensor(given.dtype, given.shape))
        elif self._is_size(annotation):
            # Not `isinstance`, which a size that export is following would pass too.
            if issubclass(type(value), Integral):
                yield Demand(label, size_of(annotation, symbol_for), int(value))
        elif _is_dtype(annotation):
            yield Demand(label, _dtype(annotation), value)
        elif origin is tuple and any(map(is_unpacked, get_args(annotation))):
            yield from self._of_sizes(get_args(annotation), value, label)
        elif isinstance(origin, type) and (get_args(annotation) or _is_record(origin)):
            for key, item in (_trees.children(value) or {}).items():
                is_field = _is_record(origin) and not isinstance(value, dict)
                place = f"{label}.{key}" if is_field else f"{label}[{key!r}]"
                yield from self.demands(_item(annotation, key), item, place, subject)

    def _of_sizes(self, items: tuple[Any, ...], value: Any, label: str) -> Iterator[Demand]:
        """What `tuple[*Ts, E]` asks, if it is a shape that is passed as a tuple."""
        variables = [get_args(each)[0] if is_unpacked(each) else each for each in items]
        is_a_shape = all(each is int or self._is_size(each) for each in variables)
        if is_a_shape and all(type(each) is int for each in value):
            dtype = AnyDType()
            yield Demand(label, values.tensor(dtype, _dims(items)), values.tensor(dtype, value))

    def _unwrapped(self, annotation: Any) -> Any:
        """A type that stands for some other, such as `TypeVar(bound=Tensor)`, as that other."""
        annotation = expanded(annotation)
        if self._is_size(annotation) or _is_dtype(annotation):
            return annotation
        if isinstance(annotation, TypeVar):
            options = annotation.__constraints__ or (annotation.__bound__ or Any,)
            return self._unwrapped(Union[options])  # noqa: UP007 - these are values
        if isinstance(annotation, NewType):
            return self._unwrapped(annotation.__supertype__)
        return annotation

    def _is_size(self, annotation: Any) -> bool:
        if get_origin(annotation) is Literal:
            return [type(each) for each in get_args(annotation)] == [int]
        if isinstance(annotation, TypeVar | TypeVarTuple | NewType):
            is_bound = _derives(getattr(annotation, "__bound__", None), int)
            return is_bound or annotation in self._in_shapes
        is_named = _derives(annotation, _typing.Dim) and annotation is not _typing.Dim
        return is_named or get_origin(annotation) in ARITHMETIC

    def _is_of_kind(self, annotation: Any, value: object) -> bool:
        """Whether a value has the annotation's outermost class, and a tuple its length."""
        annotation = self._unwrapped(annotation)
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if origin in (Union, UnionType):
            return any(self._is_of_kind(each, value) for each in args)
        if self._is_size(annotation):
            return isinstance(value, Integral)
        if _is_dtype(annotation):
            return isinstance(value, DType)
        if origin is Literal:
            return any(type(value) is type(each) and value == each for each in args)
        if origin is tuple and args and ... not in args and not any(map(is_unpacked, args)):
            return isinstance(value, tuple) and len(value) == len(args)
        return _is_instance(value, origin)


def _is_instance(value: object, cls: Any) -> bool:
    if cls is None:
        return value is None
    if is_typeddict(cls):
        return isinstance(value, dict)
    if cls in (float, complex):
        return isinstance(value, cls | float | int)
    if _derives(cls, _OfOneDType):  # whose `isinstance` asks of the dtype and the device too
        return isinstance(value, Tensor)
    can_be_asked = isinstance(cls, type) and cls is not Any
    return not can_be_asked or getattr(cls, "_is_protocol", False) or isinstance(value, cls)


def _parts(annotation: Any, outer: tuple[Any, ...] = ()) -> Iterator[Any]:
    """An annotation and all those within it. An alias may be recursive."""
    if annotation not in outer:
        yield (whole := expanded(annotation))
        for each in () if get_origin(whole) is Literal else get_args(whole):
            yield from _parts(each, (*outer, annotation))


def _derives(cls: object, base: type) -> bool:
    return isinstance(cls, type) and get_origin(cls) is None and issubclass(cls, base)


def _is_tensor_class(cls: object) -> bool:
    return _derives(cls, Tensor) or _derives(cls, PackedSequence)


def _is_dtype(annotation: Any) -> bool:
    if isinstance(annotation, TypeVar):
        bound = annotation.__bound__
        options = annotation.__constraints__ or get_args(bound) or (bound,)
        return all(_derives(each, DType) for each in options)
    return _derives(annotation, DType)


def _is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or is_typeddict(cls) or hasattr(cls, "_fields")


def _item(container: Any, key: object) -> Any:
    cls = get_origin(container) or container
    if not _is_record(cls):
        # A user's generic container need not hold what its last argument says.
        is_standard = cls.__module__ in ("builtins", "collections", "collections.abc")
        return item_annotation(container, key) if is_standard else Any
    owner = next(
        (each for each in cls.__mro__ if key in get_annotations(each, format=Format.STRING)), None
    )
    if owner is None:
        return Any
    if owner is not cls or not get_args(container):  # then nothing is said of its variables
        variables = getattr(owner, "__parameters__", ())
        container = owner[(Any,) * len(variables)] if variables else owner
    try:
        return item_annotation(container, key)
    except NameError as error:
        return error


def _tensor(annotation: Any) -> Value:
    if _derives(annotation, _OfOneDType):
        return values.tensor(annotation._held, values.any_shape())
    dtype, shape, *_ = (*get_args(annotation), Any, Any)
    shape = expanded(shape)
    if isinstance(shape, TypeVar):
        return values.tensor(_dtype(dtype), (Variadic(symbol_for(shape)),))
    if pattern_of(shape) == (...,) and not get_args(shape):
        return values.tensor(_dtype(dtype), values.any_shape())
    return values.tensor(_dtype(dtype), _dims(get_args(shape)))


def _dims(dims: tuple[Any, ...]) -> Iterator[Value]:
    for dim in dims:
        if not is_unpacked(dim):
            yield size_of(dim, symbol_for)
        elif isinstance(variable := get_args(dim)[0], TypeVarTuple):
            yield Variadic(symbol_for(variable))
        else:
            yield from values.any_shape()


def _dtype(annotation: Any) -> Value:
    if (annotation := expanded(annotation)) is Any:
        return AnyDType()
    members = tuple(dict.fromkeys(dtypes_of(annotation)))
    if isinstance(annotation, TypeVar):
        return DTypeVariable(symbol_for(annotation), members)
    # A group, such as Floating, is a variable that stands nowhere else.
    name = " or ".join(each.__name__ for each in get_args(annotation) or (annotation,))
    return members[0] if len(members) == 1 else DTypeVariable(Symbol(name, object()), members)


def _kind(annotation: Any) -> str:
    annotation = expanded(annotation)
    origin, args = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(_kind, args)))
    if origin is type(None):
        return "None"
    length = f" of {len(args)}" if origin is tuple and args and ... not in args else ""
    return f"a {getattr(origin, '__name__', origin)}{length}"


def _got(value: object) -> str:
    return f"a tuple of {len(value)}" if type(value) is tuple else type(value).__name__
