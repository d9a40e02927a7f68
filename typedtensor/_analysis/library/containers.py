"""Lists, sets and dicts."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from typedtensor._analysis.facts import cells
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.library import constants, mappings
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    ENTRIES,
    ITEMS,
    MISSING,
    OTHERS,
    Arguments,
    Dict,
    Given,
    Instance,
    List,
    Tensor,
)
from typedtensor._rules.sizes.dims import Unknown
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter


@models("builtins.list")
def _list(vm: Interpreter, iterable: Value = ()) -> Value:
    return vm.heap.list(vm.items(iterable))


@models("builtins.tuple")
def _tuple(vm: Interpreter, iterable: Value = ()) -> Value:
    return vm.items(iterable)


@models("builtins.set", "builtins.frozenset")
def as_set(vm: Interpreter, iterable: Value = ()) -> List:
    """A set of some items."""
    items = vm.items(iterable)
    if all(constants.as_key(each) is not MISSING for each in items):
        return vm.heap.list(dict.fromkeys(items), "set")
    return vm.heap.list(values.any_number_of(joins.any_item(items)), "set")


@models("builtins.list.append")
def _append(vm: Interpreter, owner: List, item: Value) -> None:
    _keep(vm, owner, (*owner.items, item))


def _keep(
    vm: Interpreter, owner: List, items: tuple[Value, ...], *, at_start: bool = False
) -> None:
    """Give a list some items. A deque that is full drops those at the other end."""
    longest = owner.longest
    if type(longest) is int and values.is_fixed(items):
        items = items[:longest] if at_start else items[max(len(items) - longest, 0) :]
    elif longest is not None and items:
        items = values.any_number_of(joins.any_item(items))
    vm.heap.write(owner.slots, ITEMS, items)


@models("builtins.list.extend")
def _extend(vm: Interpreter, owner: List, items: Value) -> None:
    _keep(vm, owner, joins.bounded(owner.items + vm.items(items)))


@models("builtins.list.insert")
def _insert(vm: Interpreter, owner: List, position: Value, item: Value) -> None:
    vm.set_subscript(owner, Slice(position, position), (item,))


@models("builtins.list.pop")
def _pop(vm: Interpreter, owner: List, position: Value = -1) -> Value:
    item = vm.subscript(owner, position)
    vm.set_subscript(owner, position, MISSING)
    return item


@models("builtins.list.reverse")
def _reverse(vm: Interpreter, owner: List) -> None:
    vm.heap.write(owner.slots, ITEMS, owner.items[::-1])


@models("random.shuffle", "numpy.random.shuffle")
def _shuffle(vm: Interpreter, owner: Value) -> None:
    if type(owner) is not List:
        vm.forget(owner)
    elif items := owner.items:
        vm.heap.write(owner.slots, ITEMS, (Run(joins.any_item(items), values.length(items)),))


@models("random.choice")
def _choice(vm: Interpreter, items: Value) -> Value:
    return vm.subscript(items, Unknown())


@models("random.sample")
def _sample(vm: Interpreter, population: Value, k: Value) -> Value:
    return vm.heap.list([Run(joins.any_item(vm.items(population)), vm.as_size(k))])


@models("builtins.list.clear", "builtins.set.clear")
def _clear(vm: Interpreter, owner: List) -> None:
    vm.heap.write(owner.slots, ITEMS, ())


@models("builtins.set.add")
def _add(vm: Interpreter, owner: List, item: Value) -> None:
    vm.heap.write(owner.slots, ITEMS, as_set(vm, (*owner.items, item)).items)


@models(*under("builtins", "list.index tuple.index"))
def _index(vm: Interpreter, owner: Value, item: Value) -> Value:
    for position, each in enumerate(vm.items(owner)):
        is_equal = type(each) is not Tensor and vm.compare(ast.Eq, each, item)
        if is_equal is not False or not values.is_fixed([each]) or type(each) is Tensor:
            return position if is_equal is True else Unknown()
    return vm.give_up()


@models(*under("builtins", "list.copy set.copy dict.copy"), "copy.copy")
def _copy(vm: Interpreter, value: Value) -> Value:
    match value:
        case List(slots, kind):
            return List(vm.heap.slots(slots), kind, longest=value.longest)
        case Dict(slots):
            return Dict(vm.heap.slots(slots), factory=value.factory)
        case Instance(slots, cls, place, is_module):
            entries = {ENTRIES: _copy(vm, slots[ENTRIES])} if ENTRIES in slots else {}
            return Instance(vm.heap.slots(slots | entries), cls, place, is_module)
        case Tensor():
            return cells.renewed(vm, value, [value])
    return vm.forget(value) if type(value) is OneOf else value


@models("copy.deepcopy")
def _deep_copy(vm: Interpreter, value: Value, memo: Value = None) -> Value:
    return vm.copied(value)


@models("builtins.dict", "collections.OrderedDict", takes_any=True)
def _dict(vm: Interpreter, arguments: Arguments) -> Value:
    built = vm.heap.dict()
    _update_by(vm, arguments.after(built))
    return built


@models("collections.defaultdict")
def _default_dict(vm: Interpreter, factory: Value = None) -> Value:
    return Dict(vm.heap.slots(), factory=factory)


@models("collections.deque")
def _deque(vm: Interpreter, iterable: Value = (), maxlen: Value = None) -> Value:
    made = replace(vm.heap.list(()), longest=maxlen)
    _extend(vm, made, iterable)
    return made


@models("builtins.list.appendleft")
def _prepend(vm: Interpreter, owner: List, item: Value) -> None:
    _keep(vm, owner, (item, *owner.items), at_start=True)


@models("builtins.list.popleft")
def _pop_first(vm: Interpreter, owner: List) -> Value:
    return _pop(vm, owner, 0)


@models("builtins.dict.update", takes_any=True)
def _update_by(vm: Interpreter, arguments: Arguments) -> None:
    owner, *sources = arguments.positional
    for source in (*sources, *[arguments.others] * (arguments.others is not MISSING)):
        update(vm, owner, source)
    for key, value in arguments.named.items():
        vm.set_subscript(owner, key, value)


def update(vm: Interpreter, owner: Value, source: Value) -> None:
    """Put into a dict what is in another, or in some pairs."""
    if type(source) is Given and type(owner) is Dict and not owner.slots:
        vm.heap.write(owner.slots, OTHERS, source)
        return
    is_mapping = type(source) is Instance and vm.attribute(source, "keys", MISSING) is not MISSING
    pairs = vm.call(vm.attribute(source, "items")) if is_mapping or type(source) is Dict else source
    for each in (
        vm.items(pairs) if type(source) is not OneOf else [Run(vm.forget(source), Unknown())]
    ):
        pair = vm.items(joins.any_item([each]))
        key, value = pair if len(pair) == 2 and values.is_fixed(pair) else (ANYTHING, ANYTHING)
        if type(each) is Run and (known := constants.as_key(key)) is not MISSING:
            value = joins.join_slot(known, [owner.slots.get(known, MISSING), value])
        vm.set_subscript(owner, key, value)


@models("builtins.dict.items")
def _items(vm: Interpreter, owner: Dict) -> Value:
    pairs: list[Value] = []
    for key, value in owner.slots.items():
        pair = ANYTHING if key is OTHERS else key, joins.present(value)
        is_certain = key is not OTHERS and not joins.may_be_missing(value)
        pairs.append(pair if is_certain else Run(pair, Unknown()))
    return vm.heap.list(
        each for each in pairs if type(each) is Run or type(each[0]) is not type(OTHERS)
    )


def column(rows: Sequence[Value], position: int) -> list[Value]:
    """One item of each of some tuples."""
    return [Run(e.item[position], e.count) if type(e) is Run else e[position] for e in rows]


@models("builtins.dict.keys")
def _keys(vm: Interpreter, owner: Dict) -> Value:
    return vm.heap.list(column(_items(vm, owner).items, 0))


@models("builtins.dict.values")
def _values(vm: Interpreter, owner: Dict) -> Value:
    return vm.heap.list(column(_items(vm, owner).items, 1))


@models("builtins.dict.get")
def _get(vm: Interpreter, owner: Dict, key: Value, default: Value = None) -> Value:
    return vm.entry(owner, key, default)


@models("builtins.dict.__setitem__")
def _set(vm: Interpreter, owner: Value, key: Value, value: Value) -> None:
    vm.set_subscript(mappings.entries_of(vm, owner), key, value)


@models("builtins.dict.pop")
def _take(vm: Interpreter, owner: Dict, key: Value, default: Value = MISSING) -> Value:
    value = vm.entry(owner, key, default)
    vm.set_subscript(owner, key, MISSING)
    return value


@models("builtins.dict.setdefault")
def _set_default(vm: Interpreter, owner: Dict, key: Value, default: Value = None) -> Value:
    value = vm.entry(owner, key, default)
    vm.set_subscript(owner, key, value)
    return value


@models("builtins.dict.fromkeys")
def _from_keys(vm: Interpreter, keys: Value, value: Value = None) -> Value:
    built = vm.heap.dict()
    for key in vm.items(keys):
        vm.set_subscript(built, key, value)
    return built
