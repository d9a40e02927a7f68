"""The types of a TensorDataset's samples and of a DataLoader's batches."""

from typing import Final

from mypy.nodes import TypeInfo
from mypy.plugin import AttributeContext
from mypy.subtypes import find_member, is_subtype
from mypy.types import (
    CallableType,
    ExtraAttrs,
    Instance,
    NoneType,
    Overloaded,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    get_proper_type,
)

from typedtensor._analysis.inference import values
from typedtensor._rules import dtypes
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import Dim, Unknown, differ
from typedtensor._rules.spec import Spec
from typedtensor.mypy_plugin.calls import Call
from typedtensor.mypy_plugin.source import arrays
from typedtensor.mypy_plugin.types.reading import read
from typedtensor.mypy_plugin.types.typetools import blurred, members, rewritten, unknown_type
from typedtensor.mypy_plugin.types.writing import Writer

_ITERABLE: Final = "typedtensor.data._iterables.IterableDataset"
_BATCHED: Final = "batched "
_NUMBERS: Final = {
    "builtins.bool": dtypes.bool_,
    "builtins.int": dtypes.int64,
    "builtins.float": dtypes.float64,
}


def build_tensor_dataset(call: Call) -> Type:
    """A sample is one row of each tensor."""
    declared = get_proper_type(call.declared)
    tensors = [values.joined([each]) for each in call.spread(0)]
    if (
        not isinstance(declared, Instance)
        or not tensors
        or not all(isinstance(each, Spec) for each in tensors)
    ):
        return declared
    firsts = [each.shape[0] for each in tensors if each.shape and values.is_fixed(each.shape[:1])]
    counts = list(map(call.premises.resolved, firsts))
    if any(not each.shape for each in tensors) or any(differ(counts[0], count) for count in counts):
        shapes = " and ".join(values.show(each.shape) for each in tensors)
        call.refuse("TensorDataset", ShapeError(f"needs tensors of one length, got {shapes}"))
        return declared
    rows = tuple(
        each.with_shape(each.shape[1:] if values.is_fixed(each.shape[:1]) else values.any_shape())
        for each in tensors
    )
    return declared.copy_modified(args=[call.writer.exact(rows)])


def build_loader(call: Call) -> Type:
    """A batch is a sample with one more dim in front. Only `drop_last` makes its size known."""
    declared, dataset = get_proper_type(call.declared), call.named("dataset")
    collate = call.named("collate_fn")
    if (
        not isinstance(declared, Instance)
        or dataset is None
        or (collate and call.value(collate) is not None)
    ):
        return declared
    if any(map(call.notes.alterations.is_altered, call.targets)):
        return declared.copy_modified(args=[unknown_type()])
    batch_size, drop_last = call.named("batch_size"), call.named("drop_last")
    if batch_size and any(isinstance(each, NoneType) for each in members(batch_size.type)):
        return declared.copy_modified(args=[unknown_type()])
    size = call.value(batch_size) if batch_size else Unknown() if call.named("batch_sampler") else 1
    is_exact = size == 1 if type(size) is int else False
    is_exact |= values.is_size(size) and drop_last is not None and call.value(drop_last) is True
    batch = _collated(_sample(dataset.type), size if is_exact else Unknown(), call.writer)
    return declared.copy_modified(args=[batch])


def _sample(dataset: Type) -> Type:
    proper = get_proper_type(dataset)
    if isinstance(proper, Instance) and proper.type.has_base(_ITERABLE):
        # By `__iter__`, which may say more than the class's type argument does.
        return _result_of("__next__", get_proper_type(_result_of("__iter__", proper)))
    return _result_of("__getitem__", proper)


def _result_of(method: str, proper: ProperType) -> Type:
    getter = (
        get_proper_type(find_member(method, proper, proper))
        if isinstance(proper, Instance)
        else None
    )
    getter = getter.items[0] if isinstance(getter, Overloaded) else getter
    return getter.ret_type if isinstance(getter, CallableType) else unknown_type()


def _collated(sample: Type, size: Dim, writer: Writer, within: tuple[TypeInfo, ...] = ()) -> Type:
    def collate(part: ProperType) -> Type | None:
        if isinstance(value := read(part), Spec):
            return writer.exact(value.with_shape((size, *value.shape)))
        if isinstance(part, TupleType) and not part.partial_fallback.type.is_named_tuple:
            return None
        if isinstance(part, TypedDictType):
            # Its items no longer have the types that its class gives them.
            items = [rewritten(each, collate) for each in part.items.values()]
            return part.copy_modified(fallback=part.create_anonymous_fallback(), item_types=items)
        name = part.type.fullname if isinstance(part, Instance) else ""
        if name in _NUMBERS:
            return writer.exact(Spec(_NUMBERS[name], (size,)))
        if name == "builtins.str":
            return writer.instance("builtins.list", part)
        if name == arrays.NDARRAY:
            return writer.exact(values.tensor(arrays.static_dtype(part), values.any_shape()))
        if isinstance(part, Instance) and name in (
            "builtins.dict",
            "builtins.list",
            "builtins.tuple",
        ):
            return part.copy_modified(args=[*part.args[:-1], rewritten(part.args[-1], collate)])
        return _batch_of_records(part, size, writer, within)

    return rewritten(sample, collate)


def is_record(info: TypeInfo) -> bool:
    """Whether a class is one whose fields are collated one by one."""
    return info.is_named_tuple or "dataclass" in info.metadata


def _batch_of_records(
    sample: ProperType, size: Dim, writer: Writer, within: tuple[TypeInfo, ...]
) -> Type:
    """A batch keeps its class, whose fields say a sample's types. Its own are noted beside that."""
    record = sample.partial_fallback if isinstance(sample, TupleType) else sample
    if not isinstance(record, Instance) or not is_record(record.type) or record.type in within:
        return unknown_type()
    info = record.type
    names = (
        [each["name"] for each in info.metadata["dataclass"]["attributes"]]
        if not info.is_named_tuple
        else next(
            e.metadata["namedtuple"]["fields"] for e in info.mro if "namedtuple" in e.metadata
        )
    )
    fields = {name: find_member(name, record, record) or unknown_type() for name in names}
    batched = {name: _collated(t, size, writer, (*within, info)) for name, t in fields.items()}
    batch = record.copy_modified()
    batch.extra_attrs = ExtraAttrs({_BATCHED + name: typ for name, typ in batched.items()})
    if not isinstance(sample, TupleType):
        return batch
    # It must still pass for its class.
    items = [t if is_subtype(t, fields[name]) else unknown_type() for name, t in batched.items()]
    return sample.copy_modified(items=items, fallback=batch)


def _batched_fields(typ: Type) -> dict[str, Type]:
    record = get_proper_type(typ)
    record = record.partial_fallback if isinstance(record, TupleType) else record
    noted = record.extra_attrs.attrs if isinstance(record, Instance) and record.extra_attrs else {}
    return {k.removeprefix(_BATCHED): t for k, t in noted.items() if k.startswith(_BATCHED)}


def is_a_batch(typ: Type) -> bool:
    """Whether it is a record from a loader, of which its methods' annotations may be false."""
    return bool(_batched_fields(typ))


def record_attribute(name: str, ctx: AttributeContext) -> Type:
    """A field or a property of a record, which may be a batch."""
    if not (fields := _batched_fields(ctx.type)):
        return ctx.default_attr_type
    return (
        blurred(fields.get(name, ctx.default_attr_type))
        if ctx.is_lvalue or name not in fields
        else fields[name]
    )
