"""The builtins that iterate, and `itertools`. Each takes all the items at once."""

from __future__ import annotations

import ast
import itertools
from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._analysis.library import constants, records
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    ITEMS,
    MISSING,
    Array,
    Counter,
    Dict,
    Instance,
    List,
    Tensor,
    Test,
)
from typedtensor._rules.sizes.dims import Opaque, Symbolic, Unknown
from typedtensor._rules.slices import Slice

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_LONGEST: Final = 1024


def _iterator(vm: Interpreter, items: Value) -> List:
    return vm.heap.list(items, "iterator")


@models("builtins.len")
def _len(vm: Interpreter, value: Value) -> Value:
    match value:
        case str() | range():
            return constants.computed(vm, len, value)
        case Tensor(spec) | Array(spec):
            if not spec.shape and type(value) is Tensor:
                vm.fail("shape", "len() needs a tensor with at least one dim, got ()")
            return spec.shape[0] if spec.shape and values.is_fixed(spec.shape[:1]) else Unknown()
        case List(items=items):
            return values.length(items)
        case Dict(slots):
            return len(slots) if joins.is_listed(slots) else Unknown()
        case Instance() if (method := vm.special(value, "__len__")) is not MISSING:
            return vm.as_size(vm.call(method))
    if type(value) is Instance and records.is_named_tuple(value):
        value = records.fields_of(value)
    return values.length(value) if type(value) is tuple else Unknown()


@models("builtins.range")
def _range(vm: Interpreter, first: Value, *others: Value) -> Value:
    bounds = [vm.as_size(each) for each in (first, *others)]
    bounds = bounds if vm.trial is None else list(map(vm.trial.counted, bounds))
    if all(type(each) is int for each in bounds):
        return constants.computed(vm, range, *bounds)
    count = Unknown() if len(bounds) > 2 else bounds[-1] - (bounds[0] if others else 0)
    return vm.heap.list([Run(Counter() if isinstance(count, Symbolic) else Unknown(), count)])


@models("builtins.iter", "tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm")
def _iter(vm: Interpreter, iterable: Value, *_: Value, **__: Value) -> Value:
    return (
        iterable
        if type(iterable) is List and iterable.kind == "iterator"
        else _iterator(vm, vm.items(iterable))
    )


@models("tqdm.trange", "tqdm.auto.trange")
def _progress(vm: Interpreter, first: Value, *others: Value, **_: Value) -> Value:
    return _iter(vm, _range(vm, first, *others))


@models("builtins.next")
def _next(vm: Interpreter, iterator: Value, default: Value = MISSING) -> Value:
    if type(iterator) is not List:
        return vm.forget(iterator, default)
    items = iterator.items
    if items and values.is_fixed(items[:1]):
        vm.heap.write(iterator.slots, ITEMS, items[1:])
        return items[0]
    options = [joins.any_item(items)] * bool(items) + [default] * (default is not MISSING)
    if not options:
        vm.give_up()
    vm.surprises += 1
    if items:
        count = Counter() if isinstance(items[0].count, int | Counter) else Unknown()
        vm.heap.write(iterator.slots, ITEMS, (Run(joins.any_item(items), count),))
    return joins.join_all(options)


@models("builtins.enumerate")
def _enumerate(vm: Interpreter, iterable: Value, start: Value = 0) -> Value:
    found, number = list[Value](), vm.as_size(start)
    for each in vm.items(iterable):
        if values.is_fixed([each]):
            found.append((number, each))
            number += 1
        else:
            found.append(Run((Counter(), joins.any_item([each])), values.length([each])))
            number = Counter()
    return _iterator(vm, found)


@models("builtins.zip")
def _zip(vm: Interpreter, *iterables: Value, strict: Value = False) -> Value:
    columns, rows = [list(vm.items(each)) for each in iterables], list[Value]()
    while columns and all(columns):
        ending = [each[0] for each in columns if not _is_endless(each[0])]
        if ending and values.is_fixed(ending):
            rows.append(tuple(e[0].item if type(e[0]) is Run else e.pop(0) for e in columns))
            continue
        counts = [values.length(each) for each in columns]
        is_free = all(isinstance(each, int | Counter) for each in counts)
        rows.append(Run(tuple(map(joins.any_item, columns)), Counter() if is_free else Unknown()))
        break
    return _iterator(vm, rows)


@models("itertools.zip_longest")
def _zip_longest(vm: Interpreter, *iterables: Value, fillvalue: Value = None) -> Value:
    columns = [vm.items(each) for each in iterables]
    if all(map(values.is_fixed, columns)):
        return _iterator(vm, itertools.zip_longest(*columns, fillvalue=fillvalue))
    row = tuple(joins.any_item((*each, fillvalue)) for each in columns)
    return _iterator(vm, values.any_number_of(row))


class _Endless(Counter):
    """The length of `itertools.repeat(x)`."""


def _is_endless(item: Value) -> bool:
    return type(item) is Run and isinstance(item.count, _Endless)


@models("itertools.repeat")
def _repeat(vm: Interpreter, item: Value, times: Value = MISSING) -> Value:
    if times is MISSING:
        return _iterator(vm, [Run(item, _Endless())])
    return _iterator(vm, vm.items(vm.operate(ast.Mult, (item,), times)))


@models("itertools.cycle")
def _cycle(vm: Interpreter, iterable: Value) -> Value:
    return _repeat(vm, joins.any_item(vm.items(iterable)))


@models("itertools.count")
def _count(vm: Interpreter, start: Value = 0, step: Value = 1) -> Value:
    return _repeat(vm, Counter() if values.is_size(start) and values.is_size(step) else ANYTHING)


@models("builtins.reversed")
def _reversed(vm: Interpreter, sequence: Value) -> Value:
    items = vm.items(sequence)
    is_generic = any(type(each) is values.Variadic for each in items)
    return _iterator(vm, values.any_shape() if is_generic else items[::-1])


@models("builtins.map")
def _map(vm: Interpreter, function: Value, first: Value, *others: Value) -> Value:
    rows = _zip(vm, first, *others).items if others else None
    if rows is None:
        return _iterator(vm, vm.mapped(vm.items(first), lambda each: (vm.call(function, each),)))
    return _iterator(vm, vm.mapped(rows, lambda row: (vm.call(function, *row),)))


@models("builtins.filter")
def _filter(vm: Interpreter, function: Value, iterable: Value) -> Value:
    def kept(item: Value) -> tuple[Value, ...]:
        test = vm.truth(item if function is None else vm.call(function, item))
        return (item,) * test if isinstance(test, bool) else values.any_number_of(item)

    return _iterator(vm, vm.mapped(vm.items(iterable), kept))


@models("builtins.sorted")
def _sorted(vm: Interpreter, iterable: Value, key: Value = None, reverse: Value = False) -> Value:
    items = iterable.items if type(iterable) is List else vm.items(iterable)
    known = constants.lowered((items, reverse))
    if known is not MISSING and key is None:
        return constants.computed(vm, sorted, known[0], reverse=known[1])
    return vm.heap.list([Run(joins.any_item(items), values.length(items))] * bool(items))


def _quantified(is_any: bool, vm: Interpreter, iterable: Value) -> Value:
    items = vm.items(iterable)
    tests = [vm.truth(each) if values.is_fixed([each]) else Test() for each in items]
    if any(each is is_any for each in tests):
        return is_any
    return not is_any if all(isinstance(each, bool) for each in tests) else Test()


models("builtins.any")(partial(_quantified, True))
models("builtins.all")(partial(_quantified, False))


@models("functools.reduce")
def _reduce(vm: Interpreter, function: Value, iterable: Value, start: Value = MISSING) -> Value:
    items = (*[start] * (start is not MISSING), *vm.items(iterable))
    if not items or not values.is_fixed(items):
        return vm.forget(function, items)
    return list(itertools.accumulate(items, partial(vm.call, function)))[-1]


@models("builtins.sum")
def _sum(vm: Interpreter, iterable: Value, start: Value = 0) -> Value:
    return _folded(vm, ast.Add, start, vm.items(iterable))


@models("math.prod")
def product(vm: Interpreter, iterable: Value, start: Value = 1) -> Value:
    """The product of some items."""
    return _folded(vm, ast.Mult, start, vm.items(iterable))


def _folded(
    vm: Interpreter, op: type[ast.operator], total: Value, items: tuple[Value, ...]
) -> Value:
    for each in items:
        after = vm.operate(op, total, joins.any_item([each]))
        total = after if values.is_fixed([each]) else joins.join(total, after)
    return total


@models("itertools.accumulate")
def _accumulate(
    vm: Interpreter, iterable: Value, func: Value = None, initial: Value = None
) -> Value:
    items = (*[initial] * (initial is not None), *vm.items(iterable))
    step = partial(vm.operate, ast.Add) if func is None else partial(vm.call, func)
    return (
        _iterator(vm, itertools.accumulate(items, step))
        if values.is_fixed(items)
        else vm.forget(items)
    )


@models("itertools.chain")
def _chain(vm: Interpreter, *iterables: Value) -> Value:
    return _iterator(vm, (item for each in iterables for item in vm.items(each)))


@models("itertools.chain.from_iterable")
def _flattened(vm: Interpreter, iterables: Value) -> Value:
    return _iterator(vm, vm.mapped(vm.items(iterables), vm.items))


@models("itertools.pairwise")
def _pairwise(vm: Interpreter, iterable: Value) -> Value:
    items = vm.items(iterable)
    some = values.any_number_of((joins.any_item(items),) * 2)
    return _iterator(vm, itertools.pairwise(items) if values.is_fixed(items) else some)


@models("itertools.product")
def _product(vm: Interpreter, *iterables: Value) -> Value:
    columns = [vm.items(each) for each in iterables]
    count = product(vm, tuple(map(values.length, columns)))
    if all(map(values.is_fixed, columns)) and count <= _LONGEST:
        return _iterator(vm, itertools.product(*columns))
    return _iterator(vm, [Run(tuple(map(joins.any_item, columns)), count)])


@models("itertools.islice")
def _islice(vm: Interpreter, iterable: Value, *bounds: Value) -> Value:
    items, known = vm.items(iterable), constants.lowered(bounds)
    if known is not MISSING and values.is_fixed(items):
        return _iterator(vm, items[slice(*known)])
    return _iterator(vm, [Run(joins.any_item(items), Counter())] * bool(items))


@models("builtins.str.join")
def _join(vm: Interpreter, separator: Value, parts: Value) -> Value:
    known = constants.lowered((separator, vm.items(parts)))
    return Opaque(str) if known is MISSING else constants.computed(vm, str.join, *known)


@models("builtins.slice")
def _slice(vm: Interpreter, first: Value, *others: Value) -> Value:
    return Slice(first, *others[:2]) if others else Slice(None, first)
