"""One library's side of a comparison. It has a process to itself, and answers lines of JSON."""

import contextlib
import gc
import json
import pkgutil
import resource
import sys
import time

from benchmarks import library, workloads
from benchmarks.library import tt
from benchmarks.sweep import timing


class Worker:
    def __init__(self):
        self.steps = {}
        self.device = "cpu"
        self.bytes_after_import = self.peak_bytes()

    def prepare(self, name, workload, batch, options, device, channels_last, mixed):
        """Build a step and warm it up."""
        tt.manual_seed(0)
        self.device = device
        setting = workloads.Setting(device, channels_last)
        path = workload if ":" in workload else f"benchmarks.workloads:{workload}"
        step = pkgutil.resolve_name(path)(setting, batch, **options)
        self.steps[name] = step, self._mixed_precision if mixed else contextlib.nullcontext
        self.time(name, 2)

    def time(self, name, repeats):
        """The mean seconds of a step."""
        step, context = self.steps[name]
        with context():
            start = self._now()
            for _ in range(repeats):
                step()
            return (self._now() - start) / repeats

    sweep = staticmethod(timing.measure)

    def clear(self):
        self.steps.clear()
        gc.collect()

    def peak_bytes(self):
        if self.device != "cpu":
            return tt.cuda.memory_reserved()
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    def memory(self):
        """The peak, and how much of it came after the import."""
        peak = self.peak_bytes()
        return peak, peak - (self.bytes_after_import if self.device == "cpu" else 0)

    def count_operations(self, name):
        """The floating-point operations in a step's products, as PyTorch counts them."""
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.utils.flop_counter import FlopCounterMode

        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            self.steps[name][0]()
        return counter.get_total_flops()

    def describe(self, device):
        version = f"{library.NAME} {tt.__version__}"
        return version if device == "cpu" else f"{version} on {tt.cuda.get_device_name()}"

    def _mixed_precision(self):
        if library.NAME != "torch":
            return tt.mixed_precision()
        # One block holds many steps, so it must not keep the weights that it rounded in the first.
        return tt.autocast(self.device, tt.bfloat16, cache_enabled=False)

    def _now(self):
        if self.device != "cpu":
            tt.cuda.synchronize()
        return time.perf_counter()


if __name__ == "__main__":
    worker, answers = Worker(), sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(worker, method)(*arguments)), file=answers, flush=True)
