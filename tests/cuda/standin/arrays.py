"""CuPy's array, on numpy's memory.

Which functions, methods, keywords and dtypes exist is read from the installed CuPy. The ways in
which its results differ from numpy's are from its source, and are each noted where they apply.
"""

import functools
import operator
from types import SimpleNamespace

import cupy as installed
import cupyx
import cupyx.scipy.special as installed_special
import ml_dtypes
import numpy as np

from tests.cuda.standin.machine import Device, MisuseError, machine
from tests.cuda.standin.signatures import signature_of

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_MARGIN, _IN_MARGIN = 64, 0xFE
_UNSET = 0xFF  # as a float a NaN, and as an index -1

# The sizes of these functions' results depend on the data, so they wait for it.
_WAITING = {"argwhere", "bincount", "compress", "extract", "flatnonzero", "nonzero", "unique"}
# These answer from an array's description, with a Python value.
_DESCRIBING = {"iscomplexobj", "may_share_memory", "ndim", "result_type", "shape", "size"}
# Thrust's sorts are not built for bfloat16.
_NO_BFLOAT16 = {"argpartition", "argsort", "lexsort", "median", "partition", "sort", "unique"}
# These work along the last dim of a copy, and move that dim back.
_ALONG_LAST = {"argsort", "cumprod", "cumsum"}
# These keep the layout of their input. All else makes row-major arrays.
_KEEPING_ORDER = {"astype", "copy", "empty_like", "full_like", "ones_like", "zeros_like"}
_INDEXING = {"put_along_axis", "take", "take_along_axis"}
_KINDS_HOLDING = {bool: "biufVc", int: "iufVc", float: "fVc", complex: "c"}
_ATOMIC = {"add": "ilIefd", "maximum": "ilIfd", "minimum": "ilIfd"}
# By ufunc and kind of result, where CuPy's formula is less exact than numpy's.
_OWN_FORMULAS = {
    ("floor_divide", "f"): lambda x, y: np.floor(x / y),
    ("remainder", "f"): lambda x, y: x - np.floor(x / y) * y,
    ("fmod", "i"): lambda x, y: np.where(y == 0, 0, np.fmod(np.float64(x), np.float64(y))),
    ("expm1", "c"): lambda x: np.exp(x) - 1,
    ("logaddexp2", "f"): lambda x, y: np.maximum(x, y) + np.log2(1 + np.exp2(-abs(x - y))),
    # CUDA leaves a count that is out of range undefined.
    ("left_shift", "i"): lambda x, y: x << (y & 63),
    ("right_shift", "i"): lambda x, y: x >> (y & 63),
}


def _block_of(values):
    while isinstance(values.base, np.ndarray):
        values = values.base
    return values


def _leaves(value):
    if isinstance(value, tuple | list):
        return [leaf for each in value for leaf in _leaves(each)]
    return [value]


def _unwrapped(value):
    if type(value) in (tuple, list):
        return type(value)(map(_unwrapped, value))
    return value.on_host if isinstance(value, ndarray) else value


def require_current(arrays):
    if any(each.device.id != machine.current for each in arrays):
        raise ValueError("The device where the array resides is different from the current device")


def _arrays_among(values):
    leaves = _leaves(values)
    if any(isinstance(each, np.ndarray) for each in leaves):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return [each for each in leaves if isinstance(each, ndarray)]


def adopted(values):
    """A new array on the current GPU."""
    block = _block_of(values)
    machine.memory[machine.current][id(block)] = block
    return ndarray(values, Device())


def unset(shape, dtype, order="C"):
    """A new array full of NaN, between margins that show a kernel's stray writes."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.full(size + 2 * _MARGIN, _IN_MARGIN, np.uint8)
    block[_MARGIN:-_MARGIN] = _UNSET
    array = adopted(np.ndarray(shape, dtype, block, _MARGIN, order=order))
    if dtype == np.bool_:
        array.on_host[...] = True
    array.margins = (block[:_MARGIN], block[-_MARGIN:])
    machine.guarded[array.on_host.ctypes.data] = array
    return array


def check_margins(arrays, kernel):
    if any((margin != _IN_MARGIN).any() for each in arrays for margin in each.margins):
        raise MisuseError(f"{kernel} wrote outside an array")


def _wrapped(result, inputs, order="C"):
    if isinstance(result, tuple | list):
        return tuple(_wrapped(each, inputs, order) for each in result)
    if result is None:
        require_current(inputs)
        return None
    result = np.asarray(result)
    for each in inputs:
        if result is each.on_host:
            return each
        if _block_of(result) is _block_of(each.on_host):
            result.flags.writeable = True  # CuPy has no read-only arrays
            return ndarray(result, each.device, each.margins)
    require_current(inputs)
    return adopted(np.asarray(result, order=order))


def call(real_function, name, function, args, kwargs):
    """Do with numpy's `function` what CuPy's would do, if CuPy's takes these arguments."""
    signature_of(real_function).bind(*args, **kwargs)
    inputs = _arrays_among([*args, *kwargs.values()])
    args, kwargs = _unwrapped(args), {key: _unwrapped(value) for key, value in kwargs.items()}
    if name in _DESCRIBING:
        return function(*args, **kwargs)
    has_bfloat16 = any(each.dtype == BFLOAT16 for each in inputs)
    if name in _NO_BFLOAT16 and has_bfloat16:
        raise RuntimeError(f"{name} cannot take bfloat16")
    if name.endswith("partition") and np.isnan(args[0]).any():
        raise MisuseError("CuPy's partition gives a NaN no place in the order")
    if name.endswith("sort") and kwargs.get("kind") not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    if name.endswith("_like") and kwargs.get("shape") in ((), 0):
        del kwargs["shape"]  # CuPy takes any false shape for none
    if name == "where" and len(args) == 3:
        args = (args[0].astype(bool), *args[1:])
        args = _in_loop_types(installed._sorting.search._where_ufunc, args)[0]
    if name == "matmul" and has_bfloat16:
        raise MisuseError("CuPy's matmul sends batches of bfloat16 to its integer kernel")
    if name == "solve" and args[0].shape[:-1] != args[1].shape[:-1]:
        raise ValueError("CuPy's solve does not broadcast")
    if name in _WAITING or (name == "repeat" and len(inputs) > 1):
        machine.traffic["waits"] += 1
    if name in _INDEXING and machine.has_bad_index:
        axis = kwargs.get("axis", args[-1] if isinstance(args[-1], int) else None)
        size = args[0].size if axis is None else args[0].shape[axis]
        args = (args[0], args[1] % size, *args[2:])
    try:
        with np.errstate(all="ignore"):
            result = function(*args, **kwargs)
    except IndexError as error:
        if name in _INDEXING:
            raise MisuseError(f"CuPy would wrap this index: {error}") from None
        raise
    except np.linalg.LinAlgError:
        if cupyx.geterr()["linalg"] != "raise":
            raise MisuseError(f"CuPy's {name} would fail, and not say so") from None
        raise
    if name in _ALONG_LAST and result.ndim > 1:
        axis = args[1] if len(args) > 1 else kwargs.get("axis", -1)
        return _wrapped(np.moveaxis(np.moveaxis(result, axis, -1).copy(), -1, axis), inputs, "K")
    return _wrapped(result, inputs, "K" if name in _KEEPING_ORDER else "C")


@functools.cache
def _loops(real_ufunc):
    """The dtypes in and out of each of a ufunc's loops."""
    return [
        [
            [BFLOAT16 if code == "E" else np.dtype(code) for code in side]
            for side in loop.split("->")
        ]
        for loop in real_ufunc.types
    ]


def _fits(operand, dtype):
    if type(operand) in _KINDS_HOLDING:
        return dtype.kind in _KINDS_HOLDING[type(operand)]
    return np.can_cast(operand.dtype, dtype)


def _in_loop_types(real_ufunc, operands):
    """The operands as the first of CuPy's loops that fits takes them, and its result types."""
    arrays = [each for each in operands if hasattr(each, "dtype") and each.dtype != np.bool_]
    is_integral = all(each.dtype.kind in "iu" for each in arrays)
    # A Python number is weak only beside an array of its own kind or a wider one.
    operands = [
        np.asarray(each)[()]
        if (type(each) is float and is_integral) or (type(each) is int and not arrays)
        else each
        for each in operands
    ]
    for inputs, outputs in _loops(real_ufunc):
        if all(map(_fits, operands, inputs)):
            with np.errstate(all="ignore"):
                return [
                    each.astype(dtype, copy=False) if hasattr(each, "dtype") else each
                    for each, dtype in zip(operands, inputs, strict=True)
                ], outputs
    given = [getattr(each, "dtype", type(each)) for each in operands]
    raise TypeError(f"Wrong type ({given}) of arguments for {real_ufunc.name}")


def call_ufunc(real_ufunc, ufunc, inputs, out=None, dtype=None, casting="same_kind"):
    arrays = _arrays_among([*inputs, out])
    require_current(arrays)
    operands, outputs = _unwrapped(inputs), [None]
    if dtype is None:
        operands, outputs = _in_loop_types(real_ufunc, operands)
    with np.errstate(all="ignore"):
        kind = np.dtype(outputs[0]).kind.replace("V", "f").replace("u", "i")
        function = _OWN_FORMULAS.get((ufunc.__name__, kind), ufunc)
        result = function(*operands) if dtype is None else ufunc(*operands, dtype=dtype)
        if out is not None:
            np.copyto(out.on_host, result, casting)
            return out
        if real_ufunc.nout > 1:
            return _wrapped(result, [])
        return adopted(np.asarray(result, outputs[0], order="C"))


def _on_host(key):
    """A key for numpy, and whether it has arrays."""
    parts = key if isinstance(key, tuple) else (key,)
    arrays = [part for part in parts if isinstance(part, ndarray | np.ndarray | list)]
    machine.traffic["uploads"] += sum(not isinstance(part, ndarray) for part in arrays)
    require_current([part for part in arrays if isinstance(part, ndarray)])
    parts = _unwrapped(parts)
    machine.traffic["waits"] += sum(np.asarray(_unwrapped(part)).dtype == bool for part in arrays)
    # With an ellipsis numpy gives a view, never a scalar.
    return parts if any(part is Ellipsis for part in parts) else (*parts, ...), bool(arrays)


def _wrapped_around(key, shape):
    """Of a key whose arrays of integers come before any ellipsis, mask or new dim."""
    return tuple(
        part % shape[dim] if isinstance(part, np.ndarray) and part.dtype != bool else part
        for dim, part in enumerate(key)
    )


def _refusing_to_wrap(method):
    @functools.wraps(method)
    def run(array, key, *args):
        key, has_arrays = _on_host(key)
        if machine.has_bad_index:
            key = _wrapped_around(key, array.shape)
        try:
            with np.errstate(all="ignore"):
                return method(array, key, has_arrays, *args)
        except IndexError as error:
            if has_arrays and "out of bounds" in str(error):
                raise MisuseError(f"CuPy would wrap this index: {error}") from None
            raise

    return run


@_refusing_to_wrap
def scatter(array, key, _, values, name):
    """`cupy.add.at` and its like."""
    if array.dtype.char not in _ATOMIC[name]:
        raise TypeError(f"cupy.{name}.at does not support {array.dtype}")
    require_current(_arrays_among([array, values]))
    getattr(np, name).at(array.on_host, key, np.asarray(_unwrapped(values)).astype(array.dtype))


def _is_overlapping_memcpy(target, source):
    return (
        isinstance(source, np.ndarray)
        and (target.shape, target.strides, target.dtype)
        == (source.shape, source.strides, source.dtype)
        and target.flags.c_contiguous
        and target.ctypes.data != source.ctypes.data
        and np.shares_memory(target, source)
    )


def as_strided(array, shape, strides):
    block = _block_of(array.on_host)
    start = array.on_host.ctypes.data - block.ctypes.data if all(shape) else 0
    memory = block.ravel("K").view(np.uint8)
    return ndarray(np.ndarray(shape, array.dtype, memory, start, strides), array.device)


def downloaded(array):
    machine.traffic["downloads"] += 1
    return array.on_host.copy()


class ndarray:  # noqa: N801 - CuPy's spelling
    __slots__ = ("__weakref__", "device", "margins", "on_host")
    __array_priority__ = 100
    __hash__ = None
    base = None

    def __init__(self, on_host, device, margins=()):
        self.on_host, self.device, self.margins = on_host, device, margins

    shape, strides, dtype, ndim, size, itemsize, nbytes = (
        property(operator.attrgetter(f"on_host.{name}"))
        for name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes")
    )
    T, mT, real, imag = (  # noqa: N815
        property(lambda self, name=name: _wrapped(getattr(self.on_host, name), [self]))
        for name in ("T", "mT", "real", "imag")
    )
    real = real.setter(lambda self, values: self.real.__setitem__(..., values))
    imag = imag.setter(lambda self, values: self.imag.__setitem__(..., values))

    @property
    def flags(self):
        flags = self.on_host.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.on_host.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        return self.on_host.__array_interface__ | {"data": (self.data.ptr * bool(self.size), False)}

    def __getattr__(self, name):
        if name.startswith("_") or not callable(getattr(installed.ndarray, name)):
            raise AttributeError(name)
        methods = getattr(installed.ndarray, name), name, getattr(np.ndarray, name)
        return lambda *args, **kwargs: call(*methods, (self, *args), kwargs)

    def copy(self, order="C"):
        """Alone of the methods, this crosses from one GPU to the current one."""
        return adopted(self.on_host.copy(order))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_function__(self, function, types, args, kwargs):
        path = [*function.__module__.split(".")[1:], function.__name__]
        try:
            real_function = functools.reduce(getattr, path, installed)
        except AttributeError:
            return NotImplemented
        return call(real_function, function.__name__, function, args, kwargs)

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        name = ufunc.__name__
        real_ufunc = getattr(installed, name, None) or getattr(installed_special, name, None)
        operands = ndarray | np.ndarray | np.generic | bool | int | float | complex
        # This is why `np.add.at` fails on a key that is a tuple.
        if real_ufunc is None or not all(isinstance(each, operands) for each in inputs):
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        if method == "at" and name in _ATOMIC:
            return scatter(*inputs, name)
        if method in ("reduce", "accumulate") and name in ("add", "multiply"):
            return call(getattr(real_ufunc, method), name, getattr(ufunc, method), inputs, kwargs)
        if method != "__call__":
            raise NotImplementedError(f"`cupy_{name}.{method}` is not supported yet")
        if not isinstance(real_ufunc, installed.ufunc):
            return call(real_ufunc, name, ufunc, inputs, kwargs)
        return call_ufunc(real_ufunc, ufunc, inputs, **kwargs)

    @_refusing_to_wrap
    def __getitem__(self, key, has_arrays):
        result = self.on_host[key]
        return _wrapped(result.copy() if has_arrays else result, [self])

    @_refusing_to_wrap
    def __setitem__(self, key, has_arrays, values):
        if isinstance(values, np.ndarray) and (has_arrays or not values.ndim):
            machine.traffic["uploads"] += bool(values.ndim)
            require_current([self])
        else:
            require_current(_arrays_among([self, values]))
        values = _unwrapped(values)
        if has_arrays and np.shares_memory(values, self.on_host):
            raise MisuseError("a scatter would read what it is writing")
        if not has_arrays and _is_overlapping_memcpy(self.on_host[key], values):
            raise MisuseError("cudaMemcpy is undefined for ranges that overlap")
        self.on_host[key] = values
        if has_arrays:
            stored = self.on_host[key]
            wanted = np.empty_like(stored)
            wanted[...] = values
            if stored.tobytes() != wanted.tobytes():
                raise MisuseError("different values are written to one place, and any may win")

    def __len__(self):
        return len(self.on_host)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def get(self):
        return downloaded(self)

    def set(self, arr):
        if (arr.shape, arr.dtype) != (self.shape, self.dtype):
            raise ValueError("Shape or dtype mismatch")
        machine.traffic["uploads"] += 1
        self.on_host[...] = arr

    def item(self):
        return downloaded(self).item()

    def tolist(self):
        return downloaded(self).tolist()

    def tobytes(self):
        return downloaded(self).tobytes()

    def __reduce__(self):
        return uploaded, (downloaded(self),)

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    def __dlpack_device__(self):
        return (2, self.device.id)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device not in (None, self.__dlpack_device__()):
            return downloaded(self).__dlpack__(max_version=max_version)
        if copy:
            raise BufferError("copy=True only supported for copy to CPU.")
        return self.on_host.__dlpack__(max_version=max_version)

    def __repr__(self):
        return f"<on cuda:{self.device.id}: {self.on_host!r}>"


def uploaded(values):
    if isinstance(values, ndarray):
        return values if values.device.id == machine.current else values.copy()
    machine.traffic["uploads"] += 1
    return adopted(np.array(values, order="F" if np.asarray(values).flags.fnc else "C"))


def _define_operators():
    """Each of Python's operators, where CuPy has it."""

    def define(name, method):
        if hasattr(installed.ndarray, f"__{name}__"):
            setattr(ndarray, f"__{name}__", method)

    binary = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "truediv": np.divide,
        "floordiv": np.floor_divide,
        "mod": np.remainder,
        "pow": np.power,
        "matmul": np.matmul,
        "and": np.bitwise_and,
        "or": np.bitwise_or,
        "xor": np.bitwise_xor,
        "lshift": np.left_shift,
        "rshift": np.right_shift,
        "eq": np.equal,
        "ne": np.not_equal,
        "lt": np.less,
        "le": np.less_equal,
        "gt": np.greater,
        "ge": np.greater_equal,
    }
    for name, ufunc in binary.items():
        define(name, lambda self, other, ufunc=ufunc: ufunc(self, other))
        define(f"r{name}", lambda self, other, ufunc=ufunc: ufunc(other, self))
        define(f"i{name}", lambda self, other, ufunc=ufunc: ufunc(self, other, out=self))
    unary = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
    for name, ufunc in unary.items():
        define(name, lambda self, ufunc=ufunc: ufunc(self))
    for kind in (bool, int, float, complex):
        define(kind.__name__, lambda self, kind=kind: kind(downloaded(self)))


_define_operators()
