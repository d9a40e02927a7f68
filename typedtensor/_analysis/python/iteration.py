"""What iterating over a value gives, and unpacking it."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.library import ops, records
from typedtensor._analysis.python import blame
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    ITEMS,
    MISSING,
    Array,
    Bag,
    Counter,
    Dict,
    Given,
    Instance,
    List,
    Tensor,
)
from typedtensor._rules.sizes.dims import Unknown

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_LONGEST_RANGE: Final = 1024  # that is spelt out
_MOST_ROWS: Final = 32


def items(vm: Interpreter, iterable: Value) -> tuple[Value, ...]:
    """What iterating over a value gives."""
    if type(iterable) is tuple:
        return iterable
    match iterable:
        case List(kind="iterator", items=held):
            vm.heap.write(iterable.slots, ITEMS, _in_any_number(held))  # whatever is left over
            # A generator has been followed at once, though it runs only now.
            is_stale = iterable.made_at not in (None, vm.replacements)
            has_tensors = is_stale and any(type(each) is Tensor for each in values.parts(held))
            return values.any_number_of(vm.forget(held)) if has_tensors else held
        case List(kind="set", items=held) if len(held) > 1:
            return (Run(joins.any_item(held), values.length(held)),)
        case List(items=held):
            return held
        case range() | str() if not iterable[_LONGEST_RANGE:]:
            return tuple(iterable)
        case range():
            return (*iterable[:2], Run(Counter(), Counter()))
        case Dict(slots=slots):
            return tuple(slots) if joins.is_listed(slots) else values.any_number_of(ANYTHING)
        case Tensor() | Array():
            return _rows(vm, iterable)
        case Given(item=item):
            return (Run(item, Counter()),)
        case OneOf(options=options):
            found = [items(vm, each) for each in options if each is not None]
            return reduce(joins.join_items, found)
        case Instance():
            return _of_instance(vm, iterable)
        case Bag():
            if type(one := vm.pooled(iterable)) is List:
                return one.items
            if type(one) is Instance and records.is_named_tuple(one):
                return records.fields_of(one)
    return values.any_number_of(joins.join(ANYTHING, iterable))


def _in_any_number(held: tuple[Value, ...]) -> tuple[Value, ...]:
    is_short = len(held) <= _MOST_ROWS
    return values.any_number_of(joins.any_item(held) if is_short else ANYTHING) if held else ()


def _rows(vm: Interpreter, tensor: Tensor | Array) -> tuple[Value, ...]:
    row = ops.apply(vm, "__iter__", tensor if type(tensor) is Tensor else Tensor(tensor.spec))
    row = row if type(tensor) is Tensor else Array(row.spec) if row.spec.shape else ANYTHING
    shape = tensor.spec.shape
    count = shape[0] if shape and values.is_fixed(shape[:1]) else Unknown()
    return (row,) * count if isinstance(count, int) and count <= _MOST_ROWS else (Run(row, count),)


def _of_instance(vm: Interpreter, instance: Instance) -> tuple[Value, ...]:
    if (method := vm.special(instance, "__iter__")) is not MISSING:
        iterator = vm.call(method)
        if type(iterator) is not Instance:
            return items(vm, iterator)
    elif records.is_named_tuple(instance):
        return records.fields_of(instance)
    return values.any_number_of(vm.forget(instance))


def unpacked(vm: Interpreter, value: Value, count: int, star: int | None) -> tuple[Value, ...]:
    """The values for some targets, of which the one at `star` takes a list of all that are over."""
    if type(value) is Given and value.item is ANYTHING and star is None:
        return tuple(map(value.part, range(count)))
    held = items(vm, value)
    is_fixed = values.is_fixed(held)
    if is_fixed and (len(held) != count if star is None else len(held) < count - 1):
        _refuse(vm, held, count - (star is not None))
    if is_fixed and star is None:
        return held
    if star is None:
        return tuple(_at(held, position, position - count) for position in range(count))
    after = count - star - 1
    ends = (*held[:star], *held[len(held) - after :])
    is_spelt_out = values.is_fixed(ends) and len(held) >= count - 1
    middle = held[star : len(held) - after] if is_spelt_out else _in_any_number(held)
    return (
        *(_at(held, position, None) for position in range(star)),
        vm.heap.list(middle),
        *(_at(held, None, position) for position in range(-after, 0)),
    )


def _at(held: tuple[Value, ...], forwards: int | None, backwards: int | None) -> Value:
    if forwards is not None and forwards < len(held) and values.is_fixed(held[: forwards + 1]):
        return held[forwards]
    if backwards is not None and -backwards <= len(held) and values.is_fixed(held[backwards:]):
        return held[backwards]
    return joins.any_item(held)


def _refuse(vm: Interpreter, held: tuple[Value, ...], count: int) -> None:
    if held and all(type(each) is Tensor for each in held):
        vm.fail("shape", f"cannot unpack {len(held)} tensors into {count} variables")
    if all(map(values.is_size, held)) and blame.concerns_tensors(vm):
        vm.fail("shape", f"cannot unpack {values.show(held)} into {count} sizes")
    vm.give_up()
