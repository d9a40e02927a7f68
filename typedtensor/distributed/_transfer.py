"""Tensors on their way through MPI, which takes flat arrays on the host, and no 16-bit floats."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import NUMPY_DTYPE, Array
from typedtensor._graph.modes import no_grad
from typedtensor._rules.dtypes import Floating, float32, show_dtype
from typedtensor._tensor.context import contexts_for
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import prepare_write
from typedtensor.distributed._group import Group


def described(tensor: Tensor) -> str:
    """What must be the same on every rank for a tensor to be exchanged."""
    return f"{show_dtype(tensor._dtype)} of shape {tensor._array.shape}"


def wire_dtype(tensor: Tensor) -> np.dtype[np.generic]:
    """The dtype in which a tensor is combined with others."""
    is_narrow = isinstance(tensor._dtype, Floating) and tensor._array.itemsize == 2
    return NUMPY_DTYPE[float32 if is_narrow else tensor._dtype]


def on_host(tensor: Tensor) -> Array:
    """A tensor's values, which may be its own memory."""
    return devices.moved(tensor._array, devices.CPU)


def announce_write(caller: str, tensor: Tensor) -> None:
    """Check that a tensor can be written, and let any graph that saved it know."""
    with no_grad():
        contexts_for(caller)().run(prepare_write, tensor)


def write(tensor: Tensor, values: Array) -> None:
    """Copy host values of the same size into a tensor, which keeps its memory and layout."""
    target = tensor._array
    with np.errstate(over="ignore"), devices.working_beside(target):
        values = values.reshape(target.shape).astype(target.dtype, copy=False)
        target[...] = devices.moved(values, devices.device_of(target))


def buckets(tensors: Iterable[Tensor], most_bytes: float) -> Iterator[list[Tensor]]:
    """Runs of one dtype, each to be one message. A tensor that is too large goes alone."""
    by_dtype = sorted(tensors, key=lambda tensor: tensor._dtype.name)
    for _, alike in itertools.groupby(by_dtype, lambda tensor: tensor._dtype):
        bucket, filled = list[Tensor](), 0
        for tensor in alike:
            if bucket and filled + tensor._array.nbytes > most_bytes:
                yield bucket
                bucket, filled = [], 0
            bucket.append(tensor)
            filled += tensor._array.nbytes
        yield bucket


def message_for(bucket: Sequence[Tensor], dtype: np.dtype[np.generic]) -> tuple[Array, list[Array]]:
    """An unset flat array, and the part of it for each tensor, in that tensor's shape.

    The parts are row-major, since ranks may lay the same tensor out differently.
    """
    ends = list(itertools.accumulate(tensor._array.size for tensor in bucket))
    message = np.empty(ends[-1], dtype)
    parts = zip(np.split(message, ends[:-1]), bucket, strict=True)
    return message, [part.reshape(tensor._array.shape) for part, tensor in parts]


def copy_from_first_rank(group: Group, tensors: Iterable[Tensor], most_bytes: float) -> None:
    """Give tensors the values that they have on rank 0. Those that have them are left alone."""
    for bucket in buckets(tensors, most_bytes):
        message, parts = message_for(bucket, bucket[0]._array.dtype)
        if group.rank == 0:
            for tensor, part in zip(bucket, parts, strict=True):
                part[...] = on_host(tensor)
        group.broadcast(message, 0)
        if group.rank != 0:
            for tensor, part in zip(bucket, parts, strict=True):
                # A constant, such as a mask, may be read-only, or saved by a retained graph.
                if part.tobytes() != on_host(tensor).tobytes():
                    announce_write("DistributedDataParallel", tensor)
                    write(tensor, part)
