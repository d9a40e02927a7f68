"""Loaders, and the batches that they make of a dataset's samples."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import cells, devices, effects
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, OneOf, Run, Value
from typedtensor._analysis.library import records
from typedtensor._analysis.registry import models
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.objects import (
    MISSING,
    OTHERS,
    Arguments,
    Array,
    Bag,
    Counter,
    Dict,
    External,
    Facts,
    Instance,
    List,
    Tensor,
    Test,
)
from typedtensor._rules import dtypes
from typedtensor._rules.sizes.dims import Dim, Opaque, Unknown
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_LOADER: Final = "tt.data.DataLoader"


@models(_LOADER, takes_any=True)
def _loader(vm: Interpreter, arguments: Arguments) -> Value:
    loader = vm.instance_of(_LOADER)
    vm.apply(External(f"{_LOADER}.__init__"), arguments.after(loader))
    return loader


@models(f"{_LOADER}.__init__")
def _set_up(
    vm: Interpreter,
    loader: Instance,
    dataset: Value,
    batch_size: Value = 1,
    shuffle: Value = None,
    sampler: Value = None,
    **options: Value,
) -> None:
    defaults = {"batch_sampler": None, "collate_fn": None, "drop_last": False}
    given = {"dataset": dataset, "batch_size": batch_size, "sampler": sampler}
    for name, value in (defaults | options | given).items():
        vm.heap.write(loader.slots, name, value)


def _batch_sizes(vm: Interpreter, loader: Instance) -> tuple[Value, ...]:
    """The size of each batch."""
    option = loader.slots.get
    if option("batch_sampler") is not None:
        return (Run(Unknown(), Counter()),)
    size, drops = vm.as_size(option("batch_size")), option("drop_last")
    is_counted = option("sampler") is None and type(size) is int and size > 0
    count = vm.call(External("builtins.len"), option("dataset")) if is_counted else None
    if type(count) is int and type(size) is int and type(drops) is bool:
        full, rest = divmod(count, size)
        return (*[Run(size, full)] * bool(full), *[rest] * bool(rest and not drops))
    is_exact = drops is True or size == 1
    return (Run(size if is_exact else vm.guess(size, Unknown()), Counter()),)


@models(f"{_LOADER}.__len__")
def _length(vm: Interpreter, loader: Instance) -> Value:
    return values.length(_batch_sizes(vm, loader))


@models(f"{_LOADER}.__iter__")
def _batches(vm: Interpreter, loader: Instance) -> Value:
    dataset, collate = loader.slots.get("dataset"), loader.slots.get("collate_fn")
    if OTHERS in loader.slots or any(
        e is None for e in values.alternatives(loader.slots["batch_size"])
    ):
        return ANYTHING
    if type(dataset) is Instance and dataset.cls.derives_from("tt.data.IterableDataset"):
        sample = joins.any_item(vm.items(dataset))
    elif (
        type(dataset) is Instance
        and vm.special(dataset, "__getitems__") is not MISSING
        and not dataset.cls.source.is_library
    ):
        sample = ANYTHING
    else:
        sample = vm.subscript(dataset, Counter() if loader.slots["sampler"] is None else Unknown())

    def batch(size: Dim) -> Value:
        if collate is None:
            return collated(vm, sample, size)
        return vm.call(collate, vm.heap.list([Run(sample, size)]))

    sizes, start = _batch_sizes(vm, loader), vm.heap.now()
    batches = tuple(Run(batch(e.item), e.count) if type(e) is Run else batch(e) for e in sizes)
    for each in forgetting.tensors_in(batches):
        cells.disown(vm, each, since=start)
    return vm.heap.list(batches, "iterator")


@models("tt.data.default_collate")
def _collate(vm: Interpreter, batch: Value) -> Value:
    samples = vm.items(batch)
    return collated(vm, joins.any_item(samples), values.length(samples))


def collated(vm: Interpreter, sample: Value, size: Dim) -> Value:
    """The batch that is made of samples like this one."""
    match sample:
        case OneOf() | Bag() if (one := vm.pooled(sample)) is not MISSING:
            return collated(vm, one, size)
        case Tensor(spec):
            stacked = Tensor(spec.with_shape((size, *spec.shape)))
            return effects.of_op(vm, "stack", {"tensors": (sample,)}, stacked)
        case Array(spec):
            return on_the_host(vm, spec.with_shape((size, *spec.shape)))
        case bool() | Test():
            return on_the_host(vm, Spec(dtypes.bool_, (size,)))
        case float():
            return on_the_host(vm, Spec(dtypes.float64, (size,)))
        case Opaque(kind) if kind is float:
            return on_the_host(vm, Spec(dtypes.float64, (size,)))
        case Dict(slots) if joins.is_listed(slots):
            return vm.heap.dict({key: collated(vm, each, size) for key, each in slots.items()})
        case List(kind="list", items=items) if values.is_fixed(items):
            return vm.heap.list(collated(vm, each, size) for each in items)
        case Instance() if names := records.fields(sample.cls):
            batch = vm.new(sample.cls)
            batch.slots.update({name: collated(vm, sample.slots.get(name), size) for name in names})
            return batch
    if type(sample) is tuple and values.is_fixed(sample):
        return tuple(collated(vm, each, size) for each in sample)
    return on_the_host(vm, Spec(dtypes.int64, (size,))) if values.is_size(sample) else ANYTHING


def on_the_host(vm: Interpreter, spec: Spec) -> Tensor:
    """A tensor that is made of data from outside."""
    return cells.new(vm, spec, Facts(devices.CPU, requires_grad=False))
