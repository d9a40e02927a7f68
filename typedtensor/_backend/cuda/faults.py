"""Checking indices without waiting for the GPU.

A kernel notes a bad index in a record on the GPU. Whatever brings values from that GPU to the host
first reads the record, and raises. Until then, the kernels that update parameters or write at
indices see the record and change nothing.
"""

import threading
from dataclasses import dataclass, field
from itertools import count
from typing import Final

import cupy
import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.cuda.launching import FLOAT32, INT64, Source, over_elements, packed
from typedtensor._backend.dry import caller
from typedtensor._rules.errors import LateIndexError

_SOURCE: Final = Source("indexing.cu")

# The number that a record knows each check by: its complaint, and the file and line that made it.
_numbers: Final[dict[tuple[str, str, int], int]] = {}
_next_number: Final = count(1).__next__


@dataclass
class _Ledger:
    """One thread's checks on one GPU. Only that thread adds to them, or forgets a fault."""

    record: Array = field(default_factory=lambda: cupy.zeros((3,), INT64))  # common.cuh's Fault
    launched: int = 0
    passed: int = 0  # how many of those are known to have found nothing
    told: set[threading.Thread] = field(default_factory=set)  # which others know of the fault


ledgers: Final[dict[tuple[threading.Thread, int], _Ledger]] = {}


def _own_ledger() -> _Ledger:
    key = (threading.current_thread(), cupy.cuda.Device().id)
    return ledgers.get(key) or ledgers.setdefault(key, _Ledger())


def check(indices: Array, low: int, high: int, complaint: str, excused: int | None = None) -> None:
    """Have the current GPU look for an index that is not from `low` up to `high`.

    The complaint may name `{index}`, `{high}` and `{last}`.
    """
    if not indices.size:
        return
    ledger, described = _own_ledger(), (complaint, *caller())
    number = _numbers.get(described) or _numbers.setdefault(described, _next_number())
    given = (packed(indices, INT64), ledger.record, indices.size, low, high)
    excuse = (excused is not None, int(excused or 0))
    _SOURCE.launch("find_outside", FLOAT32, over_elements(indices.size), *given, *excuse, number)
    ledger.launched += 1


def record() -> Array:
    """This thread's record on the current GPU, for a kernel that must not write after a fault."""
    return _own_ledger().record


def has_fault() -> Array | None:
    """A flag on the current GPU, or None if the host knows that this thread has no fault there."""
    ledger = _own_ledger()
    return None if ledger.passed == ledger.launched else np.not_equal(ledger.record[0], 0)


def raise_any() -> None:
    """Wait for the current GPU if it has checks whose outcome is not known, and raise a fault.

    Any thread may be about to read a spoilt result, so each is told once.
    """
    reader, current = threading.current_thread(), cupy.cuda.Device().id
    for (owner, gpu), ledger in ledgers.copy().items():
        if gpu != current or reader in ledger.told:
            continue
        has_ended, error = not owner.is_alive(), _error_in(ledger, gpu)
        if has_ended or (error and owner is reader):
            ledgers.pop((owner, gpu), None)
        if error:
            ledger.told.add(reader)
            raise error


def _error_in(ledger: _Ledger, gpu: int) -> LateIndexError | None:
    if ledger.passed == (launched := ledger.launched):
        return None
    number, index, high = cupy.asnumpy(ledger.record).tolist()
    if not number:
        ledger.passed = launched
        return None
    complaint, file, line = next(key for key, own in _numbers.copy().items() if own == number)
    return LateIndexError(
        f"an op at {file}:{line} {complaint.format(index=index, high=high, last=high - 1)}\n"
        f"cuda:{gpu} found this after the op had returned, so results since then are not valid"
    )
