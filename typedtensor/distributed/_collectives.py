"""Calls that every rank makes together."""

import enum
import operator
from typing import Final

import numpy as np

from typedtensor._rules.dtypes import Floating, Inexact, bool_, show_dtype
from typedtensor._rules.errors import DTypeError
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributed._job import current_group
from typedtensor.distributed._transfer import announce_write, described, on_host, wire_dtype, write


class ReduceOp(enum.Enum):
    """How `all_reduce` combines values: `SUM`, `AVG`, `PRODUCT`, `MIN` or `MAX`."""

    SUM = enum.auto()
    AVG = enum.auto()
    PRODUCT = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()


# The names in MPI of each op on numbers, and on Bools.
_MPI_OPS: Final = {
    ReduceOp.SUM: ("SUM", "LOR"),
    ReduceOp.AVG: ("SUM", "LOR"),
    ReduceOp.PRODUCT: ("PROD", "LAND"),
    ReduceOp.MIN: ("MIN", "LAND"),
    ReduceOp.MAX: ("MAX", "LOR"),
}


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Combine a tensor with those of the other ranks, element by element, in place on every rank.

    16-bit floats are combined in Float32. Autograd does not record the change.
    """
    group = current_group()
    _require_tensor("all_reduce", tensor)
    if not isinstance(op, ReduceOp):
        raise TypeError(f"all_reduce needs a ReduceOp, such as ReduceOp.SUM, got {op!r}")
    dtype, compares = tensor._dtype, op in (ReduceOp.MIN, ReduceOp.MAX)
    with naming("all_reduce"):
        if op is ReduceOp.AVG and not isinstance(dtype, Inexact):
            raise DTypeError(f"needs a floating or complex tensor for AVG, got {show_dtype(dtype)}")
        if compares and dtype.is_complex:
            raise DTypeError(f"needs a real tensor for {op.name}, got {show_dtype(dtype)}")
    announce_write("all_reduce", tensor)
    with group.together("in all_reduce", [str(op), described(tensor)]):
        values = on_host(tensor).astype(wire_dtype(tensor), order="C").reshape(-1)
        if op is ReduceOp.AVG:
            with np.errstate(all="ignore"):
                values /= group.size  # first, so that the sum cannot overflow
        # Whether MPI's comparisons keep a NaN depends on which rank has it.
        nans = np.isnan(values) if compares and isinstance(dtype, Floating) else None
        group.reduce(values, _MPI_OPS[op][dtype is bool_])
        if nans is not None:
            group.reduce(nans, "LOR")
            values[nans] = np.nan
        write(tensor, values)


def broadcast(tensor: Tensor, src: int) -> None:
    """Give a tensor, in place, the values that it has on rank `src`. Autograd does not see this."""
    group, src = current_group(), operator.index(src)
    _require_tensor("broadcast", tensor)
    if not 0 <= src < group.size:
        raise ValueError(f"broadcast needs a src from 0 to {group.size - 1}, got {src}")
    if group.rank != src:
        announce_write("broadcast", tensor)
    with group.together("in broadcast", [f"src={src}", described(tensor)]):
        if group.rank == src:
            group.broadcast(on_host(tensor).flatten(), src)
        else:
            values = np.empty(tensor._array.size, tensor._array.dtype)
            group.broadcast(values, src)
            write(tensor, values)


def barrier() -> None:
    """Wait until every rank has called this."""
    with current_group().together("in barrier"):
        pass


def _require_tensor(caller: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{caller} needs a tensor, got {type(value).__name__}")
