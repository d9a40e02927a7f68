"""numpy's arrays, as they are made, converted, reshaped and indexed on the way to a tensor."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, AnyDType, Value
from typedtensor._analysis.library import constants, ops
from typedtensor._analysis.registry import MODELS, models, under
from typedtensor._analysis.state import forgetting, joins
from typedtensor._analysis.state.objects import MISSING, Array, External, Given, List, Tensor, bound
from typedtensor._rules import dtypes
from typedtensor._rules.errors import OpError
from typedtensor._rules.sizes.dims import Opaque, Unknown
from typedtensor._rules.spec import broadcast

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_ARRAY: Final = "numpy.ndarray"
_ARCHIVE: Final = "numpy.NpzFile"
_GENERATOR: Final = "numpy.random.Generator"
_WIDER: Final[dict[Value, Value]] = {
    dtypes.float32: dtypes.float64,
    dtypes.complex64: dtypes.complex128,
}
_DTYPES: Final = {
    **{name: each for each in dtypes.DTYPES for name in (each.name, f"numpy.{each.name}")},
    "builtins.float": dtypes.float64,
    "builtins.int": dtypes.int64,
    "builtins.bool": dtypes.bool_,
}


def _dtype(named: Value, default: Value) -> Value:
    if named is None:
        return default
    name = named.name if type(named) is External else named
    return (
        named
        if isinstance(named, dtypes.DType)
        else _DTYPES.get(name, AnyDType())
        if type(name) is str
        else AnyDType()
    )


def _made(vm: Interpreter, shape: Value, dtype: Value) -> Value:
    shape = shape.size if type(shape) is Given and vm.is_integer(shape) else shape
    if type(shape) not in (tuple, List):
        return Array(
            values.tensor(dtype, (shape,) if values.is_size(shape) else values.any_shape())
        )
    sizes = vm.items(shape)
    return Array(
        values.tensor(
            dtype, map(vm.as_size, sizes) if values.is_fixed(sizes) else values.any_shape()
        )
    )


def attribute(array: Array, name: str) -> Value:
    """`array.name`."""
    shape = array.spec.shape
    if name == "T" and values.is_fixed(shape):
        return Array(array.spec.with_shape(shape[::-1]))
    if f"{_ARRAY}.{name}" in MODELS:
        return bound(External(f"{_ARRAY}.{name}"), array)
    return shape if name == "shape" else values.length(shape) if name == "ndim" else ANYTHING


@models(*under("numpy", "zeros ones empty"))
def _filled(vm: Interpreter, shape: Value, dtype: Value = None) -> Value:
    return _made(vm, shape, _dtype(dtype, dtypes.float64))


@models(*under("numpy", "zeros_like ones_like empty_like"))
def _filled_like(vm: Interpreter, a: Value, dtype: Value = None) -> Value:
    return _array(vm, a, dtype) if type(a) is Array else ANYTHING


@models("numpy.full")
def _full(vm: Interpreter, shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    return _made(vm, shape, _dtype(dtype, _array(vm, fill_value).spec.dtype))


@models("numpy.eye", "numpy.identity")
def _eye(vm: Interpreter, rows: Value, /, *, dtype: Value = None) -> Value:
    return _filled(vm, (rows, rows), dtype)


@models("numpy.linspace")
def _spaced(
    vm: Interpreter, start: Value, stop: Value, num: Value = 50, *, dtype: Value = None
) -> Value:
    are_numbers = all(type(each) in (int, float, Opaque) for each in (start, stop))
    return _filled(vm, (num,), dtype) if are_numbers else ANYTHING


@models("numpy.arange")
def _arange(vm: Interpreter, *bounds: Value, dtype: Value = None) -> Value:
    return _widened(_like(vm, lambda: ops.apply(vm, "arange", *bounds)), dtype)


@models(*under("numpy", "array asarray ascontiguousarray"))
def _array(vm: Interpreter, data: Value, dtype: Value = None) -> Value:
    if type(data) in (Array, Tensor):
        return Array(data.spec.with_dtype(_dtype(dtype, data.spec.dtype)))
    if (
        type(data) in (List, tuple)
        and (items := vm.items(data))
        and type(values.item_of(items[:1])) is Array
    ):
        return _array(vm, _joined("stack", vm, data), dtype)
    return _widened(_like(vm, lambda: vm.call(External("tt.tensor"), data)), dtype)


def _widened(array: Value, dtype: Value) -> Array:
    """What was made of Python's numbers: numpy takes their floats as Float64."""
    spec = array.spec if type(array) is Array else values.any_tensor()
    own = _WIDER.get(spec.dtype, spec.dtype)
    return Array(spec.with_dtype(_dtype(dtype, own)))


def _like(vm: Interpreter, on_tensors: Callable[[], Value]) -> Value:
    """An array like the tensor that an op gives. numpy's own mistakes are not ours to report."""
    result = vm.branch(ANYTHING, on_tensors, lambda: MISSING)
    found = [each for each in values.alternatives(result) if type(each) is Tensor]
    return Array(found[0].spec) if found else ANYTHING


@models(*under("numpy.random", "rand randn"))
def _by_dims(vm: Interpreter, first: Value, *others: Value) -> Value:
    return _made(vm, (first, *others), dtypes.float64)


def _drawn(position: int, dtype: Value, vm: Interpreter, *given: Value, **options: Value) -> Value:
    size = given[position] if len(given) > position else options.get("size")
    return ANYTHING if size is None else _made(vm, size, _dtype(options.get("dtype"), dtype))


for _name, _position, _kind in (
    *((name, 0, dtypes.float64) for name in ("random", "random_sample", "standard_normal")),
    *((name, 2, dtypes.float64) for name in ("normal", "uniform")),
    *((name, 2, dtypes.int64) for name in ("randint", "integers")),
):
    models(f"numpy.random.{_name}")(partial(_drawn, _position, _kind))
    models(f"{_GENERATOR}.{_name}")(partial(_drawn, _position + 1, _kind))


@models(*under("numpy.random", "default_rng RandomState"))
def _generator(vm: Interpreter, seed: Value = None) -> Value:
    return vm.instance_of(_GENERATOR)


@models("numpy.load")
def _load(vm: Interpreter, file: Value, mmap_mode: Value = None, **options: Value) -> Value:
    """The file's ending tells an array from an archive of them, also where its path is computed."""
    vm.surprises += 1
    call = vm.frame.node
    if options.get("allow_pickle", False) is not False or not isinstance(call, ast.Call):
        return ANYTHING
    path = file if type(file) is str else call.args and ast.unparse(call.args[0]).rstrip("'\")")
    if path and path.endswith(".npz"):
        return vm.instance_of(_ARCHIVE, is_open=True)
    return Array(values.any_tensor()) if path and path.endswith(".npy") else ANYTHING


@models(f"{_ARCHIVE}.__getitem__")
def _from_archive(vm: Interpreter, archive: Value, name: Value) -> Value:
    vm.surprises += 1
    return Array(values.any_tensor())


@models(f"{_ARCHIVE}.__enter__")
def _open_archive(vm: Interpreter, archive: Value) -> Value:
    return archive


@models(*under("numpy", "fromfile frombuffer"))
def _from_bytes(vm: Interpreter, source: Value, dtype: Value = None, **_: Value) -> Value:
    vm.surprises += 1
    return _plain(vm, Unknown(), _dtype(dtype, dtypes.float64))


@models("numpy.memmap")
def _mapped(
    vm: Interpreter, filename: Value, dtype: Value = None, *, shape: Value = None, **_: Value
) -> Value:
    vm.surprises += 1
    return _plain(vm, Unknown() if shape is None else shape, _dtype(dtype, dtypes.uint8))


def _plain(vm: Interpreter, shape: Value, dtype: Value) -> Value:
    """A dtype that is not known may have dims of its own."""
    return _made(vm, ANYTHING if type(dtype) is AnyDType else shape, dtype)


@models("numpy.loadtxt")
def _from_text(vm: Interpreter, fname: Value, dtype: Value = None, **options: Value) -> Value:
    vm.surprises += 1
    return ANYTHING if "unpack" in options else _made(vm, ANYTHING, _dtype(dtype, dtypes.float64))


@models(f"{_ARRAY}.resize", takes_any=True)
def change_in_place(vm: Interpreter, _: Value = None) -> None:
    """Note that some array has been given another shape or dtype."""
    forgetting.forget_arrays(vm.heap, [each.scope for each in vm.frames])


@models(f"{_ARRAY}.astype")
def _as_type(vm: Interpreter, array: Value, dtype: Value, **_: Value) -> Value:
    return _array(vm, array, dtype)


def as_op(key: str, vm: Interpreter, array: Value, *given: Value, **options: Value) -> Value:
    """What an op of ours would give, with the options in the order of its parameters."""
    if type(array) is not Array or "order" in options:
        return ANYTHING
    if key == "permute" and not given and not options:
        return attribute(array, "T")
    return _like(vm, lambda: ops.apply(vm, key, Tensor(array.spec), *given, *options.values()))


for _name, _key in {
    "reshape": "reshape",
    "transpose": "permute",
    "swapaxes": "swapaxes",
    "moveaxis": "movedim",
    "expand_dims": "unsqueeze",
    "squeeze": "squeeze",
    "flatten": "ravel",
    "ravel": "ravel",
    "copy": "clone",
}.items():
    models(f"numpy.{_name}", f"{_ARRAY}.{_name}")(partial(as_op, _key))


def _joined(key: str, vm: Interpreter, arrays: Value, axis: Value = 0) -> Value:
    def as_tensor(each: Value) -> Value:
        if type(each) is values.Run:
            return values.Run(as_tensor(each.item), each.count)
        return Tensor(each.spec) if type(each) is Array else ANYTHING

    items = tuple(map(as_tensor, vm.items(arrays)))
    result = _like(vm, lambda: ops.apply(vm, key, items, axis))
    dtype = values.joined(
        getattr(values.item_of([each]), "spec", values.any_tensor()).dtype
        for each in items or [None]
    )
    return Array(result.spec.with_dtype(dtype)) if type(result) is Array else ANYTHING


models("numpy.stack")(partial(_joined, "stack"))
models("numpy.concatenate")(partial(_joined, "cat"))


def _stacked(axis: int, vm: Interpreter, arrays: Value) -> Value:
    """`vstack` or `hstack`, which each treat vectors in their own way."""
    item = joins.any_item(items := vm.items(arrays))
    if type(item) is not Array or not (item.spec.shape and values.is_fixed(item.spec.shape)):
        return ANYTHING
    if item.spec.ndim == 1:
        return _joined("cat" if axis else "stack", vm, items)
    return _joined("cat", vm, items, axis)


models("numpy.vstack")(partial(_stacked, 0))
models("numpy.hstack")(partial(_stacked, 1))


@models("numpy.random.permutation")
def _permutation(vm: Interpreter, x: Value) -> Value:
    return _made(vm, x, dtypes.int64) if values.is_size(x) else as_array(vm, x) or ANYTHING


@models(f"{_GENERATOR}.permutation")
def _drawn_permutation(vm: Interpreter, generator: Value, x: Value) -> Value:
    return _permutation(vm, x)


@models("numpy.random.choice")
def _chosen(vm: Interpreter, a: Value, size: Value = None, *_: Value, **__: Value) -> Value:
    options = as_array(vm, a)
    return ANYTHING if size is None or options is None else _made(vm, size, options.spec.dtype)


@models("sklearn.model_selection.train_test_split")
def _split(vm: Interpreter, *arrays: Value, **_: Value) -> Value:
    sizes = Unknown(), Unknown()

    def part(whole: Value, size: Value) -> Value:
        if type(whole) is not Array or not values.is_fixed(whole.spec.shape):
            return vm.forget(whole)
        return Array(whole.spec.with_shape((size, *whole.spec.shape[1:])))

    return vm.heap.list(part(each, size) for each in arrays for size in sizes)


def as_array(vm: Interpreter, value: Value) -> Array | None:
    """What numpy makes of an argument, if that is an array, a number or a list."""
    if type(value) is Array:
        return value
    if values.is_size(value) or type(value) is float:
        dtype = dtypes.float64 if type(value) is float else dtypes.int64
        return Array(values.tensor(dtype, ()), value if type(value) in (int, float) else None)
    if type(value) is Opaque and value.kind is float:
        return Array(values.tensor(AnyDType(), ()))  # what is declared a float may be an int
    found = _array(vm, value) if type(value) in (List, tuple) else None
    return found if type(found) is Array else None


def number_of(value: Value) -> Value:
    """The Python number that one of numpy's scalars is known to equal, or else the value itself."""
    return value.number if type(value) is Array and value.number is not None else value


def indexed(vm: Interpreter, array: Array, key: Value) -> Value:
    """`array[key]`. One element is kept as an array with no dims."""
    return _like(vm, lambda: vm.subscript(Tensor(array.spec), key))


def _shape(left: Value, right: Value) -> Any:
    numbers = (int, float, bool, Opaque, Unknown)
    shapes = [
        e.spec.shape if type(e) is Array else () if type(e) in numbers else None
        for e in (left, right)
    ]
    if any(each is None or not values.is_fixed(each) for each in shapes):
        return values.any_shape()
    try:
        return broadcast(*filter(None, shapes))
    except OpError:
        return values.any_shape()


def compared(left: Value, right: Value) -> Array:
    """The result of a comparison."""
    return Array(values.tensor(dtypes.bool_, _shape(left, right)))


def combined(op: type[ast.operator], left: Value, right: Value) -> Value:
    """The result of arithmetic. Its dtype is known only in the plainest cases."""
    if op is ast.MatMult:
        return ANYTHING
    array, other = (left, right) if type(left) is Array else (right, left)
    own = array.spec.dtype
    is_weak = constants.lowered(other) is not MISSING and type(other) in (int, float)
    is_alike = is_weak or (type(other) is Array and other.spec.dtype is own)
    gives_floats = op is ast.Div or type(other) is float
    if is_alike and isinstance(own, dtypes.Integer):
        own = dtypes.float64 if gives_floats else own
    elif not (is_alike and isinstance(own, dtypes.Floating)):
        own = AnyDType()
    return Array(values.tensor(own, _shape(left, right)))
