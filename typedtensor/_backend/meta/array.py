"""The array that has no elements, and the way from numpy's functions to their rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from typing import Any, Final, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from typedtensor._backend import dry
from typedtensor._backend.arrays import Array
from typedtensor._backend.devices import CPU, META, device, device_of
from typedtensor._backend.meta import keys, placeholders
from typedtensor._backend.meta.memory import Block, Ghost, ghost, is_small
from typedtensor._rules.errors import NoDataError

Rule: TypeAlias = Callable[..., Any]
_RuleT = TypeVar("_RuleT", bound=Rule)

# What stands in for each of numpy's functions. Under `np.ufunc` is what stands in for all those.
FUNCTIONS: Final[dict[object, Rule]] = {}
# The methods that are numpy's function of the same name.
_METHODS: Final = frozenset(
    {"all", "any", "argmax", "argmin", "argsort", "clip", "cumprod", "cumsum", "diagonal", "max"}
    | {"min", "nonzero", "prod", "squeeze", "sum", "swapaxes", "take"}
)
# More placeholders than this are zeros, which take no memory until they are written.
_MOST_FILLED: Final = 1 << 24


class MetaArray(NDArrayOperatorsMixin):
    """As much of an array as ops use. `geometry` has the elements only while they are known."""

    __slots__ = ("__weakref__", "block", "geometry")
    base = None

    def __init__(self, geometry: Array, block: Block) -> None:
        self.geometry, self.block = geometry, block

    shape = property(attrgetter("geometry.shape"))
    strides = property(attrgetter("geometry.strides"))
    dtype = property(attrgetter("geometry.dtype"))
    ndim = property(attrgetter("geometry.ndim"))
    size = property(attrgetter("geometry.size"))
    itemsize = property(attrgetter("geometry.itemsize"))
    nbytes = property(attrgetter("geometry.nbytes"))
    flags = property(attrgetter("geometry.flags"))
    address = property(attrgetter("geometry.ctypes.data"))
    device = property(attrgetter("block.device"))

    # Views

    def viewed(self, step: Callable[[Array], Array]) -> MetaArray:
        """The view that a step takes. It must be one that never copies."""
        view = step(self.geometry)
        if self.flags.writeable and not view.flags.writeable:  # as CuPy's are, and PyTorch's
            view.flags.writeable = True
        return MetaArray(view.view(type(self.geometry)), self.block)

    @property
    def T(self) -> MetaArray:  # noqa: N802
        """A view with the dims in reverse order."""
        return self.transpose()

    @property
    def real(self) -> MetaArray:
        """A view of the real parts."""
        return self.viewed(attrgetter("real"))

    @real.setter
    def real(self, values: object) -> None:
        self.real[...] = values

    @property
    def imag(self) -> MetaArray:
        """A view of the imaginary parts, or zeros."""
        if self.dtype.kind == "c":
            return self.viewed(attrgetter("imag"))
        zeros: MetaArray = FUNCTIONS[np.zeros_like](self)
        return zeros

    @imag.setter
    def imag(self, values: object) -> None:
        self.imag[...] = values

    def transpose(self, *axes: Any) -> MetaArray:
        """A view with the dims in another order."""
        return MetaArray(self.geometry.transpose(*axes), self.block)

    def view(self, dtype: Any = None) -> MetaArray:
        """The same bytes as another dtype."""
        return self.viewed(methodcaller("view", self.dtype if dtype is None else dtype))

    def reshape(self, *shape: Any) -> MetaArray:
        """A view in another shape if the strides allow, and otherwise a copy."""
        try:
            return MetaArray(self.geometry.reshape(*shape, copy=False), self.block)
        except ValueError:
            return MetaArray((copy := self.copy()).geometry.reshape(*shape), copy.block)

    def ravel(self) -> MetaArray:
        """The elements in one dim."""
        return self.reshape(-1)

    # Copies

    def astype(self, dtype: Any, order: Any = "K", *, copy: bool = True) -> Any:
        """The array in another dtype."""
        if not copy and dtype == self.dtype and (order == "K" or self.flags.c_contiguous):
            return self
        return _copy(self, np.dtype(dtype), order, self.device)

    def copy(self, order: Any = "C") -> MetaArray:
        """The array on memory of its own."""
        copy: MetaArray = self.astype(self.dtype, order)
        return copy

    def __deepcopy__(self, memo: object) -> MetaArray:
        return self.copy("K")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.shape, self.dtype, self.device is META)

    # Subscripts

    def __len__(self) -> int:
        return len(self.geometry)

    def __iter__(self) -> Iterator[MetaArray]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if (basic := keys.basic(key)) is not None:
            return self.viewed(itemgetter(basic))
        shape = keys.selected_shape(self.shape, key, known_values, count_of)
        if are_known(self, key) and is_small(shape, self.dtype):
            return adopted(self.geometry[unwrapped(key)], self.device)
        return blank(shape, self.dtype, self.device, typical_of(self))

    def __setitem__(self, key: Any, values: object) -> None:
        if keys.basic(key) is None:  # for the indices that are out of range
            keys.selected_shape(self.shape, key, known_values, lambda mask: 1)
        if written(self, key, values):
            self.geometry[unwrapped(key)] = unwrapped(values)
        else:
            self.block.typical = typical_of(values)

    # Values

    def on_host(self) -> Array:
        """The elements if they are known, and otherwise placeholders."""
        if self.block.is_known:
            return self.geometry.copy() if self.block.is_borrowed else self.geometry
        require_placeholders(self)
        if self.size > _MOST_FILLED:
            return np.zeros(self.shape, self.dtype)
        return np.full(self.shape, sample_of(self))

    def item(self) -> Any:
        """The one element, or a placeholder."""
        number = self.on_host().item()
        return number if self.block.is_known else placeholders.placeholder(number)

    def tolist(self) -> Any:
        """The elements as nested lists, or placeholders."""
        if self.block.is_known:
            return self.geometry.tolist()
        require_placeholders(self)
        boxed = np.empty((), object)  # numpy would otherwise take the number out of it
        boxed[()] = placeholders.placeholder(sample_of(self).item())
        return np.broadcast_to(boxed, self.shape).tolist()

    def tobytes(self) -> bytes:
        """The bytes of `on_host`."""
        return self.on_host().tobytes()

    def __bool__(self) -> bool:
        if self.device is META and (answer := placeholders.passing_a_check()) is not None:
            return answer
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __repr__(self) -> str:
        return f"MetaArray({self.shape}, {self.dtype}, {self.device})"

    # numpy's protocols

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise _no_data(self)  # placeholders must never get into an array that has data

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        rule = FUNCTIONS.get(function)
        return NotImplemented if rule is None else rule(*args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return FUNCTIONS[np.ufunc](ufunc, method, *inputs, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS:
            raise AttributeError(name)
        return lambda *args, **kwargs: FUNCTIONS[getattr(np, name)](self, *args, **kwargs)


def _no_data(array: MetaArray) -> NoDataError:
    origin = "is on the meta device" if array.device is META else "was made in a dry run"
    return NoDataError(f"needs the data of a tensor that {origin}, and so has none")


def require_placeholders(array: MetaArray) -> None:
    """Refuse to make up an array's values, anywhere but in a dry run."""
    if array.device is META or not dry.is_dry_run():
        raise _no_data(array)


# Making arrays


def blank(
    shape: Sequence[int],
    dtype: np.dtype[Any],
    where: device,
    typical: complex | None = None,
    strides: Sequence[int] | None = None,
) -> Any:
    """An array whose values are not known. Integers are typically 0, which is always an index."""
    geometry = ghost(shape, dtype, strides)
    if typical is None or dtype.kind not in "biu":
        typical = dtype.kind not in "iu"
    return MetaArray(geometry, Block(geometry.nbytes, where, typical, False))


def adopted(values: Any, where: device, *, is_borrowed: bool = False) -> Any:
    """An array whose values are known, on the memory of numpy's. A GPU's are not fetched."""
    if where is META or not isinstance(values, np.ndarray | np.generic):
        return blank(values.shape, values.dtype, where)
    geometry = np.asarray(values)
    typical = geometry.flat[0].item() if geometry.size and geometry.dtype.kind in "iu" else 1
    block = Block(geometry.nbytes, where, typical, True)
    block.is_borrowed = is_borrowed
    return MetaArray(geometry, block)


def unset(
    shape: Sequence[int], dtype: np.dtype[Any], where: device, strides: Sequence[int] | None = None
) -> Any:
    """An array that is yet to be filled. If it is small, it will know what it is filled with."""
    if where is META or not is_small(shape, dtype):
        return blank(shape, dtype, where, strides=strides)
    memory = np.zeros(max(math.prod(shape), 1) * dtype.itemsize, np.uint8)
    return adopted(np.ndarray(shape, dtype, memory, 0, strides), where)


def _unpickled(shape: tuple[int, ...], dtype: np.dtype[Any], is_meta: bool) -> Any:
    return blank(shape, dtype, CPU if dry.is_dry_run() and not is_meta else META)


def strides_like(array: MetaArray, dtype: np.dtype[Any], order: str) -> list[int] | None:
    """The strides of a copy in numpy's order "C" or "K". None is row-major."""
    if order == "C" or array.flags.c_contiguous:
        return None
    strides, step = [0] * array.ndim, dtype.itemsize
    for dim in sorted(range(array.ndim), key=lambda dim: (abs(array.strides[dim]), -dim)):
        strides[dim], step = step, step * max(array.shape[dim], 1)
    return strides


def _copy(array: MetaArray, dtype: np.dtype[Any], order: Any, where: device) -> Any:
    if array.block.is_known and is_small(array.shape, dtype):
        return adopted(array.geometry.astype(dtype, order), where)
    return blank(array.shape, dtype, where, typical_of(array), strides_like(array, dtype, order))


def moved(array: Any, where: device) -> Any:
    """A copy of any array on another device, where one of the two has no data."""
    if not isinstance(array, MetaArray):
        array = adopted(array, META if where is META else device_of(array))
    elif where is not META:
        require_placeholders(array)
    return _copy(array, array.dtype, "K", where)


# What rules ask of their arguments, which may be numpy's arrays and numbers too


def arrays_in(values: Any) -> Iterator[MetaArray]:
    """The arrays without data in some nested lists."""
    for value in values:
        if type(value) is MetaArray:
            yield value
        elif isinstance(value, tuple | list):
            yield from arrays_in(value)


def are_known(*values: Any) -> bool:
    """Whether numpy could compute with some values."""
    return all(each.block.is_known for each in arrays_in(values))


def device_among(*values: Any) -> device:
    """The device of the first array without data."""
    where: device = next(arrays_in(values)).device
    return where


def unwrapped(value: Any) -> Any:
    """A value with numpy's arrays in place of those that are known."""
    if type(value) is MetaArray:
        assert not isinstance(value.geometry, Ghost)
        return value.geometry
    return type(value)(map(unwrapped, value)) if type(value) in (tuple, list) else value


def known_values(value: Any) -> Array | None:
    """The elements of an array, if they are known."""
    return np.asarray(unwrapped(value)) if are_known(value) else None


def typical_of(value: Any) -> Any:
    """One of Python's numbers that stands for all the elements of an array."""
    if type(value) is MetaArray and not value.block.is_known:
        return value.block.typical
    values = np.asarray(unwrapped(value))
    return values.flat[0].item() if values.size else 0


def sample_of(value: Any) -> Any:
    """A typical element of an array, as a scalar of its dtype. A number is itself."""
    if not isinstance(value, MetaArray | np.ndarray):
        return value
    with np.errstate(all="ignore"):
        return np.asarray(typical_of(value).real).astype(value.dtype)[()]


def written(target: Any, *sources: object) -> bool:
    """Note a write. Says whether the target's values stay known, and so are to be computed."""
    if type(target) is not MetaArray:
        raise _no_data(next(arrays_in(sources)))
    block = target.block
    block.is_known = block.is_known and not block.is_borrowed and are_known(*sources)
    return block.is_known


def guessed(size: int, source: MetaArray) -> int:
    """Note a size that stands in for one that only the values of an array could tell."""
    require_placeholders(source)
    if (run := dry.thread.run) is not None:
        run.guesses.append(dry.Guess(size, dry.caller()))
    return size


def count_of(mask: Any) -> int:
    """How many elements are not zero. If that is not known, all are taken to be."""
    values = known_values(mask)
    return guessed(mask.size, mask) if values is None else int(np.count_nonzero(values))


def count_flops(count: int) -> None:
    """Add to the work that this thread's dry run would have done."""
    if (run := dry.thread.run) is not None:
        run.flops += count


def replaces(*functions: object) -> Callable[[_RuleT], _RuleT]:
    """Have a function called in place of some of numpy's."""

    def register(rule: _RuleT) -> _RuleT:
        FUNCTIONS.update(dict.fromkeys(functions, rule))
        return rule

    return register


def foretells(*functions: Rule) -> Callable[[_RuleT], _RuleT]:
    """Give some of numpy's functions a rule, which takes the function and then its arguments.

    The rule makes blank results. If those are small and the arguments known, numpy computes them.
    """

    def register(rule: _RuleT) -> _RuleT:
        for function in functions:
            FUNCTIONS[function] = partial(foretold, function, rule)
        return rule

    return register


def foretold(function: Rule, rule: Rule, /, *args: Any, **kwargs: Any) -> Any:
    """What one of numpy's functions gives, by a rule such as `foretells` takes."""
    results = rule(function, *args, **kwargs)
    if not are_known(args, [*kwargs.values()]):
        return results
    arrays = list(arrays_in([results]))
    if not all(is_small(each.shape, each.dtype) for each in arrays):
        return results
    values = function(*unwrapped(args), **{name: unwrapped(each) for name, each in kwargs.items()})
    if isinstance(results, tuple):
        return tuple(adopted(each, arrays[0].device) for each in values)
    return adopted(values, arrays[0].device)
