"""What is known of a value without running it: what a rule takes, with holes for what is not known.

A value is a Spec, a size, a dtype, a Python constant, a `Layer`, or a tuple of values. A hole may
stand for any part of one. `explore` fills the holes in, so rules never see them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Final, NamedTuple, TypeAlias

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import (
    Dim,
    Opaque,
    Symbol,
    Symbolic,
    Unknown,
    show_shape,
    substituted,
    symbols_of,
    total,
)
from typedtensor._rules.spec import Many, Spec

Value: TypeAlias = Any


class _Anything:
    def __repr__(self) -> str:
        return "?"


# A value of which not even the kind is known.
ANYTHING: Final[Value] = _Anything()


class NumpyInteger(Unknown):
    """One of numpy's integers, which ops take as Python's, but which `tensor` does not."""


class NumpyNumber(Opaque):
    """Likewise one of its floating or complex numbers."""


class AnyDType:
    """A dtype that is not known."""


@dataclass(frozen=True)
class DTypeVariable:
    """A TypeVar for a dtype. Generic code must hold for each of `members`."""

    symbol: Symbol
    members: tuple[DType, ...]


@dataclass(frozen=True, eq=False)
class OneOf:
    """One of several values, as after a branch."""

    options: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Run:
    """Inside a tuple, `count` items that are each like `item`."""

    item: Value
    count: Dim


@dataclass(frozen=True)
class Variadic:
    """Inside a shape, the dims of a `*Ts`."""

    symbol: Symbol

    def __repr__(self) -> str:
        return f"*{self.symbol}"


class Layer(NamedTuple):
    """One of our layers: the class of its rule, and a value for each field."""

    rule: type[Any]
    fields: tuple[Value, ...]


class Typed(NamedTuple):
    """Something that rules cannot read, such as a user's module, with its mypy type."""

    type: Any


Hole: TypeAlias = AnyDType | DTypeVariable | OneOf | Run | Variadic
# These hold no hole and no symbol. Most parts of most values are such, and are quickly passed over.
PLAIN: Final = frozenset({int, str, bool, float, type(None), *map(type, dtypes.DTYPES)})
_RUNS: Final = frozenset({Run, Variadic})
SIZES: Final = (int, Symbolic, Unknown)
DTYPES: Final = (DType, DTypeVariable, AnyDType)


def tensor(dtype: Value, shape: Iterable[Value]) -> Spec:
    """A Spec that may have holes."""
    return Spec(dtype, tuple(shape))


def any_number_of(item: Value) -> tuple[Run]:
    """A tuple of unknown length."""
    return (Run(item, Unknown()),)


def any_shape() -> tuple[Run]:
    """A shape of unknown rank."""
    return any_number_of(Unknown())


def any_tensor() -> Spec:
    """A tensor of which nothing is known."""
    return tensor(AnyDType(), any_shape())


def is_sequence(value: Value) -> bool:
    """Whether a value stands for a list or a tuple, rather than a Spec or its like."""
    return type(value) is tuple


def is_size(value: Value) -> bool:
    """Whether a value is an integer."""
    return isinstance(value, SIZES) and not isinstance(value, bool)


def is_fixed(items: Sequence[Value]) -> bool:
    """Whether the items of a sequence can be counted off one by one."""
    return _RUNS.isdisjoint(map(type, items))


def length(items: Sequence[Value]) -> Dim:
    """How many items a sequence has."""
    counts = [
        each.count if isinstance(each, Run) else Unknown() if isinstance(each, Variadic) else 1
        for each in items
    ]
    return counts[0] if len(counts) == 1 else total(counts)  # an unknown count stays itself


def one_of(options: Iterable[Value]) -> Value:
    """The value that may be any of these."""
    flat = [each for option in options for each in alternatives(option)]
    distinct = list({fingerprint(each): each for each in flat}.values())
    if not distinct or any(each is ANYTHING for each in distinct):
        return ANYTHING
    return distinct[0] if len(distinct) == 1 else OneOf(tuple(distinct))


def alternatives(value: Value) -> tuple[Value, ...]:
    """The values that a value may be."""
    return value.options if isinstance(value, OneOf) else (value,)


def rebuilt(original: tuple[Value, ...], items: Iterable[Value]) -> Value:
    """A tuple of the same class with other items."""
    return tuple.__new__(type(original), items)


def map_sizes(value: Value, change: Callable[[Symbolic], Dim]) -> Value:
    """Change every symbolic size in a value."""
    if isinstance(value, tuple):
        return rebuilt(value, [e if type(e) in PLAIN else map_sizes(e, change) for e in value])
    return change(value) if isinstance(value, Symbolic) else value


def renamed(value: Value, rename: Callable[[Symbol], Symbol]) -> Value:
    """Change every symbol in a value's sizes."""
    return map_sizes(
        value, lambda size: substituted(size, {s: Symbolic.of(rename(s)) for s in symbols_of(size)})
    )


def loosened(value: Value) -> Value:
    """A value whose symbols may each equal any size. What a rule still refuses is certain."""
    return renamed(value, lambda symbol: replace(symbol, is_free=True))


def is_generic(value: Value) -> bool:
    """Whether a value holds a TypeVar for a dtype or for several dims."""
    return any(isinstance(each, DTypeVariable | Variadic) for each in parts(value))


def refined(known: Spec, other: Spec) -> Spec:
    """A tensor, with its holes filled from something else that is true of it."""
    dtype = other.dtype if isinstance(known.dtype, AnyDType) else known.dtype
    own, theirs = known.shape, other.shape
    if any(isinstance(dim, Run) for dim in own):
        if not is_fixed(theirs):
            return tensor(dtype, own if len(own) > len(theirs) else theirs)
        start = next(i for i, dim in enumerate(own) if isinstance(dim, Run))
        spare = len(theirs) - len(own) + 1
        own = (*own[:start], *(Unknown() for _ in range(spare)), *own[start + 1 :])
    if len(own) != len(theirs) or not is_fixed(own + theirs):
        return tensor(dtype, known.shape)
    return tensor(
        dtype, (b if isinstance(a, Unknown) else a for a, b in zip(own, theirs, strict=True))
    )


def parts(value: Value) -> Iterator[Value]:
    """A value and everything inside it."""
    pending = [value]
    while pending:
        yield (each := pending.pop())
        if type(each) in PLAIN:
            continue
        if isinstance(each, tuple):
            pending += each[::-1]
        elif type(each) is OneOf:
            pending += each.options[::-1]
        elif type(each) is Run:
            pending.append(each.item)


def fingerprint(value: Value, seen: dict[int, int] | None = None) -> tuple[object, ...]:
    """Equal for values that say the same, whichever objects their holes are."""
    seen = {} if seen is None else seen
    if isinstance(value, tuple):
        return (
            type(value),
            *[(type(e), e) if type(e) in PLAIN else fingerprint(e, seen) for e in value],
        )
    if isinstance(value, (Unknown, Opaque, AnyDType, OneOf, Run)):
        inside = fingerprint(tuple(vars(value).values()), seen)
        return (type(value), seen.setdefault(id(value), len(seen)), inside)
    return (type(value), value)


def joined(values: Iterable[Value]) -> Value:
    """What is true of all these values."""
    return reduce(_join, (each for value in values for each in alternatives(value)))


def _join(left: Value, right: Value) -> Value:
    if left is right or (not isinstance(left, tuple) and _same_leaf(left, right)):
        return left
    if is_size(left) and is_size(right):
        return Unknown()
    if all(isinstance(each, DTYPES) for each in (left, right)):
        return AnyDType()
    if isinstance(left, Spec) and isinstance(right, Spec):
        return tensor(_join(left.dtype, right.dtype), _join_shapes(left.shape, right.shape))
    if isinstance(left, Layer) and isinstance(right, Layer) and left.rule is right.rule:
        return Layer(left.rule, tuple(map(_join, left.fields, right.fields)))
    if all(is_sequence(each) or isinstance(each, Many) for each in (left, right)):
        if (
            is_sequence(left)
            and is_sequence(right)
            and len(left) == len(right)
            and is_fixed(left + right)
        ):
            return tuple(map(_join, left, right))
        return any_number_of(item_of((*left, *right)))
    options = [*alternatives(left), *alternatives(right)]
    tensors = [each for each in options if isinstance(each, Spec)]
    others = [each for each in options if not isinstance(each, Spec)]
    return one_of([joined(tensors), *others] if tensors else others)


def _same_leaf(left: Value, right: Value) -> bool:
    return type(left) is type(right) and bool(left == right)


def _join_shapes(left: Sequence[Value], right: Sequence[Value]) -> tuple[Value, ...]:
    pairs = list(zip(reversed(left), reversed(right), strict=False))
    aligned = []
    for a, b in pairs:
        if not (is_fixed((a, b)) or _same_leaf(a, b)):
            break
        aligned.append(_join(a, b))
    whole = len(aligned) == len(left) == len(right)
    return (*(() if whole else any_shape()), *reversed(aligned))


def item_of(items: Sequence[Value]) -> Value:
    """What is true of every item of a sequence."""
    each = [
        i.item if isinstance(i, Run) else Unknown() if isinstance(i, Variadic) else i for i in items
    ]
    return joined(each) if each else ANYTHING


def has_any_dtype(tensor: Value) -> bool:
    """Whether a Spec's dtype is not known."""
    return isinstance(tensor.dtype, AnyDType)


def is_fully_known(value: Value) -> bool:
    """Whether every tensor in a value has a known rank and known sizes."""
    shapes = [each.shape for each in parts(value) if isinstance(each, Spec)]
    return not any(isinstance(dim, Unknown | Run) for shape in shapes for dim in shape)


def show(shape: Sequence[Value]) -> str:
    """Spell a shape that may have holes."""
    return show_shape(["..." if isinstance(dim, Run) else dim for dim in shape])
