"""Optimizer steps and copies of many arrays, each in one launch."""

from collections.abc import Sequence
from itertools import accumulate
from struct import Struct
from typing import Any, Final, NamedTuple

import cupy
import numpy as np

from typedtensor._backend.arrays import DTYPE_OF, Array, address
from typedtensor._backend.bulk import in_memory_order
from typedtensor._backend.cuda import faults
from typedtensor._backend.cuda.launching import FLOAT32, INT64, Grid, Source
from typedtensor._backend.cuda.offering import has_kernels, offers
from typedtensor._backend.cuda.runtime import to_gpu
from typedtensor._backend.updates import AdamStep, FusedUpdate, SgdStep
from typedtensor._rules import dtypes

_SOURCE: Final = Source("updates.cu")
_ARRAYS, _OPTIONS = 5, 10
_TASK: Final = Struct(f"2q{_ARRAYS}Q{_OPTIONS}f")
_SPAN: Final = 2048
_THREADS: Final = 256


class _Task(NamedTuple):
    """The `Task` of tasks.cuh."""

    size: int
    addresses: Sequence[int]
    options: Sequence[float] = ()

    def packed(self, first_span: int) -> bytes:
        addresses, options = [*self.addresses, *[0] * _ARRAYS], [*self.options, *[0] * _OPTIONS]
        return _TASK.pack(first_span, self.size, *addresses[:_ARRAYS], *options[:_OPTIONS])


def _launch(name: str, dtype: np.dtype[Any], tasks: Sequence[_Task], record: Array | None) -> None:
    *firsts, spans = accumulate((-(-task.size // _SPAN) for task in tasks), initial=0)
    rows = np.frombuffer(b"".join(map(_Task.packed, tasks, firsts)), INT64)
    table = to_gpu(rows, cupy.cuda.Device().id)
    _SOURCE.launch(name, dtype, Grid(spans, _THREADS), table, len(tasks), spans, record)


@offers("lie_alike")
def lie_alike(first: Array, others: Sequence[Array]) -> bool:
    """Kernels see only where each array starts."""
    if not all(has_kernels(each) and each.shape == first.shape for each in others):
        return False
    return all(in_memory_order(each, first).flags.c_contiguous for each in (first, *others))


def _parts(flat: Array, arrays: Sequence[Array]) -> list[tuple[int, int, int]]:
    """Each array's size, its address, and the address of its part of `flat`."""
    starts = accumulate((each.nbytes for each in arrays), initial=address(flat))
    return [(each.size, address(each), next(starts)) for each in arrays]


@offers("join_into")
def join_into(flat: Array, arrays: Sequence[Array]) -> Array:
    """In one launch."""
    tasks = [_Task(size, (part, own)) for size, own, part in _parts(flat, arrays)]
    _launch("copy_each", flat.dtype, tasks, None)
    return flat


@offers("spread_over")
def spread_over(flat: Array, arrays: Sequence[Array]) -> Array:
    """In one launch, which after a bad index does nothing."""
    tasks = [_Task(size, (own, part)) for size, own, part in _parts(flat, arrays)]
    _launch("copy_each", flat.dtype, tasks, faults.record())
    return flat


def _options(step: AdamStep | SgdStep) -> tuple[float, ...]:
    if isinstance(step, SgdStep):
        flags = bool(step.first), bool(step.nesterov)
        return step.weight_decay, step.lr, step.momentum, 1 - step.dampening, *flags
    return (
        step.coupled_decay,
        step.lr / (1 - step.beta1**step.number),
        (1 - step.beta2**step.number) ** 0.5,
        1 - step.beta1,
        step.beta2,
        1 - step.beta2,
        step.eps,
        1 - step.lr * step.decoupled_decay,
    )


@offers("update_together")
def update_together(first: Array, updates: Sequence[FusedUpdate]) -> bool:
    """Adam, AdamW and SGD."""
    state = FLOAT32 if DTYPE_OF[first.dtype] is dtypes.float16 else first.dtype
    _, grad, *slots = updates[0].arrays
    if grad.dtype != first.dtype or any(slot.dtype != state for slot in slots):
        return False
    tasks = [
        _Task(arrays[0].size, [*map(address, arrays)], (-1 if maximize else 1, *_options(step)))
        for arrays, step, maximize in updates
    ]
    name = "sgd_update" if isinstance(updates[0].step, SgdStep) else "adam_update"
    _launch(name, first.dtype, tasks, faults.record())
    return True


def _update_one(arrays: list[Array], step: AdamStep | SgdStep) -> Array | None:
    first, *others = arrays
    is_done = lie_alike(first, others) and update_together(
        first, [FusedUpdate(arrays, step, False)]
    )
    return first if is_done else None


@offers("adam_update")
def adam_update(
    parameter: Array, grad: Array, mean: Array, square: Array, step: AdamStep
) -> Array | None:
    """Of one parameter, as an observer sees it."""
    return _update_one([parameter, grad, mean, square], step)


@offers("sgd_update")
def sgd_update(
    parameter: Array, grad: Array, velocity: Array | None, step: SgdStep
) -> Array | None:
    """Of one parameter, as an observer sees it."""
    return _update_one([parameter, grad] if velocity is None else [parameter, grad, velocity], step)
