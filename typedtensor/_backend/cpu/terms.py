"""Stand-ins for arrays, which note what a numpy function does to them element by element.

A term is no array, so whatever else a function asks of it is a TypeError or an AttributeError.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Final, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from typedtensor._backend.arrays import DTYPE_OF, NUMPY_DTYPE, Array
from typedtensor._backend.cpu.extension import native
from typedtensor._backend.kernels import Symbolic

_BOOL: Final = np.dtype(np.bool_)
_FLOAT32: Final = np.dtype(np.float32)
_INT64: Final = np.dtype(np.int64)
_HALVES: Final = "eE"  # numpy's letters for float16 and bfloat16
_CHEAP: Final = ("add", "subtract", "multiply")


class Loop(NamedTuple):
    """One of a ufunc's loops, or with no ufunc one of kernels/cpu/loops.cpp."""

    ufunc: np.ufunc | None
    number: int


class Term(NDArrayOperatorsMixin, Symbolic):
    """An operand, a `constant`, or what a `loop` gives of some `arguments`.

    With arguments but no loop, it is the bits of the first in another dtype.
    """

    shape, ndim, size, device = (2,), 1, 2, "cpu"

    def __init__(
        self,
        dtype: np.dtype[Any],
        loop: Loop | None = None,
        arguments: Sequence[Term] = (),
        constant: Array | None = None,
        name: str = "",
    ) -> None:
        if dtype not in DTYPE_OF:
            raise TypeError(f"a formula cannot hold {dtype}")
        self.dtype = NUMPY_DTYPE[DTYPE_OF[dtype]]  # int64 has two letters, and this is the one
        self.loop, self.arguments, self.constant = loop, arguments, constant
        self.name = name  # of its ufunc, if that is given float32

    def astype(self, dtype: Any, copy: bool = True) -> Term:
        """The values in another dtype."""
        own, wanted = self.dtype, np.dtype(dtype)
        if own == wanted:
            return self
        if wanted == _BOOL:
            return _applied(np.not_equal, self, 0)
        if (loop := _own_loop(f"astype:{own.char}->{wanted.char}")) is not None:
            return Term(wanted, loop, [self])
        has_half = own.char in _HALVES or wanted.char in _HALVES
        way = _FLOAT32 if has_half or own.kind == "f" else _INT64
        way = np.dtype(np.int32) if own.char == "d" and wanted.kind in "iu" else way
        if "c" in (own.kind, wanted.kind) or way in (own, wanted) or own.char + wanted.char == "de":
            raise TypeError(f"no loop converts {own} to {wanted}")  # numpy rounds the last once
        return self.astype(way).astype(wanted)

    def view(self, dtype: Any) -> Term:
        """The same bits in a dtype of the same size."""
        if np.dtype(dtype).itemsize != self.dtype.itemsize:
            raise TypeError("a view must keep the size of the elements")
        return Term(np.dtype(dtype), arguments=[self])

    def copy(self, order: str = "K") -> Term:
        """Itself, since a term never changes."""
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_plain = method == "__call__" and not options and ufunc.nout == 1 and not ufunc.signature
        return _applied(ufunc, *inputs) if is_plain else NotImplemented

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any], options: object
    ) -> Any:
        return selected(*args) if function is np.where else NotImplemented

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a term has no elements")

    def __bool__(self) -> NoReturn:
        raise TypeError("a term has no elements")


@cache
def _own_loop(name: str) -> Loop | None:
    number = native.find_loop(name)
    return None if number is None else Loop(None, number)


def as_term(value: Any, dtype: np.dtype[Any]) -> Term:
    """A term or a number, as a term of a dtype."""
    if isinstance(value, Term):
        return value.astype(dtype)
    if np.ndim(value):
        raise TypeError("an array must be an operand")
    return Term(dtype, constant=np.array(value, dtype))


def _operand_type(value: Any) -> Any:
    """Python's numbers adapt to the other operands. The 16-bit floats work in float32."""
    if type(value) in (int, float, complex):
        return type(value)
    dtype = _BOOL if type(value) is bool else value.dtype
    return _FLOAT32 if dtype.char in _HALVES else dtype


def _applied(ufunc: np.ufunc, *inputs: Any) -> Term:
    dtypes = [each.dtype for each in inputs if hasattr(each, "dtype")]
    if halves := [dtype for dtype in dtypes if dtype.char in _HALVES]:
        if ufunc is np.nextafter or len(set(dtypes)) > 1:
            raise TypeError("this cannot go by way of float32")
        inputs = tuple(as_term(each, halves[0]) for each in inputs)
    *taken, given = ufunc.resolve_dtypes((*map(_operand_type, inputs), None))
    types = f"{''.join(dtype.char for dtype in taken)}->{given.char}"
    loop = _own_loop(f"{ufunc.__name__}:{types}")
    if loop is None and types not in ufunc.types:
        raise TypeError(f"{ufunc.__name__} has no plain loop for {types}")
    loop = loop or Loop(ufunc, ufunc.types.index(types))
    name = ufunc.__name__ if set(taken) == {_FLOAT32} else ""
    arguments = list(map(as_term, inputs, taken))
    if (result := _with_inner_step(name, arguments)) is None:
        result = Term(given, loop, arguments, name=name)
    return result.astype(halves[0]) if halves and given == _FLOAT32 else result


def _with_inner_step(name: str, arguments: Sequence[Term]) -> Term | None:
    """A step together with the one that gives an argument, if there is a loop for both."""
    if len(arguments) != 2:
        return None
    left, right = arguments
    if name in ("add", "multiply") and left.name not in _CHEAP:
        left, right = right, left
    if loop := _own_loop(f"{name}({left.name},_)"):
        return Term(_FLOAT32, loop, [*left.arguments, right])
    if loop := _own_loop(f"{name}(_,{right.name})"):
        return Term(_FLOAT32, loop, [left, *right.arguments])
    return None


def _selected_by_comparison(mask: Term, first: Term, second: Term) -> Term | None:
    """`selected` of float32 in one step, with no mask in between."""
    name, compared = mask.name, mask.arguments
    if name == "isnan":
        name, compared = "not_equal", (*compared, *compared)
    if name == "not_equal":
        name, first, second = "equal", second, first
    if name.startswith("greater"):
        name, compared = name.replace("greater", "less"), compared[::-1]
    loop = _own_loop(f"where({name},_,_)")
    return None if loop is None else Term(_FLOAT32, loop, [*compared, first, second])


def selected(mask: Any, where_true: Any, where_false: Any) -> Term:
    """`np.where`."""
    dtype = np.result_type(*[getattr(each, "dtype", each) for each in (where_true, where_false)])
    if (loop := _own_loop(f"where:{dtype.itemsize}")) is None:
        raise TypeError(f"no loop selects {dtype}")
    arguments = as_term(mask, _BOOL), as_term(where_true, dtype), as_term(where_false, dtype)
    if dtype == _FLOAT32 and (shorter := _selected_by_comparison(*arguments)) is not None:
        return shorter
    return Term(dtype, loop, arguments)


def float_step(name: str, first: Any, *others: Any) -> Any:
    """What one of our loops over float32 gives, in the dtype of its first argument."""
    loop = _own_loop(f"{name}:{'f' * (1 + len(others))}->f")
    assert loop is not None
    arguments = [as_term(each, _FLOAT32) for each in (first, *others)]
    return Term(_FLOAT32, loop, arguments).astype(first.dtype)
