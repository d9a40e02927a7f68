"""Hold the dry run's FLOPs to PyTorch's counter, and its memory to the measured peak of tensors.

python -m benchmarks.dry_run_costs
"""

import gc
import tracemalloc
from contextlib import ExitStack
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import cases, models, workloads
from typedtensor._dry_run.script import run_script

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


def counted_by_pytorch(case):
    """On the meta device, as the counter does not see the CPU's fused attention."""
    with ExitStack() as stack:
        for module in (models, workloads):
            names = {"tt": torch, "nn": torch.nn, "F": torch.nn.functional}
            stack.enter_context(mock.patch.dict(vars(module), names))
        _define_again(models)
        with torch.device("meta"):
            step = _built(case, "meta")
        with FlopCounterMode(display=False) as counter:
            step()
    return counter.get_total_flops()


def _define_again(module):
    """Have a module's classes derive from those of the library that it now names."""
    with open(module.__file__, encoding="utf-8") as file:
        exec(file.read().replace("from benchmarks.library import", "#"), vars(module))


def measured_peak(case):
    """The most bytes that are allocated in the second step, less those of Python's own objects."""
    gc.collect()
    tracemalloc.start()
    try:
        step = _built(case)
        step()
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        held = sum(each.size for each in tracemalloc.take_snapshot().filter_traces([arrays]).traces)
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        step()
        return held + tracemalloc.get_traced_memory()[1] - before
    finally:
        tracemalloc.stop()


def main():
    print("| Case | FLOPs | PyTorch's counter | Peak, MB | Measured, MB |\n|---|--:|--:|--:|--:|")
    for case in cases.MAIN:
        if case.workload not in ("tiny_add", "next_token"):
            step, flops, peak = foretold(case), counted_by_pytorch(case), measured_peak(case)
            figures = f"{step.flops:,} | {flops:,} | {step.peak / 1e6:,.1f} | {peak / 1e6:,.1f}"
            print(f"| {case.title} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
