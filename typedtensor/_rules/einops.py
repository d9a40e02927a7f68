"""Rules for the functions and layers of einops, and the reading of their patterns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Final, TypeAlias

from typedtensor._rules.dtypes import DType, float32
from typedtensor._rules.errors import OptionError, RankError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.linalg.einsum import Equation, contracted
from typedtensor._rules.reductions import totals
from typedtensor._rules.shape import joining
from typedtensor._rules.sizes.dims import (
    Dim,
    Opaque,
    Undecided,
    Unknown,
    differ,
    evenly_divided,
    indivisible,
    less,
    most_precise,
    product,
)
from typedtensor._rules.spec import Keywords, Spec, as_dim, require_floating, require_same_dtype

# The axes that one dim is made of: each a name, an ellipsis, or a length with no name.
Group: TypeAlias = tuple[str | int, ...]
# One side of a pattern. An ellipsis outside brackets stands for any number of groups.
Side: TypeAlias = tuple[Group | None, ...]

_REST: Final = "..."
_REDUCTIONS: Final[dict[str, Callable[[Spec], Spec]]] = {
    **dict.fromkeys(("min", "max"), totals.extreme),
    **dict.fromkeys(("sum", "prod"), totals.sum),
    **dict.fromkeys(("any", "all"), totals.truth),
    "mean": totals.mean,
}


def _text(value: str | Opaque) -> str:
    if not isinstance(value, str):
        raise Undecided(value)
    return value


def _axis(word: str) -> str | int:
    if word.isdecimal() and int(word):
        return int(word)
    if word != _REST and not (word.isidentifier() and word == (word.strip("_") or "_")):
        raise ShapeError(f"cannot read {word!r} as the name of an axis")
    return word


def side(text: str) -> Side:
    """Read one side of a pattern, such as `b (h d) ...`."""
    if not re.fullmatch(r"([^()]|\([^()]*\))*", text):
        raise ShapeError(f"needs brackets that pair up and do not nest, got {text.strip()!r}")
    return tuple(
        None if word == _REST else tuple(a for a in map(_axis, (word or inner).split()) if a != 1)
        for inner, word in re.findall(r"\(([^()]*)\)|([^()\s]+)", text)
    )


def _axes(groups: Side) -> list[str | int]:
    return list(chain.from_iterable((_REST,) if each is None else each for each in groups))


def _names(groups: Side) -> list[str]:
    return [each for each in _axes(groups) if isinstance(each, str)]


def _halves(pattern: str) -> list[str]:
    if len(halves := pattern.split("->")) != 2:
        raise ShapeError(f"needs a pattern with one ->, got {pattern!r}")
    return halves


def _sides(pattern: str, operation: str, axes_lengths: Keywords) -> tuple[Side, Side]:
    """Read a pattern, and refuse what no tensor could fit."""
    if operation not in ("rearrange", "repeat", *_REDUCTIONS):
        raise OptionError(f"needs a reduction among {', '.join(_REDUCTIONS)}, got {operation!r}")
    left, right = map(side, _halves(pattern))
    for groups in (left, right):
        for name, count in Counter(_names(groups)).items():
            if count > 1 or name == "_":
                raise ShapeError(f"needs its own name for each axis, got {name} in {pattern!r}")
    if any(_REST in (group or ()) for group in left):
        raise ShapeError(f"cannot take ... in brackets on the left of {pattern!r}")
    before, after = set(_names(left)), set(_names(right))
    dropped, added = ([a for a in _axes(s) if a not in before & after] for s in (left, right))
    if dropped and operation in ("rearrange", "repeat"):
        raise ShapeError(f"cannot drop axis {dropped[0]} in {pattern!r}; use reduce")
    if added and (operation != "repeat" or _REST in added):
        raise ShapeError(
            f"cannot add axis {_REST if _REST in added else added[0]} in {pattern!r}"
            + "; use repeat" * (_REST not in added)
        )
    if all(isinstance(name, str) for name, _ in axes_lengths):
        given = {_text(name) for name, _ in axes_lengths}
        if unused := given - before - after:
            raise ShapeError(f"got a length for {min(unused)}, which is not in {pattern!r}")
        if missing := after - before - given:
            raise ShapeError(f"needs a length for the new axis {min(missing)} in {pattern!r}")
        for group in filter(None, left):
            if len(free := [a for a in group if isinstance(a, str) and a not in given]) > 1:
                raise ShapeError(f"needs a length for {free[0]} or {free[1]} in {pattern!r}")
    return left, right


def _rest(groups: Side, tensor: Spec, pattern: str) -> tuple[str, ...]:
    """A name for each dim that the ellipsis stands for, numbered from the right."""
    named = sum(group is not None for group in groups)
    if tensor.ndim < named or (tensor.ndim > named and None not in groups):
        count = f"{'at least ' * (None in groups)}{named} {'dim' if named == 1 else 'dims'}"
        raise RankError(f"needs {count} for {pattern!r}, got {tensor}")
    return tuple(f"{_REST}{i}" for i in reversed(range(tensor.ndim - named)))


def _spelt_out(groups: Side, rest: tuple[str, ...]) -> list[Group]:
    found: list[Group] = []
    for group in groups:
        if group is None:
            found += [(name,) for name in rest]
        else:
            found.append(tuple(chain.from_iterable(rest if a == _REST else (a,) for a in group)))
    return found


def _solve(group: Group, size: Dim, lengths: dict[str | int, Dim], tensor: Spec) -> None:
    """Add to `lengths` those that follow from the size of one dim."""
    free = [each for each in group if each not in lengths]
    known = product(lengths[each] for each in group if each in lengths)
    spelt = group[0] if len(group) == 1 else f"({' '.join(map(str, group))})"
    if not free:
        if differ(known, size):
            raise ShapeError(f"needs a size of {known} for {spelt}, got {size} in {tensor}")
        if len(group) == 1:
            lengths[group[0]] = most_precise(known, size)
    elif known == 0 or indivisible(size, known):
        raise ShapeError(f"needs a multiple of {known} for {spelt}, got {size} in {tensor}")
    elif len(free) == 1:
        lengths[free[0]] = size if known == 1 else evenly_divided(size, known)
    else:  # a `**lengths` has given all but one of them
        lengths.update({each: Unknown() for each in free})


def reduce(
    tensor: Spec | Sequence[Spec],
    pattern: str | Opaque,
    reduction: str | Opaque,
    axes_lengths: Keywords = (),
) -> Spec:
    pattern, operation = _text(pattern), _text(reduction)
    left, right = _sides(pattern, operation, axes_lengths)
    input = tensor if isinstance(tensor, Spec) else joining.stack(tensor)
    result, reduced = _applied(input, pattern, left, right, axes_lengths)
    if not reduced:
        return result
    if operation == "mean":
        require_floating(input.dtype)
    return result.with_dtype(_REDUCTIONS[operation](input.with_shape(reduced)).dtype)


def _applied(
    input: Spec, pattern: str, left: Side, right: Side, axes_lengths: Keywords
) -> tuple[Spec, list[Dim]]:
    """The input in the shape of the right side, and the lengths of the axes that this drops."""
    lengths: dict[str | int, Dim] = {a: a for a in _axes(left + right) if isinstance(a, int)}
    lengths.update({name: as_dim(n) for name, n in axes_lengths if isinstance(name, str)})
    if any(less(each, 0) for each in lengths.values()):
        raise Undecided(None)  # einops hands it on, to ops that each read it their own way
    rest = _rest(left, input, pattern)
    before, after = _spelt_out(left, rest), _spelt_out(right, rest)
    for group, size in zip(before, input.shape, strict=True):
        _solve(group, size, lengths, input)
    sizes = [[lengths.get(each, Unknown()) for each in group] for group in after]
    result = input.with_shape([each[0] if len(each) == 1 else product(each) for each in sizes])
    kept = set(chain.from_iterable(after))
    return result, [lengths[a] for group in before for a in group if a not in kept]


def rearrange(
    tensor: Spec | Sequence[Spec], pattern: str | Opaque, axes_lengths: Keywords = ()
) -> Spec:
    return reduce(tensor, pattern, "rearrange", axes_lengths)


def repeat(
    tensor: Spec | Sequence[Spec], pattern: str | Opaque, axes_lengths: Keywords = ()
) -> Spec:
    return reduce(tensor, pattern, "repeat", axes_lengths)


def mix(input: Spec, weight: Spec, pattern: str | Opaque, axes_lengths: Keywords) -> Spec:
    require_same_dtype(input=input, weight=weight)
    left, right = map(side, _halves(pattern := _text(pattern)))
    return _applied(input, pattern, left, right, axes_lengths)[0]


def _labels(groups: Side, rest: tuple[str, ...], pattern: str) -> tuple[str, ...]:
    spelt = _spelt_out(groups, rest)
    if any(len(group) != 1 or isinstance(group[0], int) for group in spelt):
        raise ShapeError(f"needs one name for each dim, got {pattern!r}")
    return tuple(str(name) for (name,) in spelt)


def einsum(tensors: Sequence[Spec], pattern: str | Opaque) -> Spec:
    left, right = _halves(pattern := _text(pattern))
    terms = list(map(side, left.split(",")))
    if len(terms) != len(tensors):
        raise ShapeError(f"needs {len(terms)} tensors for {pattern!r}, got {len(tensors)}")
    rests = [_rest(term, tensor, pattern) for term, tensor in zip(terms, tensors, strict=True)]
    inputs = tuple(_labels(term, rest, pattern) for term, rest in zip(terms, rests, strict=True))
    output = _labels(side(right), max(rests, key=len), pattern)
    if len(set(output)) < len(output) or not set(output) <= set(chain.from_iterable(inputs)):
        raise ShapeError(f"needs names on the right that are distinct and on the left: {pattern!r}")
    return contracted(Equation(inputs, output), tensors)


def around_star(pattern: str) -> tuple[int, int]:
    """How many dims come before the `*` of a pattern, and how many after."""
    words = pattern.split()
    if "*" not in words or len(set(words)) < len(words):
        raise ShapeError(f"needs distinct names and one *, got {pattern!r}")
    return words.index("*"), len(words) - words.index("*") - 1


def pack(tensors: Sequence[Spec], pattern: str | Opaque) -> tuple[Spec, None]:
    before, after = around_star(pattern := _text(pattern))
    flat = []
    for tensor in tensors:
        if (stop := tensor.ndim - after) < before:
            raise RankError(f"needs at least {before + after} dims for {pattern!r}, got {tensor}")
        shape = tensor.shape
        flat.append(
            tensor.with_shape((*shape[:before], product(shape[before:stop]), *shape[stop:]))
        )
    return joining.cat(flat, before), None


def unpack(tensor: Spec, pattern: str | Opaque) -> None:
    """The pieces have the shapes in a list, which no type records."""
    count = sum(around_star(pattern := _text(pattern))) + 1
    if tensor.ndim != count:
        raise RankError(f"needs {count} dims for {pattern!r}, got {tensor}")


@layer
class Rearrange:
    pattern: str | Opaque
    axes_lengths: Keywords = ()

    def __post_init__(self) -> None:
        _sides(_text(self.pattern), "rearrange", self.axes_lengths)

    def forward(self, input: Spec) -> Spec:
        return rearrange(input, self.pattern, self.axes_lengths)


@layer
class Reduce:
    pattern: str | Opaque
    reduction: str | Opaque
    axes_lengths: Keywords = ()

    def __post_init__(self) -> None:
        _sides(_text(self.pattern), _text(self.reduction), self.axes_lengths)

    def forward(self, input: Spec) -> Spec:
        return reduce(input, self.pattern, self.reduction, self.axes_lengths)


@layer
class EinMix:
    dtype: DType = float32
    pattern: str | Opaque
    axes_lengths: Keywords = ()

    def forward(self, input: Spec) -> Spec:
        return mix(input, Spec(self.dtype, ()), self.pattern, self.axes_lengths)
