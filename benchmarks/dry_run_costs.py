"""Hold the dry run's FLOPs to PyTorch's counter, and its memory to the measured peak of tensors.

python -m benchmarks.dry_run_costs
"""

import importlib
import os
import weakref
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from unittest import mock

import numpy as np

from benchmarks import cases, workloads
from typedtensor import Tensor
from typedtensor._backend.cpu.extension import native
from typedtensor._dry_run.script import run_script
from typedtensor._tensor.observers import observing

_SCRIPT = """
from benchmarks import workloads
step = workloads.{0.workload}(workloads.Setting(), {0.batch}, **{0.options})
for _ in range(2):
    step()
"""


def _built(case, device="cpu"):
    return getattr(workloads, case.workload)(workloads.Setting(device), case.batch, **case.options)


def foretold(case):
    """What `typedtensor dry-run` reports of a step."""
    outcome = run_script("case.py", _SCRIPT.format(case).encode(), [], steps=10)
    assert outcome.ending is None, outcome.ending
    return outcome.step


def counted_by_pytorch(chosen):
    """The FLOPs of a step of each case."""
    with (
        mock.patch.dict(os.environ, BENCHMARK_LIBRARY="torch"),
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        return list(process.map(_count, chosen))


def _count(case):
    with workloads.tt.device("meta"):  # the counter does not see the CPU's fused attention
        step = _built(case, "meta")
    with importlib.import_module("torch.utils.flop_counter").FlopCounterMode(display=False) as mode:
        step()
    return mode.get_total_flops()


class _Tally:
    """The bytes of the live arrays that ops and compiled kernels have returned."""

    def __init__(self):
        self.sizes, self.held, self.peak = {}, 0, 0

    def returned(self, function, *args):
        self._add(result := function(*args))
        return result

    def _add(self, value):
        if isinstance(value, tuple | list):
            for each in value:
                self._add(each)
        elif isinstance(value, Tensor):
            self._add(value._array)
        elif isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
            self._add(value.base)
        elif isinstance(value, np.ndarray) and id(value) not in self.sizes:
            self.sizes[id(value)] = value.nbytes
            self.held += value.nbytes
            self.peak = max(self.peak, self.held)
            weakref.finalize(value, self._remove, id(value))

    def _remove(self, key):
        self.held -= self.sizes.pop(key)


def measured_peak(case):
    """The most bytes that tensors, and what kernels keep for gradients, hold in two real steps."""
    tally = _Tally()
    kernels = {name: each for name, each in vars(native).items() if callable(each)}
    tallied = {name: partial(tally.returned, each) for name, each in kernels.items()}
    with (
        mock.patch.dict(vars(native), tallied),
        observing(lambda call, carry_out: tally.returned(carry_out, call)),
    ):
        step = _built(case)
        for _ in range(2):
            step()
    return tally.peak


def main():
    chosen = [case for case in cases.MAIN if case.workload not in ("tiny_add", "next_token")]
    print("| Case | FLOPs | PyTorch's counter | Peak, MB | Measured, MB |\n|---|--:|--:|--:|--:|")
    for case, flops in zip(chosen, counted_by_pytorch(chosen), strict=True):
        step, peak = foretold(case), measured_peak(case)
        figures = f"{step.flops:,} | {flops:,} | {step.peak / 1e6:,.1f} | {peak / 1e6:,.1f}"
        print(f"| {case.title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
