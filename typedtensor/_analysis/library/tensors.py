"""A tensor's attributes, and the functions on tensors that no rule answers."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import cells, contents, devices, effects, gradients, readers
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Run, Value
from typedtensor._analysis.library import ops
from typedtensor._analysis.registry import MODELS, models, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    MISSING,
    Arguments,
    Array,
    External,
    Facts,
    Given,
    Instance,
    List,
    Tensor,
    Test,
    bound,
)
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.index import RULES
from typedtensor._rules.sizes.dims import Opaque, Unknown, product
from typedtensor._rules.spec import Spec

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_BY_RULE: Final = ("T", "H", "mT", "mH", "real", "imag")
OF_ONE_DTYPE: Final = {
    "tt.BoolTensor": dtypes.bool_,
    "tt.ByteTensor": dtypes.uint8,
    "tt.CharTensor": dtypes.int8,
    "tt.ShortTensor": dtypes.int16,
    "tt.IntTensor": dtypes.int32,
    "tt.LongTensor": dtypes.int64,
    "tt.HalfTensor": dtypes.float16,
    "tt.BFloat16Tensor": dtypes.bfloat16,
    "tt.FloatTensor": dtypes.float32,
    "tt.DoubleTensor": dtypes.float64,
}
_LONGEST_LIST: Final = 1024


def attribute(vm: Interpreter, tensor: Tensor, name: str) -> Value:
    """`tensor.name`."""
    dtype, shape = tensor.spec
    match name:
        case "shape":
            return shape
        case "ndim":
            return values.length(shape)
        case "dtype":
            return dtype
        case "device":
            facts = cells.facts_of(vm, tensor)
            return devices.as_value(facts.device, facts.placed_at)
        case "_array":  # as our layers' source asks for a rank
            return Array(tensor.spec)
        case "data":
            return effects.of_op(vm, "detach", {"input": tensor}, Tensor(tensor.spec))
        case "grad":
            beside = Facts(cells.facts_of(vm, tensor).device)
            return joins.join(None, cells.new(vm, tensor.spec, beside))
        case "requires_grad":
            flag = cells.facts_of(vm, tensor).requires_grad
            return Test() if flag is None else vm.guess(flag, Test())
        case "is_cuda":
            kind = devices.attribute(vm, attribute(vm, tensor, "device"), "type")
            return kind == devices.GPU if type(kind) is str else Test()
        case "is_leaf":
            return Test()
        case "is_meta" | "is_sparse" | "is_nested":
            return vm.guess(False, Test())
    if name in _BY_RULE:
        return ops.apply(vm, name, tensor)
    return bound(External(f"tt.Tensor.{name}"), tensor) if has_attribute(name) else ANYTHING


def set_attribute(vm: Interpreter, tensor: Tensor, name: str, value: Value) -> None:
    """`tensor.name = value`."""
    if name == "requires_grad":
        gradients.require(vm, tensor, value)
    elif name == "data":
        device = cells.facts_of(vm, as_tensor(value)).device
        cells.change(vm, tensor, lambda facts: facts._replace(device=device, holds=None))
    elif name != "grad":
        vm.forget(value)


def has_attribute(name: str) -> bool:
    """Whether a name is known to be that of a tensor's method, or of its shape."""
    return f"tt.Tensor.{name}" in MODELS or ops.key_of(f"tt.Tensor.{name}") is not None


def as_tensor(value: Value) -> Tensor:
    """A value that the code uses as a tensor."""
    value = joins.join_all(
        [each for each in values.alternatives(value) if each is not None] or [None]
    )
    return value if type(value) is Tensor else ops.unknown_tensor()


@models("tt.Tensor.size")
def _size(vm: Interpreter, tensor: Value, dim: Value = None) -> Value:
    tensor = as_tensor(tensor)
    shape = tensor.spec.shape
    if dim is None or (type(dim) is int and -len(shape) <= dim < len(shape)):
        return shape if dim is None else vm.subscript(shape, dim)
    found = ops.apply(vm, "size", tensor, dim)
    return found if values.is_size(found) else Unknown()


@models("tt.Tensor.dim", "tt.Tensor.ndimension")
def _rank(vm: Interpreter, tensor: Value) -> Value:
    return values.length(as_tensor(tensor).spec.shape)


@models("tt.Tensor.numel", "tt.Tensor.nelement", "tt.numel", "builtins.tuple.numel")
def _count(vm: Interpreter, tensor: Value) -> Value:
    shape = tensor if type(tensor) is tuple else as_tensor(tensor).spec.shape
    return product(shape) if all(map(values.is_size, shape)) else Unknown()


def _number(dtype: Value) -> Value:
    if isinstance(dtype, dtypes.Floating):
        return Opaque(float)
    return (
        Unknown()
        if isinstance(dtype, dtypes.Integer)
        else Test(True)
        if dtype is dtypes.bool_
        else ANYTHING
    )


@models("tt.Tensor.item")
def _item(vm: Interpreter, tensor: Value) -> Value:
    ops.apply(vm, "item", tensor)
    return _number(as_tensor(tensor).spec.dtype)


@models("tt.Tensor.tolist")
def _as_list(vm: Interpreter, tensor: Value) -> Value:
    dtype, shape = as_tensor(tensor).spec
    if not shape or not values.is_fixed(shape):
        return ANYTHING if shape else _number(dtype)
    row = partial(_as_list, vm, Tensor(Spec(dtype, shape[1:])))
    count, rows = product(shape), shape[0]
    if isinstance(count, int) and isinstance(rows, int) and max(count, rows) <= _LONGEST_LIST:
        return vm.heap.list(row() for _ in range(rows))
    return vm.heap.list([Run(row(), rows)])


@models("tt.Tensor.numpy")
def _as_array(vm: Interpreter, tensor: Value, force: Value = False) -> Value:
    if force is False:
        readers.require_readable(vm, as_tensor(tensor))
    return Array(as_tensor(tensor).spec)


@models(*under("tt.Tensor", "pin_memory share_memory_"))
def _itself(vm: Interpreter, tensor: Value) -> Value:
    return tensor


@models("tt.Tensor.where")
def _where(vm: Interpreter, tensor: Value, condition: Value, other: Value) -> Value:
    return ops.apply(vm, "where", condition, tensor, other)


@models("tt.Tensor.polygamma")
def _polygamma(vm: Interpreter, tensor: Value, n: Value) -> Value:
    return ops.apply(vm, "polygamma", n, tensor)


@models("tt.Tensor.backward", takes_any=True)
def _backward(vm: Interpreter, arguments: Arguments) -> Value:
    ops.call(vm, "backward", arguments)
    gradients.refuse_untracked(vm, as_tensor(next(iter(arguments.positional), None)))
    return None


@models("tt.Tensor.checked")
def _checked(vm: Interpreter, tensor: Value, form: Value, /, **sizes: Value) -> Value:
    return vm.as_declared(as_tensor(tensor), form)


def _dtype_test(group: type, vm: Interpreter, tensor: Value) -> Value:
    dtype = as_tensor(tensor).spec.dtype
    return isinstance(dtype, group) if isinstance(dtype, DType) else Test()


for _name, _group in (("is_floating_point", dtypes.Floating), ("is_complex", dtypes.Complex)):
    models(f"tt.{_name}", f"tt.Tensor.{_name}")(partial(_dtype_test, _group))


@models("tt.is_tensor")
def _is_tensor(vm: Interpreter, value: Value) -> Value:
    return vm.call(External("builtins.isinstance"), value, External("tt.Tensor"))


def _from_data(
    key: str,
    vm: Interpreter,
    data: Value,
    dtype: Value = None,
    device: Value = None,
    **options: Value,
) -> Value:
    is_known = _is_data(vm, data)
    result = ops.apply(vm, "tensor", data, dtype=dtype) if is_known else ops.unknown_tensor(dtype)
    is_read = all(type(each) in (tuple, List, Array) for each in values.alternatives(data))
    is_read |= key == "tensor" and _is_in_a_dataset(vm)
    held = data if type(data) is Tensor or not (is_known or is_read) else None
    return effects.of_op(vm, key, {"data": held, "device": device, **options}, result)


for _name in ("tensor", "as_tensor", "asarray"):
    models(f"tt.{_name}")(partial(_from_data, _name))


def _is_in_a_dataset(vm: Interpreter) -> bool:
    """What one reads from somewhere unknown is taken to be no tensor."""
    owner = vm.frame.receiver
    lineage = owner.cls.lineage if type(owner) is Instance else []
    return any(each.name == "Dataset" and each.source.is_library for each in lineage)


def _is_data(vm: Interpreter, data: Value, depth: int = 0) -> bool:
    if type(data) in (tuple, List, range):
        items = (each.item if type(each) is Run else each for each in vm.items(data))
        return depth < 8 and all(_is_data(vm, each, depth + 1) for each in items)
    if type(data) is Array:
        return not depth
    return type(data) in (Tensor, str, bool, float, complex, Opaque, Test) or values.is_size(data)


def _from_sizes_or_data(
    dtype: Value, vm: Interpreter, *given: Value, device: Value = devices.CPU
) -> Value:
    if all(map(values.is_size, given)):
        return ops.apply(vm, "empty", *(given or (0,)), dtype=dtype, device=device)
    if len(given) == 1 and type(given[0]) in (List, Array):
        return _from_data("tensor", vm, given[0], dtype, device)
    unknown = ops.unknown_tensor(dtype)
    if type(given[0]) is Tensor:
        return unknown
    return effects.of_op(vm, "tensor", {"device": device}, unknown)


for _name, _dtype in OF_ONE_DTYPE.items():
    models(_name)(partial(_from_sizes_or_data, _dtype))


@models("tt.Tensor")
def _float_tensor(vm: Interpreter, *given: Value, **options: Value) -> Value:
    is_wrapped = len(given) == 1 and not (values.is_size(given[0]) or type(given[0]) is List)
    device = options.get("device", devices.CPU)
    if is_wrapped:
        return effects.of_op(vm, "tensor", {"device": device}, ops.unknown_tensor())
    return _from_sizes_or_data(dtypes.float32, vm, *given, device=device)


@models("tt.autograd.Variable")
def _variable(vm: Interpreter, data: Value, requires_grad: Value = False) -> Value:
    return ops.apply(vm, "requires_grad_", ops.apply(vm, "detach", data), requires_grad)


@models("tt.Tensor.new")
def _new(vm: Interpreter, tensor: Value, *given: Value) -> Value:
    like = as_tensor(tensor)
    return _from_sizes_or_data(like.spec.dtype, vm, *given, device=attribute(vm, like, "device"))


@models("tt.nn.Parameter")
def _parameter(vm: Interpreter, data: Value, requires_grad: Value = True) -> Value:
    ops.ask(vm, RULES["requires_grad_"], Arguments((data, requires_grad)), "requires_grad_")
    flag, like = gradients.as_flag(requires_grad), as_tensor(data)
    facts = Facts(cells.facts_of(vm, like).device, requires_grad=flag, is_leaf=flag is True)
    return cells.new(vm, like.spec, facts, "Parameter")


@models("tt.nn.Buffer")
def buffer(vm: Interpreter, data: Value, persistent: Value = True) -> Value:
    """`nn.Buffer(data)`."""
    facts = cells.facts_of(vm, like := as_tensor(data))
    if facts.holds in (contents.ZEROS, contents.ONES):  # which it is there to leave behind
        facts = facts._replace(holds=None)
    return cells.new(vm, like.spec, facts._replace(is_leaf=facts.requires_grad is True), "Buffer")


@models("tt.to_device")
def to_device(vm: Interpreter, batch: Value, device: Value) -> Value:
    """`tt.to_device(batch, device)`."""
    if (method := vm.special(batch, "to")) is not MISSING:
        return joins.join(batch, vm.call(method, device))
    target = devices.as_value(devices.named(vm, device))
    return vm.copied(batch, lambda each: ops.apply(vm, "to", each, device=target))


@models("tt.Size")
def _shape(vm: Interpreter, sizes: Value = ()) -> Value:
    return tuple(each.size if type(each) is Given else each for each in vm.items(sizes))


@models("tt.get_default_dtype")
def _default_dtype(vm: Interpreter) -> Value:
    return dtypes.float32


@models("tt.finfo")
def _limits(vm: Interpreter, dtype: Value = dtypes.float32) -> Value:
    limits: dict[str, Value] = dict.fromkeys(("eps", "max", "min", "tiny"), Opaque(float))
    bits = 8 * dtype.itemsize if isinstance(dtype, DType) else Unknown()
    return vm.instance_of("builtins.object", limits | {"bits": bits})


@models(
    *("tt.jit.is_scripting", "tt.jit.is_tracing", "tt.is_autocast_enabled"),
    *("tt.compiler.is_compiling", "tt.compiler.is_dynamo_compiling"),
)
def _is_off(vm: Interpreter, *_: Value) -> Value:
    return False


@models("tt._assert")
def _assert(vm: Interpreter, condition: Value, message: Value = None) -> Value:
    if vm.truth(condition) is False:
        if vm.has_compared_sizes:
            vm.fail(
                "shape", f"a check fails: {message}" if type(message) is str else "a check fails"
            )
        vm.give_up()
    return None
