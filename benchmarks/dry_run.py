"""Time the dry run of a training step of a transformer with 30 billion parameters.

python -m benchmarks.dry_run
"""

import resource
import sys
import time

import typedtensor as tt
from benchmarks import workloads

# The sizes of OPT-30B.
SIZES = {"layers": 48, "width": 7168, "heads": 56, "vocabulary": 50272}
BATCH, LENGTH = 8, 2048


def main():
    start = time.perf_counter()
    with tt.dry_run():
        step = workloads.language(workloads.Setting("cuda"), BATCH, LENGTH, **SIZES)
        weights = tt.cuda.memory_allocated()
        built = time.perf_counter()
        step()
    end = time.perf_counter()
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{weights / tt.float32.itemsize / 1e9:.1f} billion parameters")
    print(f"building the model: {built - start:.2f} s; a step with Adam: {end - built:.2f} s")
    print(f"the whole process: {usage.ru_utime + usage.ru_stime:.2f} s of CPU, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
