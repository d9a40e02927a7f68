"""What is true of a value that came by either of two paths."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, OneOf, Run, Value
from typedtensor._analysis.state.heap import Heap, Snapshot
from typedtensor._analysis.state.objects import (
    A_GPU,
    CONSTANTS,
    EITHER_DEVICE,
    ITEMS,
    MISSING,
    OTHERS,
    Array,
    Bag,
    Deferred,
    Device,
    Dict,
    External,
    Facts,
    Function,
    Given,
    Instance,
    List,
    Mutable,
    Partial,
    Rule,
    Scale,
    Slots,
    Tensor,
    Test,
)
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown

_COMPARABLE: Final = CONSTANTS | {
    Symbolic,
    External,
    Given,
    Rule,
    values.Variadic,
    values.DTypeVariable,
    Premises,
    Facts,
}
_DEVICE: Final = re.compile(r"cpu|cuda(:[0-9]+)?")
_MOST_OPTIONS: Final = 8
_LONGEST: Final = 4096
_WITH_IDENTITY: Final = (Mutable, Function, Partial, Bag)


def is_same(left: Value, right: Value) -> bool:
    """Whether two values are certainly the same."""
    kind = type(left)
    return left is right or (kind is type(right) and kind in _COMPARABLE and bool(left == right))


def join_all(options: Iterable[Value]) -> Value:
    """What is true of all these values, of which there is at least one."""
    return reduce(join, options)


def join(left: Value, right: Value) -> Value:
    """What is true of both values."""
    if is_same(left, right):
        return left
    options: list[Value] = []
    for each in (*values.alternatives(_forced(left)), *values.alternatives(_forced(right))):
        for position, option in enumerate(options):
            if (merged := _merged(option, each)) is not MISSING:
                options[position] = merged
                break
        else:
            options.append(each)
    if len(options) > _MOST_OPTIONS:
        kept = [each for each in options if each is MISSING]
        return OneOf((ANYTHING, Bag(tuple(options)), *kept))
    if any(each is ANYTHING for each in options):
        # An object stays among the options, so that a write to any of them reaches it.
        options = [ANYTHING, *(each for each in options if has_identity(each))]
    return options[0] if len(options) == 1 else OneOf(tuple(options))


def _forced(value: Value) -> Value:
    if type(value) is Bag and value.is_alike:
        return OneOf((ANYTHING, Bag(value.held)))
    return value.forced() if type(value) is Deferred else value


def has_identity(value: Value) -> bool:
    """Whether a value is or holds something that can change, or is no value at all."""
    if type(value) in (tuple, Run, OneOf):
        return any(isinstance(each, _WITH_IDENTITY) for each in values.parts(value))
    return value is MISSING or isinstance(value, _WITH_IDENTITY)


def _merged(left: Value, right: Value) -> Value:
    """One value for two of a kind, or else MISSING."""
    if left is MISSING or right is MISSING:
        return MISSING
    if is_same(left, right):
        return left
    match left, right:
        case Tensor(), Tensor():
            role = left.role if left.role == right.role else "Tensor"
            return Tensor(values.joined([left.spec, right.spec]), role, left.cells | right.cells)
        case Facts(), Facts():
            return left.joined(right)
        case Device(), Device():
            return Device(join(left.name, right.name))
        case Array(), Array():
            return Array(values.joined([left.spec, right.spec]))
        case (Bag(), other) | (other, Bag()) if other is not ANYTHING:
            return Bag((left, right))
        case Premises(), Premises():
            return left & right
        case bool() | Test(), bool() | Test():
            return Test()
    if is_a_device(left) and is_a_device(right):
        has_the_cpu = any(is_same(e, "cpu") or e is EITHER_DEVICE for e in (left, right))
        return EITHER_DEVICE if has_the_cpu else A_GPU
    if (kind := _kind(left)) in (float, str) and kind is _kind(right):
        return Opaque(kind)
    if type(left) is tuple and type(right) is tuple:
        return join_items(left, right)
    if values.is_size(left) and values.is_size(right):
        return Unknown()
    return AnyDType() if all(isinstance(e, values.DTYPES) for e in (left, right)) else MISSING


def is_a_device(value: Value) -> bool:
    """Whether a value is the name of the CPU or of a GPU."""
    is_spelt = type(value) is str and _DEVICE.fullmatch(value) is not None
    return is_spelt or value is A_GPU or value is EITHER_DEVICE


def facts_of(tensor: Tensor) -> Facts:
    """What all the cells of a tensor say."""
    return reduce(Facts.joined, (each.facts if each else Facts() for each in tensor.cells))


def _kind(value: Value) -> type:
    return value.kind if type(value) is Opaque else type(value)


def join_items(left: tuple[Value, ...], right: tuple[Value, ...]) -> tuple[Value, ...]:
    """The items that two sequences start with, and then a run for the rest of either."""
    shared = []
    for a, b in zip(left, right, strict=False):
        if not (values.is_fixed((a, b)) or is_same(a, b)):
            break
        shared.append(join(a, b))
    rest = (*left[len(shared) :], *right[len(shared) :])
    if rest and shared and type(shared[-1]) is Run:
        rest = (shared.pop(), *rest)
    return (*shared, Run(any_item(rest), Unknown())) if rest else tuple(shared)


def bounded(items: tuple[Value, ...]) -> tuple[Value, ...]:
    """Some items, as one run if there are too many to spell out."""
    return items if len(items) <= _LONGEST else (Run(any_item(items), values.length(items)),)


def any_item(items: Sequence[Value]) -> Value:
    """What is true of every item of a sequence."""
    each = [
        i.item if type(i) is Run else Unknown() if type(i) is values.Variadic else i for i in items
    ]
    if len(each) > _MOST_OPTIONS and _are_alike(each):
        distinct = tuple({id(one): one for one in each}.values())
        return Bag(distinct, is_alike=True) if len(distinct) > _MOST_OPTIONS else join_all(distinct)
    return join_all(each) if each else ANYTHING


def _are_alike(held: Sequence[Value]) -> bool:
    """Whether they are all dicts, all lists or all records of one class, as rows of data are."""
    first = held[0]
    if type(first) is Instance:
        return bool(first.cls.fields) and all(
            getattr(each, "cls", None) is first.cls for each in held
        )
    if type(first) is List:
        return all(type(each) is List and each.kind == "list" for each in held)
    return all(type(each) is Dict and each.factory is None for each in held)


def pooled(heap: Heap, value: Value) -> Value:
    """A new object to read, and never to write, in place of any of several alike, or MISSING."""
    held = value.held if type(value) is Bag and value.is_alike else values.alternatives(value)
    if not _are_alike(held):
        return MISSING
    first = held[0]
    if type(first) is List:
        rows = [each.items for each in held]
        is_even = len(set(map(len, rows))) == 1 and all(map(values.is_fixed, rows))
        return heap.list(map(any_item, zip(*rows, strict=True))) if is_even else MISSING
    if not all(each.slots.keys() == first.slots.keys() and is_listed(each.slots) for each in held):
        return MISSING
    entries = {key: any_item([each.slots[key] for each in held]) for key in first.slots}
    return replace(first, slots=heap.slots(entries))


def present(value: Value) -> Value:
    """A slot's value, given that there is one."""
    if type(value) is OneOf and any(each is MISSING for each in value.options):
        return join_all(each for each in value.options if each is not MISSING)
    return value


def may_be_missing(value: Value) -> bool:
    """Whether a slot is empty on some path."""
    return any(each is MISSING for each in values.alternatives(value))


def is_listed(slots: Slots) -> bool:
    """Whether the keys of an object are known."""
    return OTHERS not in slots and not any(map(may_be_missing, slots.values()))


def merge(heap: Heap, position: int, paths: Sequence[Snapshot]) -> int:
    """Give each slot what is true at the end of all the paths that parted at a position.

    The result is how many values that has joined.
    """
    before, count = heap.before(position), 0
    changed = before | {at: entry for path in paths for at, entry in path.entries.items()}
    for at, (slots, key, _) in changed.items():
        unchanged = before[at].value if at in before else slots.get(key, MISSING)
        held: list[Value] = [
            path.entries[at].value if at in path.entries else unchanged
            for path in paths
            if heap.birth(slots) < path.time
        ]
        if held:
            heap.write(slots, key, join_slot(key, held))
            count += sum(map(len, held)) if key is ITEMS else len(held)
    return count


def join_slot(key: object, held: Sequence[Value]) -> Value:
    """What is true of all that a slot may hold."""
    if key is ITEMS:
        return reduce(join_items, held)
    options = [each for value in held for each in values.alternatives(value)]
    found = [each for each in options if each is not MISSING]
    if not found:
        return MISSING
    joined = join_all(found)
    is_certain = len(found) == len(options) or key is OTHERS
    return joined if is_certain else OneOf((*values.alternatives(joined), MISSING))


def unknown_slot(key: object) -> Value:
    """What is true of a slot whatever it holds."""
    return values.any_number_of(ANYTHING) if key is ITEMS else ANYTHING


def blurred(key: object, value: Value) -> Value:
    """What says nothing of a slot's value, but still leads to the objects in it."""
    unknown = OneOf((ANYTHING, Bag((value,)))) if has_identity(value) else ANYTHING
    return values.any_number_of(unknown) if key is ITEMS else unknown


def outline(value: Value) -> object:
    """Equal for values that say the same."""
    kind = type(value)
    if kind in _COMPARABLE:
        return kind, value
    if isinstance(value, tuple):
        return (kind, *map(outline, value))
    if kind is Tensor:
        return value.role, outline(value.spec), facts_of(value)
    if kind is Array:
        return value.number, outline(value.spec)
    if kind is Scale:
        return kind, value.made_of
    if kind is Device:
        return kind, outline(value.name)
    if kind is Run:
        return kind, outline(value.item), outline(value.count)
    if kind is OneOf:
        return frozenset(map(outline, value.options))
    if kind is Opaque:
        return kind, value.kind, value is A_GPU, value is EITHER_DEVICE
    if kind is Test:
        return kind, value.is_free, value.if_true, value.if_false, value.choice, value.in_the_end
    if kind is Bag and value.is_alike:
        return kind, frozenset(map(id, value.held))
    if isinstance(value, Unknown | AnyDType | Bag):
        return kind
    return value if isinstance(value, Hashable) else id(value)
